"""From settings to a translator, or to the method that fits it. Only the code that it needs is loaded."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from factory.errors import InputError
from factory.plugins import Plugin
from factory.sample import Sample
from factory.settings.presets import CONTROLS
from factory.settings.translator import OwnSettings, TranslatorSettings
from factory.storage import Location
from factory.translators.controls import Control

if TYPE_CHECKING:
    from factory.training.method import Method
    from factory.translators.base import Maker, Translator


def load_translator(
    settings: TranslatorSettings,
    weights: Location | None = None,
    device: str = "cpu",
    plugin: Plugin | None = None,
) -> Translator | Maker | Control:
    if settings.preset in CONTROLS and not plugin:
        return Control(inverted=settings.preset == "inverted")
    from factory.models.tensors import load_tensors
    from factory.translators.own import OwnTranslator, own_model

    if plugin and not isinstance(settings, OwnSettings):
        return OwnTranslator(plugin)
    translator = own_model(plugin) if plugin else _tables(settings).TRANSLATORS[settings.preset](settings)
    if weights is not None:
        try:
            translator.load_state_dict(load_tensors(weights))
        except RuntimeError as error:
            raise InputError(
                f"{weights} does not fit the translator's settings; remove the keys that change its size"
            ) from error
    return translator.eval().to(device)


def build_method(
    settings: TranslatorSettings,
    source: Sequence[Sample],
    target: Sequence[Sample],
    plugin: Plugin | None = None,
) -> Method:
    from factory.training.own import OwnMethod
    from factory.translators.own import own_model

    if plugin and isinstance(settings, OwnSettings):
        return OwnMethod(own_model(plugin), settings, source, target)
    return _tables(settings).METHODS[settings.preset](settings, source, target)


def _tables(settings: TranslatorSettings) -> ModuleType:
    """A preset is listed in the package of the first kind of source that it reads."""
    kind = settings.reads[0]
    return import_module("factory.training.presets" if kind == "images" else f"factory.{kind}.presets")
