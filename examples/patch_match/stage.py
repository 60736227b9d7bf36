"""A lens that darkens towards its corners."""

from dataclasses import replace

import numpy as np

from factory.sample import Sample


def vignette(sample: Sample, rng: np.random.Generator) -> Sample:
    down, across = np.ix_(*(np.linspace(-1, 1, side) for side in sample.image.shape))
    light = 1 - rng.uniform(0.02, 0.1) * (down**2 + across**2)
    return replace(sample, image=(sample.image * light).round().astype(np.uint8))
