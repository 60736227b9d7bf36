"""Small image filters on float32 maps."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Map = NDArray[np.float32]
Window = tuple[slice, slice]


def resize(image: NDArray, shape: tuple[int, ...]) -> NDArray:
    if image.shape[:2] == shape:
        return image
    method = cv2.INTER_AREA if 2 * shape[0] <= image.shape[0] else cv2.INTER_LINEAR
    return cv2.resize(image, (shape[1], shape[0]), interpolation=method)


def blur(image: NDArray, sigma: float) -> Map:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma), np.float32)


def box(image: NDArray, radius: float) -> Map:
    side = 2 * max(1, round(radius)) + 1
    return np.asarray(cv2.blur(image, (side, side)), np.float32)


def guided(image: Map, guide: Map, radius: float, flatness: float | Map) -> Map:
    """He's guided filter: smooths `image` but for the edges of `guide` with a variance above `flatness`."""
    guide_mean = box(guide, radius)
    variance = covariance = box(guide * guide, radius) - guide_mean * guide_mean
    mean = guide_mean
    if image is not guide:
        mean = box(image, radius)
        covariance = box(guide * image, radius) - guide_mean * mean
    slope = covariance / (variance + flatness)
    return box(slope, radius) * guide + box(mean - slope * guide_mean, radius)


def ramp(values: ArrayLike, zero: float, one: float) -> Map:
    """0 at `zero`, 1 at `one`, linear between them and constant beyond."""
    return ((np.asarray(values, np.float32) - zero) * (1 / (one - zero))).clip(0, 1)


def standardise(image: Map, floor: float, where: NDArray[np.bool_] | None = None) -> Map:
    """`floor` is added to the deviation, so that a flat image stays flat."""
    mean, deviation = cv2.meanStdDev(image, mask=None if where is None else where.view(np.uint8))
    return (image - mean.item()) * (1 / (deviation.item() + floor))


def waves(rng: np.random.Generator, shape: tuple[int, ...], rows: float, columns: float) -> Map:
    """A smooth random field of about unit variance with this many bumps each way."""
    knots = rng.standard_normal((max(round(rows), 2), max(round(columns), 2)), np.float32)
    return np.asarray(cv2.resize(knots, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC), np.float32)


def mottle(rng: np.random.Generator, shape: tuple[int, ...], size: float) -> Map:
    """Waves whose bumps are `size` pixels across."""
    return waves(rng, shape, shape[0] / size, shape[1] / size)
