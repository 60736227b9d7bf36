"""Labelling real frames with detectors that learnt from synthetic ones.

One threshold for all classes would erase the rare, hard ones, and a student would then unlearn them. So
each class gets the threshold at which it is about as common in the real frames as in the source.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from factory.detectors.base import Detector
from factory.labels.derive import from_boxes, from_instances, from_segments, from_semantic
from factory.labels.model import BACKGROUND, VOID, Labels
from factory.sample import Sample

# Findings are labels up to the first of these shares of the source's amount, and unsure up to the second.
SHARES = (0.65, 1.5)
# The real frames may truly have more or less of a class than the source, so thresholds stay within these.
LOWEST, HIGHEST = (0.15, 0.05), (0.75, 0.4)
ZOOMS = (0.75, 1.0, 1.5)
STRIDE = 8  # between the pixels that set a threshold
Thresholds = Mapping[int, Sequence[float]]  # by class: the confidence of a label, and of an unsure finding


class Labeller(ABC):
    def __init__(self, teachers: Sequence[Detector]) -> None:
        self.teachers = teachers
        self.ids = [category.id for category in teachers[0].categories]

    @abstractmethod
    def label(self, image: NDArray[np.uint8], thresholds: Thresholds) -> Labels: ...

    @abstractmethod
    def _amounts(self, labels: Labels) -> list[float]:
        """How much a frame has of each class."""

    @abstractmethod
    def _findings(self, image: NDArray[np.uint8]) -> Iterator[tuple[int, NDArray[np.float32], float]]:
        """A class, confidences that it is there, and the amount that each of them stands for."""

    def calibrate(self, source: Iterable[Sample], real: Sequence[Sample]) -> Thresholds:
        wanted = map(fmean, zip(*(self._amounts(sample.labels) for sample in source), strict=True))
        counts: dict[int, NDArray[np.float64]] = defaultdict(lambda: np.zeros(100))
        for frame in real:
            for category_id, confidences, amount in self._findings(frame.image):
                counts[category_id] += amount / len(real) * np.histogram(confidences, 100, (0, 1))[0]
        thresholds = {}
        for category_id, amount in zip(self.ids, wanted, strict=True):
            at_least = counts[category_id][::-1].cumsum()[::-1]
            # Tied confidences can exceed the amount all at once; the surest findings still count.
            surest = np.count_nonzero(at_least) - 1
            reached = [min((at_least > share * amount).sum(), surest) / 100 for share in SHARES]
            thresholds[category_id] = np.clip(reached, LOWEST, HIGHEST).tolist()
        return thresholds


class PixelLabeller(Labeller):
    """Averages its teachers, each on the frame and its mirror image at several zooms."""

    def label(self, image: NDArray[np.uint8], thresholds: Thresholds) -> Labels:
        sure, unsure = np.array([thresholds[id] for id in self.ids], np.float32).T[..., None, None]
        chances = self._chances(image)
        semantic = np.array(self.ids, np.uint16)[(chances / sure).argmax(0)]
        semantic[(chances < sure).all(0)] = VOID
        semantic[(chances < unsure).all(0)] = BACKGROUND
        return from_semantic(semantic)

    def _chances(self, image: NDArray[np.uint8]) -> NDArray[np.float32]:
        views = list(product(self.teachers, ZOOMS, (1, -1)))
        total = np.zeros((len(self.ids), *image.shape[:2]), np.float32)
        for teacher, zoom, step in views:
            chances = teacher.predict(np.ascontiguousarray(image[:, ::step]), zoom).probabilities
            total += np.asarray(chances)[1:, :, ::step]
        return total / np.float32(len(views))

    def _amounts(self, labels: Labels) -> list[float]:
        semantic = np.asarray(labels.semantic)
        return (np.bincount(semantic.ravel(), minlength=VOID)[self.ids] / semantic.size).tolist()

    def _findings(self, image: NDArray[np.uint8]) -> Iterator[tuple[int, NDArray[np.float32], float]]:
        for category_id, chances in zip(self.ids, self._chances(image)[:, ::STRIDE, ::STRIDE], strict=True):
            yield category_id, chances, 1 / chances.size


class ObjectLabeller(Labeller):
    """Unsure objects become crowds, which detectors and their metrics ignore."""

    def label(self, image: NDArray[np.uint8], thresholds: Thresholds) -> Labels:
        teacher = self.teachers[0]
        prediction = teacher.predict(image)
        things = {category.id for category in teacher.categories if category.isthing}
        if prediction.panoptic is not None and len(things) < len(self.ids):
            return from_segments(prediction.panoptic.ids, prediction.panoptic.segments, things)
        objects = [
            replace(found, iscrowd=found.score < thresholds[found.category_id][0])
            for found in prediction.objects
            if found.score >= thresholds[found.category_id][1]
        ]
        size = image.shape[1], image.shape[0]
        return from_boxes(objects) if prediction.panoptic is None else from_instances(objects, size)

    def _amounts(self, labels: Labels) -> list[float]:
        present = [found.category_id for found in labels.objects if not found.iscrowd]
        return [present.count(category_id) for category_id in self.ids]

    def _findings(self, image: NDArray[np.uint8]) -> Iterator[tuple[int, NDArray[np.float32], float]]:
        for found in self.teachers[0].predict(image).objects:
            yield found.category_id, np.array([found.score], np.float32), 1.0
