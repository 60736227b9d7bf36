"""One try of a search: fit, translate a sample of the source, and score that, all in one process."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

from factory.detectors.frames import gray_frame
from factory.errors import Reject
from factory.evaluation.real import RealFrames
from factory.labels.model import Category
from factory.plugins import Plugin
from factory.sample import Sample
from factory.settings.detector import ResolvedSettings, with_defaults
from factory.settings.recipe import Recipe
from factory.sources.frames import Frames
from factory.storage import Location, locate
from factory.tuning.space import Point, moved_to

UNLABELLED_ROUNDS = 3


@dataclass(frozen=True)
class Trial:
    """A try reports after each round, so that a poor one can be stopped.

    With `validation`, a round trains one more detector, and the objective is their mean score. Without,
    it is a further share of the fit, and the objective is the distance to `target`, negated.
    """

    recipe: Recipe
    source: Frames
    target: Frames | None
    categories: tuple[Category, ...]
    validation: tuple[RealFrames, ResolvedSettings] | None
    stages: tuple[Plugin, ...] = ()

    @property
    def rounds(self) -> int:
        return self.recipe.evaluation.seeds if self.validation else UNLABELLED_ROUNDS

    def __call__(self, point: Point, device: str) -> Iterator[dict[str, float]]:
        from factory.detectors.score import score
        from factory.evaluation.likeness import Distance
        from factory.threads import use_threads
        from factory.training.detector import DetectorMethod
        from factory.training.loop import fit

        use_threads(1)
        recipe = moved_to(self.recipe, point)
        if self.validation is None and self.target:
            features = with_defaults(replace(recipe.detector, preset="segmenter"))
            distance = Distance(self.target.some(recipe.tune.sample), features, device)
            with tempfile.TemporaryDirectory() as folder:
                for done in range(1, self.rounds + 1):
                    yield {
                        "objective": -distance(
                            self._translated(recipe, device, locate(folder), done / self.rounds)
                        )
                    }
            return

        assert self.validation, "a search has validation frames or a target"
        real, settings = self.validation
        frames = [gray_frame(frame, settings.short_side) for frame in self._translated(recipe, device)]
        scores = []
        for seed in range(self.rounds):
            detector = fit(
                partial(DetectorMethod, settings, self.categories, frames), seed=seed, device=device
            )
            scores.append(score(detector, real.feed, real.categories)["score"])
            yield {"objective": fmean(scores)}

    def _translated(
        self, recipe: Recipe, device: str, folder: Location | None = None, share: float = 1.0
    ) -> Iterator[Sample]:
        from factory.stages.synthesise import Synthesiser
        from factory.training.loop import fit
        from factory.translators.presets import METHODS, load_translator

        settings = recipe.translator
        if self.target:
            method = partial(METHODS[settings.preset], settings, self.source, self.target)
            translator = fit(method, seed=recipe.seed, device=device, folder=folder, share=share)
        else:
            translator = load_translator(settings).to(device)
        # Detectors see 8 bits in any case.
        shallow = replace(recipe, sensor=replace(recipe.sensor, bits=8))
        synthesise = Synthesiser(shallow, translator, stages=self.stages)
        for sample in self.source.some(recipe.tune.sample):
            with suppress(Reject):
                yield from (variant for variant, _ in synthesise(sample))
