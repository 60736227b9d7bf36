"""How well a detector does on labelled frames."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from factory.detectors.base import Detector
from factory.labels.geometry import resize
from factory.labels.model import Category
from factory.sample import Sample


def score(detector: Detector, frames: Iterable[Sample], categories: Sequence[Category]) -> dict[str, Any]:
    """The fields of `Scores` for `categories`, some of the detector's. `frames` carry its category ids."""
    metric = detector.metric(categories)
    side = detector.settings.score_size
    for whole in frames:
        frame = resize(whole, (side, side)) if side else whole
        metric.add(frame.labels, detector.predict(frame.image))
    return asdict(metric.scores())
