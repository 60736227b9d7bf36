"""Panoptic, segmentation and recognition quality (Kirillov et al., 2019)."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from factory.labels.model import VOID, Category, Labels, Panoptic
from factory.labels.prediction import Prediction
from factory.metrics.metric import SIZES, Metric, Scores, mean, mean_by_size, size_index

UNKNOWN = -1  # the segment id of void pixels, apart from the 0 of labelled background


class PanopticQuality(Metric):
    """A pixel in no true segment is void, unless the semantic map says what it is, such as background."""

    def __init__(self, categories: Sequence[Category]) -> None:
        super().__init__(categories)
        self.iou, self.matched, self.missed, self.false = np.zeros((4, len(categories), len(SIZES)))

    def add(self, truth: Labels, prediction: Prediction) -> None:
        if truth.panoptic is None:
            return
        found = prediction.panoptic or Panoptic(np.zeros_like(truth.panoptic.ids), ())
        void = (truth.panoptic.ids == 0) & (truth.semantic is None or truth.semantic == VOID)
        pairs = np.where(void, UNKNOWN, truth.panoptic.ids).astype(np.int64) * 2**32 + found.ids
        shared = Counter(
            {divmod(int(pair), 2**32): int(n) for pair, n in zip(*np.unique_counts(pairs), strict=True)}
        )
        true_areas: Counter[int] = Counter()
        found_areas: Counter[int] = Counter()
        for (true_id, found_id), area in shared.items():
            true_areas[true_id] += area
            found_areas[found_id] += area

        for category_id, row in self.rows.items():
            segments = [segment for segment in truth.panoptic.segments if segment.category_id == category_id]
            excused = [UNKNOWN, *(segment.id for segment in segments if segment.iscrowd)]
            unmatched = {segment.id for segment in found.segments if segment.category_id == category_id}
            for true_id in (segment.id for segment in segments if not segment.iscrowd):
                cell = row, size_index(true_areas[true_id])
                for found_id in unmatched:
                    overlap = shared[true_id, found_id]
                    union = true_areas[true_id] + found_areas[found_id] - overlap - shared[UNKNOWN, found_id]
                    if 2 * overlap > union:
                        self.matched[cell] += 1
                        self.iou[cell] += overlap / union
                        unmatched.remove(found_id)
                        break
                else:
                    self.missed[cell] += 1
            for found_id in unmatched:
                if 2 * sum(shared[true_id, found_id] for true_id in excused) <= found_areas[found_id]:
                    self.false[row, size_index(found_areas[found_id])] += 1

    def scores(self) -> Scores:
        true = self.matched + self.missed
        self._require(true)
        attempts = self.matched + (self.missed + self.false) / 2
        iou, matched, counted = self.iou.sum(1), self.matched.sum(1), attempts.sum(1) > 0
        sq, rq = 100 * iou / matched.clip(min=1), 100 * matched / attempts.sum(1).clip(min=0.5)
        pq = sq * rq / 100
        things = np.array([category.isthing for category in self.categories])
        details = {
            name + suffix: mean(values, counted & group)
            for suffix, group in (("", True), ("_things", things), ("_stuff", ~things))
            for name, values in (("pq", pq), ("sq", sq), ("rq", rq))
        }
        per_size = mean_by_size(100 * self.iou / attempts.clip(min=0.5), true > 0)
        return Scores("pq", float(pq[counted].mean()), self._by_name(pq, counted), per_size, details)
