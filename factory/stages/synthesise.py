"""The whole per-image path: scale, translate, select, then crop and flip each kept variant."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from factory.labels.geometry import scale, vary
from factory.sample import Sample
from factory.seeds import generator
from factory.settings.recipe import Recipe
from factory.stages.translate import translate
from factory.translators.base import Translator


@dataclass(frozen=True)
class Synthesiser:
    recipe: Recipe
    translator: Translator
    model_hash: str = ""

    def __call__(self, sample: Sample) -> Iterator[tuple[Sample, dict[str, Any]]]:
        """Each variant, with how it came about."""
        recipe = self.recipe
        sample = scale(sample, recipe.geometry)
        for number, variant in enumerate(
            translate(sample, self.translator, recipe.styles, recipe.select, recipe.seed)
        ):
            rng = generator(recipe.seed, sample.source_id, "geometry", number)
            provenance = {
                "style": variant.style,
                "candidate": variant.candidate,
                "scores": variant.scores,
                "origin": "synthetic",
                "model_hash": self.model_hash,
            }
            yield vary(replace(sample, image=variant.image), recipe.geometry, rng), provenance
