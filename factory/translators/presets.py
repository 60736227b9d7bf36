"""From settings to a translator, or to the method that fits it."""

from factory.errors import InputError
from factory.mesh import presets as mesh
from factory.radar import presets as radar
from factory.sar import presets as sar
from factory.settings.translator import TranslatorSettings
from factory.small_targets import presets as small_targets
from factory.storage import Location
from factory.training.checkpoint import load_tensors
from factory.training.cyclegan import CycleGanMethod, SsimCycleGanMethod
from factory.training.fast import FastMethod
from factory.training.munit import EdgeMunitMethod, UnitMethod
from factory.translators.base import Maker, Methods, Translator, Translators
from factory.translators.controls import Control
from factory.translators.fast import Fast
from factory.translators.gan import CycleGan, EdgeMunit, SsimCycleGan, Unit

TRANSLATORS: Translators = {
    "fast": Fast,
    "edge_munit": EdgeMunit,
    "cyclegan": CycleGan,
    "ssim_cyclegan": SsimCycleGan,
    "unit": Unit,
    "gray": Control,
    "inverted": Control,
}
METHODS: Methods = {
    "fast": FastMethod,
    "edge_munit": EdgeMunitMethod,
    "cyclegan": CycleGanMethod,
    "ssim_cyclegan": SsimCycleGanMethod,
    "unit": UnitMethod,
}
for package in (mesh, sar, radar, small_targets):
    TRANSLATORS |= package.TRANSLATORS
    METHODS |= package.METHODS


def load_translator(settings: TranslatorSettings, weights: Location | None = None) -> Translator | Maker:
    translator = TRANSLATORS[settings.preset](settings)
    if weights is not None:
        try:
            translator.load_state_dict(load_tensors(weights))
        except RuntimeError as error:
            raise InputError(
                f"{weights} does not fit the translator's settings; remove the keys that change its size"
            ) from error
    return translator.eval()
