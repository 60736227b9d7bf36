"""How a frame looks, as a few numbers that take no network: its power spectrum and its gray levels."""

import cv2
import numpy as np
from numpy.typing import NDArray

from factory.imaging import to_gray
from factory.metrics.spectrum import radial_spectrum

SIDE, QUANTILES = 128, 15
FREQUENCIES = (np.arange(SIDE // 2) + 1) / SIDE  # in cycles per pixel


def look(image: NDArray[np.uint8]) -> list[float]:
    """The log power of its middle at each of FREQUENCIES, then quantiles of its standardised levels."""
    gray = np.asarray(cv2.resize(to_gray(image), np.maximum(image.shape[1::-1], SIDE).tolist()))
    levels = (np.quantile(gray[::4, ::4], np.linspace(0.01, 0.99, QUANTILES)) - gray.mean()) / (
        gray.std() + 1e-3
    )
    return [*np.log10(radial_spectrum(gray, SIDE)).tolist(), *levels.tolist()]
