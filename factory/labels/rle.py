"""Object masks as COCO stores them: polygons, or run lengths down the columns of the whole image."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from factory.labels.model import Mask

# The rasteriser's memory follows the length of an outline, so a wild coordinate would exhaust it.
_MAX_COORDINATE = 1_000_000


def encode_mask(mask: Mask, height: int, width: int) -> str:
    """The compressed `counts` of a mask in an image of this size."""
    canvas = np.zeros((height, width), np.uint8, order="F")
    canvas[mask.window] = mask.pixels
    return coco_mask.encode(canvas)["counts"].decode("ascii")


def run_lengths(counts: str | Sequence[int], height: int, width: int) -> NDArray[np.int64]:
    """From either form of `counts`; ValueError if they do not fit the image."""
    runs = _expand(counts) if isinstance(counts, str) else np.asarray(counts, np.int64)
    if ((runs < 0) | (runs > height * width)).any() or runs.sum() != height * width:
        raise ValueError(f"its run lengths do not add up to {width}x{height} pixels")
    return runs


def decode_mask(counts: str | Sequence[int], height: int, width: int) -> Mask | None:
    """None if it is empty."""
    runs = run_lengths(counts, height, width)
    if len(runs) < 2:
        return None
    # Only the columns that the object touches are unpacked.
    left, runs[0] = divmod(int(runs[0]), height)
    if len(runs) % 2:
        runs[-1] %= height
    columns = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(-1, height)
    return Mask.around(columns.T, left)


def rasterise(polygons: Sequence[Sequence[float]], height: int, width: int) -> Mask | None:
    """The union of polygons, pixel for pixel as pycocotools draws it; None if it is empty."""
    outlines = [list(polygon) for polygon in polygons if len(polygon) >= 6]
    if not outlines:
        return None
    if not all((np.abs(outline) <= _MAX_COORDINATE).all() for outline in outlines):
        raise ValueError("a polygon has a point far outside the image")
    merged = coco_mask.merge(coco_mask.frPyObjects(outlines, height, width))
    return decode_mask(merged["counts"].decode("ascii"), height, width)


def _expand(counts: str) -> NDArray[np.int64]:
    """Run lengths from compressed counts. pycocotools' own parser does not check what it is given.

    Each character holds five bits of a signed number and a flag that more follow. From the fourth
    on, a number is the difference from the run two before it.
    """
    codes = np.frombuffer(counts.encode("ascii"), np.uint8).astype(np.int64) - 48
    if not codes.size or codes.min() < 0 or codes.max() > 63 or codes[-1] & 32:
        raise ValueError("its counts are not compressed run lengths")
    ends = np.flatnonzero(codes & 32 == 0)
    starts = np.concatenate(([0], ends[:-1] + 1))
    digits = ends - starts + 1
    place = np.arange(codes.size) - np.repeat(starts, digits)
    runs = np.add.reduceat((codes & 31) << 5 * place, starts) - ((codes[ends] >> 4 & 1) << 5 * digits)
    runs[1::2], runs[2::2] = runs[1::2].cumsum(), runs[2::2].cumsum()
    return runs
