"""Mean intersection over union, over the classes that occur in the truth; the background is not one."""

from collections.abc import Sequence

import cv2
import numpy as np

from factory.labels.model import VOID, Category, Labels
from factory.labels.prediction import Prediction
from factory.metrics.metric import SIZES, Metric, Scores, mean_by_size, size_index


class MeanIoU(Metric):
    """For the scores by size, true and predicted pixels of a class that touch form one region.

    Its size is that of its true pixels, or of the predicted ones if it has none.
    """

    def __init__(self, categories: Sequence[Category]) -> None:
        super().__init__(categories)
        self.hits, self.unions, self.true = np.zeros((3, len(categories), len(SIZES)))

    def add(self, truth: Labels, prediction: Prediction) -> None:
        if truth.semantic is None or prediction.semantic is None:
            return
        known = truth.semantic != VOID
        for category_id, row in self.rows.items():
            true, predicted = truth.semantic == category_id, (prediction.semantic == category_id) & known
            union = true | predicted
            if not union.any():
                continue
            count, regions = cv2.connectedComponents(union.view(np.uint8), connectivity=8)
            hits, unions, areas = (
                np.bincount(regions[pixels], minlength=count) for pixels in (true & predicted, union, true)
            )
            sizes = size_index(np.where(areas > 0, areas, unions))
            for table, pixels in ((self.hits, hits), (self.unions, unions), (self.true, areas)):
                np.add.at(table[row], sizes, pixels)

    def scores(self) -> Scores:
        occurs = self.true.sum(1) > 0
        self._require(occurs)
        iou = 100 * self.hits.sum(1) / self.unions.sum(1).clip(min=1)
        per_size = mean_by_size(100 * self.hits / self.unions.clip(min=1), self.true > 0)
        return Scores("miou", float(iou[occurs].mean()), self._by_name(iou, occurs), per_size, {})
