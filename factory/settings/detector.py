"""The model that is trained on a data set to measure it, and what each preset means."""

import math
from collections.abc import Set
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from factory.errors import InputError
from factory.settings.fields import key


@dataclass(frozen=True, kw_only=True)
class DetectorSettings:
    preset: Literal["auto", "segmenter", "boxes", "panoptic_small", "resnet50", "spotter", "mshnet"] = key(
        "auto", "Which model. With `auto` the labels decide. The other keys default to the preset's own."
    )
    steps: int | None = key(None, "Training steps.", ge=1)
    batch: int | None = key(None, "Images in a step, on each worker.", ge=1)
    short_side: int | None = key(None, "The model sees images scaled to this short side.", ge=64)
    backbone: str | None = key(None, "The timm name of a convolutional network.")
    pretrained: bool | None = key(None, "Start from the backbone's published weights, which are downloaded.")
    backbone_weights: str | None = key(None, "A safetensors file of those weights, to download nothing.")
    rate: float | None = key(None, "The peak learning rate; for `resnet50`, at 16 images a step.", gt=0)
    window: int | None = key(None, "The side of a training window in pixels, a multiple of 16.", ge=32)
    loss: Literal["pooled", "iou", "dice", "scale", "sls"] | None = key(None, "Small targets: the loss.")
    centroid: Literal["reference", "mass"] | None = key(None, "Small targets: the centroid in `sls`.")
    heads: int | None = key(None, "Small targets: the scales that predict.", ge=1, le=4)
    threshold: float | None = key(None, "Small targets: the chance that one must reach.", gt=0, lt=1)
    score_size: int | None = key(None, "Score on real frames scaled to a square with this side.", ge=32)

    def __post_init__(self) -> None:
        if self.window and self.window % 16:
            raise ValueError("`window` must be a multiple of 16")


@dataclass(frozen=True, kw_only=True)
class ResolvedSettings(DetectorSettings):
    """The same keys, with none left open that a preset decides."""

    steps: int
    batch: int
    backbone: str = "resnet18.a1_in1k"
    pretrained: bool = True
    rate: float

    def decisive(self) -> dict[str, Any]:
        """What identifies a fit. Keys that a preset leaves open are left out, so new keys refit nothing."""
        keys = asdict(self).items()
        return {name: value for name, value in keys if value is not None or name == "backbone_weights"}


PRESETS = {
    "segmenter": ResolvedSettings(steps=700, batch=8, short_side=240, rate=3e-3),
    "boxes": ResolvedSettings(steps=1500, batch=8, short_side=240, rate=3e-3),
    "panoptic_small": ResolvedSettings(steps=2600, batch=4, short_side=240, rate=1.5e-3),
    "resnet50": ResolvedSettings(steps=2000, batch=2, short_side=800, backbone="resnet50.tv_in1k", rate=0.02),
    "spotter": ResolvedSettings(
        steps=3000, batch=16, window=48, rate=4e-3, loss="pooled", centroid="mass", heads=1, threshold=0.5
    ),
    "mshnet": ResolvedSettings(
        steps=2000, batch=4, window=256, rate=0.05, loss="sls", centroid="reference", heads=4, threshold=0.5
    ),
}
SMALL_TARGETS = ("spotter", "mshnet")  # these have no backbone, and see frames at their own resolution
SMALL_TARGET_KEYS = ("loss", "centroid", "heads", "threshold")
MSHNET_EPOCHS = 400
RESNET50_EPOCHS = 12

# The kind of label that each preset needs. `auto` takes the first that fits.
NEEDS = {"panoptic_small": "instances", "segmenter": "semantic", "boxes": "boxes", "resnet50": "instances"}
NEEDS |= dict.fromkeys(SMALL_TARGETS, "semantic")


def resolve(
    settings: DetectorSettings, kinds: Set[str], *, frames: int = 0, workers: int = 1
) -> ResolvedSettings:
    """Choose the preset for the `kinds` of label that training and real data share, and fill its keys.

    The published presets train for their epochs of `frames` images, unless that is too short to warm up.
    """
    usable = [preset for preset, kind in NEEDS.items() if kind in kinds]
    if not usable:
        raise InputError(
            "the training data and the real frames share no kind of label; give both masks, or both boxes"
        )
    if settings.preset == "auto":
        settings = replace(settings, preset=usable[0])  # type: ignore[arg-type]
    if NEEDS[settings.preset] not in kinds:
        raise InputError(
            f"the `{settings.preset}` detector needs labels of the kind `{NEEDS[settings.preset]}` "
            f"in both the training data and the real frames, which share only {', '.join(sorted(kinds))}; "
            f"use the `{usable[0]}` preset"
            + (", or set `instances=blobs` on inputs with semantic masks" if "semantic" in kinds else "")
        )
    resolved = with_defaults(settings)
    unused = ("backbone", "backbone_weights") if settings.preset in SMALL_TARGETS else SMALL_TARGET_KEYS
    if given := [
        name
        for name in unused
        if getattr(settings, name) not in (None, getattr(PRESETS[settings.preset], name))
    ]:
        raise InputError(f"detector.{given[0]} means nothing to the `{settings.preset}` detector; remove it")
    epochs = {"resnet50": RESNET50_EPOCHS, "mshnet": MSHNET_EPOCHS}.get(settings.preset)
    if epochs and settings.steps is None:
        steps = math.ceil(epochs * frames / (resolved.batch * workers))
        return replace(resolved, steps=max(steps, resolved.steps))
    return resolved


def with_defaults(settings: DetectorSettings) -> ResolvedSettings:
    """Fill the open keys of settings whose preset is already chosen."""
    given = {name: value for name, value in asdict(settings).items() if value is not None}
    return replace(PRESETS[settings.preset], **given)
