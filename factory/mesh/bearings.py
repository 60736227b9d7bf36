"""Which way is up in a mesh, and how long its unit is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from factory.errors import Reject
from factory.mesh.shapes import extent, normals_and_areas
from factory.settings.mesh import METRES, Axis

# The rows are east, north and up in the file's axes.
TURNS: dict[Axis, NDArray[np.int64]] = {
    "z": np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1)]),
    "-z": np.array([(1, 0, 0), (0, -1, 0), (0, 0, -1)]),
    "y": np.array([(1, 0, 0), (0, 0, -1), (0, 1, 0)]),
    "-y": np.array([(1, 0, 0), (0, 0, 1), (0, -1, 0)]),
    "x": np.array([(0, 1, 0), (0, 0, 1), (1, 0, 0)]),
    "-x": np.array([(0, 1, 0), (0, 0, -1), (-1, 0, 0)]),
}
WALL_METRES = (2.4, 20.0)  # the height of a typical one
NARROWEST_BUILDING = 2.0  # metres, likewise
SITE_METRES = (10.0, 50_000.0)


@dataclass(frozen=True, eq=False)
class Bearings:
    """From a file's coordinates to metres around its middle, with z up. Only then is float32 enough."""

    up: Axis
    metres: float
    origin: NDArray[np.float64]

    def to_scene(self, points: NDArray[Any]) -> NDArray[np.float64]:
        return (points - self.origin) @ TURNS[self.up].T * self.metres

    def to_file(self, points: NDArray[Any]) -> NDArray[np.float64]:
        return points / self.metres @ TURNS[self.up] + self.origin


def find_bearings(
    triangles: NDArray[np.float64],
    buildings: Sequence[NDArray[np.float64]],
    up: Axis | None,
    unit: str | float | None,
    *,
    is_gltf: bool,
) -> Bearings:
    """`buildings` are the triangles of each object that is named as one."""
    low, high = triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))
    origin = (low + high) / 2
    centred = triangles - origin
    up = up or _up_axis(centred) or ("y" if is_gltf else None)
    metres = METRES[unit] if isinstance(unit, str) else unit
    likely: list[str] = []
    if up and not metres:
        likely = ["m"] if is_gltf else _likely_units(centred @ TURNS[up].T)
        if len(likely) > 1 and buildings:  # tall houses in metres would be too narrow to enter in feet
            width = np.median([extent((each - origin) @ TURNS[up].T)[1] for each in buildings])
            likely = [name for name in likely if width * METRES[name] >= NARROWEST_BUILDING] or likely
        metres = METRES[likely[0]] if likely in (["m"], ["cm"], ["mm"]) else None
    if not (up and metres):
        size = " x ".join(f"{side:.4g}" for side in high - low)
        units = f"its walls suit {' or '.join(likely)}" if likely else "m, cm, mm, ft, in or a number"
        unknown = {"source.up (x, y, z, -x, -y or -z)": up, f"source.unit ({units})": metres}
        keys = " and ".join(name for name, value in unknown.items() if not value)
        raise Reject("unknown_bearings", f"its shape, of {size} units, does not tell enough; set {keys}")
    if (across := float((high - low).max() * metres)) > SITE_METRES[1] or across < 0.1:
        raise Reject("wrong_size", f"it is {across:.3g} m across, outside 0.1 m to 50 km; set source.unit")
    return Bearings(up, metres, origin)


def _up_axis(triangles: NDArray[np.float64]) -> Axis | None:
    """A landscape is flat, or else made of level and plumb faces and open below."""
    normals, areas = normals_and_areas(triangles)
    shares, sides = areas / areas.sum(), np.ptp(triangles, axis=(0, 1))
    facing = shares @ normals
    square = shares @ ((np.abs(normals) > 0.95) | (np.abs(normals) < 0.05))
    is_flat = sides < 0.3 * np.median(sides)
    is_open = (np.abs(facing) > 0.1) & (np.abs(facing) > 0.9 * np.abs(facing).sum()) & (square > 0.8)
    axes = np.flatnonzero(is_flat | is_open)
    if len(axes) != 1:
        return None
    axis = axes[0]
    # Two witnesses to the sign: faces look upwards, and more of them lie low than high.
    height = shares @ triangles[:, :, axis].mean(axis=1) / max(sides[axis], 1e-30)
    signs = {value > 0 for value in (facing[axis], -height) if abs(value) > 0.1}
    names: tuple[Axis, ...] = ("x", "y", "z") if signs == {True} else ("-x", "-y", "-z")
    return names[axis] if len(signs) == 1 else None


def _likely_units(triangles: NDArray[np.float64]) -> list[str]:
    """Those in which its modelled walls have the heights of buildings. A scan has no such walls."""
    normals, areas = normals_and_areas(triangles)
    plumb, across = np.abs(normals[:, 2]) < 0.002, np.ptp(triangles, axis=(0, 1)).max()
    if areas[plumb].sum() < 0.05 * areas.sum():
        return []
    heights = np.ptp(triangles[plumb, :, 2], axis=1)
    wall = np.quantile(heights, 0.5, weights=areas[plumb], method="inverted_cdf")
    return [
        name
        for name, unit in METRES.items()
        if WALL_METRES[0] <= wall * unit <= WALL_METRES[1]
        and across * unit > max(SITE_METRES[0], 4 * wall * unit)
    ]
