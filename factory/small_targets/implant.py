"""Implants labelled targets into real frames."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from factory.columns import Pair, Placed
from factory.imaging import white_level
from factory.labels.derive import from_instances
from factory.labels.model import Instance, Mask
from factory.levels import gray_levels
from factory.sample import Sample
from factory.seeds import generator
from factory.settings.small_targets import ImplantSettings
from factory.small_targets.erase import erase, find_spots
from factory.small_targets.measure import Look, around, diameter, surroundings
from factory.small_targets.shapes import SPOT_WIDTH, render
from factory.translators.base import Maker

KEPT_LOOKS = 512
OUTLINE = 0.28  # without labels, a mask holds the pixels above this share of the peak
APART = 5  # the least distance between two targets
IN_COMPANY = 0.3  # the share of attempts that are made near the target before
ATTEMPTS = 30


@dataclass(frozen=True)
class Centre(Placed):
    x: float
    y: float

    def moved(self, factor: Pair, offset: Pair) -> Self:
        return replace(self, x=self.x * factor[0] + offset[0], y=self.y * factor[1] + offset[1])


class Implanter(Maker):
    """`looks` has a row for each labelled target that it has measured, and zeros below them."""

    looks: Tensor

    def __init__(self, settings: ImplantSettings) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("looks", torch.zeros(KEPT_LOOKS, len(Look._fields)))

    def variants(self, sample: Sample, count: int, seed: int) -> Iterator[Sample]:
        real = [replace(found, facts={"implanted": False}) for found in sample.labels.objects]
        if sample.split != "train":
            yield replace(sample, labels=replace(sample.labels, objects=tuple(real)))
            return
        image = sample.image
        original, unit = gray_levels(image)
        background, erased = original, 0
        if sample.labels.semantic is None:
            spots = find_spots(original, unit, self.settings.erase_above)
            background = erase(original, spots, generator(seed, sample.source_id, "erase"))
            erased = cv2.connectedComponents(spots.view(np.uint8))[0] - 1
        looks = [Look(*row) for row in self.looks.tolist() if row[0]]
        white = white_level(int(image.max()))
        headroom = (white - image) / unit + original - background

        for number in range(count):
            rng = generator(seed, sample.source_id, "implant", number)
            frame = _Frame(background, headroom, real, category_id=sample.facts["target_id"])
            fewest, most = self.settings.targets
            wanted = len(real) + rng.integers(fewest, most, endpoint=True)
            for _ in range(ATTEMPTS * most):
                if len(frame.objects) < wanted:
                    frame.try_implant(self._draw(looks, rng), self.settings, rng)
            pixels = np.rint(image + (frame.levels - original) * unit).clip(0, white).astype(image.dtype)
            labels = from_instances(frame.objects, (image.shape[1], image.shape[0]))
            yield replace(sample, image=pixels, labels=labels, scene=labels, facts={"erased": erased})

    def _draw(self, looks: list[Look], rng: np.random.Generator) -> Look:
        """A contrast of 0 leaves it to the place."""
        low, high = self.settings.size
        outline = float(np.clip(np.median([look.outline for look in looks]), 0.15, 0.6)) if looks else OUTLINE
        if looks and rng.random() < self.settings.matched:
            size, elongation, contrast = looks[rng.integers(len(looks))][:3] * rng.lognormal(0, 0.15, 3)
            return Look(np.clip(size, low, high), np.clip(elongation, 1, 6), contrast, outline)
        size = low * (high / low) ** rng.beta(1.3, 1.7)
        return Look(size, min(1 + rng.exponential(size / 8), 6), 0, outline)


class _Frame:
    """A background that is being given targets. `headroom` is how much brighter each pixel can get."""

    def __init__(
        self, levels: NDArray[np.float32], headroom: NDArray[Any], objects: list[Instance], category_id: int
    ) -> None:
        self.background, self.levels, self.headroom = levels, levels.copy(), headroom
        self.category_id = category_id
        self.objects: list[Instance] = []
        self.taken = np.zeros(levels.shape, bool)
        for found in objects:
            self._keep(found)

    def try_implant(self, look: Look, ranges: ImplantSettings, rng: np.random.Generator) -> None:
        """At a random place, if that is free and allows a brightness within all of the ranges."""
        psf = _log_uniform(ranges.psf[0], float(np.clip(look.size / SPOT_WIDTH, *ranges.psf)), rng)
        profile = render(look, psf, rng)
        side, (height, width) = len(profile), self.levels.shape
        if side > min(height, width):
            return
        limits = height - side, width - side
        corner = rng.integers(limits, endpoint=True)
        if self.objects and rng.random() < IN_COMPANY:
            corner = rng.normal(self.objects[-1].bbox[1::-1], 15).clip(0, limits).astype(int)
        top, left = corner.tolist()
        window = np.s_[top : top + side, left : left + side]
        bright = profile > look.outline
        mask = Mask.around(bright, left, top)
        assert mask, "the peak is always above the outline"
        is_whole = cv2.connectedComponents(bright.view(np.uint8))[0] == 2
        if (
            not is_whole
            or self.taken[window][profile > 0.05].any()
            or not ranges.size[0] <= diameter(mask) <= ranges.size[1]
        ):
            return
        clutter = surroundings(self.background, mask)[1]
        lowest = max(ranges.contrast[0], ranges.scr[0] * clutter)
        highest = min(
            ranges.contrast[1], ranges.scr[1] * clutter, self.headroom[window].flat[profile.argmax()]
        )
        if lowest > highest:
            return
        contrast = float(
            np.clip(look.contrast, lowest, highest) if look.contrast else rng.uniform(lowest, highest)
        )
        self.levels[window] += contrast * profile
        y, x = np.average(np.argwhere(bright), 0, profile[bright]) + 0.5
        facts = {"implanted": True, "centre": Centre(left + float(x), top + float(y)), "size": diameter(mask)}
        facts |= {"psf": psf, "contrast": contrast, "scr": contrast / clutter}
        self._keep(Instance(self.category_id, mask.bbox, mask.area, mask=mask, facts=facts))

    def _keep(self, found: Instance) -> None:
        assert found.mask
        window, distance = around(found.mask, self.levels.shape, APART)
        self.taken[window] |= distance <= APART
        self.objects.append(found)


def _log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))
