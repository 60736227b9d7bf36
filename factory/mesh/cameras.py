"""Pinhole cameras: sampled ones, those of a pose file, and how a row describes them."""

import csv
import io
import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from factory.columns import Pair, Placed
from factory.errors import InputError
from factory.labels.model import Size
from factory.settings.mesh import CameraSettings, Range
from factory.storage import Location
from factory.text import read_text


class Pose(NamedTuple):
    """Degrees: `yaw` is clockwise from north, `pitch` below the horizon, and `fov` horizontal."""

    x: float
    y: float
    z: float
    yaw: float
    pitch: float
    roll: float
    fov: float

    @property
    def position(self) -> NDArray[np.float64]:
        return np.array(self[:3])

    def at(self, position: NDArray[np.float64]) -> Pose:
        return Pose._make([*position.tolist(), *self[3:]])

    @property
    def axes(self) -> NDArray[np.float64]:
        """The rows point to the image's right, to its bottom, and ahead."""
        yaw, pitch, roll = np.radians([self.yaw, self.pitch, self.roll])
        ahead = np.array([np.sin(yaw) * np.cos(pitch), np.cos(yaw) * np.cos(pitch), -np.sin(pitch)])
        right = np.array([np.cos(yaw), -np.sin(yaw), 0])
        right = np.cos(roll) * right + np.sin(roll) * np.cross(ahead, right)
        return np.array([right, np.cross(ahead, right), ahead])

    def focal_length(self, width: int) -> float:
        return width / 2 / math.tan(math.radians(self.fov) / 2)

    def rays(self, size: Size) -> NDArray[np.float32]:
        """3 x height x width, through the pixels' centres, and so long that distance along them is depth."""
        right, down, ahead = self.axes[:, :, None, None].astype(np.float32)
        u, v = ((np.arange(n, dtype=np.float32) + (1 - n) / 2) / self.focal_length(size[0]) for n in size)
        return (ahead + right * u) + down * v[:, None]


Paths = dict[str, list[Pose]]  # by sequence, in the mesh file's coordinates


def between(ends: Range, rng: np.random.Generator) -> float:
    return rng.uniform(min(ends), max(ends))


def sample_pose(settings: CameraSettings, rng: np.random.Generator) -> Pose:
    """A camera above the origin."""
    altitude = math.exp(rng.uniform(*np.log(sorted(settings.altitude))))
    pitch, fov = between(settings.pitch, rng), between(settings.fov, rng)
    return Pose(0, 0, altitude, rng.uniform(0, 360), pitch, 0, fov)


def aimed(pose: Pose, size: Size, sight: NDArray[np.float64], rng: np.random.Generator) -> Pose:
    """The same camera, as far above `sight` as it was above the origin, with that point in its view."""
    ray = np.r_[rng.uniform(-0.45, 0.45, 2) * size / pose.focal_length(size[0]), 1] @ pose.axes
    if ray[2] > pose.axes[2, 2] / 2:  # towards the horizon the camera would be ever further off
        ray = pose.axes[2]
    return pose.at(sight + ray * pose.z / ray[2])


def read_poses(file: Location, fov: float) -> Paths:
    """A column `frame` puts the lines in order."""
    if not file.is_file():
        raise InputError(f"source.camera.poses: {file} is no file")
    text = read_text(file).strip()
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    header, *rows = list(csv.reader(io.StringIO(text, None), delimiter=delimiter)) or [[]]
    names = [name.strip().lower() for name in header]
    if not set(Pose._fields[:5]) <= set(names) or not rows:
        raise InputError(
            f"source.camera.poses: {file} needs a first line with x, y, z, yaw and pitch, and perhaps roll, "
            "fov, sequence and frame, and then a line for each frame"
        )
    numbered: list[tuple[float, str, Pose]] = []
    for line, row in enumerate(rows, 2):
        cells = {name: cell.strip() for name, cell in zip(names, row, strict=False) if cell.strip()}
        if not cells:
            continue
        cells = {"roll": "0", "fov": str(fov), "sequence": "path", "frame": str(line)} | cells
        try:
            frame, *values = (float(cells[name].replace(",", ".")) for name in ("frame", *Pose._fields))
        except KeyError, ValueError:
            frame, values = 0, [math.nan]
        if len(row) > len(names) or not np.isfinite(values).all() or not 1 <= Pose(*values).fov <= 150:
            raise InputError(
                f"source.camera.poses: line {line} of {file} needs a number in each column, "
                "and a fov from 1 to 150"
            )
        numbered.append((frame, cells["sequence"], Pose(*values)))
    if all(pose.pitch < -pose.fov / 2 for _, _, pose in numbered):
        raise InputError(
            f"source.camera.poses: no camera in {file} sees the ground; a pitch of +90 looks down"
        )
    paths: Paths = {}
    for _, sequence, pose in sorted(numbered, key=lambda each: each[0]):
        paths.setdefault(sequence, []).append(pose)
    return paths


@dataclass(frozen=True)
class Camera(Placed):
    """A point p is seen at (fx u/w + cx, fy v/w + cy), where uvw = rotation (p - position)."""

    position: list[float]
    rotation: list[list[float]]
    fx: float
    fy: float
    cx: float
    cy: float
    yaw: float
    pitch: float
    roll: float
    altitude: float
    metres_per_unit: float

    def moved(self, factor: Pair, offset: Pair) -> Self:
        (x, y), (left, top) = factor, offset
        return replace(self, fx=self.fx * x, fy=self.fy * y, cx=self.cx * x + left, cy=self.cy * y + top)


_LISTS = {"position": pa.list_(pa.float64()), "rotation": pa.list_(pa.list_(pa.float64()))}
CAMERA = pa.struct([(name, _LISTS.get(name, pa.float64())) for name in Camera.__dataclass_fields__])
