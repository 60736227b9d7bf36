"""The radial power spectrum, on which sharpness, noise and missing large structure all show."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from factory.imaging import to_gray

Spectrum = NDArray[np.float64]
FLOOR = 1e-12  # keeps the logarithm of a flat image finite


def radial_spectrum(image: NDArray[Any], side: int) -> Spectrum:
    """The power of the middle square's contrast, under a Hann window, at 1 to side/2 cycles across it."""
    gray = to_gray(middle(image, side)).astype(np.float64)
    window, rings = _window_and_rings(side)
    mean = max(float((gray * window).sum() / window.sum()), FLOOR)
    power = np.abs(np.fft.fft2(window * (gray - mean) / mean)).ravel() ** 2 / side**2
    return (np.bincount(rings, power) / np.bincount(rings))[1 : side // 2 + 1] + FLOOR


def middle(image: NDArray[Any], side: int) -> NDArray[Any]:
    top, left = ((length - side) // 2 for length in image.shape[:2])
    return image[top : top + side, left : left + side]


@cache
def _window_and_rings(side: int) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    cycles = np.fft.fftfreq(side, 1 / side)
    rings = np.rint(np.hypot(cycles[:, None], cycles)).astype(np.intp).ravel()
    return np.outer(np.hanning(side), np.hanning(side)), rings


def mean_spectrum(images: Iterable[NDArray[Any]], side: int) -> Spectrum:
    """No image may be smaller than `side`."""
    return np.mean([radial_spectrum(image, side) for image in images], axis=0)


def spectrum_distance(first: Spectrum, second: Spectrum) -> float:
    """The root mean square of their difference in log10."""
    return float(np.sqrt(np.mean(np.log10(first / second) ** 2)))


def slope(spectrum: Spectrum) -> tuple[float, float]:
    """That of a straight line in log-log, near -2 in natural scenes, and the line's R²."""
    x, y = np.log10(np.arange(len(spectrum)) + 1), np.log10(spectrum)
    return float(np.polyfit(x, y, 1)[0]), float(np.corrcoef(x, y)[0, 1] ** 2) if np.ptp(y) else 1.0
