"""What a frame shows of how it was recorded: polar or not, and where the radar did not look."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.ndimage import binary_dilation, median_filter

from factory.radar.frame import Flags, Floats

BEARINGS = 720  # at which a Cartesian disc is searched for blanked sectors


def looks_polar(echo: Floats) -> bool:
    """Whether most rows start with the antenna's bright surroundings, or the last runs on into the first."""
    near, far = echo[:, : echo.shape[1] // 16], echo[:, echo.shape[1] // 2 :]
    dim, bright = np.quantile(near.max(axis=1), (1 / 3, 0.9))
    if near.mean() > far.mean() + far.std() and dim > (bright + far.mean()) / 2:
        return True
    # Slopes along a row, since two rows may share their fall with range without being neighbours.
    first, last = np.diff(echo[[0, -1], ::2])
    return bool(first @ last > 0.35 * np.linalg.norm(first) * np.linalg.norm(last)) and len(first) > 100


def observed(echo: Floats, polar: bool, blanked: Sequence[tuple[float, float]] | None) -> Flags:
    """False off a Cartesian frame's disc, and in blanked sectors: those given, or else those found."""
    height, width = echo.shape
    if polar:
        silent = _silent(echo) if blanked is None else _within(blanked, height)
        return np.repeat(~silent[:, None], width, axis=1)
    down, right = np.ogrid[:height, :width]
    down, right = down.astype(np.float32) - (height - 1) / 2, right.astype(np.float32) - (width - 1) / 2
    radius, distance = min(height, width) / 2, np.hypot(down, right)
    corners = echo[distance > radius + 2]
    # A screen's corners may hold some text.
    is_disc = (
        height == width and (corners == np.median(corners)).mean() > 0.9 > (echo == np.median(corners)).mean()
    )
    seen = distance < radius - 1 if is_disc else np.ones(echo.shape, bool)
    if blanked is None and is_disc:
        pulses = cv2.warpPolar(echo, (int(radius), BEARINGS), (radius, radius), radius - 2, cv2.INTER_NEAREST)
        silent = _silent(np.roll(pulses, BEARINGS // 4, axis=0))
    else:
        silent = _within(blanked or (), BEARINGS)
    if silent.any():
        seen &= ~silent[np.floor(np.arctan2(right, -down) / (2 * np.pi) * BEARINGS).astype(int)]
    return seen


def _within(sectors: Sequence[tuple[float, float]], pulses: int) -> Flags:
    bearings = (np.arange(pulses) + 0.5) * 360 / pulses
    inside = np.zeros(pulses, bool)
    for start, end in sectors:
        inside |= (bearings - start) % 360 <= (end - start) % 360
    return inside


def _silent(pulses: Floats) -> Flags:
    """Pulses that were not sent: near the antenna they show no more than the others do far away."""
    quarter = pulses.shape[1] // 4
    near, far = np.median(pulses[:, :quarter], axis=1), np.median(pulses[:, -quarter:])
    fall = median_filter(near - far, 9, mode="wrap")
    usual = np.quantile(fall, 0.6)
    if usual <= np.median(pulses[:, -quarter:].std(axis=1)):
        return np.zeros(len(pulses), bool)
    return np.asarray(binary_dilation(fall < 0.1 * usual))
