"""COCO's average precision of boxes, computed by pycocotools. The headline is AP at an IoU of 0.5."""

import contextlib
import io
from collections.abc import Sequence
from typing import Any

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from factory.labels.model import Category, Instance, Labels
from factory.labels.prediction import Prediction
from factory.metrics.metric import Metric, Scores, mean, mean_by_size

AT_50, AT_75 = 0, 5  # among COCO's ten IoU thresholds


class AveragePrecision(Metric):
    def __init__(self, categories: Sequence[Category]) -> None:
        super().__init__(categories)
        self.frames = 0
        self.true: list[dict[str, Any]] = []
        self.found: list[dict[str, Any]] = []

    def add(self, truth: Labels, prediction: Prediction) -> None:
        self.frames += 1
        self.true += [self._entry(true) for true in truth.objects if true.category_id in self.rows]
        self.found += [
            self._entry(found) | {"score": found.score}
            for found in prediction.objects
            if found.category_id in self.rows
        ]

    def scores(self) -> Scores:
        self._require([not entry["iscrowd"] for entry in self.true])
        with contextlib.redirect_stdout(io.StringIO()):
            evaluation = COCOeval(self._index(self.true), self._index(self.found), "bbox")
            evaluation.params.maxDets = [100]
            evaluation.evaluate()
            evaluation.accumulate()
        # Thresholds x classes x (all sizes, then each); negative where there is no true object.
        table = 100 * evaluation.eval["precision"].mean((1, 4))
        ap50, by_size = table[AT_50, :, 0], table[AT_50, :, 1:]
        occurs = ap50 >= 0
        details = {"ap": mean(table[..., 0].mean(0), occurs), "ap75": mean(table[AT_75, :, 0], occurs)}
        per_size = mean_by_size(by_size, by_size >= 0)
        return Scores("ap50", float(ap50[occurs].mean()), self._by_name(ap50, occurs), per_size, details)

    def _entry(self, instance: Instance) -> dict[str, Any]:
        return {
            "image_id": self.frames,
            "category_id": self.rows[instance.category_id],
            "bbox": list(instance.bbox),
            "area": instance.area,
            "iscrowd": int(instance.iscrowd),
        }

    def _index(self, entries: list[dict[str, Any]]) -> COCO:
        """Built by hand, since `COCO.loadRes` fails on an empty list."""
        index = COCO()
        index.dataset = {
            "images": [{"id": number + 1} for number in range(self.frames)],
            "categories": [{"id": row} for row in self.rows.values()],
            "annotations": [entry | {"id": number} for number, entry in enumerate(entries, 1)],
        }
        index.createIndex()
        return index
