"""The default translator of meshes: heat from materials and the sun, seen through a learnt sensor."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
import torch

from factory.imaging import to_gray
from factory.labels.idmaps import present_ids
from factory.mesh.heat import LAYERS, MATERIALS, heat_layers
from factory.mesh.maps import HOUR, METERING, Maps
from factory.mesh.sensor import LOOK, Sensor
from factory.mesh.surfaces import SURFACES, class_named
from factory.sample import Sample
from factory.seeds import generator
from factory.settings.mesh import ShadedSettings
from factory.stages.translate import style_key
from factory.thermal.filters import Map, blur, mottle, resize, standardise
from factory.translators.base import Maker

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
            image = self.sensor(
                *(torch.from_numpy(each)[None].to(self.sensor.shift.device) for each in inputs)
            )
            yield replace(sample, image=image[0, 0].mul(255).round().byte().cpu().numpy())


def expose(sample: Sample, style: object) -> Map:
    """The layers of heat under the camera's automatic gain, and one more that evens out broad differences."""
    if (maps := Maps.among(sample.facts)) is None:
        layers = metered = _guessed_layers(sample, generator(style))
    else:
        layers = metered = heat_layers(maps, sample.facts[HOUR], generator(style))
        if METERING in sample.facts:
            metered = heat_layers(sample.facts[METERING], sample.facts[HOUR], generator(style))
    mean, deviation = (value.item() for value in cv2.meanStdDev(metered[0]))
    layers[0] -= mean
    shape = layers.shape[1:]
    broad = resize(blur(resize(layers[0], (max(shape[0] // 8, 1), max(shape[1] // 8, 1))), 3), shape)
    return np.concatenate([layers, -broad[None]]) / np.float32(deviation + LEAST_SPAN)


def _guessed_layers(sample: Sample, rng: np.random.Generator) -> Map:
    """For a ready-made render, which tells no materials: its shading and its labels have to do."""
    gray = standardise(to_gray(sample.image).astype(np.float32), 4)
    temperature = gray * np.float32(rng.choice([1, -1], p=[0.7, 0.3]))
    # A mere box tells no outline, and painting it would give its label away.
    semantic = sample.scene.semantic
    for category in () if semantic is None else present_ids(semantic):
        found = class_named(sample.names.get(category, ""), {})
        if found in SURFACES:
            material, draws = MATERIALS[SURFACES[found][0]], generator(rng.bit_generator.state, category)
            heat = material.night - 0.7 * material.sky + material.weather * draws.standard_normal()
            temperature += (semantic == category) * (np.float32(heat) - 0.5 * temperature)
    layers = np.zeros((len(LAYERS), *gray.shape), np.float32)
    layers[0] = temperature
    for name, size, strength in (("mottle", 40, 0.12), ("grain", 3, 0.04)):
        layers[LAYERS.index(name)] = strength * mottle(rng, gray.shape, size)
    return layers
