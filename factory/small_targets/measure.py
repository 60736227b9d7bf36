"""How large and how bright a target is against its surroundings."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from factory.labels.model import Mask

RING = (2, 10)  # the surroundings lie between these distances from a target


class Look(NamedTuple):
    """`contrast` is the peak above the surroundings, and `outline` the share of that at the mask's edge."""

    size: float
    elongation: float
    contrast: float
    outline: float


def around(mask: Mask, shape: tuple[int, ...], reach: int) -> tuple[tuple[slice, slice], NDArray[np.float32]]:
    """The part of a frame within `reach` of a mask's box, and each of its pixels' distance from the mask."""
    rows, columns = mask.window
    top, left = max(0, rows.start - reach), max(0, columns.start - reach)
    bottom, right = min(shape[0], rows.stop + reach), min(shape[1], columns.stop + reach)
    outside = np.ones((bottom - top, right - left), np.uint8)
    outside[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left] = ~mask.pixels
    distance = cv2.distanceTransform(outside, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return (slice(top, bottom), slice(left, right)), np.asarray(distance, np.float32)


def surroundings(levels: NDArray[np.float32], mask: Mask) -> tuple[float, float]:
    """Their median and their deviation, which counts as at least one gray level."""
    window, distance = around(mask, levels.shape, RING[1])
    ring = levels[window][(distance > RING[0]) & (distance <= RING[1])]
    ring = ring if ring.size else levels[window]
    return float(np.median(ring)), max(float(ring.std()), 1.0)


def look_of(levels: NDArray[np.float32], mask: Mask) -> Look:
    background = surroundings(levels, mask)[0]
    window, distance = around(mask, levels.shape, 2)
    relief, inside = levels[window] - background, distance == 0
    contrast = float(relief[inside].max())
    # The level that as many pixels reach as the mask has.
    edge = np.sort(relief[distance <= 2])[::-1][mask.area - 1 : mask.area + 1].mean()
    narrow, wide = np.linalg.eigvalsh(np.cov(np.nonzero(mask.pixels), bias=True) + np.eye(2) / 12)
    return Look(diameter(mask), math.sqrt(wide / narrow), contrast, float(edge) / max(contrast, 1))


def diameter(mask: Mask) -> float:
    """That of a disc with the same area."""
    return 2 * math.sqrt(mask.area / math.pi)


def disc(radius: int) -> NDArray[np.uint8]:
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2), np.uint8)
