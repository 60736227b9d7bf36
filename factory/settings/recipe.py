"""A whole recipe, and the sections that belong to no single stage."""

from dataclasses import dataclass
from typing import Literal

from factory.errors import InputError
from factory.settings.data import (
    ClassSettings,
    GeometrySettings,
    InputSettings,
    SourceSettings,
    TargetSettings,
)
from factory.settings.detector import DetectorSettings
from factory.settings.fields import key
from factory.settings.finish import PluginSettings, SensorSettings
from factory.settings.realism import RealismSettings
from factory.settings.selection import SelectSettings, StyleSettings
from factory.settings.translator import TranslatorSettings


@dataclass(frozen=True, kw_only=True)
class OutputSettings:
    path: str | None = key(None, "The folder of releases, local or `s3://`. It is safe to share.")
    formats: tuple[Literal["parquet", "coco", "yolo", "yolo_seg", "masks", "mosaic"], ...] = key(
        ("parquet", "coco"), "What a release holds. Parquet is always written."
    )
    report: bool = key(True, "Write `report.html`, which shows four of the source's photographs.")
    image_files: bool | None = key(None, "Write COCO's loose image files; by default up to 100,000 rows.")
    val_fraction: float = key(
        0.0,
        "The share of an unsplit source that becomes `val`, by whole images or 1,000 video frames.",
        ge=0,
        lt=1,
    )
    shard_images: int | None = key(
        None, "Source images per new shard, which is one worker's batch; by default set by their size.", ge=1
    )


@dataclass(frozen=True, kw_only=True)
class WorkSettings:
    path: str | None = key(
        None, "Private state: weights, checkpoints, logs. Default `output.path` + `.work`."
    )
    claim_seconds: float = key(60.0, "How long a run's claim on a folder in S3 outlasts its death.", ge=2)


@dataclass(frozen=True, kw_only=True)
class ComputeSettings:
    device: Literal["auto", "cpu", "gpu"] = key(
        "auto", "`auto` uses the GPUs that are there for networks; `gpu` has the autoscaler start some."
    )
    workers: int | None = key(
        None, "The most workers; by default as many as the CPUs or GPUs take, and up to 8 for a fit.", ge=1
    )
    workers_per_gpu: int | None = key(
        None, "The most workers or trials that share a GPU; by default 4, and 16 for `fast`.", ge=1, le=32
    )
    wait_minutes: float = key(30.0, "How long to wait for nodes that the autoscaler is starting.", gt=0)
    checkpoint_seconds: float = key(30.0, "The time between a fit's checkpoints.", ge=0)


@dataclass(frozen=True, kw_only=True)
class EvaluationSettings:
    seeds: int = key(3, "Detectors trained on each data set. The gate allows for their spread.", ge=1)
    control: bool = key(True, "Also score the source in gray, which a release has to match.")
    workers: int = key(1, "Workers that train each detector; others train side by side.", ge=1)


@dataclass(frozen=True, kw_only=True)
class TuneSettings:
    trials: int = key(16, "Settings to try. Raising it continues a finished search.", ge=1)
    sample: int = key(200, "Source images that a trial translates.", ge=1)
    space: dict[str, tuple[float, float]] = key(
        dict, "Ranges by key, such as `{translator.loss.edge: [5, 80]}`; by default all real-valued keys."
    )
    cases: dict[str, dict[str, str]] = key(
        dict, "Named settings to try instead of searching, such as `{A: {seed: 1, translator.steps: 50}}`."
    )
    compare_with: str | None = key(
        None, "Real frames, to which each trial's FID, KID and spectrum are reported."
    )

    @property
    def wanted(self) -> int:
        """The number of trials."""
        return len(self.cases) or self.trials


@dataclass(frozen=True, kw_only=True)
class Recipe:
    seed: int = key(0, "Fixes all randomness.", ge=0, lt=2**63)
    source: SourceSettings = key(SourceSettings, "The labelled images to translate.")
    target: TargetSettings = key(TargetSettings, "Unlabelled real frames of the sensor to imitate.")
    validation: InputSettings = key(InputSettings, "Labelled real frames that drive the gate and tuning.")
    test: InputSettings = key(InputSettings, "Labelled real frames that are only reported on.")
    real: InputSettings = key(InputSettings, "Labelled real training frames, to compare and mix with.")
    classes: ClassSettings = key(ClassSettings, "Class names.")
    geometry: GeometrySettings = key(GeometrySettings, "Resizing, cropping and flipping; none by default.")
    translator: TranslatorSettings = key(TranslatorSettings, "The generator.")
    styles: StyleSettings = key(StyleSettings, "Candidates per image.")
    select: SelectSettings = key(SelectSettings, "The choice among them.")
    sensor: SensorSettings = key(SensorSettings, "A further camera model; none by default.")
    plugins: PluginSettings = key(PluginSettings, "Your own code.")
    detector: DetectorSettings = key(DetectorSettings, "The model that is trained to score a data set.")
    evaluation: EvaluationSettings = key(EvaluationSettings, "How a release is scored.")
    realism: RealismSettings = key(RealismSettings, "How `factory realism` and `factory tune` compare looks.")
    tune: TuneSettings = key(TuneSettings, "The search of `factory tune`.")
    output: OutputSettings = key(OutputSettings, "The releases.")
    work: WorkSettings = key(WorkSettings, "Everything that is not a release.")
    compute: ComputeSettings = key(ComputeSettings, "Workers and devices.")

    def __post_init__(self) -> None:
        if self.sensor != SensorSettings() and not self.source.takes_sensor:
            raise InputError(f"`sensor` models an infrared camera, not `{self.source.kind}`; remove its keys")
        if "mosaic" in self.output.formats and self.geometry != GeometrySettings():
            raise InputError("a mosaic is on its scene's grid; remove the `geometry` keys")

    def inputs(self) -> dict[str, InputSettings]:
        """The input sections that name a path, by section name."""
        sections = {name: value for name, value in vars(self).items() if isinstance(value, InputSettings)}
        return {name: section for name, section in sections.items() if section.path is not None}
