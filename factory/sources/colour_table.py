"""The colour of each class, for masks that are painted in colours."""

import re
from dataclasses import dataclass

from factory.errors import InputError
from factory.storage import Location

_GAP = r"[\s,;:=|()\[\]]+"
_COLOUR = rf"#(?P<hex>[0-9a-f]{{6}})|(?P<a>\d{{1,3}}){_GAP}(?P<b>\d{{1,3}}){_GAP}(?P<c>\d{{1,3}})"
# CVAT, class_dict.csv and most others put the name first, CamVid the colour.
_LINES = (
    re.compile(rf"(?P<name>[^:]+):(?:{_COLOUR}):.*", re.I),
    re.compile(rf"(?P<name>.*?[^\W\d_].*?){_GAP}(?:{_COLOUR})[)\]]?", re.I),
    re.compile(rf"(?:\d+{_GAP})??(?:{_COLOUR}){_GAP}(?P<name>\D.*)", re.I),
)


@dataclass(frozen=True)
class Painted:
    name: str
    colour: int  # R + 256 G + 65536 B


def read_colour_table(file: Location, lines: list[str]) -> list[Painted] | None:
    """None if the lines are no such table."""
    lines = [line for line in lines if line and not re.match(r"#(?![0-9a-f]{6}\b)", line, re.I)]
    matches = [next(filter(None, (form.fullmatch(line) for form in _LINES)), None) for line in lines]
    is_bgr = False
    if matches and matches[0] is None:  # a heading
        is_bgr = re.search(rf"\bb(lue)?{_GAP}g(reen)?{_GAP}r(ed)?\b", lines[0], re.I) is not None
        del matches[0]
    if not matches or not all(matches):
        return None
    table: dict[int, Painted] = {}
    found = [match for match in matches if match]
    for match, name in zip(found, _without_ids([match["name"] for match in found]), strict=True):
        levels = [*bytes.fromhex(match["hex"])] if match["hex"] else [int(match[part]) for part in "abc"]
        name = name.strip("\"' ")
        if max(levels) > 255:
            raise InputError(f"{file}: the colour of {name!r} is not three levels from 0 to 255")
        colour = int.from_bytes(levels, "big" if is_bgr else "little")
        if table.setdefault(colour, Painted(name, colour)).name != name:
            raise InputError(f"{file}: {table[colour].name!r} and {name!r} share a colour; merge the two")
    return list(table.values())


def _without_ids(names: list[str]) -> list[str]:
    """Numbers that count the lines are a column of their own; others are part of the names."""
    for form in (rf"(?P<id>\d+){_GAP}(?P<name>.+)", r"(?P<name>.+?)\s*[,;|\t]\s*(?P<id>\d+)"):
        matches = [match for name in names if (match := re.fullmatch(form, name))]
        ids = sorted(int(match["id"]) for match in matches)
        if len(matches) == len(names) and ids[0] <= 1 and ids == list(range(ids[0], ids[0] + len(ids))):
            return [match["name"] for match in matches]
    return names
