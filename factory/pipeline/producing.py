"""A worker's whole path for one source image, with an example for the report if it is one of those shown."""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import torch

from factory.labels.geometry import scale
from factory.release.shards import Row
from factory.release.worker import EXAMPLE
from factory.report.pictures import SMALL, Candidate, Example, thumbnail
from factory.sample import Sample
from factory.stages.synthesise import Synthesiser
from factory.stages.translate import draw_styles
from factory.translators.base import Translator

MOST_CANDIDATES = 24


@dataclass(frozen=True)
class Translation:
    synthesise: Synthesiser
    shown: frozenset[str]

    def __call__(self, sample: Sample) -> Iterator[tuple[Sample, Row]]:
        variants = list(self.synthesise(sample))
        if sample.source_id in self.shown:
            variants[0][1][EXAMPLE] = msgspec.msgpack.encode(self._example(sample, variants))
        return iter(variants)

    @torch.inference_mode()
    def _example(self, sample: Sample, variants: list[tuple[Sample, Row]]) -> Example:
        recipe, translator = self.synthesise.recipe, self.synthesise.translator
        sample, example = scale(sample, recipe.geometry), Example.of(variants[0][0])
        example.source = thumbnail(self.synthesise.move(sample, 0).image)
        if isinstance(translator, Translator) and (scores := variants[0][1]["scores"][:MOST_CANDIDATES]):
            styles = torch.from_numpy(
                draw_styles(recipe.seed, sample.source_id, len(scores), translator.style_size)
            )
            paint, kept = translator.encode(sample), {extra["candidate"] for _, extra in variants}
            example.candidates = [
                Candidate(thumbnail(paint(style[None], 1)[0].cpu().numpy(), SMALL), score, number in kept)
                for number, (style, score) in enumerate(zip(styles, scores, strict=True))
            ]
        return example
