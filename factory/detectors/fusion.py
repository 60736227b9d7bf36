"""Joins overlapping objects and a map of stuff into one panoptic map."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from factory.labels.model import BACKGROUND, Panoptic, Segment
from factory.labels.prediction import Detection

MIN_SCORE = 0.6
MAX_COVERED = 0.5
MIN_STUFF_SHARE = 4096 / (640 * 480)  # the published limit, on an image of COCO's usual size


def fuse(objects: Iterable[Detection], stuff: NDArray[np.uint16]) -> Panoptic:
    """Paste the confident objects, best first, and fill what is left with the large regions of `stuff`."""
    ids = np.zeros(stuff.shape, np.int32)
    segments: list[Segment] = []
    for found in sorted(objects, key=lambda found: -found.score):
        if found.score <= MIN_SCORE or found.mask is None:
            continue
        window = ids[found.mask.window]
        free = found.mask.pixels & (window == 0)
        if free.sum() >= (1 - MAX_COVERED) * found.mask.pixels.sum():
            segments.append(Segment(len(segments) + 1, found.category_id))
            window[free] = len(segments)

    remainder = np.where(ids == 0, stuff, BACKGROUND)
    for category_id, area in zip(*np.unique(remainder, return_counts=True), strict=True):
        if category_id != BACKGROUND and area >= MIN_STUFF_SHARE * ids.size:
            segments.append(Segment(len(segments) + 1, int(category_id)))
            ids[remainder == category_id] = len(segments)
    return Panoptic(ids, tuple(segments))
