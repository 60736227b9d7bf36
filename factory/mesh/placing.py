"""Where props stand. The ground is filled tile by tile, so every camera of a path finds the same ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from factory.mesh import clutter, traffic
from factory.mesh.embree import Solid
from factory.mesh.shapes import Shape
from factory.mesh.surfaces import Surface
from factory.settings.mesh import PropSettings
from factory.thermal.filters import Map

TILE, CELLS = 48.0, 160  # metres, and cells of its plan each way
CELL = TILE / CELLS
ROUGHEST, STEEPEST = 0.15, 0.25  # metres off a plane, and its slope

_ROADS = (Surface.ASPHALT, Surface.PAVING)
_GREENS = (Surface.GRASS, Surface.SOIL)


class Kind(NamedTuple):
    make: Callable[[Generator], Shape]
    models: int
    category: str
    setting: str  # the key that scales its number
    grounds: tuple[Surface, ...]
    groups: float  # on a tile that is all suitable, on average
    members: int  # of a group, at most
    abreast: float = 0  # the share of groups that stand side by side, not in file
    room: float | None = None  # the half side of the square that it stands on, if not its whole outline


KINDS = {
    "car": Kind(traffic.car, 40, "car", "cars", _ROADS, 14, 8, abreast=0.6),
    "bicycle": Kind(traffic.bicycle, 10, "bicycle", "bicycles", _ROADS, 3, 12, abreast=0.9),
    "person": Kind(traffic.person, 16, "person", "people", (*_ROADS, *_GREENS), 7, 4),
    "imprint": Kind(clutter.imprint, 8, "road", "clutter", (Surface.ASPHALT,), 5, 4, abreast=0.6),
    "shed": Kind(clutter.shed, 24, "structure", "clutter", (Surface.PAVING, Surface.ROOF, *_GREENS), 6, 2),
    "tree": Kind(clutter.tree, 14, "tree", "clutter", _GREENS, 40, 7, room=0.3),
    "street_tree": Kind(clutter.tree, 4, "tree", "clutter", _ROADS, 1.5, 5, room=0.3),
    "bush": Kind(clutter.bush, 8, "tree", "clutter", _GREENS, 30, 12, room=0.3),
    "furniture": Kind(
        clutter.furniture, 48, "structure", "clutter", (*_ROADS, *_GREENS, Surface.ROOF), 16, 2
    ),
}


@dataclass(frozen=True, eq=False)
class Model:
    shape: Shape
    category: str

    @cached_property
    def solid(self) -> Solid:
        return Solid(self.shape.triangles)

    @cached_property
    def size(self) -> NDArray[np.float32]:
        return np.ptp(self.shape.triangles, axis=(0, 1))


class Prop(NamedTuple):
    model: Model
    move: NDArray[np.float64]  # 3 x 4


class Plan(NamedTuple):
    """A tile from above. Rows run north and columns east from `corner`."""

    corner: NDArray[np.float64]
    surface: NDArray[np.uint8]
    height: Map


# Points of a footprint, and the least squares that fit a plane to the heights under them.
_PROBES = np.array([(x, y) for x in np.linspace(-1, 1, 7) for y in (-1, 0, 1)])
_PLANE = np.c_[_PROBES, np.ones(len(_PROBES))]
_FIT = np.linalg.pinv(_PLANE)


def furnish(
    plan: Plan,
    models: Mapping[str, Sequence[Model]],
    settings: PropSettings,
    bustle: float,
    crowding: float,
    rng: Generator,
) -> list[Prop]:
    """Groups of props in rows along the edges of the ground that suits them, none touching another."""
    props = []
    free = np.ones(plan.surface.shape, np.uint8)
    for name, kind in KINDS.items():
        suits = np.isin(plan.surface, kind.grounds)
        expected = kind.groups * getattr(settings, kind.setting) * suits.mean() * rng.exponential()
        expected *= bustle if name != "person" else 1
        if not (groups := rng.poisson(expected * (crowding if kind.setting != "clutter" else 1))):
            continue
        clearance = CELL * cv2.distanceTransform(suits.view(np.uint8), cv2.DIST_L2, 5).clip(max=CELLS)
        north, east = np.gradient(cv2.blur(clearance, (5, 5)))
        headings = np.arctan2(north, east)
        for _ in range(groups):
            model = models[name][int(rng.integers(len(models[name])))]
            turn, spacing, count = _formation(name, model, rng)
            # Most keep to an edge, as far from it as they reach.
            reach = 0.3 + (kind.room or np.abs([np.cos(turn), np.sin(turn)]) @ model.size[:2] / 2)
            near = 0.7 if name != "person" and rng.random() < 0.6 else np.inf
            if not len(cells := np.flatnonzero((clearance > reach) & (clearance <= reach + near))):
                continue
            row, column = divmod(int(rng.choice(cells)), CELLS)
            across = headings[row, column] if clearance[row, column] < TILE else rng.uniform(0, 2 * np.pi)
            place = (np.array([column, row]) + 0.5) * CELL
            for _ in range(count):
                heading = across + turn + rng.normal(0, 0.04) + np.pi * (rng.random() < 0.3)
                if name in ("person", "tree", "street_tree"):
                    place = place + rng.normal(0, 0.5, 2)
                    heading = rng.uniform(0, 2 * np.pi)
                move = _stand(plan, suits, free, model, kind, place, heading, rng)
                props += [] if move is None else [Prop(model, move)]
                place = place + spacing * rng.uniform(1, 1.15) * np.array([-np.sin(across), np.cos(across)])
                model = models[name][int(rng.integers(len(models[name])))] if name != "bush" else model
    return props


def _formation(name: str, model: Model, rng: Generator) -> tuple[float, float, int]:
    """A group's angle to the way in from the edge, the metres between its members, and their number."""
    count = int(rng.integers(1, KINDS[name].members + 1)) if rng.random() < 0.6 else 1
    if rng.random() < KINDS[name].abreast:
        turn = float(rng.choice([0, 0, 0.5, -0.5]))
        return turn, (model.size[1] + 0.3 * model.size[0] / 2) / np.cos(turn), count
    return np.pi / 2, model.size[0] * (0.8 if KINDS[name].room else 1) + 0.7, count


def _stand(
    plan: Plan,
    suits: NDArray[np.bool_],
    free: NDArray[np.uint8],
    model: Model,
    kind: Kind,
    place: NDArray[np.float64],
    heading: float,
    rng: Generator,
) -> NDArray[np.float64] | None:
    """The matrix that puts it there, if the ground is suitable, even and free. It is then free no more."""
    scale = rng.uniform(0.7, 1.35) if kind.room else rng.uniform(0.94, 1.06)
    half = np.full(2, kind.room) if kind.room else model.size[:2] / 2 * scale
    turn = np.array([(np.cos(heading), -np.sin(heading)), (np.sin(heading), np.cos(heading))])
    cells = np.floor((place + _PROBES * half @ turn.T) / CELL).astype(np.int32)
    if cells.min() < 0 or cells.max() >= CELLS:
        return None
    under = cells[:, 1], cells[:, 0]
    if not (suits[under].all() and free[under].all()):
        return None
    plane = _FIT @ plan.height[under]
    slope = plane[:2] / half
    if np.abs(_PLANE @ plane - plan.height[under]).max() > ROUGHEST or np.abs(slope).max() > STEEPEST:
        return None
    cv2.fillConvexPoly(free, cells[[0, 2, -1, -3]], (0,))
    move = np.zeros((3, 4))
    move[:2, :2], move[2, :3] = turn * scale, np.r_[slope, 1] * scale
    move[:, 3] = *(plan.corner + place), plane[2]
    return move
