"""What a rendered view tells its shading about each pixel. It travels in a sample's facts."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from factory.thermal.filters import Map

HOUR = "hour"
METERING = "metering"  # on a path, small maps of a few of its frames, which set the gain of all
LATITUDE = math.radians(40)


class Maps(NamedTuple):
    surface: NDArray[np.uint8]
    owner: NDArray[np.int32]  # the object, or the patch of ground
    tone: Map  # as in a shape
    east: Map  # the point seen, in metres
    north: Map
    height: Map
    upward: Map  # the normal's vertical part
    bearing: Map  # the normal's direction on the compass, in radians
    sunlight: Map  # the cosine of the sun's incidence, and 0 in shadow
    footprint: Map  # the metres that a pixel spans

    @staticmethod
    def among(facts: Mapping[str, Any]) -> Maps | None:
        return Maps(*(facts[name] for name in Maps._fields)) if "surface" in facts else None


def sun_direction(hour: float) -> NDArray[np.float32]:
    """East, north and up, at an equinox."""
    angle = math.pi * (hour - 12) / 12
    across = math.cos(angle)
    return np.array([-math.sin(angle), -across * math.sin(LATITUDE), across * math.cos(LATITUDE)], "f4")
