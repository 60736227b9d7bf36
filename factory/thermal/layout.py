"""Where each material is, from whichever kind of labels an image has."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from factory.labels.derive import blobs_of
from factory.labels.model import BACKGROUND, Instance
from factory.sample import Sample
from factory.thermal.filters import Map, Window, blur, ramp, resize
from factory.thermal.materials import Material, material_of

# In painting order: a rider covers the bicycle.
WARM = (Material.MACHINE, Material.VEHICLE, Material.CYCLE, Material.ANIMAL, Material.PERSON)
BODIES = (Material.INERT, *WARM)
STUFF = (Material.SKY, Material.GROUND, Material.PLANT, Material.WATER)

# Half the width of a typical outline, as a share of its box's width, at even steps from top to bottom.
PROFILES = {
    Material.PERSON: (0.1, 0.2, 0.15, 0.38, 0.45, 0.48, 0.48, 0.44, 0.38, 0.35, 0.34, 0.33, 0.32, 0.33),
    Material.VEHICLE: (0.28, 0.38, 0.45, 0.5, 0.5, 0.5, 0.5, 0.42),
}
ROUND = (0.15, 0.38, 0.48, 0.5, 0.48, 0.38, 0.15)


@dataclass(frozen=True, eq=False)
class Body:
    """An object that is painted on its own. `mask` is the share of each pixel of `window` that it covers."""

    material: Material
    window: Window
    mask: Map


@dataclass(frozen=True, eq=False)
class Layout:
    bodies: list[Body]
    stuff: dict[Material, Map]
    claimed: Map  # where a label other than a warm body's says what is there


def lay_out(sample: Sample, colour: NDArray[np.uint8]) -> Layout:
    """The layout at the size of `colour`, which is the sample's image, perhaps reduced."""
    shape = colour.shape[:2]
    scale = (shape[0] / sample.image.shape[0], shape[1] / sample.image.shape[1])
    materials = {category: material_of(name) or Material.INERT for category, name in sample.names.items()}
    semantic = sample.scene.semantic
    regions = {} if semantic is None else _regions(semantic, materials, shape)
    # A crowd's box says little about where its members are.
    objects = [item for item in sample.scene.objects if item.mask or not item.iscrowd]

    bodies: list[Body] = []
    for material in BODIES:
        alike = [item for item in objects if materials.get(item.category_id) is material]
        if material in regions and not any(item.mask for item in alike):
            cover = regions[material]
            bodies += [
                Body(material, blob.window, cover[blob.window] * blob.pixels) for blob in blobs_of(cover > 0)
            ]
        else:
            bodies += [_body(material, item, _window(item, scale, shape), colour) for item in alike]

    claimed = np.zeros(shape, np.float32)
    if semantic is not None:
        claimed += _share(semantic != BACKGROUND, shape)
    for material in regions.keys() & WARM:
        claimed -= regions[material]
    for item in sample.scene.objects:
        if item.mask is None and (item.iscrowd or materials.get(item.category_id) not in WARM):
            claimed[_window(item, scale, shape)] = 1
    stuff = {material: regions[material] for material in STUFF if material in regions}
    return Layout([body for body in bodies if body.mask.any()], stuff, claimed.clip(0, 1))


def _regions(
    semantic: NDArray[np.uint16], materials: dict[int, Material], shape: tuple[int, ...]
) -> dict[Material, Map]:
    """The share of each pixel that each material covers."""
    order = list(Material)
    codes = np.full(2**16, len(order), np.uint8)
    for category in materials.keys() - {BACKGROUND}:
        codes[category] = order.index(materials[category])
    coded = codes.take(semantic)
    present = np.flatnonzero(cv2.calcHist([coded], [0], None, [len(order)], [0, len(order)]))
    return {order[code]: _share(coded == code, shape) for code in present.tolist()}


def _share(pixels: NDArray[np.bool_], shape: tuple[int, ...]) -> Map:
    return ramp(resize(pixels.view(np.uint8) * np.uint8(255), shape), 0, 255)


def _window(item: Instance, scale: tuple[float, float], shape: tuple[int, ...]) -> Window:
    """At least one pixel, inside the image."""

    def span(start: float, length: float, axis: int) -> slice:
        first = min(max(round(start * scale[axis]), 0), shape[axis] - 1)
        return slice(first, min(max(round((start + length) * scale[axis]), first + 1), shape[axis]))

    left, top, width, height = item.bbox
    if item.mask is not None:
        left, top, (height, width) = item.mask.left, item.mask.top, item.mask.pixels.shape
    return span(top, height, 0), span(left, width, 1)


def _body(material: Material, item: Instance, window: Window, colour: NDArray[np.uint8]) -> Body:
    if item.mask is None:
        return Body(material, window, _shape_in_box(material, colour, window))
    return Body(material, window, resize(item.mask.pixels.astype(np.float32), colour[window].shape[:2]))


def _shape_in_box(material: Material, colour: NDArray[np.uint8], window: Window) -> Map:
    """The class's typical outline, bent towards the colours that are rare around the box."""
    height, width = colour[window].shape[:2]
    profile = PROFILES.get(material, ROUND)
    down, aside = (np.arange(height)[:, None] + 0.5) / height, np.abs((np.arange(width) + 0.5) / width - 0.5)
    depth = np.interp(down, np.linspace(0, 1, len(profile)), profile) - aside
    if material is Material.PERSON:
        depth = np.minimum(depth, aside + 0.6 * (0.75 - down))  # the gap between the legs

    margin = math.ceil(0.3 * min(height, width))
    around = tuple(slice(max(span.start - margin, 0), span.stop + margin) for span in window)
    inside, nearby = _colour_bins(colour[window]), _colour_bins(colour[around])
    own = np.bincount(inside.ravel(), (depth > 0).ravel(), 512)
    other = np.bincount(nearby.ravel(), minlength=512) - own
    own_share, other_share = own / (own.sum() + 1), other / (other.sum() + 1)
    evidence = ((own_share - other_share) / (own_share + other_share + 1e-3))[inside]
    return ramp(blur(depth + 0.25 * evidence, 0.5 + 0.03 * min(height, width)), -0.02, 0.04)


def _colour_bins(colour: NDArray[np.uint8]) -> NDArray[np.intp]:
    """8 levels per channel, finer in the dark."""
    return (np.sqrt(colour, dtype=np.float32) / 2).astype(np.intp) @ np.array([64, 8, 1])
