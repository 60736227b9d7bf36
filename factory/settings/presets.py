"""The translators and kinds of source that a recipe can name."""

from factory.settings import mesh, radar, sar, small_targets
from factory.settings.data import SourceSettings
from factory.settings.fast import FastSettings
from factory.settings.gan import CycleGanSettings, EdgeMunitSettings, SsimCycleGanSettings, UnitSettings
from factory.settings.translator import OwnSettings, TranslatorSettings

PRESETS: dict[str, type[TranslatorSettings]] = {
    "fast": FastSettings,
    "edge_munit": EdgeMunitSettings,
    "cyclegan": CycleGanSettings,
    "ssim_cyclegan": SsimCycleGanSettings,
    "unit": UnitSettings,
    "gray": TranslatorSettings,
    "inverted": TranslatorSettings,
    "own": OwnSettings,
    **mesh.PRESETS,
    **sar.PRESETS,
    **radar.PRESETS,
    **small_targets.PRESETS,
}
KINDS: dict[str, type[SourceSettings]] = {
    "images": SourceSettings,
    "mesh": mesh.MeshSource,
    "sar": sar.SarSource,
    "radar": radar.RadarSource,
    "small_targets": small_targets.SmallTargetsSource,
}
CONTROLS = ("gray", "inverted")
