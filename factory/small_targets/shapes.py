"""A target as a camera sees it: a body of a few lobes, blurred by the optics and summed over pixels."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from factory.small_targets.measure import Look

FINE = 4  # bodies are drawn on a grid this many times as fine as the pixels
SPOT_WIDTH = 3.0  # the diameter of a point's mask, in deviations of the point-spread function
SATURATED = 0.2  # the share of targets with a flat top
SHARPENED = 0.3  # the share of targets with the dark rim that a camera's edge enhancement leaves


def render(look: Look, psf: float, rng: np.random.Generator) -> NDArray[np.float32]:
    """A square with a peak of 1, whose centre falls anywhere within a pixel."""
    radius = math.sqrt(max(look.size**2 - (SPOT_WIDTH * psf) ** 2 / 2, look.size**2 / 4)) / 2
    stretch = math.sqrt(look.elongation)
    side = 2 * math.ceil(1.6 * radius * stretch + 3 * psf + 2)
    y, x = (np.indices((side * FINE,) * 2, np.float32) + 0.5) / FINE - side / 2
    # Most long targets lie level.
    angle = rng.normal(0, 0.15) if rng.random() < 0.5 else rng.uniform(0, math.pi)
    places = (x + 1j * y - complex(*rng.uniform(-0.5, 0.5, 2))) * complex(math.cos(angle), -math.sin(angle))
    places = (places.real / stretch + 1j * places.imag * stretch) / radius

    lobes = rng.integers(0, 4) if look.size > 5 else 0
    body = _lobe(places / (1 - 0.07 * lobes), rng)
    for _ in range(lobes):
        turn = np.exp(2j * math.pi * rng.random())
        shifted = places * turn - rng.uniform(0.4, 0.9)
        lobe = _lobe(shifted.real / rng.uniform(0.4, 0.8) + 1j * shifted.imag / rng.uniform(0.25, 0.6), rng)
        body = np.maximum(body, rng.uniform(0.5, 1.3) * lobe)

    blurred = cv2.GaussianBlur(body, (0, 0), psf * FINE, borderType=cv2.BORDER_CONSTANT)
    profile = cv2.resize(blurred, (side, side), interpolation=cv2.INTER_AREA)
    if rng.random() < SATURATED:
        profile = np.minimum(profile, rng.uniform(0.5, 0.9) * profile.max())
    if rng.random() < SHARPENED:
        strength, reach = rng.uniform(0.2, 0.6), rng.uniform(1, 2)
        profile = profile - strength * cv2.GaussianBlur(
            profile, (0, 0), reach, borderType=cv2.BORDER_CONSTANT
        )
    return np.asarray(profile / profile.max(), np.float32)


def _lobe(places: NDArray[np.complexfloating], rng: np.random.Generator) -> NDArray[np.float32]:
    """A unit disc, anywhere between a bell and a plateau."""
    return np.exp(-(np.abs(places) ** rng.uniform(2, 8))).astype(np.float32)
