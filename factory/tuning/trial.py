"""One try of a search: fit, translate a sample of the source, and score that, all in one process."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import fmean
from typing import Any

from factory.detectors.frames import gray_frame
from factory.errors import Reject
from factory.evaluation.real import RealFrames
from factory.labels.model import Category
from factory.plugins import Plugin
from factory.release.scores import spread
from factory.sample import Sample
from factory.settings.detector import DetectorSettings, resolve, with_defaults
from factory.settings.recipe import Recipe
from factory.sources.frames import Frames
from factory.storage import Location, locate
from factory.threads import use_threads
from factory.tuning.cases import CASE
from factory.tuning.space import moved_to

UNLABELLED_ROUNDS = 3
Report = dict[str, Any]  # the `objective`, and further `measures`
Measured = tuple[Iterable[Sample], dict[str, float]]


@dataclass(frozen=True)
class Trial:
    """A try reports after each round, so that a poor one can be stopped.

    With `validation` frames and their kinds of label, a round trains one more detector, and the objective
    is their mean score. Without, it is a further share of the fit, and the objective is the distance to
    `target`, negated.
    """

    recipe: Recipe
    source: Frames
    target: Frames | None
    categories: tuple[Category, ...]
    validation: tuple[RealFrames, frozenset[str]] | None
    stages: tuple[Plugin, ...] = ()
    cases: Mapping[str, Recipe] = field(default_factory=dict)
    compared_with: Frames | None = None
    plugin: Plugin | None = None

    @property
    def rounds(self) -> int:
        if self.validation:
            return self.recipe.evaluation.seeds
        return 1 if self.cases else UNLABELLED_ROUNDS  # no case is stopped early

    def recipe_at(self, point: Mapping[str, Any]) -> Recipe:
        return self.cases[point[CASE]] if self.cases else moved_to(self.recipe, point)

    def __call__(self, point: Mapping[str, Any], device: str) -> Iterator[Report]:
        use_threads(1)
        return (self._scores if self.validation else self._distances)(self.recipe_at(point), device)

    def _distances(self, recipe: Recipe, device: str) -> Iterator[Report]:
        from factory.evaluation.likeness import Distance

        assert self.target, "a search has validation frames or a target"
        own = recipe.detector
        features = DetectorSettings(
            preset="segmenter",
            backbone=own.backbone,
            pretrained=own.pretrained,
            backbone_weights=own.backbone_weights,
        )
        real, colour = self.target.some(recipe.tune.sample), recipe.source.colour_target
        distance = Distance(real, with_defaults(features), device, colour=colour)
        realism = self._realism(device)
        with tempfile.TemporaryDirectory() as folder:
            for done in range(1, self.rounds + 1):
                frames, measures = realism(
                    self._translated(recipe, device, locate(folder), done / self.rounds)
                )
                yield {"objective": -distance(frames), "measures": measures}

    def _scores(self, recipe: Recipe, device: str) -> Iterator[Report]:
        from factory.detectors.score import score
        from factory.training.detector import detector_method
        from factory.training.loop import fit

        assert self.validation
        real, kinds = self.validation
        settings = resolve(recipe.detector, kinds)
        made, realism = self._realism(device)(self._translated(recipe, device))
        frames = [gray_frame(frame, settings.short_side) for frame in made]
        scores = []
        for seed in range(self.rounds):
            detector = fit(
                partial(detector_method, settings, self.categories, frames), seed=seed, device=device
            )
            scores.append(score(detector, real.feed, real.categories)["score"])
            yield {"objective": fmean(scores), "measures": {"spread": spread(scores), **realism}}

    def _realism(self, device: str) -> Callable[[Iterable[Sample]], Measured]:
        """It hands the frames on, and holds them in memory only if there is something to compare with."""
        if self.compared_with is None:
            return lambda frames: (frames, {})
        from factory.realism.compare import Appearance, common_measure, distances
        from factory.realism.features import Extractor

        extract = Extractor(self.recipe.realism.extractor, device)
        real = Appearance.of("tune.compare_with", self.compared_with.usable(), extract)

        def measure(frames: Iterable[Sample]) -> Measured:
            made = Appearance.of("source.path", held := list(frames), extract)
            return held, distances(made, real, *common_measure(made, real))

        return measure

    def _translated(
        self, recipe: Recipe, device: str, folder: Location | None = None, share: float = 1.0
    ) -> Iterator[Sample]:
        from factory.presets import build_method, load_translator
        from factory.stages.synthesise import Synthesiser
        from factory.training.loop import fit

        settings = recipe.translator
        if settings.learns(has_target=self.target is not None):
            method = partial(build_method, settings, self.source, self.target or (), self.plugin)
            translator = fit(method, seed=recipe.seed, device=device, folder=folder, share=share)
        else:
            translator = load_translator(settings, device=device)
        # Detectors see 8 bits in any case.
        shallow = replace(recipe, sensor=replace(recipe.sensor, bits=8))
        synthesise = Synthesiser(shallow, translator, stages=self.stages)
        for sample in self.source.some(recipe.tune.sample).usable():
            with suppress(Reject):
                yield from (replace(variant, facts={}) for variant, _ in synthesise(sample))
