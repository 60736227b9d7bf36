"""The colour in which a category is drawn."""

import cv2
import numpy as np


def colour_of(category_id: int) -> list[int]:
    """Red, green and blue."""
    hue = category_id * 69 % 180  # near the golden angle, so that neighbouring ids differ most
    return cv2.cvtColor(np.array([[[hue, 200, 255]]], np.uint8), cv2.COLOR_HSV2RGB)[0, 0].tolist()
