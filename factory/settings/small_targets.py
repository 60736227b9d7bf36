"""The keys of the `small_targets` source, and of its preset."""

from dataclasses import asdict, dataclass
from typing import ClassVar, Literal

from factory.settings.data import InputSettings, SourceSettings
from factory.settings.detector import SMALL_TARGETS
from factory.settings.fields import key
from factory.settings.translator import Learning, TranslatorSettings

MAX_SIZE = 24
MAX_TARGETS = 100


@dataclass(frozen=True, kw_only=True)
class SmallTargetsSource(SourceSettings):
    recipe: ClassVar[str] = "small_targets"
    title: ClassVar[str] = "Infrared small targets"
    summary: ClassVar[str] = (
        "{rows} images made from {items} real infrared frames, **whose pixels they show**. Training frames "
        "have implanted targets, marked `implanted`; held-out frames are unchanged."
    )
    pixels: ClassVar[str] = "a gray PNG as deep as its source, of 8 or 16 bits"
    changes_held_out: ClassVar[bool] = False
    fit_keys: ClassVar[tuple[str, ...]] = ("labels", "mask_threshold")
    own_detectors: ClassVar[tuple[str, ...]] = SMALL_TARGETS
    keeps_depth: ClassVar[bool] = True  # a stretch would clip the targets
    optional_masks: ClassVar[bool] = True

    kind: str = "small_targets"
    labels: Literal["use", "ignore"] = key("use", "`ignore` takes training frames for bare backgrounds.")
    mask_threshold: float = key(0.5, "A target is above this share of its mask's highest gray.", ge=0, lt=1)

    def for_real_frames(self, frames: InputSettings) -> SourceSettings:
        return SmallTargetsSource(**asdict(frames), mask_threshold=self.mask_threshold)


@dataclass(frozen=True, kw_only=True)
class ImplantSettings(TranslatorSettings):
    learns_from: ClassVar[Learning] = "source"
    reads: ClassVar[tuple[str, ...]] = ("small_targets",)

    steps: int = key(400, "The most training frames whose labelled targets are measured, one a step.", ge=1)
    targets: tuple[int, int] = key((2, 5), "The fewest and most implants in a frame.")
    size: tuple[float, float] = key((2.5, 16.0), "The diameter of a disc with an implant's area, in pixels.")
    psf: tuple[float, float] = key((0.5, 2.0), "The deviation of the point-spread function, in pixels.")
    scr: tuple[float, float] = key((4.0, 150.0), "An implant's peak over the deviation of its surroundings.")
    contrast: tuple[float, float] = key((25.0, 220.0), "An implant's peak, in gray levels out of 255.")
    matched: float = key(0.7, "The share of implants that imitate a labelled target, if any.", ge=0, le=1)
    erase_above: float = key(3.0, "Erase unlabelled spots this many times as bright as their clutter.", gt=0)

    def __post_init__(self) -> None:
        for name in ("size", "psf", "scr", "contrast"):
            low, high = getattr(self, name)
            if not 0 < low <= high:
                raise ValueError(f"`{name}` must be [lowest, highest], both above 0")
        if not 0 <= self.targets[0] <= self.targets[1] <= MAX_TARGETS:
            raise ValueError(f"`targets` must be [fewest, most], from 0 to {MAX_TARGETS}")
        if self.size[0] < 1 or self.size[1] > MAX_SIZE or self.psf[1] > MAX_SIZE / 4:
            raise ValueError(
                f"`size` must lie between 1 and {MAX_SIZE}, and `psf` be at most {MAX_SIZE // 4}"
            )


PRESETS: dict[str, type[TranslatorSettings]] = {"implant": ImplantSettings}
