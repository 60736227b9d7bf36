"""The keys of this kind of source, and of its presets."""

from dataclasses import dataclass

from factory.settings.data import SourceSettings
from factory.settings.translator import TranslatorSettings


@dataclass(frozen=True, kw_only=True)
class RadarSource(SourceSettings):
    kind: str = "radar"


PRESETS: dict[str, type[TranslatorSettings]] = {}
