"""A mask as one polygon."""

from collections import defaultdict

import cv2
import numpy as np
from numpy.typing import NDArray

from factory.labels.model import Mask

ANCHORS = 64  # of the largest ring's corners, to which a bridge may lead


def outline(mask: Mask) -> NDArray[np.int64]:
    """Corners along the pixels' edges. Holes and further pieces hang on bridges of no width."""
    # OpenCV traces pixel centres. At double size, each of those lies beside just one corner of ours.
    doubled = mask.pixels.repeat(2, 0).repeat(2, 1).view(np.uint8)
    traced = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    rings = [_without_repeats((ring[:, 0].astype(np.int64) + 1) // 2) for ring in traced]
    whole, *others = sorted(rings, key=len, reverse=True)
    anchors = np.arange(0, len(whole), len(whole) // ANCHORS + 1)
    hung: dict[int, list[NDArray[np.int64]]] = defaultdict(list)
    for ring in others:
        start = int(anchors[np.abs(whole[anchors] - ring[0]).sum(1).argmin()])
        ring = np.roll(ring, -int(np.abs(ring - whole[start]).sum(1).argmin()), 0)
        hung[start] += [ring, ring[:1], whole[start : start + 1]]
    if hung:
        whole = np.concatenate([part for at in range(len(whole)) for part in (whole[at : at + 1], *hung[at])])
    # Closed, so that a rectangle's four corners do not pass for a turned box.
    return np.concatenate([whole, whole[:1]]) + np.array([mask.left, mask.top])


def _without_repeats(ring: NDArray[np.int64]) -> NDArray[np.int64]:
    return ring[(ring != np.roll(ring, 1, 0)).any(1)]
