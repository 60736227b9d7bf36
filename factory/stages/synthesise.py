"""The whole per-image path: scale, translate, select, then crop, flip and finish each kept variant."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch

from factory.labels.geometry import scale, vary
from factory.plugins import Plugin
from factory.sample import Sample
from factory.seeds import generator
from factory.settings.recipe import Recipe
from factory.stages.finish import finish
from factory.stages.translate import translate
from factory.translators.base import Maker, Translator


@dataclass(frozen=True)
class Synthesiser:
    recipe: Recipe
    translator: Translator | Maker
    model_hash: str = ""
    stages: tuple[Plugin, ...] = ()

    def __call__(self, sample: Sample) -> Iterator[tuple[Sample, dict[str, Any]]]:
        """Each variant, with how it came about."""
        recipe = self.recipe
        for number, (variant, choice) in enumerate(self._variants(scale(sample, recipe.geometry))):
            provenance = choice | {"origin": "synthetic", "model_hash": self.model_hash}
            yield (
                finish(self.move(variant, number), number, recipe.seed, self.stages, recipe.sensor),
                provenance,
            )

    def _variants(self, sample: Sample) -> list[tuple[Sample, dict[str, Any]]]:
        recipe, translator = self.recipe, self.translator
        if isinstance(translator, Maker):
            with torch.inference_mode():
                made = list(translator.variants(sample, recipe.styles.keep, recipe.seed))
            return [(each, {"style": [], "candidate": n, "scores": []}) for n, each in enumerate(made)]
        return [
            (replace(sample, image=v.image), {"style": v.style, "candidate": v.candidate, "scores": v.scores})
            for v in translate(sample, translator, recipe.styles, recipe.select, recipe.seed)
        ]

    def move(self, sample: Sample, number: int) -> Sample:
        """The crop and flip of this variant."""
        rng = generator(self.recipe.seed, sample.source_id, "geometry", number)
        return vary(sample, self.recipe.geometry, rng)
