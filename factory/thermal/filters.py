"""Small image filters on float32 maps."""

import cv2
import numpy as np
from numpy.typing import NDArray

Map = NDArray[np.float32]


def resize(image: NDArray, shape: tuple[int, ...]) -> NDArray:
    if image.shape[:2] == shape:
        return image
    method = cv2.INTER_AREA if shape[0] * shape[1] < image.shape[0] * image.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(image, (shape[1], shape[0]), interpolation=method)


def blur(image: NDArray, sigma: float) -> Map:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma), np.float32)


def box(image: NDArray, radius: float) -> Map:
    side = 2 * max(1, round(radius)) + 1
    return np.asarray(cv2.blur(image, (side, side)), np.float32)


def guided(image: Map, guide: Map, radius: float, flatness: float) -> Map:
    """He's guided filter: smooths `image` but for the edges of `guide` with a variance above `flatness`."""
    guide_mean, mean = box(guide, radius), box(image, radius)
    variance = box(guide * guide, radius) - guide_mean * guide_mean
    slope = (box(guide * image, radius) - guide_mean * mean) / (variance + flatness)
    return box(slope, radius) * guide + box(mean - slope * guide_mean, radius)


def ramp(values: NDArray, zero: float, one: float) -> Map:
    """0 at `zero`, 1 at `one`, linear between them and constant beyond."""
    return np.clip((values - zero) * (1 / (one - zero)), 0, 1).astype(np.float32, copy=False)


def standardise(image: NDArray, floor: float = 1e-3) -> Map:
    mean, deviation = cv2.meanStdDev(image)
    return (image - mean.item()) * (1 / (deviation.item() + floor))


def waves(rng: np.random.Generator, shape: tuple[int, ...], rows: int, columns: int) -> Map:
    """A smooth random field of about unit variance with this many bumps each way."""
    knots = rng.standard_normal((rows, columns), np.float32)
    return np.asarray(cv2.resize(knots, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC), np.float32)
