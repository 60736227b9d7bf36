"""The `segmenter` preset."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from factory.detectors.base import BackboneDetector
from factory.detectors.restore import Shape, restore_logits
from factory.detectors.targets import class_lookup, class_map
from factory.detectors.views import View, stack_padded
from factory.labels.model import BACKGROUND, Category
from factory.labels.prediction import Prediction
from factory.metrics.miou import MeanIoU
from factory.models.backbone import Backbone
from factory.models.segmenter import IGNORED, Segmenter
from factory.settings.detector import ResolvedSettings


class SemanticDetector(BackboneDetector):
    def __init__(self, settings: ResolvedSettings, categories: Sequence[Category]) -> None:
        super().__init__(settings, categories)
        self.ids = np.array([BACKGROUND, *(category.id for category in categories)], np.uint16)
        self.lookup = class_lookup({category.id: number for number, category in enumerate(categories, 1)})
        self.network = Segmenter(Backbone.of(settings), len(self.ids))

    def targets(self, views: Sequence[View]) -> dict[str, Any]:
        return {"classes": stack_padded([class_map(view, self.lookup, IGNORED) for view in views], IGNORED)}

    def metric(self, categories: Sequence[Category]) -> MeanIoU:
        return MeanIoU(categories)

    def _predict(self, padded: Tensor, seen: Shape, shape: Shape) -> Prediction:
        chances = restore_logits(self.network(padded), seen, shape).softmax(0).cpu().numpy()
        return Prediction(semantic=self.ids[chances.argmax(0)], probabilities=chances)
