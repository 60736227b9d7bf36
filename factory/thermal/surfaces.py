"""Maps of what a photograph says about its surfaces. A style mixes them into temperatures."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from factory.thermal.filters import Map, blur, box, guided, mottle, ramp, standardise, waves
from factory.thermal.materials import Material
from factory.thermal.prior import PAINTS, WAVES

# Brightness is on this scale throughout: black is 1.4, a dim 16 is 3, mid-gray is 4.9 and white 5.6.
LOG_LEVELS = np.log(np.arange(256, dtype=np.float32) + 4)
PHOTO_NOISE = 1.5  # in gray levels


@dataclass(frozen=True, eq=False)
class Bands:
    """Log brightness, in which shadow and night are mere offsets, its parts from coarse to fine, and hue."""

    light: Map
    shade: Map
    forms: Map
    detail: Map
    greenness: Map
    blueness: Map


def split(colour: NDArray[np.uint8], unit: float) -> Bands:
    """`unit` is the factor on every filter's size."""
    light = _log(cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY))
    grain: NDArray = PHOTO_NOISE * np.exp(-box(light, 2))
    light += (blur(light, 1) - light) * ramp(grain, 0.03, 0.12)
    smooth = guided(light, light, 2 * unit, 0.03 + grain * grain)
    shade = guided(smooth, smooth, 10 * unit, 0.4)
    forms, detail = _even(smooth - shade, grain, 14 * unit), _even(light - smooth, grain, 7 * unit)
    red, green, blue = (_log(plane) for plane in cv2.split(cv2.blur(colour, (3, 3))))
    return Bands(light, shade, forms, detail, green - (red + blue) / 2, blue - red)


def _log(levels: NDArray) -> Map:
    return np.asarray(cv2.LUT(levels, LOG_LEVELS), np.float32)


def _even(band: Map, grain: Map, radius: float) -> Map:
    """Drop what is no stronger than the photograph's grain, and even out the contrast of the rest."""
    power = band * band
    band = band * power / (power + np.square(0.02 + 0.3 * grain))
    return band / (np.sqrt(np.abs(box(box(band * band, radius), radius))) + grain + 0.06)


def surface_maps(
    bands: Bands, stuff: dict[Material, Map], unit: float, rng: np.random.Generator
) -> dict[str, Map]:
    """Those of the prior's SURFACES, and `dark`. Colour and position stand in for missing stuff labels."""
    shape = bands.light.shape
    nowhere = np.zeros(shape, np.float32)
    down = np.linspace(0, 1, shape[0], dtype=np.float32)[:, None]
    greenness, blueness = bands.greenness, bands.blueness
    smooth = bands.shade + 0.15 * bands.forms
    darkness, night = ramp(bands.shade, 3.0, 2.2), ramp(bands.shade.mean(), 3.6, 3.0)

    if Material.SKY in stuff or Material.GROUND in stuff:
        sky, ground = stuff.get(Material.SKY, nowhere), stuff.get(Material.GROUND, nowhere)
    else:
        white, azure = ramp(bands.light, 5.1, 5.45), ramp(blueness, 0.2, 0.4) * ramp(bands.light, 4.4, 4.9)
        sky = np.maximum(white, azure) * (ramp(down, 0.55, 0.35) * (1 - night))
        low_and_plain = ramp(down - 0.25 * box(np.abs(bands.forms), 6 * unit), 0.42, 0.56)
        ground = ramp(guided(low_and_plain, smooth, 8 * unit, 0.02), 0.2, 0.8)
    plant = stuff[Material.PLANT] if Material.PLANT in stuff else ramp(box(greenness, 2 * unit), 0.08, 0.3)
    upright = (1 - ground) * (1 - sky)
    # Markings and shadows on the ground hardly change its temperature, nor do clouds the sky's.
    relief = (1 - 0.5 * ground) * (1 - sky)

    cues = [standardise(smooth, 0.1), 0.6 * standardise(greenness, 0.05), 0.6 * standardise(blueness, 0.05)]
    return {
        "level": nowhere + 1,
        "shade": standardise(bands.shade, 0.2),
        "forms": bands.forms * relief,
        "detail": bands.detail * relief,
        "glints": np.maximum(bands.detail - 0.5, 0),
        "sky": sky,
        "ground": ground,
        "plant": plant * upright,
        "water": stuff.get(Material.WATER, nowhere),
        "horizon": np.broadcast_to(1 - 4 * np.abs(down - 0.45), shape),
        "lamps": ramp(bands.light, 4.0, 5.3) * night * upright,
        "foliage": _foliage(rng, shape, unit) * upright * (0.3 + 0.7 * darkness),
        "gravel": blur(rng.random(shape, np.float32) - 0.5, 0.6) * (7 * ground),
        **{f"paint{index}": region * relief for index, region in enumerate(_colour_regions(cues, rng))},
        **{f"wave{index}": waves(rng, shape, 3 + index, 4 + 3 * index) for index in range(WAVES)},
        "dark": np.maximum(darkness, night),
    }


def _colour_regions(cues: list[Map], rng: np.random.Generator) -> Map:
    """Soft regions of like colour: a material's temperature has little to do with its brightness."""
    points = np.stack(cues).reshape(len(cues), -1)
    centres = points[:, rng.integers(points.shape[1], size=PAINTS)].T
    nearness = 3 * centres @ points - 1.5 * np.square(centres).sum(1, keepdims=True)
    nearness = np.exp(np.maximum(nearness - nearness.max(0), -20))
    return (nearness / nearness.sum(0)).reshape(PAINTS, *cues[0].shape)


def _foliage(rng: np.random.Generator, shape: tuple[int, ...], unit: float) -> NDArray:
    fine, coarse, boughs, crowns = (mottle(rng, shape, size * unit) for size in (2, 5, 14, 50))
    leaves = (fine + coarse) / 2
    return np.tanh(1.4 * leaves + 1.2 * boughs + 2 * crowns) + leaves / 2
