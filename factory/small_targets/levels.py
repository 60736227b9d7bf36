"""One scale of brightness for frames of any depth."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def level_size(image: NDArray[Any]) -> float:
    """How many of the frame's own units make one gray level: a deep frame's range spans at most 255."""
    return 1.0 if image.dtype == np.uint8 else max(1.0, float(np.ptp(image)) / 255)


def gray_levels(image: NDArray[Any]) -> NDArray[np.float32]:
    """From 0 to 255. A stretch between percentiles would clip the targets, which are the rarest pixels."""
    shifted = image if image.dtype == np.uint8 else image - image.min()
    return np.divide(shifted, level_size(image), dtype=np.float32)
