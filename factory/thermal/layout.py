"""Where each material is, from whichever kind of labels an image has."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from factory.labels.model import Instance
from factory.sample import Sample
from factory.thermal.filters import Map, blur, ramp, resize
from factory.thermal.materials import Material, material_of

# In painting order: a rider covers the bicycle.
BODIES = (Material.APPLIANCE, Material.VEHICLE, Material.CYCLE, Material.ANIMAL, Material.PERSON)
STUFF = (Material.SKY, Material.GROUND, Material.PLANT, Material.WATER)

# Half the width of a typical outline, as a share of its box's width, at even steps from top to bottom.
PROFILES = {
    Material.PERSON: (0.1, 0.2, 0.42, 0.48, 0.48, 0.42, 0.36, 0.33, 0.3, 0.26),
    Material.VEHICLE: (0.28, 0.38, 0.45, 0.5, 0.5, 0.5, 0.5, 0.42),
}
ROUND = (0.15, 0.38, 0.48, 0.5, 0.48, 0.38, 0.15)


@dataclass(frozen=True, eq=False)
class Body:
    """An object with heat of its own. `mask` is the share of each pixel of `window` that it covers."""

    material: Material
    window: tuple[slice, slice]
    mask: Map


@dataclass(frozen=True, eq=False)
class Layout:
    bodies: list[Body]
    stuff: dict[Material, Map]


def lay_out(sample: Sample, colour: NDArray[np.uint8]) -> Layout:
    """The layout at the size of `colour`, which is the sample's image at the sensor's resolution."""
    shape = colour.shape[:2]
    scene = sample.scene
    materials = {category: material_of(name) for category, name in sample.names.items()}
    scale = (shape[0] / sample.image.shape[0], shape[1] / sample.image.shape[1])

    labelled: dict[Material, Map] = {}
    if scene.semantic is not None:
        for category in np.flatnonzero(np.bincount(scene.semantic[::2, ::2].ravel())):
            material = materials.get(int(category))
            if material in BODIES + STUFF and material is not None:
                cover = resize((scene.semantic == category).view(np.uint8) * np.uint8(255), shape)
                labelled[material] = labelled.get(material, 0) + cover * np.float32(1 / 255)

    bodies = []
    for material in BODIES:
        objects = [item for item in scene.objects if materials.get(item.category_id) is material]
        if material in labelled and not any(item.mask for item in objects):
            bodies += _blobs(material, labelled[material])
        else:
            bodies += [_placed(material, item, scale, colour) for item in objects]
    return Layout(
        [body for body in bodies if body.mask.any()],
        {material: labelled[material] for material in STUFF if material in labelled},
    )


def _blobs(material: Material, cover: Map) -> Iterator[Body]:
    _, ids, boxes, _ = cv2.connectedComponentsWithStats((cover > 0).view(np.uint8))
    for index, (left, top, width, height, _) in enumerate(boxes[1:].tolist(), 1):
        window = slice(top, top + height), slice(left, left + width)
        yield Body(material, window, cover[window] * (ids[window] == index))


def _placed(material: Material, item: Instance, scale: tuple[float, float], colour: NDArray) -> Body:
    left, top, width, height = item.bbox
    if item.mask is not None:
        left, top, (height, width) = item.mask.left, item.mask.top, item.mask.pixels.shape
    window = _span(top, height, scale[0], colour.shape[0]), _span(left, width, scale[1], colour.shape[1])
    if item.mask is None:
        return Body(material, window, _shape_in_box(material, colour, window))
    return Body(material, window, resize(item.mask.pixels.astype(np.float32), colour[window].shape[:2]))


def _span(start: float, length: float, scale: float, limit: int) -> slice:
    first = min(max(round(start * scale), 0), limit - 1)
    return slice(first, min(max(round((start + length) * scale), first + 1), limit))


def _shape_in_box(material: Material, colour: NDArray, window: tuple[slice, slice]) -> Map:
    """The class's typical outline, bent towards the colours that are rare around the box."""
    height, width = colour[window].shape[:2]
    profile = PROFILES.get(material, ROUND)
    half = np.interp((np.arange(height) + 0.5) / height, np.linspace(0, 1, len(profile)), profile)
    depth = half[:, None] - np.abs((np.arange(width) + 0.5) / width - 0.5)

    margin = math.ceil(0.3 * min(height, width))
    around = tuple(slice(max(span.start - margin, 0), span.stop + margin) for span in window)
    inside, nearby = _colour_bins(colour[window]), _colour_bins(colour[around])
    own = np.bincount(inside.ravel(), (depth > 0).ravel(), 512)
    other = np.bincount(nearby.ravel(), minlength=512) - own
    own, other = own / (own.sum() + 1), other / (other.sum() + 1)
    evidence = ((own - other) / (own + other + 1e-3))[inside]
    return ramp(blur(depth + 0.25 * evidence, 0.5 + 0.03 * min(height, width)), -0.02, 0.04)


def _colour_bins(colour: NDArray) -> NDArray[np.intp]:
    return (np.sqrt(colour, dtype=np.float32) / 2).astype(np.intp) @ np.array([64, 8, 1])
