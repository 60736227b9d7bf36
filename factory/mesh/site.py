"""A user's mesh as a scene: upright, in metres, and with a class, an object and a surface for each face."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from factory.errors import Reject
from factory.mesh.bearings import TURNS, Bearings, find_bearings
from factory.mesh.files import MeshFile
from factory.mesh.naming import MOVABLE, identify, named_buildings
from factory.mesh.obj import Piece
from factory.mesh.shapes import Shape, normals_and_areas
from factory.mesh.surfaces import CLASSES, SURFACES, Surface, part_named
from factory.mesh.traffic import with_engine
from factory.settings.mesh import Axis, MeshSource

STEEP = 0.5  # a face whose normal rises less is a wall
LENGTHS = {"car": 4.5, "person": 1.75, "bicycle": 1.8}  # of props whose files state no unit
GRID, WIDEST_ROOF, LOWEST_ROOF = 4.0, 60.0, 2.2  # metres
# Open ground, where cars and people are, is looked at most.
APPEAL = np.full(len(Surface), 0.03)
APPEAL[[Surface.ASPHALT, Surface.PAVING, Surface.GRASS, Surface.SOIL]] = 1, 1, 1, 0.2


@dataclass(frozen=True, eq=False)
class Site:
    """`owner` numbers the objects. It is 0 where the file does not tell them apart."""

    shape: Shape
    category: NDArray[np.uint8]
    owner: NDArray[np.int32]
    bearings: Bearings
    names: frozenset[str]  # of its materials and objects

    @cached_property
    def bounds(self) -> NDArray[np.float32]:
        return np.array([self.shape.triangles.min(axis=(0, 1)), self.shape.triangles.max(axis=(0, 1))])

    def sight(self, rng: np.random.Generator) -> NDArray[np.float64]:
        """A point to look at."""
        face = min(np.searchsorted(self._appeal, rng.random() * self._appeal[-1]), len(self._appeal) - 1)
        return rng.dirichlet(np.ones(3)) @ self.shape.triangles[face]

    @cached_property
    def _appeal(self) -> NDArray[np.float64]:
        return np.cumsum(normals_and_areas(self.shape.triangles)[1] * APPEAL[self.shape.surface])


def load_site(file: MeshFile, settings: MeshSource) -> Site:
    pieces = file.pieces()
    triangles = np.concatenate([piece.triangles for piece in pieces])
    bearings = find_bearings(
        triangles, named_buildings(pieces), settings.up, settings.unit, is_gltf=file.is_gltf
    )
    triangles = bearings.to_scene(triangles).astype(np.float32)

    counts = [len(piece.triangles) for piece in pieces]
    parts = np.split(triangles, np.cumsum(counts)[:-1])
    pieces = [piece._replace(triangles=part) for piece, part in zip(pieces, parts, strict=True)]
    classes, owners = zip(*identify(pieces, settings.materials), strict=True)
    category = np.repeat([CLASSES.index(name) for name in classes], counts).astype(np.uint8)

    surface = _surfaces(triangles, pieces, classes)
    if (unnamed := category == 0).any():
        raised = unnamed & (_above_ground(triangles) > LOWEST_ROOF)
        surface[raised] = np.where(surface[raised] == Surface.PAVING, Surface.ROOF, Surface.WALL)
    names = frozenset(name for piece in pieces for name in (*piece.names, *(n.name for n in piece.nodes)))
    return Site(
        Shape.of(triangles, surface), category, np.repeat(owners, counts).astype(np.int32), bearings, names
    )


def load_prop(file: MeshFile, name: str, up: Axis | None) -> Shape:
    """Standing on the origin with its length along x. A glTF keeps its size, if that is plausible."""
    if not (axis := "y" if file.is_gltf else up):
        raise Reject("unknown_bearings", "its format does not say which way is up; set source.props.up")
    pieces = file.pieces()
    triangles = np.concatenate([piece.triangles for piece in pieces]) @ TURNS[axis].T
    if np.ptp(triangles[..., 1]) > np.ptp(triangles[..., 0]):
        triangles = triangles @ np.array([(0, 1, 0), (-1, 0, 0), (0, 0, 1)])
    low, high = triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))
    if not (high > low).all():
        raise Reject("flat", "it is flat; use a model with a volume")
    factor = LENGTHS[name] / (high - low).max()
    factor = 1 if file.is_gltf and 0.5 < factor < 2 else factor
    triangles = (triangles - [*(low + high)[:2] / 2, low[2]]) * factor
    shape = Shape.of(triangles, _surfaces(triangles, pieces, [name] * len(pieces)))
    return with_engine(shape) if name == "car" else shape


def _surfaces(triangles: NDArray[Any], pieces: list[Piece], classes: Sequence[str]) -> NDArray[np.uint8]:
    pairs = []
    for piece, name in zip(pieces, classes, strict=True):
        part = name in MOVABLE and part_named(
            " ".join([*piece.names, *(node.name for node in piece.nodes[:1])])
        )
        pairs.append((part, part) if part else SURFACES[name])
    level, steep = np.repeat(pairs, [len(piece.triangles) for piece in pieces], axis=0).T
    is_steep = np.abs(normals_and_areas(triangles)[0][:, 2]) < STEEP
    return np.asarray(np.where(is_steep, steep, level), np.uint8)


def _above_ground(triangles: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each face's height over the terrain that is left when all narrower than WIDEST_ROOF is taken away."""
    step = max(GRID, float(np.ptp(triangles[..., :2])) / 2000)
    cells = ((triangles[..., :2] - triangles[..., :2].min(axis=(0, 1))) / step).astype(int)
    lowest = np.full(cells.max(axis=(0, 1)) + 1, triangles[..., 2].max(), np.float32)
    np.minimum.at(lowest, (cells[..., 0], cells[..., 1]), triangles[..., 2])
    ground = cv2.morphologyEx(lowest, cv2.MORPH_OPEN, np.ones((int(WIDEST_ROOF / step) | 1,) * 2, np.uint8))
    return (triangles[..., 2] - ground[cells[..., 0], cells[..., 1]]).mean(axis=1)
