"""The last steps of a kept variant: the user's own stages, then the sensor."""

from collections.abc import Sequence

import numpy as np

from factory.errors import InputError
from factory.plugins import Plugin
from factory.sample import Sample
from factory.seeds import generator
from factory.settings.finish import SensorSettings
from factory.stages.sensor import through_sensor


def finish(
    sample: Sample, number: int, seed: int, stages: Sequence[Plugin], sensor: SensorSettings
) -> Sample:
    if not stages and sensor == SensorSettings():
        return sample
    rng = generator(seed, sample.source_id, "finish", number)
    for stage in stages:
        if not _is_sound(done := stage.load()(sample, rng), sample):
            raise InputError(
                f"plugins.stages: {stage.name} must return a Sample with a 2-D uint8 image, and labels of "
                f"that size; it did not for {sample.source_id}"
            )
        sample = done
    return through_sensor(sample, sensor, rng)


def _is_sound(done: object, given: Sample) -> bool:
    if not (isinstance(done, Sample) and done.image.dtype == np.uint8 and done.image.ndim == 2):
        return False
    labels, size = done.labels, done.image.shape
    if size != given.image.shape and labels is given.labels and labels.objects:
        return False
    return labels.semantic is None or labels.semantic.shape == size
