"""Made-up ground around a model: a bent grid of roads, and blocks of kerbs, paths, lawns and squares."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from factory.mesh.surfaces import Surface
from factory.thermal.filters import Map

BLOCKS = 16  # different ones
STEP, STEPS = 0.05, 2048  # the resolution, in metres, of a block's profile from the road's middle inwards
PARKS = 0.3  # the share of lands that are round lawns between paths, with few things on them
_BANDS = [Surface.PAVING, Surface.ASPHALT, Surface.GRASS, Surface.SOIL]


class Cover(NamedTuple):
    surface: NDArray[np.uint8]
    patch: NDArray[np.int32]  # one number for each band of each block
    tone: Map  # paint and wheel tracks


class Land:
    def __init__(self, rng: np.random.Generator) -> None:
        self.angle, self.bend = rng.uniform(0, 2 * np.pi), rng.choice([0, 0, 4, 10]).item()
        self.shift, self.period = rng.uniform(0, 500, 2).tolist(), rng.uniform(35, 110, 2).tolist()
        self.half_road = rng.choice([2.5, 3.5, 4, 6, 9]).item()
        largest = min(self.period) / 2 - self.half_road
        self.corner = np.minimum(rng.choice([2, 5, 9, 40], BLOCKS), largest).astype(np.float32)
        self.is_park = rng.random() < PARKS
        if self.is_park:
            self.corner = np.maximum(self.corner, np.float32(largest * rng.uniform(0.5, 1)))
        self.bustle = 0.12 if self.is_park else rng.uniform(0.3, 1)
        self.paint = rng.normal(0, 1.5) * (rng.random() < 0.6 and not self.is_park)
        profiles = [self._profile(rng, block) for block in range(BLOCKS)]
        self.profiles = Cover(*map(np.concatenate, zip(*profiles, strict=True)))

    def _profile(self, rng: np.random.Generator, block: int) -> Cover:
        bands: list[tuple[Surface, float]] = [(Surface.ASPHALT, self.half_road)]
        widths = [*rng.uniform(1.5, 7, rng.integers(3)), STEP * STEPS]
        covers = rng.choice(_BANDS, len(widths), p=[0.27, 0.18, 0.45, 0.1]).tolist()
        if self.is_park:
            widths, covers = [rng.uniform(1, 4), STEP * STEPS], [covers[0], Surface.GRASS]
        for cover, width in zip(covers, widths, strict=True):
            bands += [(Surface.KERB, rng.uniform(0.2, 0.5)), (cover, width)]
        surfaces, breadths = zip(*bands, strict=True)
        band = np.searchsorted(np.cumsum(breadths), np.arange(STEPS) * STEP)
        surface = np.array(surfaces, np.uint8)[band]
        tracks = np.interp(np.arange(STEPS) * STEP, np.arange(128), rng.normal(0, 0.35, 128))
        tone = tracks * (surface == Surface.ASPHALT) * np.clip(np.arange(STEPS) * STEP / 1.5, 0, 1)
        patch = np.where(band, 8 * block + band, 0)
        return Cover(surface, patch.astype(np.int32), tone.astype(np.float32))

    def cover(self, x: Map, y: Map) -> Cover:
        cos, sin = np.float32(np.cos(self.angle)), np.float32(np.sin(self.angle))
        u, v = cos * x + sin * y + self.shift[0], cos * y - sin * x + self.shift[1]
        u, v = u + self.bend * np.sin(v / 37), v + self.bend * np.sin(u / 45)
        column, row = np.floor(u / self.period[0]), np.floor(v / self.period[1])
        block = (5 * column + 3 * row).astype(np.int32) & BLOCKS - 1
        # How far a point is from the middles of the two nearest roads, and so from the block's round edge.
        a = self.period[0] / 2 - np.abs(u - (column + 0.5) * self.period[0])
        b = self.period[1] / 2 - np.abs(v - (row + 0.5) * self.period[1])
        reach = self.corner.take(block) + self.half_road
        near, far = np.minimum(a, b), np.maximum(a, b)
        inwards = np.where(far < reach, reach - np.sqrt((reach - a) ** 2 + (reach - b) ** 2), near)
        place = block * STEPS + (inwards / STEP).clip(0, STEPS - 1).astype(np.int32)
        surface, patch, tone = (values.take(place) for values in self.profiles)
        if self.paint:
            lanes = (_fraction(near / 3.3 + 0.025) < 0.05) & (_fraction(far / 6) < 0.5) & (far > reach + 5)
            crossing = (far > reach) & (far < reach + 3.5) & (_fraction(near) < 0.5)
            tone += np.float32(self.paint) * ((lanes | crossing) & (patch == 0))
        return Cover(surface, patch, tone)


def _fraction(values: Map) -> Map:
    return values - np.floor(values)
