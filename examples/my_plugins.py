"""factory run rgb_to_thermal ... plugins.translator=examples/my_plugins.py:red_is_warm
plugins.stages=examples/my_plugins.py:dead_pixels
"""

from dataclasses import replace

import numpy as np

from factory.sample import Sample


def red_is_warm(sample: Sample, style: np.ndarray) -> np.ndarray:
    """A translator: one gray image of the sample's size for a style of 16 standard normal numbers."""
    colour = np.atleast_3d(sample.image).astype(np.float32)
    heat = 100 + 20 * style[0] + (1 + 0.3 * style[1]) * (colour[..., 0] - colour[..., -1])
    return (heat + 0.2 * colour.mean(2)).clip(0, 255).astype(np.uint8)


def dead_pixels(sample: Sample, rng: np.random.Generator) -> Sample:
    """A stage: takes a kept variant with its labels, and returns it changed."""
    return replace(sample, image=np.where(rng.random(sample.image.shape) < 0.001, 0, sample.image))
