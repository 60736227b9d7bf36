"""Panoptic maps as COCO stores them: segment id = R + 256 G + 65536 B."""

import cv2
import numpy as np
from numpy.typing import NDArray


def ids_to_rgb(ids: NDArray[np.int32]) -> NDArray[np.uint8]:
    rgb = np.empty((*ids.shape, 3), np.uint8)
    for channel in range(3):
        rgb[..., channel] = ids >> (8 * channel)
    return rgb


def rgb_to_ids(rgb: NDArray[np.uint8]) -> NDArray[np.int32]:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA).view("<i4")[..., 0] & 0xFFFFFF
