"""Maps of what a photograph says about its surfaces. A style mixes them into temperatures."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from factory.thermal.filters import Map, blur, box, guided, ramp, standardise, waves
from factory.thermal.materials import Material

BLACK = 4.0
GRAIN = 0.06
FLAT = 0.03
CLUSTERS = 6
WAVES = 4


@dataclass(frozen=True, eq=False)
class Bands:
    """Log brightness, in which shadow and night only add an offset, split by scale."""

    light: Map
    shade: Map
    forms: Map
    detail: Map


def log_light(image: NDArray[np.uint8]) -> Map:
    gray = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return np.asarray(cv2.LUT(gray, np.log(np.arange(256, dtype=np.float32) + BLACK)), np.float32)


def split(colour: NDArray[np.uint8], unit: float) -> Bands:
    light = log_light(colour)
    smooth = guided(light, light, 2 * unit, FLAT)
    shade = guided(smooth, smooth, 10 * unit, 0.4)
    return Bands(light, shade, _even(smooth - shade, 14 * unit), _even(light - smooth, 7 * unit))


def _even(band: Map, radius: float) -> Map:
    """Even out a band's contrast, short of raising the camera's grain."""
    return band / (np.sqrt(np.abs(box(box(band * band, radius), radius))) + GRAIN)


def surface_maps(
    colour: NDArray[np.uint8], bands: Bands, stuff: dict[Material, Map], unit: float, rng: np.random.Generator
) -> dict[str, Map]:
    shape = bands.light.shape
    down = np.broadcast_to(np.linspace(0, 1, shape[0], dtype=np.float32)[:, None], shape)
    red, green, blue = (log_light(plane) for plane in cv2.split(cv2.blur(colour, (3, 3))))
    greenness, blueness = green - (red + blue) / 2, blue - red
    smooth = bands.shade + 0.15 * bands.forms
    darkness = ramp(bands.shade, 3.0, 2.2)
    night = float(ramp(bands.shade.mean(), 3.6, 3.0))

    sky = stuff.get(Material.SKY)
    if sky is None:
        sky = np.maximum(ramp(bands.light, 5.1, 5.45), ramp(blueness, 0.2, 0.4) * ramp(bands.light, 4.4, 4.9))
        sky = sky * ramp(down, 0.55, 0.35) * (1 - night) * (not stuff)
    ground = stuff.get(Material.GROUND)
    if ground is None:
        busy = box(np.abs(bands.forms), 6 * unit)
        ground = ramp(guided(ramp(down - 0.25 * busy, 0.42, 0.56), smooth, 8 * unit, 0.02), 0.2, 0.8)
    plant = stuff.get(Material.PLANT, ramp(box(greenness, 2 * unit), 0.08, 0.3))
    upright = (1 - ground) * (1 - sky)
    relief = (1 - 0.5 * ground) * (1 - sky)

    maps = {
        "level": np.ones(shape, np.float32),
        "shade": standardise(bands.shade, 0.2),
        "forms": bands.forms * relief,
        "detail": bands.detail * relief,
        "cracks": np.maximum(-bands.detail - 0.5, 0),
        "glints": np.maximum(bands.detail - 0.5, 0),
        "sky": sky,
        "ground": ground,
        "plant": plant * upright,
        "water": stuff.get(Material.WATER, np.zeros(shape, np.float32)),
        "horizon": 1 - 4 * np.abs(down - 0.45),
        "lamps": ramp(bands.light, 4.0, 5.3) * night * upright,
        "foliage": _foliage(rng, shape, unit) * upright * (0.3 + 0.7 * darkness),
        "facade": _facade(rng, shape, unit) * upright * (0.3 + 0.7 * darkness),
        "gravel": blur(rng.standard_normal(shape, np.float32), 0.6) * 2 * ground,
    }
    cues = [standardise(smooth, 0.1), standardise(greenness, 0.05) * 0.6, standardise(blueness, 0.05) * 0.6]
    maps |= {f"paint{index}": part * relief for index, part in enumerate(_clusters(cues, rng))}
    return maps | {f"wave{index}": waves(rng, shape, 3 + index, 4 + 2 * index) for index in range(WAVES)}


def _clusters(cues: list[Map], rng: np.random.Generator) -> Map:
    """Soft regions of like colour: a material's temperature has little to do with its brightness."""
    points = np.stack(cues).reshape(len(cues), -1)
    centres = points[:, rng.integers(points.shape[1], size=CLUSTERS)].T
    nearness = 3 * centres @ points - 1.5 * (centres**2).sum(1, keepdims=True)
    nearness = np.exp(np.maximum(nearness - nearness.max(0), -20))
    return (nearness / nearness.sum(0)).reshape(CLUSTERS, *cues[0].shape)


def _foliage(rng: np.random.Generator, shape: tuple[int, ...], unit: float) -> Map:
    def octave(size: float) -> Map:
        return waves(rng, shape, *(max(2, round(side / unit / size)) for side in shape))

    leaves = octave(2) * 0.5 + octave(5) * 0.5
    return np.tanh(2 * (leaves * 0.7 + octave(14) * 0.6 + octave(50))) + 0.5 * leaves


def _facade(rng: np.random.Generator, shape: tuple[int, ...], unit: float) -> Map:
    """Rows of pillars and windows, which darkness hides from a photograph but not from a thermal camera."""
    canvas = np.zeros(shape, np.float32)
    for _ in range(24):
        left, top = rng.random(2) * (shape[1], 0.6 * shape[0]) - 15 * unit
        width, height = np.exp(rng.uniform((0.3, 1.2), (3.0, 4.4))) * unit
        slope, heat, pitch = rng.normal(0, 0.25), rng.normal(0, 1.3), width * rng.uniform(1.4, 3)
        pane = np.array([[0, 0], [width, width * slope], [width, height + width * slope], [0, height]])
        panes = pane + (left, top) + np.arange(rng.integers(1, 6))[:, None, None] * (pitch, pitch * slope)
        cv2.fillPoly(canvas, list(panes.astype(np.int32)), heat)
    return blur(canvas, 0.7 * unit)
