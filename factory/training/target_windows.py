"""What a small-target detector trains on: gray levels, and a map with 1 on targets, -1 on void."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from factory.labels.model import BACKGROUND, VOID
from factory.levels import gray_levels
from factory.sample import Sample

Window = tuple[NDArray[np.float32], NDArray[np.float32]]
MAX_ZOOM, MAX_STRETCH, MAX_GAIN = 1.5, 1.25, 1.4  # each way
CLUTTER_POINTS = 16


@dataclass(frozen=True, eq=False)
class Scene:
    """A frame with the points worth aiming a window at, as rows of x and y."""

    image: NDArray[np.uint8]
    truth: NDArray[np.int8]
    real: NDArray[Any]
    implanted: NDArray[Any]
    clutter: NDArray[Any]
    clutter_strength: float

    @staticmethod
    def of(frame: Sample) -> "Scene":
        semantic = np.asarray(frame.labels.semantic)
        truth = np.where(semantic == VOID, -1, semantic != BACKGROUND).astype(np.int8)
        _, blobs, _, centres = cv2.connectedComponentsWithStats((truth > 0).view(np.uint8))
        implanted = np.zeros(len(centres), bool)
        for found in frame.labels.objects:
            if found.mask and found.facts.get("implanted"):
                implanted[blobs[found.mask.window][found.mask.pixels].astype(int)] = True

        gray = gray_levels(frame.image)[0].clip(0, 255)
        spots = cv2.morphologyEx(cv2.GaussianBlur(gray, (5, 5), 0.8), cv2.MORPH_TOPHAT, np.ones((9, 9)))
        clutter = strongest_peaks(spots, truth, CLUTTER_POINTS)
        real, made = centres[1:][~implanted[1:]], centres[1:][implanted[1:]]
        return Scene(
            np.rint(gray).astype(np.uint8),
            truth,
            real,
            made,
            clutter,
            float(spots[clutter[0, 1], clutter[0, 0]]),
        )

    def square(self, corner: NDArray[Any], extent: NDArray[Any], side: int) -> Window:
        """A part of it, scaled."""
        part = np.s_[corner[1] : corner[1] + extent[1], corner[0] : corner[0] + extent[0]]
        image, truth = (
            cv2.resize(m[part].astype(np.float32), (side, side)) for m in (self.image, self.truth)
        )
        return np.asarray(image, np.float32), np.rint(truth, dtype=np.float32)


def strongest_peaks(heights: NDArray[Any], truth: NDArray[Any], count: int) -> NDArray[np.intp]:
    """The highest local maxima away from targets, as rows of x and y."""
    near = cv2.dilate((truth != 0).view(np.uint8), np.ones((7, 7))) > 0
    heights = np.where(near, -1, heights)
    peaks = np.argwhere((heights == cv2.dilate(heights, np.ones((15, 15)))) & (~near | near.all()))
    return peaks[np.argsort(-heights[tuple(peaks.T)])[:count], ::-1]


def aimed_window(scene: Scene, aim: NDArray[Any], side: int, rng: np.random.Generator) -> Window:
    """A zoomed, mirrored and retoned square around a point."""
    size = np.array(scene.image.shape[::-1])
    zoom = MAX_ZOOM ** rng.uniform(-1, 1) * MAX_STRETCH ** rng.uniform(-1, 1, 2)
    extent = np.minimum(np.rint(side / zoom), size).astype(int)
    corner = (aim + extent * rng.uniform(-0.85, -0.15, 2)).clip(0, size - extent).astype(int)
    image, truth = scene.square(corner, extent, side)
    # Taught as targets, those that the window cuts would turn clutter on a frame's edge into alarms.
    blobs = cv2.connectedComponents((truth > 0).view(np.uint8))[1]
    rim = np.concatenate([blobs[0], blobs[-1], blobs[:, 0], blobs[:, -1]])
    if rim.any():
        truth[np.isin(blobs, rim[rim > 0])] = -1
    mean, gain, offset = image.mean(), MAX_GAIN ** rng.uniform(-1, 1), rng.uniform(-30, 30)
    image = (image - mean) * gain + mean + offset
    if rng.random() < 0.3:
        image += rng.uniform(0, 3) * rng.standard_normal(image.shape, np.float32)
    both = np.stack([image, truth])[:, :: rng.choice((1, -1)), :: rng.choice((1, -1))]
    both = both.swapaxes(1, 2) if rng.random() < 0.25 else both
    return both[0], both[1]


def published_window(scene: Scene, side: int, rng: np.random.Generator) -> Window:
    """Mirrored, scaled to a long side of half to twice `side`, padded with black, cropped and blurred."""
    factor = rng.integers(side // 2, 2 * side, endpoint=True) / max(scene.image.shape)
    size = [max(1, round(length * factor)) for length in scene.image.shape[::-1]]
    image = cv2.resize(scene.image, size, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR)
    truth = cv2.resize(scene.truth, size, interpolation=cv2.INTER_NEAREST_EXACT)
    both = np.stack([image, truth], dtype=np.float32)[..., :: rng.choice((1, -1))]
    both = np.pad(both, [(0, 0), *((0, max(0, side - length)) for length in image.shape)])
    top, left = rng.integers(np.subtract(both.shape[1:], side), endpoint=True)
    image, truth = both[:, top : top + side, left : left + side]
    if rng.random() < 0.5:
        image = cv2.GaussianBlur(image, (7, 7), rng.uniform(0.01, 1))
    return np.asarray(image, np.float32), np.asarray(truth, np.float32)
