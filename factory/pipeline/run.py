"""One run of a recipe, from its inputs to a release."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import pyarrow as pa

from factory.console import Console
from factory.engine.session import Session
from factory.errors import InputError
from factory.evaluation.feeds import release_feed
from factory.pipeline.assembly import Draft, draft_release
from factory.pipeline.evaluating import HELD_OUT, Evaluation, Verdict
from factory.pipeline.fitting import Fitting, Model
from factory.pipeline.generation import Generation, Production, translation
from factory.pipeline.inputs import open_inputs
from factory.pipeline.labelling import Labelling
from factory.release.coco import CocoExport
from factory.release.index import Index
from factory.release.manifest import MANIFEST, Counts, Release, contenders, latest_release
from factory.release.publish import Publisher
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
        self.fitting = Fitting(recipe, self.source, self.target, self.work)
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

    def items_due(self) -> int:
        if self.fitting.model is None:
            return len(self.source.items)
        production = translation(self.recipe, self.source, self.fitting.model)
        return sum(len(unit.items) for unit in self._generation("source", production).plan()[1])

    def execute(self, console: Console) -> Outcome:
        with (
            self.output.claim(),
            self.work.claim(),
            Session(self.recipe.compute, self.work, console) as session,
        ):
            publisher = Publisher(self.output, self.latest)
            if self.evaluation:
                self.evaluation.refuse_leaks(session, self.target)
            model = self.fitting.ensure(session)
            translating = self._generation("source", translation(self.recipe, self.source, model))
            made = {translating: translating.run(session, "Generating")}
            draft = self._draft(model, made)
            if self.labelling:
                synthetic = release_feed(draft.manifest, draft.shards)
                labelling = self._generation("target", self.labelling.production(session, synthetic))
                made[labelling] = labelling.run(session, "Labelling real frames")
                draft = self._draft(model, made)

            verdict = self._judge(session, draft)
            draft = replace(draft, manifest=replace(draft.manifest, scores=verdict.scores, best=verdict.best))
            status: Status
            if verdict.refusal:
                status, release = "refused", self._keep_refused(draft, verdict.refusal)
            elif self.latest and self._is_current(self.latest, draft):
                status, release = "current", self.latest
            else:
                status, release = (
                    "published",
                    publisher.publish(draft.manifest, partial(_fill, draft, session)),
                )
            for generation, outcomes in made.items():
                generation.tidy(outcomes, self.latest if verdict.refusal else release)
        return Outcome(status, release, draft.manifest.counts, verdict, model.weights)

    def _generation(self, role: str, production: Production) -> Generation:
        return Generation(
            production, Index(self.work / f"rows/{role}"), self.latest, self.recipe.output.shard_images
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

    @staticmethod
    def _is_current(latest: Release, draft: Draft) -> bool:
        """New scores alone make a new release too, since a release states its own."""
        old, new = latest.manifest, draft.manifest
        same_scores = all(old.scores.get(role) == entry for role, entry in new.scores.items())
        return old.content == new.content and same_scores and latest.is_whole()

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
