"""IoU, the probability of detection (Pd) and the false-alarm rate (Fa) of small targets."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from factory.labels.model import VOID, Category, Labels
from factory.labels.prediction import Prediction
from factory.metrics.metric import Metric, Scores

REACH = 3.0  # centroids match when they are less than this many pixels apart
SIZE_LIMITS = (10, 40)
SIZE_NAMES = ("1-10 px", "11-40 px", "over 40 px")
ROC_THRESHOLDS = (0.05, 0.2, 0.35, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.998, 0.999)


class SmallTargetMetric(Metric):
    """Pixels and targets are totalled over all frames. Fa counts false pixels per million.

    By size, a false alarm has its own size. For IoU, true and predicted pixels that touch form one region,
    which has the size of its true pixels, or of the predicted ones if it has none.
    """

    def __init__(self, categories: Sequence[Category]) -> None:
        super().__init__(categories)
        self.pixels = 0
        self.hits, self.unions, self.targets, self.found, self.false = np.zeros((5, len(SIZE_NAMES)))
        self.roc = np.zeros((len(ROC_THRESHOLDS), 2))

    def add(self, truth: Labels, prediction: Prediction) -> None:
        if truth.semantic is None or prediction.semantic is None:
            return
        known = truth.semantic != VOID
        true, predicted = (np.isin(ids, list(self.rows)) for ids in (truth.semantic, prediction.semantic))
        predicted &= known
        self.pixels += int(known.sum())

        union = true | predicted
        count, regions = cv2.connectedComponents(union.view(np.uint8), connectivity=8)
        hits, unions, areas = (
            np.bincount(regions[pixels].astype(np.intp), minlength=count)
            for pixels in (true & predicted, union, true)
        )
        self.hits += _by_size(areas, hits)
        self.unions += _by_size(np.where(areas > 0, areas, unions), unions)

        sizes, centres = _components(true)
        found, false = _match(centres, predicted)
        self.targets += _by_size(sizes, np.ones_like(sizes))
        self.found += _by_size(sizes, found)
        self.false += _by_size(false, false)
        if prediction.probabilities is not None:
            for point, threshold in zip(self.roc, ROC_THRESHOLDS, strict=True):
                found, false = _match(
                    centres, confident_regions(prediction.probabilities[1], threshold) & known
                )
                point += found.sum(), false.sum()

    def scores(self) -> Scores:
        self._require(self.targets)
        targets, millions = float(self.targets.sum()), self.pixels / 1e6
        per_size: dict[str, float | None] = {}
        details: dict[str, float | None] = {
            "Pd": 100 * float(self.found.sum()) / targets,
            "Fa": float(self.false.sum()) / millions,
        }
        for size, name in enumerate(SIZE_NAMES):
            occurs = self.targets[size] > 0
            per_size[name] = float(100 * self.hits[size] / self.unions[size]) if occurs else None
            details[f"Pd, {name}"] = float(100 * self.found[size] / self.targets[size]) if occurs else None
            details[f"Fa, {name}"] = float(self.false[size]) / millions
        roc = [
            {"threshold": threshold, "Pd": 100 * found / targets, "Fa": false / millions}
            for threshold, (found, false) in zip(ROC_THRESHOLDS, self.roc.tolist(), strict=True)
        ]
        return Scores("iou", float(100 * self.hits.sum() / self.unions.sum()), {}, per_size, details, roc)


def confident_regions(chances: NDArray[np.float32], threshold: float) -> NDArray[np.bool_]:
    """A threshold above a half drops whole regions, those that never reach it, and shrinks none."""
    count, regions = cv2.connectedComponents((chances > min(threshold, 0.5)).view(np.uint8), connectivity=8)
    ids = regions.astype(np.intp)
    return np.take(np.bincount(ids[chances > threshold], minlength=count) > 0, ids)


def _match(
    targets: NDArray[np.float64], predicted: NDArray[np.bool_]
) -> tuple[NDArray[np.bool_], NDArray[np.int32]]:
    """One to one, nearest first. Returns which targets are found, and the areas of the false alarms."""
    areas, centres = _components(predicted)
    distances = np.linalg.norm(targets[:, None] - centres, axis=2)
    found, used = np.zeros(len(targets), bool), np.zeros(len(centres), bool)
    for target, component in sorted(np.argwhere(distances < REACH), key=lambda pair: distances[tuple(pair)]):
        if not found[target] and not used[component]:
            found[target] = used[component] = True
    return found, areas[~used]


def _components(pixels: NDArray[np.bool_]) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    _, _, stats, centres = cv2.connectedComponentsWithStats(pixels.view(np.uint8), connectivity=8)
    return np.asarray(stats[1:, cv2.CC_STAT_AREA], np.int32), np.asarray(centres[1:], np.float64)


def _by_size(areas: NDArray[np.integer], amounts: NDArray[np.integer | np.bool_]) -> NDArray[np.float64]:
    return np.bincount(np.searchsorted(SIZE_LIMITS, areas), amounts, len(SIZE_NAMES))
