"""One scale of brightness for frames of any depth."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

MOST_OUTLYING = 4  # a frame's range counts up to this many times the range without its lone pixels


def gray_levels(image: NDArray[Any]) -> tuple[NDArray[np.float32], float]:
    """The frame on a scale of 0 to 255, and how many of its own units make one level.

    A stretch between percentiles would clip the targets, which are the rarest pixels, and one between the
    extremes would let a dead pixel flatten the frame. Such pixels fall outside the scale.
    """
    levels = image.astype(np.float32)
    if image.dtype == np.uint8:
        return levels, 1.0
    low, high = cv2.minMaxLoc(cv2.medianBlur(levels, 3))[:2]
    unit = max(1.0, min(float(levels.max()) - low, MOST_OUTLYING * (high - low)) / 255)
    return (levels - np.float32(low)) / np.float32(unit), unit
