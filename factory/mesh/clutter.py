"""Made-up trees and street furniture, which a detector has to learn to pass over."""

from itertools import pairwise

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from factory.mesh.shapes import Shape, ball, block, joined, rod, sheet
from factory.mesh.surfaces import Surface


def tree(rng: Generator) -> Shape:
    """Round, conical or nearly bare."""
    height, radius = rng.uniform(4, 9), rng.uniform(1.3, 3.6)
    tips = _in_ball(rng, 45) * (radius, radius, 0.35 * height) + (0, 0, 0.65 * height)
    habit = rng.random()
    if habit < 0.25:
        tips[:, :2] *= 1.9 * (1.05 - tips[:, 2:] / height)
    parts = [rod((0, 0, 0), (0, 0, 0.7 * height), 0.13, Surface.BARK)]
    for tip in tips[: 25 if habit > 0.85 else 8]:
        parts.append(rod((0, 0, tip[2] * rng.uniform(0.4, 0.8)), tip, 0.04, Surface.BARK, sides=3))
    return joined([*parts, _leaves(rng, tips, 0.3 * radius, 12 if habit > 0.85 else 90)])


def bush(rng: Generator) -> Shape:
    """Round, or long as a piece of hedge."""
    size = np.array([rng.choice([0.7, 1.0, 2.5]), 0.7, 0.5])
    core = ball((0, 0, 0.5), size, Surface.LEAF)
    return joined([core, _leaves(rng, _in_ball(rng, 20) * size + (0, 0, 0.7), 0.4, 40)])


def _in_ball(rng: Generator, count: int) -> NDArray[np.float64]:
    points = rng.standard_normal((count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True) * rng.random((count, 1)) ** (1 / 3)


def _leaves(rng: Generator, tips: NDArray[np.float64], reach: float, each: int) -> Shape:
    centres = tips.repeat(each, axis=0) + reach * _in_ball(rng, len(tips) * each)
    corners = centres[:, None] + rng.normal(0, (0.14, 0.14, 0.08), (len(centres), 3, 3))
    tone = rng.normal(0, 0.7, len(tips)).repeat(each) + rng.normal(0, 0.5, len(centres))
    return Shape.of(corners, Surface.LEAF, tone)


def imprint(rng: Generator) -> Shape:
    """The cool patch that a parked car leaves behind."""
    x, y = np.meshgrid(np.linspace(-1, 1, 25), np.linspace(-1, 1, 13))
    flat = sheet(np.dstack([2.5 * x, 1.2 * y, 0.04 + 0 * x]), Surface.ASPHALT)
    reach = np.linalg.norm(flat.triangles.mean(axis=1)[:, :2] / (2.5, 1.2), 4, axis=1)
    tone = -rng.uniform(1, 4) * np.clip((1 - reach) / rng.uniform(0.3, 0.6), 0, 1)
    return Shape.of(flat.triangles[reach < 1], Surface.ASPHALT, tone[reach < 1])


def furniture(rng: Generator) -> Shape:
    """Lamp posts, bollards, fences, steps, covers, rubble, frames and bins."""
    material = Surface(int(rng.choice([Surface.METAL, Surface.PLASTIC, Surface.WALL])))
    match rng.integers(8):
        case 0:
            top = rng.uniform(4, 9)
            arm = rod((0, 0, top), (1.5, 0, top + 0.3), 0.05, Surface.METAL)
            lamp = block((1.5, 0, top + 0.3), (0.7, 0.3, 0.15), Surface.METAL, rng.normal(0, 2))
            parts = [rod((0, 0, 0), (0, 0, top), 0.08, Surface.WALL), arm, lamp]
        case 1:
            radii = (0.2, 0.2, rng.uniform(0.2, 0.6))
            parts = [ball((x, 0, 0.2), radii, material) for x in np.arange(-3, 3, rng.uniform(0.7, 2))]
        case 2:
            parts = [rod((x, 0, 0), (x, 0, 1.2), 0.04, material, sides=3) for x in np.linspace(-5, 5, 15)]
            parts += [rod((-5, 0, z), (5, 0, z), 0.05, material) for z in (0.5, 1.2)]
        case 3:
            length = rng.uniform(1.5, 5)
            steps = range(rng.integers(1, 7))
            parts = [block((0, 0.45 * n, 0.4 + 0.2 * n), (length, 0.3, 0.08), material) for n in steps]
        case 4:
            parts = [rod((0, 0, 0), (0, 0, 0.04), 0.4, Surface.KERB, rng.normal(0, 2), sides=10)]
        case 5:
            stones = rng.normal(0, (1.2, 0.6, 0), (rng.integers(3, 20), 3))
            parts = [ball(at, rng.uniform(0.05, 0.25, 3), material, rng.normal(0, 1.5)) for at in stones]
        case 6:
            joints = rng.uniform((-1.5, -0.7, 0), (1.5, 0.7, 3), (rng.integers(3, 8), 3)) * rng.uniform(
                0.4, 1
            )
            parts = [rod(start, end, 0.06, material) for start, end in pairwise([(0, 0, 0), *joints])]
            parts.append(block(joints[-1], rng.uniform(0.1, 1.2, 3), material, rng.normal()))
        case _:
            size = rng.uniform((0.4, 0.4, 0.3), (2, 1, 1.3))
            parts = [block((0, 0, size[2] / 2), size, material, rng.normal())]
    return joined(parts)


def shed(rng: Generator) -> Shape:
    """Containers, huts and plant of about a car's size and up, some with a ridge or panels on top."""
    length, width, height = rng.uniform((1.2, 1, 0.4), (7, 3.5, 2.8))
    material = Surface(int(rng.choice([Surface.METAL, Surface.PLASTIC, Surface.ROOF])))
    parts = [block((0, 0, height / 2), (length, width, height), Surface.WALL)]
    if rng.random() < 0.6:
        eaves = [
            (-width / 2, height + 0.02),
            (0, height + rng.choice([0.03, 0.6])),
            (width / 2, height + 0.02),
        ]
        parts.append(
            sheet(np.array([[(x, *yz) for yz in eaves] for x in (-length / 2, length / 2)]), material)
        )
    else:
        count = rng.integers(2, 8)
        for x in (np.arange(count) + 0.5) / count - 0.5:
            size = (0.8 * length / count, 0.85 * width, 0.1)
            parts.append(block((x * length, 0, height), size, material, rng.normal(0, 0.4)))
    return joined(parts)
