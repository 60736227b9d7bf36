"""Labelling real frames with detectors that learnt from synthetic ones.

One threshold for all classes would erase the rare, hard ones, and a student would then unlearn them. So
each class gets the threshold at which it is as common in the real frames as in the source.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from factory.detectors.base import Detector
from factory.labels.derive import from_boxes, from_instances, from_segments, from_semantic
from factory.labels.model import BACKGROUND, VOID, Labels
from factory.sample import Sample

# The real frames may truly have more or less of a class than the source, so thresholds stay within these.
LOWEST, HIGHEST = 0.2, 0.7
UNSURE = 0.5  # from this share of its threshold up to it, a finding is neither taught nor denied
STRIDE = 8  # between the pixels that set a threshold
Thresholds = Mapping[int, float]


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

    def calibrate(self, source: Iterable[Sample], real: Sequence[Sample]) -> dict[int, float]:
        wanted = map(fmean, zip(*(self._amounts(sample.labels) for sample in source), strict=True))
        counts: dict[int, NDArray[np.float64]] = defaultdict(lambda: np.zeros(100))
        for frame in real:
            for category_id, confidences, amount in self._findings(frame.image):
                counts[category_id] += amount / len(real) * np.histogram(confidences, 100, (0, 1))[0]
        thresholds = {}
        for category_id, amount in zip(self.ids, wanted, strict=True):
            at_least = counts[category_id][::-1].cumsum()[::-1]
            thresholds[category_id] = float(np.clip((at_least > amount).sum() / 100, LOWEST, HIGHEST))
        return thresholds


class PixelLabeller(Labeller):
    """Averages its teachers, each on the frame and on its mirror image."""

    def label(self, image: NDArray[np.uint8], thresholds: Thresholds) -> Labels:
        limits = np.array([thresholds[category_id] for category_id in self.ids], np.float32)
        evidence = self._chances(image) / limits[:, None, None]
        best, semantic = evidence.max(0), np.array(self.ids, np.uint16)[evidence.argmax(0)]
        semantic[best < 1] = VOID
        semantic[best < UNSURE] = BACKGROUND
        return from_semantic(semantic)

    def _chances(self, image: NDArray[np.uint8]) -> NDArray[np.float32]:
        total = np.zeros((len(self.ids), *image.shape[:2]), np.float32)
        for teacher in self.teachers:
            for step in (1, -1):
                chances = teacher.predict(np.ascontiguousarray(image[:, ::step])).probabilities
                total += np.asarray(chances)[1:, :, ::step]
        return total / np.float32(2 * len(self.teachers))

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
            replace(found, iscrowd=found.score < thresholds[found.category_id])
            for found in prediction.objects
            if found.score >= UNSURE * thresholds[found.category_id]
        ]
        size = image.shape[1], image.shape[0]
        return from_boxes(objects) if prediction.panoptic is None else from_instances(objects, size)

    def _amounts(self, labels: Labels) -> list[float]:
        present = [found.category_id for found in labels.objects if not found.iscrowd]
        return [present.count(category_id) for category_id in self.ids]

    def _findings(self, image: NDArray[np.uint8]) -> Iterator[tuple[int, NDArray[np.float32], float]]:
        for found in self.teachers[0].predict(image).objects:
            yield found.category_id, np.array([found.score], np.float32), 1.0
