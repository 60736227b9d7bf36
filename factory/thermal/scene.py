"""All that the styles of one image share."""

import math
import zlib
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from factory.sample import Sample
from factory.thermal.bodies import Parts, take_apart
from factory.thermal.filters import Map, resize
from factory.thermal.layout import lay_out
from factory.thermal.surfaces import split, surface_maps

SENSOR_PIXELS = 640 * 512
SMALL_PIXELS = 400 * 400


@dataclass(frozen=True, eq=False)
class Scene:
    surfaces: dict[str, Map]
    exposed: Map  # how much of the background shows
    bodies: list[Parts]


def at_working_size(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Heat is smooth, so it is worked out at no more than a common sensor's resolution."""
    height, width = image.shape[:2]
    factor = (
        1 if height * width <= SMALL_PIXELS else max(2, math.ceil(math.sqrt(height * width / SENSOR_PIXELS)))
    )
    return resize(image, (max(height // factor, 1), max(width // factor, 1)))


def describe(sample: Sample) -> Scene:
    colour = at_working_size(sample.image)
    if colour.ndim == 2:
        colour = np.asarray(cv2.cvtColor(colour, cv2.COLOR_GRAY2RGB), np.uint8)
    rng = np.random.default_rng(zlib.crc32(colour[::4, ::4].tobytes()))
    unit = max(math.sqrt(colour.shape[0] * colour.shape[1] / (320 * 240)), 0.5)
    layout = lay_out(sample, colour)
    bands = split(colour, unit)
    bodies = [take_apart(body, bands, rng) for body in layout.bodies]
    exposed = np.ones_like(bands.light)
    for body in bodies:
        exposed[body.window] *= 1 - body.cover
    return Scene(surface_maps(colour, bands, layout.stuff, unit, rng), exposed, bodies)
