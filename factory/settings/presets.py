"""The translators that a recipe can name."""

from factory.settings.fast import FastSettings
from factory.settings.gan import CycleGanSettings, EdgeMunitSettings, UnitSettings
from factory.settings.translator import TranslatorSettings

PRESETS: dict[str, type[TranslatorSettings]] = {
    "fast": FastSettings,
    "edge_munit": EdgeMunitSettings,
    "cyclegan": CycleGanSettings,
    "unit": UnitSettings,
    "gray": TranslatorSettings,
    "inverted": TranslatorSettings,
}
CONTROLS = ("gray", "inverted")
NEED_FITTING = ("edge_munit", "cyclegan", "unit")
