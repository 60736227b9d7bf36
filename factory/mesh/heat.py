"""How warm each pixel of a view is, from its surface, the sun and the sky.

Temperatures are in rough kelvins above the air. The spreads are wide on purpose, since the weather and
the season decide as much as the material does.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from factory.imaging import to_gray
from factory.labels.idmaps import present_ids
from factory.mesh.maps import Maps, sun_direction
from factory.mesh.surfaces import SURFACES, Surface, class_named
from factory.sample import Sample
from factory.thermal.filters import Map, blur, box, mottle, ramp, standardise


class Material(NamedTuple):
    night: float  # before it cools to the sky
    weather: float  # the spread of that among frames
    own: float  # and among objects
    sky: float  # what it loses when it faces a clear sky, which glossy surfaces also mirror
    sun: float  # what it gains in full sun
    tone: float  # the factor on a face's tone
    mottle: float
    grain: float


MATERIALS = {
    Surface.SKY: Material(-6, 2, 0, 0, 0, 0, 0, 0),
    Surface.ASPHALT: Material(1.8, 0.4, 0.15, 0.3, 7.5, 0.6, 0.25, 0.04),
    Surface.PAVING: Material(1.3, 0.4, 0.35, 0.3, 6.5, 0.6, 0.22, 0.06),
    Surface.KERB: Material(2.2, 0.8, 0.3, 0.3, 6, 0.6, 0.4, 0.5),
    Surface.SOIL: Material(0.3, 0.6, 0.3, 0.4, 5, 0, 0.3, 0.2),
    Surface.GRASS: Material(-0.8, 0.6, 0.3, 0.5, 2.8, 0, 0.2, 0.16),
    Surface.WATER: Material(0, 1.3, 0, 0.3, 0.3, 0, 0.1, 0.04),
    Surface.ROOF: Material(0.2, 0.8, 0.45, 1.2, 6, 0.4, 0.15, 0.08),
    Surface.FACADE: Material(1.0, 0.5, 0.25, 0.3, 6, 0, 0.25, 0.06),
    Surface.WALL: Material(0.8, 0.5, 0.3, 0.5, 5, 0.4, 0.25, 0.1),
    Surface.LEAF: Material(0, 0.7, 0.3, 0.35, 2.6, 0.22, 0.1, 0),
    Surface.BARK: Material(0.7, 0.5, 0.2, 0, 3, 0, 0, 0),
    Surface.METAL: Material(0, 0.4, 0.6, 2, 4, 0.6, 0.1, 0.05),
    Surface.PLASTIC: Material(-0.2, 0.4, 0.4, 1.4, 6, 0.5, 0.1, 0.05),
    Surface.PAINT: Material(1.3, 0.4, 0.3, 3.2, 10, 0, 0.15, 0.15),
    Surface.GLASS: Material(0.3, 0.5, 0.5, 1.9, 3.5, 0, 0.15, 0.08),
    Surface.TRIM: Material(1.3, 0.4, 0.4, 0.9, 6, 0, 0.1, 0.25),
    Surface.TYRE: Material(0.7, 0.4, 0.3, 0.5, 4, 0, 0, 0.1),
    Surface.SKIN: Material(7, 1, 0.8, 0.5, 1, 0, 0, 0.3),
    Surface.COAT: Material(5, 0.8, 0.8, 0.5, 4, 2, 0, 0.6),
    Surface.TROUSERS: Material(5, 0.8, 0.8, 0.5, 4, 0, 0, 0.5),
}
RUNNING = 0.35  # the share of vehicles that have just been driven
SOAKED = 0.22  # and of those that are warm all over, from their heating or a garage
VEHICLE = (Surface.PAINT, Surface.GLASS, Surface.TRIM, Surface.TYRE)
OWNERS = 1021  # objects whose numbers differ by this prime share their draws
NOISE_SIDE = 512

# Each field as an array over the surfaces.
_TABLE: Any = Material(*np.array([MATERIALS[surface] for surface in Surface], np.float32).T)


def temperatures(maps: Maps, hour: float, rng: Generator) -> Map:
    """What is drawn from `rng` does not depend on the maps, so frames can share it."""
    surface = maps.surface.astype(np.intp)
    entry = (maps.owner % OWNERS) * len(Surface) + surface

    def draws(*, per_surface: bool = True) -> Map:
        return rng.standard_normal((OWNERS, len(Surface) if per_surface else 1), np.float32)

    # Sunlight keeps heating after noon, and masonry gives it back in the evening.
    sunshine = rng.uniform(0.3, 1.5) * float(ramp(sun_direction(hour)[2], 0, 0.3))
    stored = rng.uniform(0, 0.15) * math.exp(-(((hour - 17) % 24) / 5)) * _TABLE.sun * (_TABLE.sky < 0.6)
    is_vehicle = np.isin(list(Surface), VEHICLE)
    weather = _TABLE.weather * rng.standard_normal(len(Surface), np.float32)
    base = (
        _TABLE.night + stored + weather + _TABLE.own * draws() + 0.3 * is_vehicle * draws(per_surface=False)
    )
    cooling = _TABLE.sky * rng.uniform(0.5, 1.3) * np.exp(0.2 * draws(per_surface=False))
    absorbing = _TABLE.sun * sunshine * np.exp(draws() * np.where(_TABLE.sky > 1, 0.35, 0.06))
    engine = rng.uniform(2, 9, (OWNERS, 1)) * (rng.random((OWNERS, 1)) < RUNNING)
    soaked = rng.uniform(1.5, 6, (OWNERS, 1)) * (rng.random((OWNERS, 1)) < SOAKED)
    base = base + soaked * is_vehicle * (1 - 0.6 * (np.arange(len(Surface)) == Surface.GLASS))
    toning = _TABLE.tone + engine * is_vehicle

    def each(table: NDArray[Any]) -> Map:
        return table.astype(np.float32).take(entry)

    facing_sky = ramp(maps.upward, rng.uniform(0.1, 0.5), rng.uniform(0.8, 1))
    # Heat lingers, so shadows are soft.
    light = cv2.addWeighted(blur(maps.sunlight, 0.8), 0.55, box(box(maps.sunlight, 3), 3), 0.3, 0)
    temperature = each(base) - each(cooling) * facing_sky + each(absorbing) * (light + 0.15 * facing_sky)
    temperature += each(toning) * maps.tone

    east, north = maps.east + 0.6 * maps.height, maps.north + 0.8 * maps.height
    bold = np.exp(0.4 * rng.standard_normal((3, len(Surface)), np.float32)) * np.float32(1 + 0.7 * sunshine)
    resolved = 0.12 / np.maximum(maps.footprint, 0.12)  # finer texture would only flicker
    stretch = rng.uniform(1, 2.5)
    stains = _noise(east, north, 0.35, stretch, 1.6, rng) * (_TABLE.mottle * bold[0]).take(surface)
    # Puddles, repairs and bald patches have edges.
    patches = ramp(_noise(east, north, 0.25, 1, 1.4, rng), 1.5, 1.8) * rng.normal(0, 1.2)
    stains += patches * _TABLE.mottle.take(surface)
    grain = _noise(east, north, 0.09, stretch, 0.7, rng) * (_TABLE.grain * bold[1]).take(surface) * resolved
    stains += 0.25 * _noise(east, north, 1.2, 1, 2.2, rng) * (maps.footprint > 0)  # wind and damp
    # Mowers, brooms and wheels leave streaks.
    streaks = _noise(east, north, 0.1, 25, 0.8, rng) * rng.uniform(0, 0.3)
    stains += streaks * _TABLE.mottle.take(surface) * resolved
    pattern = _pattern(maps, each(draws()), rng) * bold[2].take(surface)
    return temperature + _shelter(maps) * np.float32(1 - 2.5 * sunshine) + stains + grain + pattern


def guessed_temperatures(sample: Sample, rng: Generator) -> Map:
    """For a ready-made render, whose shading and class map have to stand in for its materials."""
    polarity = 1 if rng.random() < 0.7 else -1
    weather = _TABLE.weather * rng.standard_normal(len(Surface), np.float32)
    temperature = polarity * standardise(to_gray(sample.image).astype(np.float32), 4)
    # Boxes alone are not painted: they tell no outline, and a warm rectangle would give its label away.
    semantic = sample.scene.semantic
    for category in () if semantic is None else present_ids(semantic):
        if found := class_named(sample.names.get(category, "")):
            heat = (_TABLE.night - 0.7 * _TABLE.sky + weather)[SURFACES[found][0]]
            temperature += (semantic == category) * (heat - 0.5 * temperature)
    return temperature + 0.12 * mottle(rng, temperature.shape, 40) + 0.04 * mottle(rng, temperature.shape, 3)


def _shelter(maps: Maps) -> Map:
    """Ground beside something higher sees less of the cold sky at night, and less light by day."""
    near, wide = (box(box(maps.height, radius), radius) - maps.height for radius in (3, 12))
    closeness = np.where(maps.surface == Surface.LEAF, 0.15 * near.clip(-2, 2), 1.2 * near.clip(-0.1, 0.5))
    return (closeness + 0.2 * wide.clip(-0.5, 2)) * (maps.footprint > 0)


def _pattern(maps: Maps, own: Map, rng: Generator) -> Map:
    """Windows on facades, and seams on roofs and paving."""
    pattern = np.zeros_like(own)
    wall = maps.surface == Surface.FACADE
    bearing, storey = maps.bearing[wall], maps.height[wall] / rng.uniform(2.7, 3.4)
    bay = (maps.east[wall] * np.cos(bearing) - maps.north[wall] * np.sin(bearing)) / rng.uniform(1.8, 3.2)
    across, up = np.abs(bay % 1 - 0.5), np.abs(storey % 1 - 0.55)
    inside = np.maximum(across / rng.uniform(0.2, 0.36), up / rng.uniform(0.2, 0.3))
    pane = rng.normal(-0.4, 0.6) + 0.3 * own[wall] + 0.3 * np.sin(37 * np.floor(bay) + 11 * np.floor(storey))
    frames = ((inside < 1.25) & (inside > 1)) | ((inside < 1) & (across < 0.03)) | (up > 0.48)
    pattern[wall] = np.where(frames, rng.normal(0.3, 0.3), pane * (inside < 1))

    for surface, widest, strength in ((Surface.ROOF, 2, 0.25), (Surface.PAVING, 5, 0.15)):
        angle, periods, depth = rng.uniform(0, np.pi), rng.uniform(0.6, widest, 2), rng.normal(0, strength, 2)
        level = maps.surface == surface
        east, north, width = maps.east[level], maps.north[level], maps.footprint[level]
        for turn, period, amount in zip(
            (angle, angle + np.pi / 2), periods.tolist(), depth.tolist(), strict=True
        ):
            phase = (east * math.cos(turn) + north * math.sin(turn)) / period
            line = (1 - np.abs(phase - np.rint(phase)) * period / (1.5 * width)).clip(0)
            pattern[level] += amount * line * own[level] * np.minimum(1, 0.1 / width)
    return pattern


def _noise(east: Map, north: Map, metres: float, stretch: float, redness: float, rng: Generator) -> Map:
    """A texture that stays on the ground as the camera moves, with texels of this size."""
    angle, shift = rng.uniform(0, 2 * np.pi), rng.uniform(0, NOISE_SIDE, 2).tolist()
    cos, sin = math.cos(angle) / metres, math.sin(angle) / metres
    u, v = (east * cos + north * sin) / stretch + shift[0], north * cos - east * sin + shift[1]
    u, v = (each - np.floor(each / NOISE_SIDE) * NOISE_SIDE for each in (u, v))
    return np.asarray(cv2.remap(_texture(redness), u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP))


@cache
def _texture(redness: float) -> Map:
    """Seamless noise whose amplitude falls with this power of the frequency, rough here and calm there."""
    frequency = np.hypot(np.fft.fftfreq(NOISE_SIDE)[:, None], np.fft.rfftfreq(NOISE_SIDE))
    white = np.fft.rfft2(np.random.default_rng(0).standard_normal((2, NOISE_SIDE, NOISE_SIDE)))
    noise, roughness = np.fft.irfft2(white / (frequency + 0.012) ** np.reshape([redness, 2], (2, 1, 1)))
    noise = (noise - noise.mean()) * np.exp(0.45 * roughness / roughness.std())
    return (noise / noise.std()).astype(np.float32)
