"""The sea's own brightness across a frame. Measured against it, neither gain nor range matters."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import distance_transform_edt, gaussian_filter, median_filter

from factory.radar.frame import Flags, Floats, Frame

BLOCK = 16  # pixels
# In blocks. A polar window is long in angle and short in range, along which clutter falls.
MEDIAN_WINDOW = {False: (13, 13), True: (25, 3)}
BLUR = {False: (1.5, 1.5), True: (2.5, 0.7)}
LEAST_SPREAD = 0.004  # of the frame's range of levels, for radars that show a calm sea as black


class Clutter(NamedTuple):
    """The sea's mean and standard deviation at each pixel."""

    level: Floats
    spread: Floats

    def standardise(self, echo: Floats) -> Floats:
        return (echo - self.level) / self.spread


def usual_clutter(frame: Frame, counted: Flags) -> Clutter:
    """From medians over a wide window, which noise that is yet to be found cannot move."""
    weight, level, variance = _blocks(frame, counted)
    level, variance = (_medians(frame, np.where(weight > 0.4, each, np.inf)) for each in (level, variance))
    clutter = _at_pixels(frame, level, variance)
    if frame.polar and (pulses := np.flatnonzero(frame.sea.any(axis=1))[::4]).size:
        # What every pulse shows at one range, such as the transmitter's own leak, is no object.
        rings = np.median(((frame.echo - clutter.level) * frame.sea)[pulses], axis=0)
        clutter.level[:] += (rings - median_filter(rings, 4 * BLOCK + 1, mode="mirror")).clip(min=0)
    return clutter


def nearby_clutter(frame: Frame, clean: Flags) -> Clutter:
    """From the clean pixels close by, and so carried smoothly across the others."""
    weight, level, variance = _blocks(frame, clean)

    def blurred(values: Floats) -> Floats:
        modes = ("wrap" if frame.polar else "constant", "constant")
        return np.asarray(gaussian_filter(values, BLUR[frame.polar], mode=modes))

    total = blurred(weight)
    with np.errstate(invalid="ignore"):
        return _at_pixels(frame, blurred(weight * level) / total, blurred(weight * variance) / total)


def _blocks(frame: Frame, counted: Flags) -> tuple[Floats, Floats, Floats]:
    """Each block's share of counted pixels, and their mean and variance."""
    size = [max(1, round(side / BLOCK)) for side in counted.shape[::-1]]
    even = (BLOCK * size[0], BLOCK * size[1])  # OpenCV is far faster at whole ratios

    def means(values: Floats) -> Floats:
        values = np.asarray(cv2.resize(values, even, interpolation=cv2.INTER_NEAREST))
        return np.asarray(cv2.resize(values, size, interpolation=cv2.INTER_AREA))

    echo = frame.echo * counted
    weight = means(counted.astype(np.float32))
    level, power = (means(values) / weight.clip(min=1e-6) for values in (echo, echo * echo))
    return weight, level, (power - level**2).clip(min=0)


def _medians(frame: Frame, blocks: Floats) -> Floats:
    """Infinite blocks are passed over."""
    rows, columns = MEDIAN_WINDOW[frame.polar]
    if frame.polar:  # repeating the first range cell keeps the median on the clutter's steep slope
        blocks = np.pad(np.pad(blocks, ((rows // 2,), (0,)), "wrap"), ((0,), (columns // 2,)), "edge")
    else:
        blocks = np.pad(blocks, ((rows // 2,), (columns // 2,)), constant_values=np.inf)
    windows = sliding_window_view(blocks, (rows, columns))
    ordered = np.sort(windows.reshape(*windows.shape[:2], -1))
    return np.take_along_axis(ordered, np.isfinite(ordered).sum(2, keepdims=True) // 2, 2)[..., 0]


def _at_pixels(frame: Frame, level: Floats, variance: Floats) -> Clutter:
    """Blocks that are not finite take the nearest that is."""
    nearest = tuple(distance_transform_edt(~np.isfinite(level), return_distances=False, return_indices=True))
    level, variance = (np.nan_to_num(each[nearest], posinf=0) for each in (level, variance))
    spread = np.sqrt(variance).clip(min=LEAST_SPREAD * (float(np.ptp(frame.echo)) or 1))
    return Clutter(*(np.asarray(cv2.resize(each, frame.echo.shape[::-1])) for each in (level, spread)))
