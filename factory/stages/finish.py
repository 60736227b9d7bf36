"""The last steps of a kept variant: the user's own stages, then the sensor."""

from collections.abc import Sequence

import numpy as np

from factory.errors import InputError
from factory.plugins import Plugin
from factory.sample import SEQUENCE, Sample
from factory.seeds import generator
from factory.settings.finish import SensorSettings
from factory.stages.sensor import through_sensor


def finish(
    sample: Sample, number: int, seed: int, stages: Sequence[Plugin], sensor: SensorSettings
) -> Sample:
    has_sensor = sensor != SensorSettings()
    if not stages and not has_sensor:
        return sample
    rng = generator(seed, sample.source_id, "finish", number)
    for stage in stages:
        if not _is_sound(done := stage.load()(sample, rng), sample):
            raise InputError(
                f"plugins.stages: {stage.name} must return a Sample with an image of the type and "
                f"channels that it got, and labels of that size; it did not for {sample.source_id}"
            )
        sample = done
    pattern = generator(seed, path, "stripes", number) if (path := sample.facts.get(SEQUENCE)) else None
    return through_sensor(sample, sensor, rng, pattern) if has_sensor else sample


def _is_sound(done: object, given: Sample) -> bool:
    if not (isinstance(done, Sample) and _form(done.image) == _form(given.image)):
        return False
    labels, size = done.labels, done.image.shape[:2]
    if size != given.image.shape[:2] and labels is given.labels and labels.objects:
        return False
    return labels.semantic is None or labels.semantic.shape == size


def _form(image: np.ndarray) -> tuple[object, ...]:
    return image.dtype, image.ndim, image.shape[2:]
