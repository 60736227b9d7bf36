"""One run of a recipe, from its inputs to a release."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

import pyarrow as pa

from factory.console import Console
from factory.engine.session import Session, open_session
from factory.errors import BusyError, InputError
from factory.evaluation.feeds import release_feed
from factory.exports import check_formats
from factory.inputs.roles import open_inputs
from factory.output.publish import Publisher
from factory.output.soundness import Soundness, has_every_file
from factory.pipeline.assembly import Draft, draft_release
from factory.pipeline.estimate import Estimate, estimate
from factory.pipeline.evaluating import HELD_OUT, Evaluation, Verdict
from factory.pipeline.fitting import Fit, Model, find_translator
from factory.pipeline.generation import Generation, Production, translation
from factory.pipeline.labelling import Labelling
from factory.pipeline.notices import class_notices
from factory.pipeline.publishing import keep_refused, publish
from factory.pipeline.reporting import background
from factory.pipeline.shrinking import ShrinkGuard
from factory.plugins import read_stages
from factory.release.manifest import Counts, Release, contenders, latest_release, named_release
from factory.report.page import Background
from factory.settings.recipe import Recipe
from factory.storage import Location, locate
from factory.tally import Tally
from factory.units.plan import identify
from factory.workspace import output_folder, work_folder

Status = Literal["published", "current", "refused"]
Made = dict[str, tuple[Generation, pa.Table]]  # each role's outcomes


@dataclass(frozen=True)
class Outcome:
    status: Status
    release: Release
    counts: Counts
    verdict: Verdict
    translator: Location | None


class Run:
    """Making one checks the recipe against its inputs, and writes nothing."""

    def __init__(self, recipe: Recipe) -> None:
        start = time.perf_counter()
        self.recipe = recipe
        self.output, self.work = output_folder(recipe), work_folder(recipe)
        self.latest = latest_release(self.output)
        self.source, self.target = open_inputs(recipe, self.latest)
        self.items = identify(self.source.items, "source", recipe.output.val_fraction)
        self.listing = Tally()
        self.listing.count("list", len(self.items), start)
        check_formats(recipe.output.formats, self.source.kinds)
        read_stages(recipe.plugins)
        self.labelling = (
            Labelling(recipe, self.source, self.target, self.work) if recipe.target.label else None
        )
        self.evaluation = None
        if recipe.inputs().keys() & set(HELD_OUT):
            self.evaluation = Evaluation(
                recipe, self.source.categories, self.source.kinds, self.source, self.work
            )
        elif recipe.real.path:
            raise InputError("real.path is compared on held-out frames; add test.path or validation.path")
        held_out = self.evaluation.held_out_prints if self.evaluation else []
        self.translator = find_translator(recipe, self.source, self.target, self.work, held_out)
        # Worth loading torch for, since a slip of the pen would else show only after fitting and generating.
        if recipe.detector.backbone and (self.evaluation or self.labelling):
            from factory.models.backbone import Backbone

            Backbone(recipe.detector.backbone, pretrained=False)
        if (weights := recipe.detector.backbone_weights) and not locate(weights).is_file():
            raise InputError(f"detector.backbone_weights: {weights} is not a file")
        self.guard = ShrinkGuard(recipe, self.work, self.latest, self._sound_shards)
        self.guard.check_listing("source", self.items)
        if self.labelling:
            self.guard.check_listing("target", self.labelling.items)

    def notices(self) -> list[str]:
        return list(
            class_notices(self.recipe, self.source, self.evaluation.listed_names if self.evaluation else ())
        )

    def forecast(self) -> tuple[int, Estimate]:
        """How many items are due, and their cost. An unfitted translator is as quick as a fitted one."""
        model = self.translator.ready()
        production = self._translation(model or Model(self.recipe.translator, plugin=self.translator.plugin))
        units = self._generation("source", production).plan()[1] if model else None
        due = len(self.items) if units is None else sum(unit.due for unit in units)
        return due, estimate(production, due, self.recipe.output)

    def execute(self, console: Console) -> Outcome:
        with open_session(self.recipe, console, self.work, self.output) as session:
            session.tally.add(self.listing)
            publisher = Publisher(self.output, self.latest, session)
            self._refuse_leaks(session)
            model = self.translator.ensure(session)
            made = self._generate(session, model)
            draft = self._draft(model, made)
            verdict = self._judge(session, draft)
            draft = self._with_verdict(draft, verdict, model)
            outcome = partial(
                Outcome, counts=draft.manifest.counts, verdict=verdict, translator=model.weights
            )
            session.confirm()
            if current := self._current(draft):  # even one that the gate refuses, if it was promoted
                self._tidy(session, made, current)
                return outcome("current", current, verdict=replace(verdict, refusal=None))
            shown = self._background(model, made)
            if verdict.refusal:
                return outcome("refused", keep_refused(draft, verdict.refusal, self.work, self.latest, shown))
            release = publish(draft, publisher, session, shown)
            self._tidy(session, made, release)
            return outcome("published", release)

    def _refuse_leaks(self, session: Session) -> None:
        try:
            if self.evaluation:
                self.evaluation.refuse_leaks(session, self.target)
        except InputError:
            if isinstance(self.translator, Fit):
                self.translator.distrust()
            raise

    def _generate(self, session: Session, model: Model) -> Made:
        made: Made = {}

        def generate(role: str, production: Production, title: str) -> None:
            generation = self._generation(role, production)
            made[role] = generation, generation.run(session, title)
            self.guard.check_outcomes(role, made[role][1])

        generate("source", self._translation(model), "Generating")
        if self.labelling:
            draft = self._draft(model, made)
            production = self.labelling.production(session, release_feed(draft.manifest, draft.shards))
            generate("target", production, "Labelling real frames")
        return made

    @cached_property
    def _sound_shards(self) -> dict[str, Location]:
        return Soundness(self.work).shards(self.latest) if self.latest else {}

    @cached_property
    def _reusable_shards(self) -> Mapping[str, Location]:
        """After a rollback, the index still speaks of the release that was rolled back."""
        manifest = self.latest and self.latest.manifest
        undone = manifest and manifest.promoted_from and named_release(self.output, manifest.previous)
        return {**(Soundness(self.work).shards(undone) if undone else {}), **self._sound_shards}

    def _translation(self, model: Model) -> Production:
        return translation(self.recipe, self.source, self.items, model)

    def _generation(self, role: str, production: Production) -> Generation:
        return Generation(
            production, self.work / f"rows/{role}", self._reusable_shards, self.recipe.output.shard_images
        )

    def _draft(self, model: Model, made: Made) -> Draft:
        stored = {sha256: file for step, _ in made.values() for sha256, file in step.stored_shards().items()}
        outcomes = [table for _, table in made.values()]
        return draft_release(self.recipe, self.source, model, outcomes, stored, self.latest)

    def _judge(self, session: Session, draft: Draft) -> Verdict:
        verdict = Verdict({})
        if self.evaluation:
            feed = release_feed(draft.manifest, draft.shards)
            with session.tally.timing("evaluate", len(feed)):
                verdict = self.evaluation.judge(session, feed, contenders(self.latest))
        if self.latest and "validation" not in verdict.scores:
            # A release that was never scored must not make the gate forget the best one.
            before = self.latest.manifest
            return replace(
                verdict, best=before.best or (self.latest.name if "validation" in before.scores else None)
            )
        return verdict

    def _with_verdict(self, draft: Draft, verdict: Verdict, model: Model) -> Draft:
        used = [model.weights, *verdict.folders, *(self.labelling.folders if self.labelling else ())]
        models = {str(path).removeprefix(f"{self.work}/") for path in used if path and self.work.holds(path)}
        scored = replace(
            draft.manifest, scores=verdict.scores, best=verdict.best, models=tuple(sorted(models))
        )
        return replace(draft, manifest=scored)

    def _background(self, model: Model, made: Made) -> Background:
        if not self.recipe.output.report:
            return Background()
        generation, outcomes = made["source"]
        changed = self.guard.changes("source", outcomes)
        return background(generation.index, outcomes, model, self.target, changed, self.work)

    def _current(self, draft: Draft) -> Release | None:
        """The latest release, if it is sound and says all that the draft does, its scores included."""
        if self.latest is None:
            return None
        old, new = self.latest.manifest, draft.manifest
        same = old.content == new.content and all(
            old.scores.get(role) == entry for role, entry in new.scores.items()
        )
        same = same and {"parquet", *old.formats} == {"parquet", *new.formats}
        same = same and old.has_report == new.has_report  # which shows source photographs
        sound = same and len(self._sound_shards) == len(old.shards) and has_every_file(self.latest)
        return self.latest if sound else None

    def _tidy(self, session: Session, made: Made, release: Release) -> None:
        with suppress(BusyError):  # the work folder is then the next run's
            for role, (generation, outcomes) in made.items():
                session.confirm()
                generation.tidy(outcomes, release)
                self.guard.remember(role, outcomes, release)
            Soundness(self.work).vouch(release)
