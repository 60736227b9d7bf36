"""Finding noise without a network: by rules in units of the sea's own spread, or by the published levels."""

from typing import NamedTuple

import cv2
import numpy as np

from factory.errors import InputError
from factory.radar.clutter import BLOCK, usual_clutter
from factory.radar.frame import Flags, Floats, Frame
from factory.settings.radar import Thresholds

LEAST_REGION = 700  # pixels; anything smaller is an object
WIDE_REGION, PASSES = 12_000, 4
LEAST_EXCESS = 0.8  # of a region over the sea, in standard deviations
RIM = 7  # pixels on either side of a region's outline
STREAK = 31  # range cells
STRIP = 50  # pixels


class Found(NamedTuple):
    objects: Flags
    failed: Flags  # where reception has
    logits: Floats | None = None  # of there being an object, where a network has a say

    @property
    def noise(self) -> Flags:
        return self.objects | self.failed


def by_contrast(frame: Frame) -> tuple[Found, Floats]:
    """Only what no wave explains; and the echo's excess over the sea's level, in standard deviations."""
    failed, counted = np.zeros_like(frame.sea), frame.sea
    for _ in range(PASSES):  # a very wide region lifts the level under it, and at first shows only its rim
        excess = usual_clutter(frame, counted).standardise(frame.echo)
        before, failed = np.count_nonzero(failed), _regions(frame, excess)
        counted = frame.sea & ~frame.grown(failed, 2 * BLOCK)
        if np.count_nonzero(failed) < max(1.05 * before, WIDE_REGION) or counted[frame.sea].mean() < 0.25:
            break
    solid = frame.grown(frame.shrunk((excess > 3) & frame.sea, 3), 5)
    return Found((solid | _streaks(frame, excess)) & frame.sea & ~failed, failed), excess


def _regions(frame: Frame, excess: Floats) -> Flags:
    """Wide areas that are bright throughout and have an edge, which clutter near the antenna has not."""
    excess = excess.clip(-2, 2)  # so that a few strong waves do not add up to one
    window, reach = ((11, 45), (21, 91)) if frame.polar else ((21, 21), (21, 21))  # shadows are long in range
    wide = frame.means(excess, *window)
    low, middle = np.quantile(wide[frame.sea][::13], (0.16, 0.5))
    least = min(max(LEAST_EXCESS, 4 * (middle - low)), 1.6)  # more in a long swell
    cores = (wide > least) & frame.sea
    regions = np.zeros_like(cores)
    if not cores.any():
        return regions
    half_height = 0.55 * cv2.dilate(wide, np.ones(reach, np.uint8))  # where a blurred edge truly lies
    bright = frame.grown(cores, 10) & (frame.means(excess, 9, 9) > half_height)
    bright |= cores & (wide > half_height)
    bright = frame.grown(frame.shrunk(frame.grown(bright, 3), 5), 2) & frame.sea  # without gaps or crumbs
    inner = bright & ~frame.shrunk(bright, RIM)
    outer = frame.grown(bright, RIM) & ~bright & frame.sea
    for spots in frame.each_blob(bright | outer):
        inside, outside = (excess[spots][rim[spots]] for rim in (inner, outer))
        is_large = np.count_nonzero(bright[spots]) >= LEAST_REGION
        if is_large and outside.size and inside.mean() - outside.mean() > least:
            regions[spots] = bright[spots]
    return frame.grown(regions, 2) & frame.sea


def _streaks(frame: Frame, excess: Floats) -> Flags:
    """Another radar's interference, which lights up a long run of one pulse and neither neighbour."""
    if not frame.polar:
        return np.zeros_like(frame.sea)
    lead = excess - np.maximum(np.roll(excess, 1, axis=0), np.roll(excess, -1, axis=0))
    runs = frame.sums(lead > 1, 1, STREAK) > 0.7 * STREAK
    return frame.sums(runs, 1, STREAK) > 0


def by_thresholds(frame: Frame, thresholds: Thresholds, white: float) -> Found:
    levels = frame.echo * np.float32(255 / white)
    inner, outer = (frame.means(levels, side, side) for side in (thresholds.inner, thresholds.outer))
    hits = (inner - outer >= thresholds.contrast) & frame.sea
    objects = frame.grown(hits, thresholds.inner // 2 + thresholds.margin) & frame.sea

    height, width = levels.shape
    if not all(0 <= x <= width - STRIP and 0 <= y < height for x, y in thresholds.strips):
        raise InputError(f"translator.thresholds.strips: a strip leaves a frame of {width}x{height}; move it")
    region = np.zeros(levels.shape, np.uint8)
    sums = [levels[y, x : x + STRIP].sum() for x, y in thresholds.strips]
    if sums and min(sums) >= thresholds.strip_sum:
        cv2.fillPoly(region, [np.array(thresholds.region, np.int32)], (1,))
    failed = region.view(np.bool_) & frame.sea
    return Found(objects & ~failed, failed)
