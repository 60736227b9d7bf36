"""A worker's whole path for one source image, with an example for the report if it is one of those shown."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import msgspec

from factory.labels.geometry import scale
from factory.release.shards import Row
from factory.report.pictures import SMALL, Candidate, Example, thumbnail
from factory.sample import Sample
from factory.stages.synthesise import Synthesiser
from factory.units.worker import EXAMPLE

if TYPE_CHECKING:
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

    def _example(self, sample: Sample, variants: list[tuple[Sample, Row]]) -> Example:
        recipe, translator = self.synthesise.recipe, self.synthesise.translator
        sample, example = scale(sample, recipe.geometry), Example.of(variants[0][0])
        example.source = thumbnail(self.synthesise.move(sample, 0).image)
        if scores := variants[0][1]["scores"][:MOST_CANDIDATES]:
            from factory.stages.translate import first_candidates

            images = first_candidates(sample, cast("Translator", translator), len(scores), recipe.seed)
            kept = {extra["candidate"] for _, extra in variants}
            example.candidates = [
                Candidate(thumbnail(image, SMALL), score, number in kept)
                for number, (image, score) in enumerate(zip(images, scores, strict=True))
            ]
        return example
