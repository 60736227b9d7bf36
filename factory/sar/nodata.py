"""Finding the borders of files that declare no nodata. Pixels are bands x H x W."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

SOLID = 0.98  # the share of a border's pixels that lie in blocks


def find_fills(bands: NDArray[Any], valid: NDArray[np.bool_]) -> tuple[float, ...]:
    """The values that stand for nodata: 0 or an extreme, at the scene's edge, and only in solid blocks.

    Water that a stretch has clipped to black frays into single pixels, which a border does not.
    """
    values, rim = (
        bands[valid],
        np.concatenate([bands[:, [0, -1]], bands[..., [0, -1]].swapaxes(1, 2)], axis=2),
    )
    # With more than 8 bits to spare, no measurement gives a block of zeros.
    fills = {0.0} if bands.itemsize > 1 else set()
    for value in {0, values.min(), values.max()} if values.size else ():
        pixels = (bands == value).any(axis=0)
        if (rim == value).any() and _in_blocks(pixels).sum() >= SOLID * pixels.sum():
            fills.add(float(value))
    return tuple(sorted(fills))


def outside_fills(bands: NDArray[Any], fills: tuple[float, ...]) -> NDArray[np.bool_]:
    """A lone zero is a dark pixel."""
    return ~_in_blocks(np.isin(bands, fills).any(axis=0))


def _in_blocks(pixels: Any) -> NDArray[np.bool_]:
    return cv2.morphologyEx(pixels.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0
