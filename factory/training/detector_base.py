"""What every detector's fit has in common."""

import math
from collections.abc import Sequence

import numpy as np

from factory.detectors.base import Detector
from factory.sample import Sample
from factory.settings.detector import DetectorSettings, with_defaults
from factory.training.method import Method


class DetectorFit(Method):
    """`frames` is indexed afresh for every draw, so it may be a buffer over a stream."""

    detector: Detector

    def __init__(self, settings: DetectorSettings, frames: Sequence[Sample]) -> None:
        super().__init__()
        self.settings = with_defaults(settings)
        self.steps = self.settings.steps
        self.frames = frames

    def warm_cosine(self, step: int) -> float:
        """A factor on the learning rate that rises over a tenth of the steps, and falls along a cosine."""
        return min(1, 10 * (step + 1) / self.steps) * (1 + math.cos(math.pi * step / self.steps)) / 2

    def finish(self, rng: np.random.Generator) -> Detector:
        return self.detector
