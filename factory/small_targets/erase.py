"""Finds and erases the targets that an unlabelled frame holds, which would be taught as background."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from factory.labels.model import Mask
from factory.small_targets.measure import around, disc

WIDTHS = (9, 21)  # a spot is what an opening by a square of this side removes
NOISE_FLOOR = 4.0  # in gray levels; on a clean sky, anything would stand out without it
SURROUNDINGS = 20
CANDIDATES_PER_MEGAPIXEL = 1000
ALIKE = 0.3  # spots whose peaks differ by less than this share are company for each other, not clutter
HALO = 3


def find_spots(levels: NDArray[np.float32], unit: float, threshold: float) -> NDArray[np.bool_]:
    """The compact spots that are `threshold` times as bright as the clutter around them, with their halos."""
    smooth = cv2.GaussianBlur(levels, (3, 3), 0.5)
    # A deep frame resolves spots that are fainter than a gray level's rounding would allow.
    floor = float(np.clip(2 * np.median(np.abs(np.diff(levels))), NOISE_FLOOR / unit, NOISE_FLOOR))
    spots = np.zeros(levels.shape, bool)
    for width in WIDTHS:
        relief = np.asarray(cv2.morphologyEx(smooth, cv2.MORPH_TOPHAT, np.ones((width, width))), np.float32)
        candidates = list(_candidates(relief, width, threshold * floor))
        peaks = np.zeros_like(relief)
        for spot, peak in reversed(candidates):
            peaks[spot.window][spot.pixels] = peak
        peaks = np.asarray(cv2.dilate(peaks, disc(1)), np.float32)
        for spot, peak in candidates:
            window, distance = around(spot, levels.shape, SURROUNDINGS)
            in_formation = np.abs(peaks[window] - peak) < ALIKE * peak
            clutter = relief[window][(distance > HALO) & ~in_formation]
            typical, high = np.percentile(clutter, (50, 97)) if clutter.size else (peak, peak)
            if peak - typical > threshold * (high - typical + floor):
                spots[window] |= distance <= HALO
    return spots


def _candidates(relief: NDArray[np.float32], width: int, floor: float) -> Iterator[tuple[Mask, float]]:
    """The highest peaks, each with the pixels around it down to a third of its height, if those are few."""
    peaks = np.argwhere((relief == cv2.dilate(relief, np.ones((5, 5)))) & (relief > floor))
    most = max(64, CANDIDATES_PER_MEGAPIXEL * relief.size // 10**6)
    for y, x in peaks[np.argsort(-relief[tuple(peaks.T)])[:most]].tolist():
        top, left, peak = max(0, y - 2 * width), max(0, x - 2 * width), float(relief[y, x])
        bright = relief[top : y + 2 * width, left : x + 2 * width] > peak / 3
        blobs = cv2.connectedComponents(bright.view(np.uint8))[1]
        spot = Mask.around(blobs == blobs[y - top, x - left], left, top)
        if spot and max(spot.pixels.shape) <= 1.6 * width:
            yield spot, peak


def erase(
    levels: NDArray[np.float32], spots: NDArray[np.bool_], rng: np.random.Generator
) -> NDArray[np.float32]:
    """Continues the surroundings inwards, and adds grain drawn from the spots' rims."""
    holes = spots.view(np.uint8)
    rim = (cv2.dilate(holes, disc(HALO)) > 0) & ~spots
    if not rim.any():
        return levels
    filled = np.asarray(cv2.inpaint(levels, holes, 3, cv2.INPAINT_NS), np.float32)
    smooth = cv2.GaussianBlur(filled, (5, 5), 1.0)
    filled[spots] = smooth[spots] + rng.choice((filled - smooth)[rim], np.count_nonzero(spots))
    return filled
