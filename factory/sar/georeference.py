"""Where an image lies on the ground."""

from dataclasses import dataclass, replace
from typing import Self

from factory.columns import Pair, Placed


@dataclass(frozen=True)
class ControlPoint:
    col: float
    row: float
    x: float
    y: float
    z: float


@dataclass(frozen=True)
class Georeference(Placed):
    """`transform` is a, b, c, d, e, f in x = a col + b row + c and y = d col + e row + f."""

    crs: str | None
    transform: tuple[float, ...] | None
    gcps: tuple[ControlPoint, ...]

    def moved(self, factor: Pair, offset: Pair) -> Self:
        """Points outside the image stay, since a fit through them all is what places the scene."""
        gcps = tuple(
            replace(point, col=factor[0] * point.col + offset[0], row=factor[1] * point.row + offset[1])
            for point in self.gcps
        )

        def axis(per_col: float, per_row: float, origin: float) -> tuple[float, float, float]:
            per_col, per_row = per_col / factor[0], per_row / factor[1]
            return per_col, per_row, origin - per_col * offset[0] - per_row * offset[1]

        transform = self.transform and (*axis(*self.transform[:3]), *axis(*self.transform[3:]))
        return replace(self, transform=transform, gcps=gcps)
