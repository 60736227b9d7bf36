"""From settings to a translator, or to the method that fits it."""

from collections.abc import Callable, Sequence
from typing import Any

from factory.errors import InputError
from factory.sample import Sample
from factory.settings.translator import TranslatorSettings
from factory.storage import Location
from factory.training.checkpoint import load_tensors
from factory.training.cyclegan import CycleGanMethod
from factory.training.fast import FastMethod
from factory.training.method import Method
from factory.training.munit import EdgeMunitMethod, UnitMethod
from factory.translators.base import Translator
from factory.translators.controls import Control
from factory.translators.fast import Fast
from factory.translators.gan import CycleGan, EdgeMunit, Unit

TRANSLATORS: dict[str, Callable[[Any], Translator]] = {
    "fast": Fast,
    "edge_munit": EdgeMunit,
    "cyclegan": CycleGan,
    "unit": Unit,
    "gray": Control,
    "inverted": Control,
}
METHODS: dict[str, Callable[[Any, Sequence[Sample], Sequence[Sample]], Method]] = {
    "fast": FastMethod,
    "edge_munit": EdgeMunitMethod,
    "cyclegan": CycleGanMethod,
    "unit": UnitMethod,
}


def load_translator(settings: TranslatorSettings, weights: Location | None = None) -> Translator:
    translator = TRANSLATORS[settings.preset](settings)
    if weights is not None:
        try:
            translator.load_state_dict(load_tensors(weights))
        except RuntimeError as error:
            raise InputError(
                f"{weights} does not fit the translator's settings; remove the keys that change its size"
            ) from error
    return translator.eval()
