"""The whole per-image path: scale, translate, select, then crop, flip and finish each kept variant."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from factory.labels.geometry import scale, vary
from factory.plugins import Plugin
from factory.sample import Sample
from factory.seeds import generator
from factory.settings.recipe import Recipe
from factory.stages.finish import finish
from factory.stages.translate import translate
from factory.translators.base import Translator


@dataclass(frozen=True)
class Synthesiser:
    recipe: Recipe
    translator: Translator
    model_hash: str = ""
    stages: tuple[Plugin, ...] = ()

    def __call__(self, sample: Sample) -> Iterator[tuple[Sample, dict[str, Any]]]:
        """Each variant, with how it came about."""
        recipe = self.recipe
        sample = scale(sample, recipe.geometry)
        for number, variant in enumerate(
            translate(sample, self.translator, recipe.styles, recipe.select, recipe.seed)
        ):
            provenance = {
                "style": variant.style,
                "candidate": variant.candidate,
                "scores": variant.scores,
                "origin": "synthetic",
                "model_hash": self.model_hash,
            }
            moved = self.move(replace(sample, image=variant.image), number)
            yield finish(moved, number, recipe.seed, self.stages, recipe.sensor), provenance

    def move(self, sample: Sample, number: int) -> Sample:
        """The crop and flip of this variant."""
        rng = generator(self.recipe.seed, sample.source_id, "geometry", number)
        return vary(sample, self.recipe.geometry, rng)
