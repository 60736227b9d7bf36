"""What is known about an image. Category ids are the release's, and coordinates are upright pixels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

BACKGROUND = 0
# Void and crowd pixels, in memory. A release stores them as its manifest's `ignore_id`.
VOID = 65535

Box = tuple[float, float, float, float]  # x, y, width, height
Size = tuple[int, int]  # width, height


@dataclass(frozen=True)
class Category:
    id: int
    name: str
    isthing: bool
    source_ids: tuple[int | str, ...] = ()


@dataclass(frozen=True, eq=False)
class Mask:
    """An object's pixels, cropped to their extent, so that memory follows the objects' size."""

    left: int
    top: int
    pixels: NDArray[np.bool_]

    @staticmethod
    def around(pixels: NDArray[np.bool_], left: int = 0, top: int = 0) -> Mask | None:
        """The mask of the set pixels in a window that starts at (left, top); None if there are none."""
        rows, columns = np.flatnonzero(pixels.any(axis=1)), np.flatnonzero(pixels.any(axis=0))
        if not rows.size:
            return None
        tight = pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        return Mask(left + int(columns[0]), top + int(rows[0]), tight.copy())

    @property
    def bbox(self) -> Box:
        height, width = self.pixels.shape
        return float(self.left), float(self.top), float(width), float(height)

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.pixels))

    @property
    def window(self) -> tuple[slice, slice]:
        """The rows and columns of the image that `pixels` covers."""
        height, width = self.pixels.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)


@dataclass(slots=True, eq=False)
class Instance:
    """Never changed once made. It is not frozen, since that makes building one four times slower."""

    category_id: int
    bbox: Box
    area: float
    iscrowd: bool = False
    mask: Mask | None = None
    facts: Mapping[str, Any] = field(default_factory=dict)  # as in a sample


@dataclass(frozen=True)
class Segment:
    id: int
    category_id: int
    iscrowd: bool = False


@dataclass(frozen=True, eq=False)
class Panoptic:
    """A map of segment ids, 0 where unlabelled, and exactly the segments that occur in it."""

    ids: NDArray[np.int32]
    segments: tuple[Segment, ...]


@dataclass(frozen=True, eq=False)
class Labels:
    semantic: NDArray[np.uint16] | None = None
    objects: tuple[Instance, ...] = ()
    panoptic: Panoptic | None = None
