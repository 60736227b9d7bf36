"""One run of a recipe, from its inputs to a release."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

import pyarrow as pa

from factory.console import Console
from factory.engine.session import Session
from factory.errors import InputError
from factory.evaluation.feeds import release_feed
from factory.pipeline.assembly import Draft, draft_release
from factory.pipeline.evaluating import HELD_OUT, Evaluation, Verdict
from factory.pipeline.fitting import Fit, Model, find_translator
from factory.pipeline.generation import Generation, Production, translation
from factory.pipeline.inputs import open_inputs
from factory.pipeline.labelling import Labelling
from factory.pipeline.notices import class_notices
from factory.release.coco import CocoExport
from factory.release.manifest import MANIFEST, Counts, Release, contenders, latest_release
from factory.release.publish import Publisher
from factory.release.soundness import Soundness, has_every_file
from factory.settings.recipe import Recipe
from factory.storage import Location
from factory.workspace import output_folder, work_folder

Status = Literal["published", "current", "refused"]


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
        self.recipe = recipe
        self.output, self.work = output_folder(recipe), work_folder(recipe)
        self.latest = latest_release(self.output)
        self.source, self.target = open_inputs(recipe, self.latest)
        self.translator = find_translator(recipe, self.source, self.target, self.work)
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
        if recipe.detector.backbone:  # else a slip of the pen would show only after fitting and generating
            from factory.models.backbone import Backbone

            Backbone(recipe.detector.backbone, pretrained=False)

    def notices(self) -> list[str]:
        return list(
            class_notices(self.recipe, self.source, self.evaluation.listed_names if self.evaluation else ())
        )

    def items_due(self) -> int:
        if (model := self.translator.ready()) is None:
            return len(self.source.items)
        production = translation(self.recipe, self.source, model)
        return sum(len(unit.items) for unit in self._generation("source", production).plan()[1])

    def execute(self, console: Console) -> Outcome:
        with (
            self.output.claim(),
            self.work.claim(),
            Session(self.recipe.compute, self.work, console) as session,
        ):
            publisher = Publisher(self.output, self.latest)
            self._refuse_leaks(session)
            model = self.translator.ensure(session)
            made = self._generate(session, model)
            draft = self._draft(model, made)
            verdict = self._judge(session, draft)
            draft = replace(draft, manifest=replace(draft.manifest, scores=verdict.scores, best=verdict.best))
            outcome = partial(
                Outcome, counts=draft.manifest.counts, verdict=verdict, translator=model.weights
            )
            if verdict.refusal:
                return outcome("refused", self._keep_refused(draft, verdict.refusal))

            current = self._current(draft)
            release = current or publisher.publish(draft.manifest, partial(_fill, draft, session))
            for generation, outcomes in made.items():
                generation.tidy(outcomes, release)
            Soundness(self.work).vouch(release)
            return outcome("current" if current else "published", release)

    def _refuse_leaks(self, session: Session) -> None:
        try:
            if self.evaluation:
                self.evaluation.refuse_leaks(session, self.target)
        except InputError:
            if isinstance(self.translator, Fit):
                self.translator.distrust()
            raise

    def _generate(self, session: Session, model: Model) -> dict[Generation, pa.Table]:
        """The outcomes of the source's items, and then of any labelled target frames."""
        translating = self._generation("source", translation(self.recipe, self.source, model))
        made = {translating: translating.run(session, "Generating")}
        if self.labelling:
            draft = self._draft(model, made)
            production = self.labelling.production(session, release_feed(draft.manifest, draft.shards))
            labelling = self._generation("target", production)
            made[labelling] = labelling.run(session, "Labelling real frames")
        return made

    @cached_property
    def _sound_shards(self) -> dict[str, Location]:
        return Soundness(self.work).shards(self.latest) if self.latest else {}

    def _generation(self, role: str, production: Production) -> Generation:
        return Generation(
            production, self.work / f"rows/{role}", self._sound_shards, self.recipe.output.shard_images
        )

    def _draft(self, model: Model, made: Mapping[Generation, pa.Table]) -> Draft:
        stored = {sha256: file for generation in made for sha256, file in generation.stored_shards().items()}
        return draft_release(self.recipe, self.source, model, list(made.values()), stored, self.latest)

    def _judge(self, session: Session, draft: Draft) -> Verdict:
        verdict = Verdict({})
        if self.evaluation:
            feed = release_feed(draft.manifest, draft.shards)
            verdict = self.evaluation.judge(session, feed, contenders(self.latest))
        if self.latest and "validation" not in verdict.scores:
            # A release that was never scored must not make the gate forget the best one.
            before = self.latest.manifest
            return replace(
                verdict, best=before.best or (self.latest.name if "validation" in before.scores else None)
            )
        return verdict

    def _current(self, draft: Draft) -> Release | None:
        """The latest release, if it is sound and says all that the draft does, its scores included."""
        if self.latest is None:
            return None
        old, new = self.latest.manifest, draft.manifest
        same = old.content == new.content and all(
            old.scores.get(role) == entry for role, entry in new.scores.items()
        )
        sound = len(self._sound_shards) == len(old.shards) and has_every_file(self.latest)
        return self.latest if same and sound else None

    def _keep_refused(self, draft: Draft, reason: str) -> Release:
        recipe = draft.manifest.recipe
        parquet_only = recipe | {"output": recipe["output"] | {"formats": ["parquet"]}}
        release = Release(
            self.work / f"refused/{draft.manifest.content}", replace(draft.manifest, recipe=parquet_only)
        )
        release.folder.delete()
        draft.write_data(release.folder)
        (release.folder / "reason.txt").write(f"Not published: {reason}.\n".encode())
        (release.folder / MANIFEST).write(release.manifest.encode())
        return release


def _fill(draft: Draft, session: Session, release: Release) -> None:
    draft.write_data(release.folder)
    if "coco" in release.manifest.recipe["output"]["formats"]:
        export = CocoExport(release.folder, release.manifest)
        session.map("Writing COCO", lambda device: export.write, export.parts(), release.manifest.counts.rows)
        export.merge()
