"""Images as a detector sees them: gray, scaled, standardised, and padded into a batch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from factory.labels.model import Labels
from factory.models.backbone import STRIDES
from factory.sample import Sample


@dataclass(frozen=True, eq=False)
class View:
    image: NDArray[np.float32]
    labels: Labels


def standardised(part: Sample, whole: Sample) -> View:
    """By the mean and deviation of the whole frame, so that a camera's gain and offset do not count."""
    mean, deviation = (value.item() for value in cv2.meanStdDev(whole.image))
    return View((part.image.astype(np.float32) - mean) / max(deviation, 1.0), part.labels)


def stack_images(views: Sequence[View]) -> Tensor:
    # One channel, laid out so that the convolutions run channels last.
    return stack_padded([view.image for view in views], 0)[..., None].permute(0, 3, 1, 2)


def stack_padded(maps: Sequence[NDArray[Any]], fill: int) -> Tensor:
    """Pads below and to the right, to a size that every stride divides, so labels stay aligned."""
    sides = zip(*(pixels.shape for pixels in maps), strict=True)
    shape = [math.ceil(max(side) / STRIDES[-1]) * STRIDES[-1] for side in sides]
    stack = np.full((len(maps), *shape), fill, maps[0].dtype)
    for layer, pixels in zip(stack, maps, strict=True):
        layer[: pixels.shape[0], : pixels.shape[1]] = pixels
    return torch.from_numpy(stack)
