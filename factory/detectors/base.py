"""What every detector does alike."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from factory.detectors.frames import gray_frame
from factory.detectors.restore import Shape
from factory.detectors.views import View, stack_images, standardised
from factory.labels.model import Category
from factory.labels.prediction import Prediction
from factory.metrics.metric import Metric
from factory.sample import Sample
from factory.settings.detector import ResolvedSettings


class Detector(nn.Module, ABC):
    network: Any

    def __init__(self, settings: ResolvedSettings, categories: Sequence[Category]) -> None:
        super().__init__()
        self.settings = settings
        self.categories = tuple(categories)

    @abstractmethod
    def metric(self, categories: Sequence[Category]) -> Metric:
        """The measure of this kind of detector."""

    @abstractmethod
    def predict(self, image: NDArray[np.uint8], zoom: float = 1.0) -> Prediction:
        """`image` is gray or RGB, of any size."""

    def _seen(self, image: NDArray[np.uint8], zoom: float) -> Sample:
        return gray_frame(Sample("", image), round(zoom * (self.settings.short_side or min(image.shape[:2]))))


class BackboneDetector(Detector):
    """Sees a whole frame at once, standardised."""

    @abstractmethod
    def targets(self, views: Sequence[View]) -> dict[str, Any]:
        """What `network.losses` takes besides the images."""

    @abstractmethod
    def _predict(self, padded: Tensor, seen: Shape, shape: Shape) -> Prediction:
        """The image, of `shape`, is scaled to `seen` in the top left corner of `padded`."""

    @torch.inference_mode()
    def predict(self, image: NDArray[np.uint8], zoom: float = 1.0) -> Prediction:
        frame = self._seen(image, zoom)
        padded = stack_images([standardised(frame, frame)]).to(next(self.parameters()).device)
        return self._predict(padded, frame.image.shape, image.shape[:2])
