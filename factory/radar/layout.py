"""What a frame shows of how it was recorded: polar or not, and where the radar did not look."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation, median_filter

from factory.radar.frame import Flags, Floats

BEARINGS = 720  # at which a Cartesian disc is searched for blanked sectors
Disc = tuple[Sequence[float], float]  # the centre (x, y), and the radius


def looks_polar(echo: Floats) -> bool:
    return starts_at_antenna(echo) or _closes(echo)


def starts_at_antenna(echo: Floats) -> bool:
    """Whether most rows begin bright and fade at once, unlike a coast along the left side."""
    width = echo.shape[1]
    near, middle, far = echo[:, : width // 16], echo[:, width // 4 : width // 2], echo[:, width // 2 :]
    dim, bright = np.quantile(near.max(axis=1), (1 / 3, 0.9))
    fades = near.mean() - far.mean() > max(far.std(), 1.5 * (middle.mean() - far.mean()))
    return bool(fades and dim > (bright + far.mean()) / 2)


def _closes(echo: Floats) -> bool:
    """Whether the last row runs on into the first, by their slopes, as any two share the fall with range."""
    first, last = np.diff(echo[[0, -1], ::2])
    return bool(first @ last > 0.35 * np.linalg.norm(first) * np.linalg.norm(last)) and len(first) > 100


def observed(echo: Floats, polar: bool, blanked: Sequence[tuple[float, float]] | None) -> Flags:
    """False off a Cartesian frame's disc, and in blanked sectors: those given, or else those found."""
    height, width = echo.shape
    if polar:
        silent = _silent(echo) if blanked is None else _within(blanked, height)
        return np.repeat(~silent[:, None], width, axis=1)
    disc = _disc(echo)
    (x, y), radius = disc or (((width - 1) / 2, (height - 1) / 2), np.inf)
    down, right = np.arange(height, dtype=np.float32)[:, None] - y, np.arange(width, dtype=np.float32) - x
    seen = np.hypot(down, right) < radius - 1
    silent = _silent(_pulses(echo, disc)) if disc and blanked is None else _within(blanked or (), BEARINGS)
    if silent.any():
        seen &= ~silent[np.floor(np.arctan2(right, -down) / (2 * np.pi) * BEARINGS).astype(int)]
    return np.asarray(seen)


def _disc(echo: Floats) -> Disc | None:
    """The round picture on an even canvas, if there is one. Text beside it does no harm."""
    drawn = echo != np.median(echo[[0, 0, -1, -1], [0, -1, 0, -1]])
    solid = cv2.morphologyEx(drawn.view(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    if not (outlines := cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]):
        return None
    disc = cv2.minEnclosingCircle(max(outlines, key=cv2.contourArea))
    is_round = disc[1] > max(min(echo.shape) / 4, 32) and _pulses(solid, disc)[:, -3].mean() > 0.45
    return disc if is_round else None


def _pulses(image: NDArray[Any], disc: Disc) -> NDArray[Any]:
    """The disc in polar form, clockwise from the top."""
    centre, radius = disc
    pulses = cv2.warpPolar(image, (int(radius), BEARINGS), centre, radius, cv2.WARP_FILL_OUTLIERS)
    return np.roll(pulses, BEARINGS // 4, axis=0)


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
