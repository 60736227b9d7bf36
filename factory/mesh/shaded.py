"""The default translator of meshes: heat from materials and the sun, seen through a learnt sensor."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
import torch

from factory.mesh.heat import guessed_temperatures, temperatures
from factory.mesh.maps import HOUR, METERING, Maps
from factory.mesh.sensor import LOOK, Sensor
from factory.sample import Sample, style_key
from factory.seeds import generator
from factory.settings.mesh import ShadedSettings
from factory.thermal.filters import Map, box, waves
from factory.translators.base import Maker

LEAST_SPAN = 0.5  # kelvins added to a scene's deviation, since a camera's gain has a limit


class Shaded(Maker):
    def __init__(self, settings: ShadedSettings) -> None:
        super().__init__()
        self.settings, self.sensor = settings, Sensor()

    def variants(self, sample: Sample, count: int, seed: int) -> Iterator[Sample]:
        """The frames of a sequence share all but their noise."""
        for number in range(count):
            style = (seed, style_key(sample), number)
            inputs = (
                expose(sample, style, self.settings.unevenness),
                generator(style, "look").standard_normal(len(LOOK), np.float32),
                generator(style, sample.source_id).standard_normal((1, *sample.image.shape[:2]), np.float32),
            )
            image, _ = self.sensor(
                *(torch.from_numpy(each)[None].to(self.sensor.shift.device) for each in inputs)
            )
            yield replace(sample, image=image[0, 0].mul(255).round().byte().cpu().numpy())


def expose(sample: Sample, style: object, unevenness: float) -> Map:
    """The scene under the camera's automatic gain, and then each of the sensor's ADDED layers."""
    if (maps := Maps.among(sample.facts)) is None:
        metered = [scene := guessed_temperatures(sample, generator(style))]
    else:
        views = (maps, *sample.facts.get(METERING, ()))
        scene, *others = (temperatures(each, sample.facts[HOUR], generator(style)) for each in views)
        metered = others or [scene]
    mean, deviation = np.median([np.ravel(cv2.meanStdDev(each)) for each in metered], axis=0).tolist()
    scene = (scene - mean) / (deviation + LEAST_SPAN)
    scene += unevenness * _shading(scene.shape, generator(style, "shading"))
    broad, near = (box(box(scene, radius), radius) for radius in (30, 5))
    return np.stack([scene, -broad, scene - near])


def _shading(shape: tuple[int, ...], rng: np.random.Generator) -> Map:
    """The lens darkens the corners, and an uncooled detector drifts in broad patches. In deviations."""
    rows, columns = (np.linspace(-1, 1, side, dtype=np.float32) ** 2 for side in shape)
    return rng.uniform(0, 0.7) * (2 / 3 - rows[:, None] - columns) + 0.4 * waves(rng, shape, 3, 3)
