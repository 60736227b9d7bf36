"""What the detectors' metrics have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from factory.errors import InputError
from factory.labels.model import Category, Labels
from factory.labels.prediction import Prediction

SIZES = ("small", "medium", "large")


@dataclass(frozen=True)
class Scores:
    """All but false-alarm rates on 0..100, and None where the real frames hold nothing to score."""

    metric: str
    score: float
    per_class: dict[str, float]
    per_size: dict[str, float | None]
    details: dict[str, float | None]
    roc: list[dict[str, float]] = field(default_factory=list)


class Metric(ABC):
    """Takes one frame at a time. Labels and predictions outside `categories` count as background."""

    def __init__(self, categories: Sequence[Category]) -> None:
        self.categories = categories
        self.rows = {category.id: row for row, category in enumerate(categories)}

    @abstractmethod
    def add(self, truth: Labels, prediction: Prediction) -> None: ...

    @abstractmethod
    def scores(self) -> Scores: ...

    def _require(self, occurs: ArrayLike) -> None:
        if not np.any(occurs):
            names = ", ".join(category.name for category in self.categories)
            raise InputError(
                f"the real frames label no object of the classes to score ({names}); "
                "give frames that show them, or match the names with `classes.map`"
            )

    def _by_name(self, values: NDArray[np.float64], counted: NDArray[np.bool_]) -> dict[str, float]:
        return {self.categories[row].name: float(values[row]) for row in np.flatnonzero(counted).tolist()}


def size_index(area: ArrayLike) -> NDArray[np.intp]:
    """Which of COCO's SIZES an area in pixels belongs to."""
    return np.searchsorted([32**2, 96**2], np.asarray(area), side="right")


def mean(values: NDArray[np.float64], counted: NDArray[np.bool_]) -> float | None:
    return float(values[counted].mean()) if counted.any() else None


def mean_by_size(values: NDArray[np.float64], counted: NDArray[np.bool_]) -> dict[str, float | None]:
    """Average a table of classes by SIZES over its classes."""
    return {size: mean(values[:, column], counted[:, column]) for column, size in enumerate(SIZES)}
