"""What a detector finds in one image, in that image's pixels and with the release's category ids."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from factory.labels.model import Instance, Panoptic


@dataclass(slots=True, eq=False, kw_only=True)
class Detection(Instance):
    score: float


@dataclass(frozen=True, eq=False)
class Prediction:
    """`probabilities` holds a map for the background, then one for each of the detector's categories."""

    semantic: NDArray[np.uint16] | None = None
    probabilities: NDArray[np.float32] | None = None
    objects: tuple[Detection, ...] = ()  # best first
    panoptic: Panoptic | None = None
