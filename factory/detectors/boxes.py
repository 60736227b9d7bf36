"""The `boxes` preset."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from factory.detectors.base import BackboneDetector
from factory.detectors.restore import Shape, restore_detections
from factory.detectors.targets import box_targets, ignored_pixels, taught_objects, thing_ids
from factory.detectors.views import View, stack_padded
from factory.labels.model import Category
from factory.labels.prediction import Prediction
from factory.metrics.metric import Metric
from factory.models.backbone import Backbone
from factory.models.box_detector import BoxNetwork
from factory.settings.detector import ResolvedSettings


class BoxDetector(BackboneDetector):
    def __init__(self, settings: ResolvedSettings, categories: Sequence[Category]) -> None:
        super().__init__(settings, categories)
        self.things = thing_ids(categories)
        self.network = BoxNetwork(Backbone.of(settings), len(self.things))

    def targets(self, views: Sequence[View]) -> dict[str, Any]:
        return {
            "targets": [box_targets(taught_objects(view, self.things), self.things) for view in views],
            "ignored": stack_padded([ignored_pixels(view) for view in views], True),
        }

    def metric(self, categories: Sequence[Category]) -> Metric:
        from factory.metrics.average_precision import AveragePrecision  # training needs no pycocotools

        return AveragePrecision(categories)

    def _predict(self, padded: Tensor, seen: Shape, shape: Shape) -> Prediction:
        return Prediction(objects=restore_detections(self.network.detect(padded), seen, shape, self.things))
