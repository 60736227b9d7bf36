"""A camera's resolution, blur, noise, stripes, automatic gain and bit depth."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from factory.labels.geometry import resize
from factory.sample import Sample
from factory.settings.finish import SensorSettings

CLIPPED_PERCENT = 0.5  # at each end of automatic gain's range
PLATEAU = 3.0  # no level gets more than this many times its share of the range, or noise would fill the sky


def through_sensor(
    sample: Sample,
    sensor: SensorSettings,
    rng: np.random.Generator,
    pattern: np.random.Generator | None = None,
) -> Sample:
    """`pattern` draws the stripes, if they are to be the same in several frames."""
    sample = replace(sample, image=sample.image * np.float32(255 / np.iinfo(sample.image.dtype).max))
    sample = resize(sample, sensor.size) if sensor.size else sample
    levels: NDArray = cv2.GaussianBlur(sample.image, (0, 0), sensor.blur) if sensor.blur else sample.image
    levels = levels + sensor.stripes * (pattern or rng).standard_normal(levels.shape[1], np.float32)
    levels += sensor.noise * rng.standard_normal(levels.shape, np.float32)
    share = levels / 255 if sensor.gain == "none" else _stretched(levels)
    if sensor.gain == "equalised":
        counts, edges = np.histogram(share, 256, (0, 1))
        below = np.cumsum([0, *np.minimum(counts, PLATEAU * counts.mean())])
        share = np.interp(share, edges, below / below[-1])
    depth = np.uint8 if sensor.bits == 8 else np.uint16
    return replace(sample, image=np.rint(share.clip(0, 1) * np.iinfo(depth).max).astype(depth))


def _stretched(levels: NDArray) -> NDArray:
    low, high = np.percentile(levels, (CLIPPED_PERCENT, 100 - CLIPPED_PERCENT))
    return ((levels - low) / max(high - low, 1)).clip(0, 1)
