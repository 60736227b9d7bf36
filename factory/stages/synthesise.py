"""The whole per-image path: scale, translate, select, then crop, flip and finish each kept variant."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from factory.labels.geometry import scale, vary
from factory.plugins import Plugin
from factory.sample import Sample, style_key
from factory.seeds import generator
from factory.settings.recipe import Recipe
from factory.stages.finish import finish
from factory.translators.controls import Control

if TYPE_CHECKING:
    from factory.translators.base import Maker, Translator


@dataclass(frozen=True)
class Synthesiser:
    recipe: Recipe
    translator: Translator | Maker | Control
    model_hash: str = ""
    stages: tuple[Plugin, ...] = ()

    def __call__(self, sample: Sample) -> Iterator[tuple[Sample, dict[str, Any]]]:
        """Each variant, with how it came about."""
        recipe = self.recipe
        plain = {
            "style": [],
            "candidate": 0,
            "scores": [],
            "origin": "synthetic",
            "model_hash": self.model_hash,
        }
        if sample.split != "train" and not recipe.source.changes_held_out:
            yield from ((same, plain | {"origin": "real"}) for same, _ in self._variants(sample))
            return
        for number, (variant, choice) in enumerate(self._variants(scale(sample, recipe.geometry))):
            finished = finish(self.move(variant, number), number, recipe.seed, self.stages, recipe.sensor)
            yield finished, plain | {"candidate": number} | choice

    def _variants(self, sample: Sample) -> list[tuple[Sample, dict[str, Any]]]:
        if isinstance(self.translator, Control):
            return [(self.translator(sample), {})]
        from factory.stages.translate import variants_of

        return variants_of(sample, self.translator, self.recipe)

    def move(self, sample: Sample, number: int) -> Sample:
        """The crop and flip of this variant."""
        if not (self.recipe.geometry.crop or self.recipe.geometry.flip):  # seeding costs a control 4%
            return sample
        rng = generator(self.recipe.seed, style_key(sample), "geometry", number)
        return vary(sample, self.recipe.geometry, rng)
