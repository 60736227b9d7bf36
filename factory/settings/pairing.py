"""The key of the SAR presets that can learn from registered pairs, and how their names match."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from factory.errors import InputError
from factory.settings.fields import key
from factory.settings.translator import Names, TranslatorSettings

_ENDING = re.compile(r"\.\w+(#y\d+x\d+)?$")  # a suffix, and a tile's place
REMEDY = "or set translator.paired=false"


@dataclass(frozen=True, kw_only=True)
class PairableSettings(TranslatorSettings):
    learns_from = "target"
    reads = ("sar",)

    paired: bool = key(False, "Whether `source` and `target` images of one name are registered pairs.")

    def check_names(self, source: Names, target: Names) -> None:
        if self.paired:
            partners(source(), target())


def partners(source: Sequence[str], target: Sequence[str]) -> dict[str, int]:
    """For each source name, the place of its partner in `target`."""
    stems = [_stem(name) for name in target]
    places = {stem: place for place, stem in enumerate(stems)}
    if len(places) < len(stems):
        twin = Counter(stems).most_common(1)[0][0]
        raise InputError(f"translator.paired: several target images are named {twin}; leave one, {REMEDY}")
    if lonely := [name for name in source if _stem(name) not in places]:
        raise InputError(
            f"translator.paired: {len(lonely)} of {len(source)} source images, such as {lonely[0]}, have "
            f"no image of their name in target.path; name each pair alike but for the suffix, {REMEDY}"
        )
    return {name: places[_stem(name)] for name in source}


def _stem(name: str) -> str:
    return _ENDING.sub("", name)
