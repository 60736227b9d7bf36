"""The default translator of meshes: heat from materials and the sun, seen through a learnt sensor."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
import torch

from factory.mesh.heat import guessed_temperatures, temperatures
from factory.mesh.maps import HOUR, METERING, Maps
from factory.mesh.sensor import LOOK, Sensor
from factory.sample import Sample
from factory.seeds import generator
from factory.settings.mesh import ShadedSettings
from factory.stages.translate import style_key
from factory.thermal.filters import Map, box
from factory.translators.base import Maker

FALLOFF = 0.3  # how much darker a lens may make the edges, in deviations
LEAST_SPAN = 0.5  # kelvins added to a scene's deviation, since a camera's gain has a limit


class Shaded(Maker):
    def __init__(self, settings: ShadedSettings) -> None:
        super().__init__()
        self.sensor = Sensor()

    def variants(self, sample: Sample, count: int, seed: int) -> Iterator[Sample]:
        """The frames of a sequence share all but their noise."""
        for number in range(count):
            style = (seed, style_key(sample), number)
            inputs = (
                expose(sample, style),
                generator(style, "look").standard_normal(len(LOOK), np.float32),
                generator(style, sample.source_id).standard_normal((1, *sample.image.shape[:2]), np.float32),
            )
            image, _ = self.sensor(
                *(torch.from_numpy(each)[None].to(self.sensor.shift.device) for each in inputs)
            )
            yield replace(sample, image=image[0, 0].mul(255).round().byte().cpu().numpy())


def expose(sample: Sample, style: object) -> Map:
    """The scene under the camera's automatic gain, and then each of the sensor's ADDED layers."""
    if (maps := Maps.among(sample.facts)) is None:
        scene = metered = guessed_temperatures(sample, generator(style))
    else:
        scene = metered = temperatures(maps, sample.facts[HOUR], generator(style))
        if METERING in sample.facts:
            metered = temperatures(sample.facts[METERING], sample.facts[HOUR], generator(style))
    mean, deviation = (value.item() for value in cv2.meanStdDev(metered))
    scene = (scene - mean) / (deviation + LEAST_SPAN)
    rows, columns = (np.linspace(-1, 1, side, dtype=np.float32) ** 2 for side in scene.shape)
    scene += generator(style, "falloff").uniform(0, FALLOFF) * (2 / 3 - rows[:, None] - columns)
    broad, near = (box(box(scene, radius), radius) for radius in (30, 5))
    return np.stack([scene, -broad, scene - near])
