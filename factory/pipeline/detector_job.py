"""Training one detector on one data set, and scoring it. Both are kept, and done only once."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from factory import versions
from factory.detectors.frames import gray_frame
from factory.evaluation.buffer import Mixture, ShuffleBuffer
from factory.evaluation.feeds import Feed, Piece
from factory.evaluation.real import RealFrames
from factory.labels.model import Category
from factory.sample import Sample
from factory.seeds import digest, generator
from factory.settings.detector import ResolvedSettings
from factory.settings.recipe import Recipe
from factory.storage import Location, locate
from factory.training.history import History


@dataclass(frozen=True)
class DetectorJob:
    feeds: tuple[Feed, ...]
    categories: tuple[Category, ...]
    settings: ResolvedSettings
    seed: int
    workers: int
    scored_on: tuple[RealFrames, ...]
    work: Location
    checkpoint_seconds: float
    backbone_hash: str | None

    @property
    def folder(self) -> Location:
        data = [feed.key for feed in self.feeds], [(c.id, c.name, c.isthing) for c in self.categories]
        how = self.settings.decisive(), self.seed, self.workers, self.backbone_hash
        return self.work / f"detectors/{digest(versions.DETECTORS, data, how)}"

    @property
    def weights(self) -> Location:
        return self.folder / "detector.safetensors"

    def is_done(self) -> bool:
        return self.weights.is_file() and all(self._scores_file(real).is_file() for real in self.scored_on)

    def steps_done(self) -> int:
        return History(self.folder).step()

    def scores(self, real: RealFrames) -> dict[str, Any]:
        return json.loads(self._scores_file(real).read())

    def _scores_file(self, real: RealFrames) -> Location:
        return self.folder / f"scores-{real.key}.json"

    def __call__(self, device: str) -> None:
        from factory.detectors.files import load_detector, save_detector
        from factory.detectors.score import score
        from factory.training.detector import detector_method
        from factory.training.loop import CHECKPOINT, fit, rank

        if not self.weights.is_file():
            pools = [ShuffleBuffer(partial(self._epoch, feed, rank())) for feed in self.feeds]
            trained = fit(
                lambda: detector_method(self.settings, self.categories, Mixture(pools)),
                seed=self.seed,
                device=device,
                folder=self.folder,
                checkpoint_seconds=self.checkpoint_seconds,
            )
            if rank() == 0:
                save_detector(self.weights, trained)
                (self.folder / CHECKPOINT).delete()
        if rank() == 0:
            detector = load_detector(self.weights).to(device)
            for real in self.scored_on:
                if not (file := self._scores_file(real)).is_file():
                    file.write(json.dumps(score(detector, real.feed, real.categories)).encode())

    def _epoch(self, feed: Feed, rank: int, number: int) -> Iterator[Sample]:
        from factory.engine.data import stream

        order = generator(self.seed, rank, number).permutation(len(feed.pieces))
        return stream(
            [partial(_for_training, feed.pieces[index], self.settings.short_side) for index in order]
        )


def detector_jobs(
    recipe: Recipe,
    feeds: Sequence[Feed],
    categories: Sequence[Category],
    settings: ResolvedSettings,
    work: Location,
    seeds: int,
    scored_on: Iterable[RealFrames] = (),
) -> list[DetectorJob]:
    """One for each seed."""
    job = DetectorJob(
        feeds=tuple(feeds),
        categories=tuple(categories),
        settings=settings,
        seed=0,
        workers=recipe.evaluation.workers,
        scored_on=tuple(scored_on),
        work=work,
        checkpoint_seconds=recipe.compute.checkpoint_seconds,
        backbone_hash=settings.backbone_weights and locate(settings.backbone_weights).recorded_sha256(),
    )
    return [replace(job, seed=seed) for seed in range(seeds)]


def _for_training(piece: Piece, short_side: int | None) -> Iterator[Sample]:
    for frame in piece():
        yield gray_frame(frame, short_side)
