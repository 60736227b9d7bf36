"""A made-up street, for what a thermal camera sees and a photograph does not.

Without it, anything hot would be a person and any smooth panel with a clean edge a car, and a model
trained on the output would find both all over real buildings.
"""

from functools import cache

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from factory.devices import to_device
from factory.thermal.filters import Map, blur, mottle, ramp, resize, waves

HEIGHT, LENGTH, HORIZON = 240, 12_000, 115
WIDEST = 260  # of the things that stand in it
HOT = 4.0  # the mean heat of a vent, a lamp or a leaky window


def street_views(rngs: list[np.random.Generator], shape: tuple[int, ...], device: torch.device) -> Tensor:
    """The heat of what stands in a random stretch each, how much that hides, and the marks on its ground."""
    span = min(max(round(shape[1] * HEIGHT / shape[0]), 1), LENGTH // 2)
    lefts = [int(rng.integers(LENGTH - WIDEST - span)) for rng in rngs]
    if device.type == "cpu" or 2 * shape[0] <= HEIGHT:  # torch does not average areas as OpenCV does
        views = [[resize(layer[:, left : left + span], shape) for left in lefts] for layer in _street()]
        return to_device(np.array(views), device)
    stretches = torch.stack([_street_on(device)[..., left : left + span] for left in lefts], 1)
    return stretches if stretches.shape[2:] == shape else F.interpolate(stretches, shape, mode="bilinear")


@cache
def _street_on(device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack(_street())).to(device)


@cache
def _street() -> tuple[Map, ...]:
    rng = np.random.default_rng(0)
    heat, cover = np.zeros((2, HEIGHT, LENGTH), np.float32)

    def stand(left: int, own_heat: NDArray, outline: Map) -> None:
        columns = np.s_[:, left : left + outline.shape[1]]
        heat[columns] += outline * (own_heat - heat[columns])
        cover[columns] = np.maximum(cover[columns], outline)

    left = 0
    while left < LENGTH - WIDEST:
        width = int(rng.uniform(25, 240))
        stand(left, *_building(rng, width))
        left += int(width * rng.uniform(0.7, 1.5))
    for draw, spacing in ((_tree, 170), (_bush, 125), (_pole, 40)):
        for left in rng.integers(LENGTH - WIDEST, size=LENGTH // spacing).tolist():
            stand(left, *draw(rng))
    return tuple(blur(layer, 0.6) for layer in (heat, cover, _ground(rng) * (1 - cover)))


def _building(rng: np.random.Generator, width: int) -> tuple[NDArray, Map]:
    """One wall, in perspective."""
    above, below = rng.uniform(40, 190), rng.uniform(8, 30)
    near = rng.uniform(0.5, 1.4)
    ends = list(zip((0, width), rng.permutation([near, near * min(1, rng.uniform(0.25, 1.3))]), strict=True))
    wall = _wall(rng, int(above + below), int(1.3 * width))
    flat = [(x, y) for y in (0, wall.shape[0]) for x in (0, wall.shape[1])]
    seen = [(x, HORIZON + y * scale) for y in (-above, below) for x, scale in ends]
    warp = cv2.getPerspectiveTransform(np.array(flat, np.float32), np.array(seen, np.float32))
    heat, outline = (
        cv2.warpPerspective(layer, warp, (width, HEIGHT)) for layer in (wall, np.ones_like(wall))
    )
    return heat, np.asarray(outline, np.float32)


def _wall(rng: np.random.Generator, height: int, width: int) -> Map:
    wall = rng.normal(0.3, 0.7) + 0.25 * waves(rng, (height, width), 4, 4)
    busy = 0.3 if rng.random() < 0.35 else 1.0  # a plain wall looks most like the side of a lorry
    for storeys in np.split(wall, [rng.integers(height // 3, height)]):
        storeys += busy * _lattice(rng, storeys.shape)
    for _ in range(rng.poisson(busy * width / 17)):
        rows, columns = np.exp(rng.uniform(0.7, 4.1, 2)).astype(int)
        panel = wall[rng.integers(height) :, rng.integers(width) :][:rows, :columns]
        leak = min(rng.exponential(HOT) * min(1, (200 / (rows * columns)) ** 0.25), 2.5 * HOT)
        heat = leak if rng.random() < 0.5 else rng.normal(-0.4, 0.8)
        panel += heat * (1 + 0.3 * waves(rng, panel.shape, 3, 2))
        if rng.random() < 0.4:
            panel += _lattice(rng, panel.shape)
    for _ in range(rng.poisson(4)):
        facing = wall if rng.random() < 0.6 else wall.T  # a ledge or a pipe
        row, start = (rng.integers(side) for side in facing.shape)
        facing[row : row + rng.integers(1, 4), start * rng.integers(2) :] += rng.normal(-0.5, 1.2)
    return wall


def _lattice(rng: np.random.Generator, shape: tuple[int, ...]) -> NDArray:
    """Any of floors, pillars and a grid of windows."""

    def bars(length: int) -> NDArray:
        phase = (np.arange(length) / np.exp(rng.uniform(1.6, 4.2)) + rng.random()) % 1
        return (phase < rng.uniform(0.1, 0.8)) * (1 + rng.normal(0, 0.8) * phase)

    floors, pillars, windows = rng.normal(0, (0.4, 0.6, 0.9)) * (rng.random(3) < 0.5)
    rows, columns = bars(shape[0])[:, None], bars(shape[1])
    return floors * rows + pillars * columns + windows * rows * columns


def _tree(rng: np.random.Generator) -> tuple[NDArray, Map]:
    wood = np.zeros((HEIGHT, 200), np.uint8)

    def branch(start: NDArray, angle: float, length: float, thickness: float) -> None:
        end = start + length * np.array([np.sin(angle), -np.cos(angle)])
        first, last = np.array([start, end], int).tolist()
        cv2.line(wood, first, last, 255, max(round(thickness), 1), cv2.LINE_AA)
        for side in (-1, 1) if thickness > 1 else ():
            turn, shorter, thinner = rng.uniform((0.05, 0.5, 0.4), (0.6, 0.9, 0.75))
            branch(end, angle + side * turn, length * shorter, thickness * thinner)

    size = rng.uniform(0.3, 1.3)
    branch(np.array([100, HORIZON + 22 * size]), rng.normal(0, 0.08), 50 * size, rng.uniform(3, 12) * size)
    return rng.normal(1, 0.8) + 0.4 * waves(rng, wood.shape, 12, 40), ramp(wood, 0, 255)


def _bush(rng: np.random.Generator) -> tuple[NDArray, Map]:
    """A hedge on the ground, or a crown above it."""
    size = rng.uniform(0.3, 1.4)
    shape = HEIGHT, int(size * rng.uniform(50, 180))
    centre, radius = (-60, rng.uniform(30, 60)) if rng.random() < 0.35 else (15, rng.uniform(15, 45))
    rows = (np.arange(HEIGHT)[:, None] - HORIZON) / size
    leaves = 0.6 * (mottle(rng, shape, 2.5) + mottle(rng, shape, 6))
    depth = 1 - np.hypot(np.linspace(-1.2, 1.2, shape[1]), (rows - centre) / radius)
    depth += 0.07 * mottle(rng, shape, 15) + rng.uniform(0.02, 0.12) * leaves
    gaps = ramp(0.7 * mottle(rng, shape, 2.5) + 0.6 * mottle(rng, shape, 9), 1.1, 2.1)
    heat = rng.normal(0.1, 0.6) + 0.2 * mottle(rng, shape, 20) + rng.uniform(0.05, 0.3) * leaves
    gaps *= ramp(rows, -5, -25)  # no sky shows through lower down, where cold specks are bicycles' saddles
    return heat - rng.uniform(0, 2) * gaps, ramp(depth, 0, 0.07) * (rows < 24)


def _pole(rng: np.random.Generator) -> tuple[NDArray, Map]:
    shaft, lamp = np.zeros((2, HEIGHT, 30), np.float32)
    size = np.exp(rng.uniform(-1.5, 0.3))
    top = 15 + int(rng.normal(0, 2)), int(HORIZON - size * rng.uniform(10, 120))
    cv2.line(shaft, (15, int(HORIZON + 20 * size)), top, 1, 1 + int(size * rng.exponential(3)))
    if rng.random() < 0.4:
        cv2.ellipse(
            lamp, top, (1 + size * rng.uniform(0, 7, 2)).astype(int).tolist(), 0, 0, 360, 1, cv2.FILLED
        )
    return np.where(lamp, rng.uniform(0.5, 2) * HOT, rng.normal(0.8, 1)), np.maximum(shaft, lamp)


def _ground(rng: np.random.Generator) -> Map:
    """Kerbs that run to the horizon, and drain covers."""
    marks = np.zeros((HEIGHT, LENGTH), np.float32)
    for far in rng.integers(LENGTH, size=LENGTH // 60).tolist():
        near = int(far + rng.normal(0, 350))
        kerb = np.array([(far, HORIZON), (near, HEIGHT), (near + rng.exponential(30), HEIGHT)], np.int32)
        cv2.fillPoly(marks, [kerb], rng.normal(0.2, 0.8) if rng.random() < 0.85 else rng.exponential(HOT / 2))
        row = int(rng.integers(HORIZON + 15, HEIGHT))
        radius = int((row - HORIZON) * rng.uniform(0.1, 0.4))
        cv2.ellipse(marks, (near, row), (radius, 1 + radius // 6), 0, 0, 360, rng.normal(), cv2.FILLED)
    return marks
