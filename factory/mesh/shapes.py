"""Triangles with what they are made of, and the simple solids that props are built from. Z is up."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from factory.mesh.surfaces import Surface


@dataclass(frozen=True, eq=False)
class Shape:
    """`tone` varies a surface's warmth: on a vehicle it is how near a face is to the engine or a brake."""

    triangles: NDArray[np.float32]  # faces x corners x 3, in metres
    surface: NDArray[np.uint8]
    tone: NDArray[np.float32]

    @staticmethod
    def of(triangles: ArrayLike, surface: ArrayLike, tone: ArrayLike = 0.0) -> Shape:
        faces = np.asarray(triangles, np.float32).reshape(-1, 3, 3)
        return Shape(faces, np.full(len(faces), surface, np.uint8), np.full(len(faces), tone, np.float32))


def joined(shapes: Iterable[Shape]) -> Shape:
    parts = list(shapes)
    return Shape(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(Shape)))


def normals_and_areas(triangles: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    crossed = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    lengths = np.linalg.norm(crossed, axis=1)
    return crossed / np.maximum(lengths, 1e-30)[:, None], lengths / 2


def extent(triangles: NDArray[Any]) -> tuple[float, float, float]:
    """The length, width and height of the smallest upright box around them."""
    points = triangles.reshape(-1, 3)
    width, length = sorted(cv2.minAreaRect(points[:, :2].astype(np.float32))[1])
    return length, width, float(np.ptp(points[:, 2]))


def sheet(grid: NDArray[Any], surface: ArrayLike, tone: float = 0.0) -> Shape:
    """The skin over rows x columns of points. `surface` may have a value for each of its quads."""
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    surfaces = np.broadcast_to(surface, a.shape[:2]).repeat(2)
    return Shape.of(np.stack([a, b, c, a, c, d], axis=2), surfaces, tone)


def rod(
    start: ArrayLike, end: ArrayLike, radius: float, surface: Surface, tone: float = 0.0, sides: int = 6
) -> Shape:
    """A closed cylinder."""
    ends = np.array([start, start, end, end], float)
    across = np.linalg.svd(ends[2:3] - ends[:1])[2][1:]
    angles = np.linspace(0, 2 * np.pi, sides + 1)
    ring = radius * np.stack([np.cos(angles), np.sin(angles)], axis=1) @ across
    return sheet(ends[:, None] + np.array([0, 1, 1, 0])[:, None, None] * ring, surface, tone)


def block(centre: ArrayLike, size: ArrayLike, surface: Surface, tone: float = 0.0) -> Shape:
    outline = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1), (1, 1)])
    rings = [np.c_[outline * width, np.full(5, z)] for width, z in ((0, -1), (1, -1), (1, 1), (0, 1))]
    return sheet(np.array(rings) * np.divide(size, 2) + np.asarray(centre), surface, tone)


def ball(centre: ArrayLike, radii: ArrayLike, surface: Surface, tone: float = 0.0) -> Shape:
    tilt, turn = np.meshgrid(np.linspace(0, np.pi, 6), np.linspace(0, 2 * np.pi, 9), indexing="ij")
    points = np.stack([np.sin(tilt) * np.cos(turn), np.sin(tilt) * np.sin(turn), np.cos(tilt)], axis=2)
    return sheet(points * np.asarray(radii) + np.asarray(centre), surface, tone)
