"""Made-up cars, people and bicycles. Each stands on the origin and faces along x."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from factory.mesh.shapes import Shape, ball, block, joined, rod, sheet
from factory.mesh.surfaces import Surface

# The length and height, and where along the length the rear window and the windscreen begin and end.
_BODIES = (
    (4.6, 1.44, (0.13, 0.28, 0.58, 0.74)),  # saloon
    (4.8, 1.47, (0.12, 0.26, 0.56, 0.72)),
    (4.1, 1.50, (0.02, 0.14, 0.58, 0.77)),  # hatchback
    (4.6, 1.68, (0.02, 0.10, 0.59, 0.74)),  # off-roader
    (4.8, 1.85, (0.01, 0.05, 0.70, 0.85)),  # van
)


def car(rng: Generator) -> Shape:
    length, height, cabin = _BODIES[rng.integers(len(_BODIES))]
    length, height = length * rng.uniform(0.93, 1.05), height * rng.uniform(0.96, 1.04)
    half, belt = rng.uniform(0.85, 0.95), 0.64 * height
    rear, roof_start, roof_end, front = np.array(cabin) + rng.uniform(0, 0.02, 4)
    pillar = 0.45 * roof_start + 0.55 * roof_end
    marks = [0, 0.004, 0.012, rear, roof_start, pillar, pillar + 0.025, roof_end, front, 0.975, 0.99, 1]
    along = np.unique(np.r_[marks, np.linspace(0.03, 0.95, 24)])

    rise = np.interp(along, [rear, roof_start, roof_end, front], [0, 1, 1, 0])
    blunt = (1.0001 - np.abs(2 * along - 1) ** rng.uniform(5, 9)) ** 0.3
    waist = (
        np.interp(along, [0, 0.012, 0.04, front, 0.93, 0.99, 1], [0.4, 0.85, 1, 1, 0.87, 0.68, 0.4]) * belt
    )
    top = waist + (height - belt) * rise**0.85
    shoulder = 0.88 - rng.uniform(0.12, 0.2) * rise
    # Half of a cross-section, from the sill to the middle of the roof.
    widths = np.stack(np.broadcast_arrays(0.93, 1, 1, 0.95, shoulder, shoulder - 0.09, 0.35, 0), axis=1)
    heights = [0.2 + 0 * top, 0.4 * waist, 0.8 * waist, waist - 0.06, top - 0.04, top - 0.01, top + 0.02]
    z = np.stack([*heights, top + 0.03], axis=1)
    x = np.broadcast_to(((along - 0.5) * length)[:, None], z.shape)
    side = np.stack([x, widths * half * blunt[:, None], z], axis=2)

    middle = (along[1:] + along[:-1]) / 2

    def between(start: float, end: float) -> np.ndarray:
        return (middle > start) & (middle < end)

    skin = np.full((len(middle), 7), Surface.PAINT)
    skin[:, 0] = skin[~between(0.012, 0.975)] = Surface.TRIM
    skin[between((rear + roof_start) / 2, front - 0.04) & ~between(pillar, pillar + 0.025), 3] = Surface.GLASS
    skin[between(rear, roof_start) | between(roof_end, front), 5:] = Surface.GLASS
    skin[np.searchsorted(middle, front), 5:] = Surface.TRIM  # the gap for the wipers
    if rng.random() < 0.6:
        skin[between(rear, front), 4] = Surface.TRIM  # rails and seals
    if rng.random() < 0.4:
        skin[between(roof_end - 0.15, roof_end - 0.04), 6] = Surface.GLASS
    parts = [
        sheet(side, skin),
        block(((front - 0.57) * length, half + 0.08, belt), (0.12, 0.2, 0.12), Surface.TRIM),
    ]
    for axle in (-0.3 * length, 0.31 * length):
        parts.append(rod((axle, half - 0.22, 0.33), (axle, half + 0.01, 0.33), 0.33, Surface.TYRE, sides=10))
    left = joined(parts)
    return with_engine(
        joined([left, replace(left, triangles=left.triangles * np.array([1, -1, 1], np.float32))])
    )


def with_engine(vehicle: Shape) -> Shape:
    """Marks the bonnet, the wheels and the exhaust, which are warm after a drive."""
    low, high = vehicle.triangles.min(axis=(0, 1)), vehicle.triangles.max(axis=(0, 1))
    along, _, up = ((vehicle.triangles.mean(axis=1) - low) / (high - low)).T
    engine = np.clip((along - 0.68) / 0.12, 0, 1) * (1.2 - up) * (vehicle.surface != Surface.GLASS)
    beneath = np.clip(1 - up / 0.4, 0, 1) * 0.5 + 0.6 * (vehicle.surface == Surface.TYRE)
    return replace(vehicle, tone=np.maximum(engine, beneath).astype(np.float32))


def person(rng: Generator) -> Shape:
    stride, girth = rng.uniform(0, 0.35), rng.uniform(0.95, 1.3)
    parts = [
        ball((0.02, 0, 1.62), (0.11, 0.1, 0.13), Surface.SKIN),
        ball((0, 0, 1.17), (0.16 * girth, 0.22 * girth, 0.4), Surface.COAT),
    ]
    for side in (-1, 1):
        hand = (-side * stride * 0.7 + 0.05, side * rng.uniform(0.26, 0.36), rng.uniform(0.8, 1.1))
        parts += [
            rod((0, side * 0.09, 0.95), (side * stride, side * 0.12, 0), 0.085 * girth, Surface.TROUSERS),
            rod((0, side * 0.2, 1.42), hand, 0.06 * girth, Surface.COAT, tone=0.3),
            ball(hand, (0.06, 0.06, 0.07), Surface.SKIN),
        ]
    if rng.random() < 0.25:
        parts.append(block((-0.2, 0, 1.2), (0.16, 0.3, 0.4), Surface.PLASTIC))
    return joined(parts)


def bicycle(rng: Generator) -> Shape:
    """Half of them are scooters."""
    steer = rng.uniform(-0.2, 0.2)
    parts = [
        rod((0.45 + steer, -0.3, 1.02), (0.45 - steer, 0.3, 1.02), 0.035, Surface.PLASTIC),
        rod((0.55, 0, 0.33), (0.45, 0, 1.02), 0.035, Surface.METAL),
        rod((-0.55, 0, 0.33), (0.45, 0, 0.85), 0.035, Surface.METAL),
        rod((-0.05, 0, 0.3), (-0.25, 0, 0.9), 0.035, Surface.METAL),
        ball((-0.27, 0, 0.92), (0.17, 0.11, 0.05), Surface.PLASTIC),
    ]
    rim = [(0.32 * np.cos(angle), 0, 0.34 + 0.32 * np.sin(angle)) for angle in np.linspace(0, 2 * np.pi, 9)]
    for hub in ((-0.55, 0, 0), (0.55, 0, 0)):
        points = np.add(rim, hub)
        parts += [rod(points[n], points[n + 1], 0.035, Surface.TYRE, sides=4) for n in range(8)]
    if rng.random() < 0.5:
        parts += [
            ball((-0.3, 0, 0.68), (0.5, 0.2, 0.18), Surface.PLASTIC),
            ball((0.5, 0, 0.7), (0.18, 0.24, 0.35), Surface.PLASTIC),
            block((-0.75, 0, 0.9), (0.32, 0.34, 0.25), Surface.PLASTIC),
        ]
    elif rng.random() < 0.6:
        parts.append(block((0.68, 0, 0.85), (0.26, 0.34, 0.2), Surface.METAL))
    return joined(parts)
