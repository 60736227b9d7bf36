"""The keys of this kind of source, and of its presets."""

from dataclasses import dataclass

from factory.settings.data import SourceSettings
from factory.settings.translator import TranslatorSettings


@dataclass(frozen=True, kw_only=True)
class SarSource(SourceSettings):
    kind: str = "sar"


PRESETS: dict[str, type[TranslatorSettings]] = {}
