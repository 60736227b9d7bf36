"""The keys of the adversarial presets. The defaults are the published values, which need a GPU."""

from dataclasses import dataclass

from factory.settings.fields import key
from factory.settings.pairing import PairableSettings
from factory.settings.translator import TranslatorSettings

STEPS = "How many batches to train on."
BLOCKS = "The residual blocks in a row at the lowest resolution."
CROP = "The `[width, height]` of training windows; it shrinks to fit smaller images."
RATE = "Adam's first learning rate."
SCALES = "The resolutions at which discriminators look, each half the last."
LOSS = "The weight of each loss term."
ADVERSARIAL = "How real a translation looks to the discriminator."
IMAGE = "The error of an image encoded and decoded in its own domain."
CYCLE = "The error of an image translated there and back."


@dataclass(frozen=True, kw_only=True)
class GanSettings(TranslatorSettings):
    learns_from = "target"

    steps: int = key(2_000_000, STEPS, ge=1)
    width: int = key(64, "The channels of each network's first layer.", ge=1)
    blocks: int = key(4, BLOCKS, ge=1)
    batch: int = key(1, "Images of each domain per step and worker.", ge=1)
    crop: tuple[int, int] = key((640, 400), CROP)
    rate: float = key(1e-4, RATE, gt=0)
    scales: int = key(3, SCALES, ge=1)


@dataclass(frozen=True, kw_only=True)
class AutoencoderSettings(GanSettings):
    halve_every: int = key(100_000, "The steps after which the learning rate halves, again and again.", ge=1)
    weight_decay: float = key(1e-4, "Adam's weight decay.", ge=0)


@dataclass(frozen=True, kw_only=True)
class EdgeMunitLoss:
    adversarial: float = key(1.0, ADVERSARIAL, ge=0)
    image: float = key(20.0, IMAGE, ge=0)
    edge: float = key(20.0, "The error of that reconstruction's Laplacian.", ge=0)
    content: float = key(10.0, "The error of the content code read back from a translation.", ge=0)
    style: float = key(10.0, "The error of the style vector read back from a translation.", ge=0)
    cycle: float = key(5.0, CYCLE, ge=0)


@dataclass(frozen=True, kw_only=True)
class EdgeMunitSettings(AutoencoderSettings):
    preset: str = key("edge_munit", "Edge-guided MUNIT (Lee et al., 2023).")
    style_size: int = key(8, "The length of a style vector.", ge=1)
    loss: EdgeMunitLoss = key(EdgeMunitLoss, LOSS)


@dataclass(frozen=True, kw_only=True)
class UnitLoss:
    adversarial: float = key(1.0, ADVERSARIAL, ge=0)
    image: float = key(10.0, IMAGE, ge=0)
    code: float = key(10.0, "The mean square of an image's code.", ge=0)
    cycle: float = key(5.0, CYCLE, ge=0)
    cycle_code: float = key(5.0, "The mean square of a translation's code.", ge=0)


@dataclass(frozen=True, kw_only=True)
class UnitSettings(AutoencoderSettings):
    preset: str = key("unit", "UNIT (Liu et al., 2017).")
    loss: UnitLoss = key(UnitLoss, LOSS)


@dataclass(frozen=True, kw_only=True)
class CycleGanLoss:
    adversarial: float = key(1.0, ADVERSARIAL, ge=0)
    cycle: float = key(10.0, CYCLE, ge=0)
    identity: float = key(0.1, "The change to an image that is already in the generator's domain.", ge=0)


@dataclass(frozen=True, kw_only=True)
class CycleGanSettings(GanSettings):
    preset: str = key("cyclegan", "CycleGAN (Zhu et al., 2017).")
    steps: int = key(760_000, f"{STEPS} The learning rate falls to zero over their second half.", ge=1)
    blocks: int = key(9, BLOCKS, ge=1)
    crop: tuple[int, int] = key((256, 256), CROP)
    rate: float = key(2e-4, RATE, gt=0)
    scales: int = key(1, SCALES, ge=1)
    loss: CycleGanLoss = key(CycleGanLoss, LOSS)


@dataclass(frozen=True, kw_only=True)
class SsimCycleGanLoss(CycleGanLoss):
    ssim: float = key(1.0, "Beta: one minus the SSIM of an image translated there and back.", ge=0)


@dataclass(frozen=True, kw_only=True)
class SsimCycleGanSettings(CycleGanSettings):
    preset: str = key("ssim_cyclegan", "CycleGAN with a multi-window SSIM loss (Lee and Lee, 2022).")
    loss: SsimCycleGanLoss = key(SsimCycleGanLoss, LOSS)
    window_11: float = key(0.5, "The weight of the 11x11 window in the SSIM loss.", ge=0)
    window_22: float = key(0.5, "The weight of the 22x22 window.", ge=0)
    literal_sigma: bool = key(
        False, "Give the 22x22 window the paper's sigma of 1.5, not 3, which makes both windows alike."
    )
    stretch: float = key(
        1.0, "The percentage of a source image that its contrast stretch clips at each end.", ge=0, lt=50
    )


@dataclass(frozen=True, kw_only=True)
class MsCycleGanLoss:
    adversarial: float = key(1.0, ADVERSARIAL, ge=0)
    cycle: float = key(3.0, f"{CYCLE} The paper's variant is 0.0003.", ge=0)
    supervised: float = key(10.0, "With `paired`, a translation's error against its registered image.", ge=0)


@dataclass(frozen=True, kw_only=True)
class MsCycleGanSettings(PairableSettings, GanSettings):
    preset: str = key("ms_cyclegan", "CycleGAN with multi-scale discriminators (Ku and Chun, 2018).")
    steps: int = key(200_000, f"{STEPS} The learning rate falls to zero over their last 55%.", ge=1)
    blocks: int = key(6, BLOCKS, ge=1)
    crop: tuple[int, int] = key((256, 256), CROP)
    rate: float = key(2e-4, RATE, gt=0)
    scales: int = key(3, f"{SCALES} 1 is the single-scale baseline.", ge=1)
    loss: MsCycleGanLoss = key(MsCycleGanLoss, LOSS)
