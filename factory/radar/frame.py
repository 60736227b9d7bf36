"""One turn of the antenna, and operations on it in which the angle wraps around."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from factory.labels.derive import blobs_of
from factory.sample import Sample

Flags = NDArray[np.bool_]
Floats = NDArray[np.float32]
Spots = tuple[NDArray[np.intp], NDArray[np.intp]]  # rows and columns
POLAR, SEA, PREVIOUS, CATEGORY_IDS = "polar", "sea", "previous", "category_ids"  # a radar sample's facts
CONFIDENCE = "confidence"  # and of a removed object


class Noise(IntEnum):
    MOVING_OBJECT = 1
    FIXED_OBJECT = 2
    FAILED_RECEPTION = 3


@dataclass(frozen=True, eq=False)
class Frame:
    """`sea` is False on land, in blanked sectors and off the disc. If `polar`, a row is one pulse."""

    echo: Floats
    sea: Flags
    polar: bool
    previous: Floats | None = None  # the echo of the frame before it, at its size

    @classmethod
    def of(cls, sample: Sample) -> Self:
        facts = sample.facts
        return cls(sample.image.astype(np.float32), facts[SEA], facts[POLAR], facts.get(PREVIOUS))

    def padded(self, values: NDArray[Any], rows: int, columns: int) -> NDArray[Any]:
        """With zeros around it, except that the last pulse is followed by the first."""
        values = np.pad(values, ((rows, rows), (0, 0)), "wrap" if self.polar else "constant")
        return np.pad(values, ((0, 0), (columns, columns)))

    def sums(self, values: NDArray[Any], rows: int, columns: int) -> Floats:
        """Over a window of odd sides around each pixel."""
        padded = self.padded(values.astype(np.float32, copy=False), rows // 2, 0)
        sums = cv2.boxFilter(padded, -1, (columns, rows), normalize=False, borderType=cv2.BORDER_CONSTANT)
        return np.asarray(sums[rows // 2 :][: len(values)], np.float32)

    def means(self, values: Floats, rows: int, columns: int) -> Floats:
        """The same window's mean over the sea alone."""
        return self.sums(values * self.sea, rows, columns) / self.sums(self.sea, rows, columns).clip(min=1)

    def grown(self, flags: Flags, pixels: int) -> Flags:
        padded = self.padded(flags, pixels, 0).view(np.uint8)
        grown = cv2.dilate(padded, np.ones((2 * pixels + 1,) * 2, np.uint8))
        return grown[pixels:][: len(flags)].view(np.bool_)

    def shrunk(self, flags: Flags, pixels: int) -> Flags:
        return ~self.grown(~flags, pixels)

    def seam(self, flags: Flags) -> int:
        """The row at which to cut the turn open, so as to sever the fewest flagged pixels."""
        return int(np.count_nonzero(flags, axis=1).argmin()) if self.polar else 0

    def each_blob(self, flags: Flags) -> Iterator[Spots]:
        """The pixels of each connected region, which may run on past the last pulse."""
        seam = self.seam(flags)
        for blob in blobs_of(np.roll(flags, -seam, axis=0)):
            down, right = np.nonzero(blob.pixels)
            yield (down + blob.top + seam) % len(flags), right + blob.left
