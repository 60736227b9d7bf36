"""`target.label`: the real target frames join the release, labelled by detectors trained on the rest."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa

from factory import versions
from factory.engine.session import Session
from factory.engine.workers import Gpu
from factory.errors import InputError
from factory.evaluation.feeds import Feed
from factory.imaging import to_gray
from factory.inputs import Source
from factory.inputs.roles import camera, split_or_all, training_items
from factory.labels.geometry import scale, vary
from factory.pipeline.detector_job import DetectorJob, detector_jobs
from factory.pipeline.evaluating import run_jobs
from factory.pipeline.generation import Production
from factory.release.rows import ignore_id_for
from factory.release.schema import MODEL_LABELLED
from factory.release.shards import Row
from factory.sample import Sample
from factory.seeds import digest, generator
from factory.settings.detector import resolve
from factory.settings.recipe import Recipe
from factory.sources.frames import Frames
from factory.storage import Location
from factory.tally import Tally
from factory.threads import use_threads
from factory.units.plan import identify
from factory.units.worker import Producer

if TYPE_CHECKING:
    from factory.detectors.labelling import Labeller

SEGMENTERS = 2  # their mean labels better than either; objects cannot be averaged as simply
CALIBRATION_FRAMES = 250


class Labelling:
    def __init__(self, recipe: Recipe, source: Source, target: Source | None, work: Location) -> None:
        if target is None or not source.kinds:
            raise InputError("target.label needs a labelled source, and the frames to label in target.path")
        if recipe.source.kind not in ("images", "mesh"):
            raise InputError(f"target.label is for thermal frames, not `{recipe.source.kind}`; remove it")
        self.recipe, self.source, self.target, self.work = recipe, source, target, work
        items = identify(split_or_all(target, "train"), "target")
        column = items.schema.get_field_index("release_split")
        self.items = items.set_column(column, "release_split", pa.repeat("train", len(items)))
        self.folders: list[Location] = []  # of its teachers, once there are any
        if recipe.sensor.bits != 8:
            raise InputError("target.label adds 8-bit frames, which would not match sensor.bits; drop one")
        # The teacher must give every kind of label that the release has, whatever the evaluation needs.
        auto = resolve(replace(recipe.detector, preset="auto"), source.kinds).preset
        chosen = recipe.detector.preset
        self.detector = replace(
            recipe.detector, preset=chosen if (chosen, auto) == ("resnet50", "panoptic_small") else auto
        )

    def production(self, session: Session, synthetic: Feed) -> Production:
        recipe, source, target = self.recipe, self.source, self.target
        settings = resolve(
            self.detector, source.kinds, frames=len(synthetic), workers=recipe.evaluation.workers
        )
        count = SEGMENTERS if settings.preset == "segmenter" else 1
        jobs = detector_jobs(recipe, [synthetic], source.categories, settings, self.work, count)
        run_jobs(session, "Training the labeller", jobs)
        self.folders = [job.folder for job in jobs]

        frames = Frames(source.reader, training_items(recipe, source)), Frames(target.reader, self.items)
        teachers = Teachers.of(jobs, camera(recipe.target))
        if not teachers.thresholds.is_file():
            session.map(
                "Calibrating the labeller", teachers.calibrator, [frames], len(self.items), Gpu.IF_PRESENT
            )
        ignore_id = ignore_id_for(source.categories)
        made_by = teachers.hash, teachers.thresholds.read().decode()
        reader = replace(target.reader, columns=source.reader.columns)  # a release has one schema
        return Production(
            items=self.items,
            reader=reader,
            build=partial(teachers.producer, recipe),
            settings=digest(
                versions.ROWS, target.reader.fingerprint, ignore_id, made_by, recipe.seed, recipe.geometry
            ),
            ignore_id=ignore_id,
            variants=1,
            use=Gpu.IF_PRESENT,
        )


@dataclass(frozen=True)
class Teachers:
    """Their thresholds are set once, so that new target frames leave the labels of the others as they are."""

    files: tuple[Location, ...]
    hash: str
    thresholds: Location

    @classmethod
    def of(cls, jobs: Sequence[DetectorJob], camera: str) -> Teachers:
        hash = digest([job.weights.sha256() for job in jobs])
        return cls(
            tuple(job.weights for job in jobs),
            hash,
            jobs[0].folder / f"thresholds-{digest(hash, camera)}.json",
        )

    def calibrator(self, device: str) -> Callable[[tuple[Frames, Frames]], Tally]:
        def calibrate(unit: tuple[Frames, Frames]) -> Tally:
            source, real = (frames.some(CALIBRATION_FRAMES) for frames in unit)
            self.thresholds.write(json.dumps(self._labeller(device).calibrate(source, real)).encode())
            return Tally(done=len(unit[1]))

        return calibrate

    def producer(self, recipe: Recipe, device: str) -> Producer:
        labeller = self._labeller(device)
        thresholds = {int(id): value for id, value in json.loads(self.thresholds.read()).items()}

        def produce(sample: Sample) -> Iterator[tuple[Sample, Row]]:
            image = to_gray(scale(sample, recipe.geometry).image)
            labelled = Sample(sample.source_id, image, labeller.label(image, thresholds))
            rng = generator(recipe.seed, sample.source_id, "geometry")
            yield vary(labelled, recipe.geometry, rng), {"origin": MODEL_LABELLED, "model_hash": self.hash}

        return produce

    def _labeller(self, device: str) -> Labeller:
        from factory.detectors.files import load_detector
        from factory.detectors.labelling import ObjectLabeller, PixelLabeller

        use_threads(1)
        teachers = [load_detector(file).to(device) for file in self.files]
        return (PixelLabeller if teachers[0].settings.preset == "segmenter" else ObjectLabeller)(teachers)
