"""All that the styles of one image share."""

import math
import zlib
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from factory.devices import stack_on
from factory.sample import Sample
from factory.thermal.bodies import Parts, take_apart
from factory.thermal.filters import resize
from factory.thermal.layout import lay_out
from factory.thermal.materials import Material
from factory.thermal.prior import SURFACES
from factory.thermal.surfaces import split, surface_maps

SMALL_PIXELS = 400 * 400
SENSOR_PIXELS = 640 * 512
# An object of this share of the image's height means a view from the ground, as the made-up street's is.
NEAR = 0.08


@dataclass(frozen=True, eq=False)
class Scene:
    """Maps at the working size."""

    surfaces: Tensor  # in the order of SURFACES
    edges: Tensor
    ground: Tensor
    exposed: Tensor  # how much of the background shows
    vacant: Tensor  # where clutter would contradict no label
    unseen: Tensor  # the part of that which is too dark to show anything
    bodies: list[Parts]


def at_working_size(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Heat is smooth, so it is worked out at no more than a common thermal sensor's resolution."""
    height, width = image.shape[:2]
    if height * width <= SMALL_PIXELS:
        return image
    factor = max(2, math.ceil(math.sqrt(height * width / SENSOR_PIXELS)))
    return resize(image, (max(height // factor, 1), max(width // factor, 1)))


def seeded_by(content: NDArray) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(content.tobytes()))


def describe(sample: Sample, device: torch.device) -> Scene:
    colour = at_working_size(sample.image)
    if colour.ndim == 2:
        colour = np.asarray(cv2.cvtColor(colour, cv2.COLOR_GRAY2RGB), np.uint8)
    rng = seeded_by(colour[::4, ::4])
    unit = max(math.sqrt(colour.shape[0] * colour.shape[1] / (320 * 240)), 0.5)
    layout, bands = lay_out(sample, colour), split(colour, unit)
    bodies = [take_apart(body, bands, rng) for body in layout.bodies]
    maps = surface_maps(bands, layout.stuff, unit, rng)

    exposed = np.ones_like(bands.light)
    vacant = (1 - layout.claimed) * (1 - maps["sky"])
    for body in bodies:
        exposed[body.window] *= 1 - body.cover
        vacant[body.window] *= 1 - body.inside * (0.7 if body.material is Material.CYCLE else 1)
    maps["foliage"] *= vacant
    unseen = vacant * maps["dark"]
    from_ground = any(len(body.mask) > NEAR * len(colour) for body in layout.bodies)

    stack = stack_on(device, [maps[name] for name in SURFACES])
    others = (
        maps["forms"] + maps["detail"],
        maps["ground"],
        exposed,
        vacant if from_ground else unseen,
        unseen,
    )
    edges, ground, shown, free, dark = stack_on(device, others)
    return Scene(stack, edges, ground, shown, free, dark, bodies)
