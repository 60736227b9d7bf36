"""The keys of a marine radar's frames, and of the presets that restore them."""

from dataclasses import dataclass
from typing import Literal

from factory.settings.data import SourceSettings
from factory.settings.fields import key
from factory.settings.translator import TranslatorSettings

Pixel = tuple[int, int]  # x, y


@dataclass(frozen=True, kw_only=True)
class RadarSource(SourceSettings):
    title = "Restored marine radar frames"
    summary = (
        "{rows} radar frames, in which the `{preset}` preset found noise and filled it in. Pixels of the "
        "noise classes are made up, and all others are as measured. Land and blanked sectors are void."
    )
    pixels = "a gray PNG with the source's levels and bit depth"
    recipe = "radar_restore"
    takes_sensor = False
    fit_keys = ("grid", "land", "blanked")

    kind: str = key("radar", "Frames of a marine radar, of 8 to 16 bits.")
    grid: Literal["auto", "cartesian", "polar"] = key(
        "auto", "In a polar frame each row is a pulse, and range grows to the right."
    )
    land: str | None = key(
        None, "An image of the frames' shape that is black at sea; the rest is left alone."
    )
    blanked: tuple[tuple[float, float], ...] | None = key(
        None,
        "Sectors to leave alone, as `[[from, to]]` in degrees: from the first pulse, or clockwise from the "
        "top around the frame's centre. By default they are found.",
    )

    def __post_init__(self) -> None:
        if any((end - start) % 360 == 0 for start, end in self.blanked or ()):
            raise ValueError("a `blanked` sector must start and end at different bearings")
        if self.drop_empty:
            raise ValueError(
                "`drop_empty` needs labelled frames, and these get their labels later; remove it"
            )

    def side_files(self) -> dict[str, str]:
        return {"land": self.land} if self.land else {}


@dataclass(frozen=True, kw_only=True)
class RestorerSettings(TranslatorSettings):
    reads = ("radar",)


@dataclass(frozen=True, kw_only=True)
class SeaSettings(RestorerSettings):
    learns_from = "source"
    after_fit = ("smooth", "false_alarms")

    preset: str = key(
        "sea", "Two small networks that learn a radar's own sea: one finds noise, one fills it."
    )
    steps: int = key(14_000, "Training steps, a fifth of them for finding.", ge=2)
    false_alarms: float = key(0.003, "The share of the sea that doubtful objects may cover.", gt=0, le=0.05)
    smooth: bool = key(False, "Fill with the least error, and so without the sea's texture.")


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    white: int | None = key(
        None, "The raw level that counts as 255; by default that of the bits that the frames use.", ge=1
    )
    inner: int = key(9, "The side of the window that is tested.", ge=1)
    outer: int = key(45, "The side of the window around it.", ge=3)
    contrast: float = key(40.0, "By how much an object's inner mean exceeds the outer.", gt=0)
    margin: int = key(3, "Pixels by which objects are grown.", ge=0)
    strips: tuple[Pixel, ...] = key((), "The left end `[x, y]` of each 50-pixel strip that tests reception.")
    strip_sum: float = key(4200.0, "Reception has failed if every strip's sum reaches this.", gt=0)
    region: tuple[Pixel, ...] = key((), "The corners `[x, y]` of the region that is then filled.")

    def __post_init__(self) -> None:
        if not (self.inner % 2 and self.outer % 2 and self.inner < self.outer):
            raise ValueError("`inner` and `outer` must be odd, and `inner` the smaller")
        if (self.strips or self.region) and not (self.strips and len(self.region) >= 3):
            raise ValueError("`strips` and a `region` of at least three corners go together")


@dataclass(frozen=True, kw_only=True)
class InpaintingLoss:
    valid: float = key(1.0, "The error outside the holes.", ge=0)
    hole: float = key(6.0, "The error inside them.", ge=0)
    perceptual: float = key(0.05, "The error of the feature network's maps.", ge=0)
    style: float = key(120.0, "The error of those maps' Gram matrices.", ge=0)
    variation: float = key(0.1, "The total variation in and next to the holes.", ge=0)


@dataclass(frozen=True, kw_only=True)
class PartialConvSettings(RestorerSettings):
    learns_from = "source"

    preset: str = key("partial_conv", "Fixed thresholds and a partial-convolution U-Net (Jeon et al., 2022).")
    thresholds: Thresholds = key(Thresholds, "How noise is found, in levels of 0 to 255.")
    steps: int = key(375_000, "Training steps.", ge=1)
    width: int = key(64, "The channels of the U-Net's first layer.", ge=1)
    batch: int = key(4, "Windows per step and worker.", ge=1)
    crop: int = key(256, "The side of a training window.", ge=256)
    rate: float = key(2e-4, "Adam's learning rate.", gt=0)
    features: str = key("vgg16.tv_in1k", "The timm network behind the perceptual and style losses.")
    loss: InpaintingLoss = key(InpaintingLoss, "The weights of the loss terms.")


@dataclass(frozen=True, kw_only=True)
class OpenCvSettings(RestorerSettings):
    preset: str = key("telea", "OpenCV's inpainting, `telea` or `navier_stokes`. Nothing is fitted.")
    radius: float = key(3.0, "How far around a pixel OpenCV looks.", ge=1, le=100)


PRESETS: dict[str, type[TranslatorSettings]] = {
    "sea": SeaSettings,
    "partial_conv": PartialConvSettings,
    "telea": OpenCvSettings,
    "navier_stokes": OpenCvSettings,
}
