"""Series of points, placed in a chart's frame."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

WIDTH, HEIGHT = 280, 150


@dataclass(frozen=True)
class Chart:
    """`low` and `high` are the corners' x and y. A chart without `x_title` is a cloud of dots."""

    title: str
    x_title: str | None
    series: dict[str, list[tuple[float, float]]]
    low: tuple[float, float]
    high: tuple[float, float]


def chart(title: str, x_title: str | None, series: Mapping[str, ArrayLike]) -> Chart:
    points = {name: np.asarray(values, float) for name, values in series.items()}
    together = np.concatenate(list(points.values()))
    low, high = together.min(0), together.max(0)
    placed = {name: (values - low) / np.maximum(high - low, 1e-12) for name, values in points.items()}
    drawn = {
        name: [(round(x * WIDTH, 1), round((1 - y) * HEIGHT, 1)) for x, y in values.tolist()]
        for name, values in placed.items()
    }
    return Chart(title, x_title, drawn, tuple(low.tolist()), tuple(high.tolist()))
