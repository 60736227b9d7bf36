"""How frames look, as a few numbers each: their power spectrum and their gray levels."""

from collections.abc import Mapping

import cv2
import numpy as np
from numpy.typing import NDArray

from factory.imaging import to_gray

SIDE, BANDS, QUANTILES = 128, 32, 15
FREQUENCIES = (np.arange(BANDS) + 1) / (2 * BANDS)  # in cycles per pixel
_RADII = np.hypot(*np.meshgrid(np.fft.rfftfreq(SIDE), np.fft.fftfreq(SIDE)))
_BAND = np.rint(_RADII * 2 * BANDS).astype(int).ravel()
_WINDOW = np.outer(np.hanning(SIDE), np.hanning(SIDE))


def look(image: NDArray[np.uint8]) -> list[float]:
    """The log power of its middle at each of FREQUENCIES, then quantiles of its standardised levels."""
    gray = to_gray(image).astype(np.float32)
    gray = (gray - gray.mean()) / (gray.std() + 1e-3)
    if min(gray.shape) < SIDE:
        gray = np.asarray(cv2.resize(gray, (max(gray.shape[1], SIDE), max(gray.shape[0], SIDE))), np.float32)
    top, left = ((side - SIDE) // 2 for side in gray.shape)
    middle = gray[top : top + SIDE, left : left + SIDE]
    power = np.abs(np.fft.rfft2((middle - middle.mean()) * _WINDOW)).ravel() ** 2 / SIDE**2
    bands = (np.bincount(_BAND, power) / np.bincount(_BAND))[1 : BANDS + 1]
    levels = np.quantile(gray[::4, ::4], np.linspace(0.01, 0.99, QUANTILES))
    return [*np.log10(bands + 1e-9).tolist(), *levels.tolist()]


def embed(groups: Mapping[str, list[list[float]]]) -> dict[str, NDArray]:
    """Each group's frames in the plane, by t-SNE."""
    from sklearn.manifold import TSNE

    looks = np.concatenate([np.array(group) for group in groups.values()])
    looks = (looks - looks.mean(0)) / (looks.std(0) + 1e-6)
    tsne = TSNE(
        perplexity=min(20, (len(looks) - 1) / 3), init="random", method="exact", max_iter=400, random_state=0
    )
    ends = np.cumsum([len(group) for group in groups.values()])
    return dict(zip(groups, np.split(tsne.fit_transform(looks), ends[:-1]), strict=True))
