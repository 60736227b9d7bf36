"""Scoring a release beside its control, real data and earlier releases."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from factory.engine.session import Session
from factory.errors import InputError
from factory.evaluation.feeds import Feed, release_feed, source_feed
from factory.evaluation.gate import refusal
from factory.evaluation.real import RealFrames, open_real
from factory.inputs import Source
from factory.inputs.roles import split_or_all, training_items
from factory.labels.model import Category
from factory.output.soundness import Soundness
from factory.pipeline.detector_job import DetectorJob, detector_jobs
from factory.pipeline.leaks import refuse_copies, refuse_copies_among
from factory.release.manifest import Release
from factory.release.scores import over_seeds, side_by_side
from factory.settings.detector import NEEDS, resolve
from factory.settings.recipe import Recipe
from factory.storage import Location

HELD_OUT = ("validation", "test")


@dataclass(frozen=True)
class Verdict:
    """`refusal` is why the gate is shut, and `best` an earlier release that scores higher."""

    scores: dict[str, Any]
    detector: Location | None = None
    folders: tuple[Location, ...] = ()  # of the detectors behind the scores
    refusal: str | None = None
    best: str | None = None


class Evaluation:
    """Opening one finds all that is wrong with the real frames, before anything long begins."""

    def __init__(
        self,
        recipe: Recipe,
        categories: Sequence[Category],
        kinds: Iterable[str],
        source: Source | None,
        work: Location,
    ) -> None:
        self.recipe, self.categories, self.work = recipe, tuple(categories), work
        named = [role for role in (*HELD_OUT, "real") if role in recipe.inputs()]
        frames = {role: open_real(recipe, role, categories) for role in named}
        if "validation" in frames:  # the other frames must have no say in the gate's measure
            chosen = resolve(recipe.detector, frames["validation"].kinds & set(kinds)).preset
            self.recipe = recipe = replace(recipe, detector=replace(recipe.detector, preset=chosen))
        self.kinds = frozenset(kinds).intersection(*(real.kinds for real in frames.values()))
        self.preset = resolve(recipe.detector, self.kinds).preset
        self.listed_names = {name for real in frames.values() for name in real.listed_names}
        self.prints = {role: real.read_prints() for role, real in frames.items()}
        self.real = frames.pop("real", None)
        self.held_out = frames
        self.held_out_prints = [self.prints[role] for role in frames]
        self.source = source and ("source.path", source.reader, training_items(recipe, source))
        self.is_rendered = source is not None and source.format == "mesh"  # and so holds no real frame

    def refuse_leaks(self, session: Session, target: Source | None, release: Feed | None = None) -> None:
        """Raise if a held-out frame occurs in what anything was trained on."""
        unlabelled = ("target.path", target.reader, split_or_all(target, "train")) if target else None
        validation = self.held_out.get("validation")
        for role in self.held_out:
            # Validation frames may lend the translator their look; test frames may lend nothing.
            is_test = role == "test"
            lent = unlabelled if is_test or self.recipe.target.label else None
            for source in (None if self.is_rendered else self.source, lent):
                if source:
                    refuse_copies_among(session, self.prints[role], *source)
            feeds = [
                self.real.feed if self.real else None,
                release,
                validation.feed if validation and is_test else None,
            ]
            for feed in filter(None, feeds):
                refuse_copies(session, self.prints[role], feed)

    def judge(self, session: Session, release: Feed, earlier: Sequence[Release] = ()) -> Verdict:
        """Train and score what has not been yet. `earlier` releases compete on the validation frames."""
        # Every data set gets as many steps as the release needs.
        jobs = partial(self._jobs, frames=len(release))
        arms = {"release": jobs([release])}
        if not self.held_out:  # with nothing to compare on, one detector is all that is of use
            run_jobs(session, "Training a detector", arms["release"][:1])
            return Verdict({}, arms["release"][0].weights, (arms["release"][0].folder,))
        if control_feed := self._control():
            arms["control"] = jobs([control_feed])
        if self.real:
            arms["real"] = jobs([self.real.feed])
            arms["real_plus_release"] = jobs([self.real.feed, release])
        validation = self.held_out.get("validation")
        rivals = self._rivals(session, earlier, validation, len(release)) if validation else {}
        run_jobs(session, "Training detectors", [job for arm in (arms | rivals).values() for job in arm])

        scores = {}
        for role, real in self.held_out.items():
            metric = arms["release"][0].scores(real)["metric"]
            scores[role] = side_by_side(metric, len(self.prints[role].names), _summaries(arms, real))
        folders = tuple(job.folder for arm in arms.values() for job in arm)
        verdict = Verdict(scores, arms["release"][0].weights, folders)
        if validation is None:
            return verdict
        own, others = scores["validation"]["trained_on"], _summaries(rivals, validation)
        control = {"the gray source": own["control"]} if "control" in own else {}
        better = [name for name, other in others.items() if other["score"] > own["release"]["score"]]
        # One that could not compete this time may be able to again.
        left_out = next(
            (r.name for r in earlier[::-1] if r.name not in rivals and "validation" in r.manifest.scores),
            None,
        )
        return replace(
            verdict,
            refusal=refusal(scores["validation"]["metric"], own["release"], control | others),
            best=max(better, key=lambda name: others[name]["score"], default=left_out),
        )

    def _control(self) -> Feed | None:
        """The source's own labelled frames, if it has any."""
        if not self.source or not self.recipe.evaluation.control:
            return None
        name, reader, items = self.source
        if self.recipe.source.optional_masks:
            items = items.filter(items["mask"].is_valid())
        return source_feed(name, reader, items) or None

    def _jobs(self, feeds: Sequence[Feed], frames: int) -> list[DetectorJob]:
        recipe = self.recipe
        settings = resolve(recipe.detector, self.kinds, frames=frames, workers=recipe.evaluation.workers)
        seeds, scored_on = recipe.evaluation.seeds, self.held_out.values()
        return detector_jobs(recipe, feeds, self.categories, settings, self.work, seeds, scored_on)

    def _rivals(
        self, session: Session, earlier: Sequence[Release], validation: RealFrames, frames: int
    ) -> dict[str, list[DetectorJob]]:
        rivals = {}
        for release in earlier:
            feed = release_feed(release.manifest, release.shard_files())
            if reason := self._unfit_to_compete(session, release, feed, validation):
                session.console.say(f"The gate leaves out {release.name}: {reason}.")
                continue
            rivals[release.name] = [
                replace(job, categories=release.manifest.categories, scored_on=(validation,))
                for job in self._jobs([feed], frames)
            ]
        return rivals

    def _unfit_to_compete(
        self, session: Session, release: Release, feed: Feed, validation: RealFrames
    ) -> str | None:
        manifest = release.manifest
        has_classes = {c.id for c in validation.categories} <= {c.id for c in manifest.categories}
        if not has_classes or NEEDS[self.preset] not in manifest.labels:
            return "it lacks the classes or labels that are scored"
        if len(Soundness(self.work).shards(release)) < len(manifest.shards):
            return "it is damaged"
        try:
            if manifest.model_labelled:
                refuse_copies(session, self.prints["validation"], feed)
        except InputError:
            return "it holds some of the validation frames"
        return None


def run_jobs(session: Session, title: str, jobs: Sequence[DetectorJob]) -> None:
    # A rival may hold the very shards of the release; the job that comes first scores on more.
    due = list({job.folder: job for job in reversed(jobs) if not job.is_done()}.values())[::-1]
    if due:
        steps = sum(job.settings.steps for job in due)
        session.train(title, due, steps, lambda: sum(job.steps_done() for job in due), due[0].workers)


def _summaries(arms: Mapping[str, Sequence[DetectorJob]], real: RealFrames) -> dict[str, dict[str, Any]]:
    return {name: over_seeds([job.scores(real) for job in jobs]) for name, jobs in arms.items()}
