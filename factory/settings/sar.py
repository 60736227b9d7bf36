"""The keys of a SAR source, and of the `sar_fast` translator."""

from dataclasses import dataclass
from typing import Literal

from factory.settings.data import SourceSettings
from factory.settings.fields import key
from factory.settings.gan import MsCycleGanSettings
from factory.settings.pairing import PairableSettings
from factory.settings.translator import TranslatorSettings

MARGIN = 128  # read around each tile, and the step of the lattice that tiles lie on


@dataclass(frozen=True, kw_only=True)
class SarSource(SourceSettings):
    title = "Colourised SAR data set"
    summary = (
        "{rows} images, made by the `{preset}` translator from {items} SAR images or tiles, whose labels and "
        "georeferencing they carry. The colours are plausible, not measured, and so is fine texture. "
        "If `translator.paired` is set, rows of fitted scenes also derive from their real optical images."
    )
    pixels = "an RGB PNG"
    colour_target = True
    takes_sensor = False
    recipe = "sar_to_optical"
    fit_keys = ("unit", "bands")

    kind: str = "sar"
    unit: Literal["auto", "amplitude", "power", "db"] = key(
        "auto", "What images of more than 8 bits hold. `auto` tells it for each file, or stops."
    )
    bands: tuple[int, ...] | None = key(
        None, "A GeoTIFF's bands to average, from 1; by default all polarisations."
    )
    tile: int = key(
        1024, f"Larger scenes are cut into tiles of this side, a multiple of {MARGIN}.", ge=MARGIN, le=4096
    )

    def __post_init__(self) -> None:
        if self.tile % MARGIN:
            raise ValueError(f"`tile` must be a multiple of {MARGIN}")
        if self.bands and min(self.bands) < 1:
            raise ValueError("`bands` count from 1")


@dataclass(frozen=True, kw_only=True)
class SarFastLoss:
    adversarial: float = key(1.0, "Weight of looking like `target`.", ge=0)
    edges: float = key(0.15, "Without `paired`, weight of keeping the input's edges in place.", ge=0)
    roughness: float = key(0.25, "Without `paired`, weight of giving stronger echoes more texture.", ge=0)
    peaks: float = key(0.1, "Without `paired`, weight of keeping point targets, such as ships, bright.", ge=0)
    grid: float = key(5.0, "Without `paired`, weight of showing no grid of 2x2 pixels.", ge=0)
    supervised: float = key(14.0, "With `paired`, weight of the error against the registered image.", ge=0)


@dataclass(frozen=True, kw_only=True)
class SarFastSettings(PairableSettings):
    preset: str = key("sar_fast", "A small U-Net, judged on the features of a frozen network.")
    contrast: float = key(
        0.75, "Without `paired`, the share of `target`'s contrast that the guessed colours get.", gt=0, le=1
    )
    steps: int = key(2500, "Training steps.", ge=1)
    learning_rate: float = key(1e-3, "Adam's rate, which falls to 0 over the second half.", gt=0)
    loss: SarFastLoss = key(SarFastLoss, "The weights of the loss terms.")
    backbone_weights: str | None = key(
        None, "A ResNet-18's `model.safetensors`, where the hub is out of reach."
    )

    def idle_keys(self) -> tuple[str, ...]:
        unpaired = "contrast", "loss.edges", "loss.roughness", "loss.peaks", "loss.grid"
        return unpaired if self.paired else ("loss.supervised",)


PRESETS: dict[str, type[TranslatorSettings]] = {
    "sar_fast": SarFastSettings,
    "ms_cyclegan": MsCycleGanSettings,
}
