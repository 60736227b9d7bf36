"""The colour of each class, for masks that are painted in colours."""

import csv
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
_COLUMNS = [
    re.compile(word, re.I) for word in (r"(class|label)?[ _]?names?", "r(ed)?", "g(reen)?", "b(lue)?")
]
_Entry = tuple[str, list[str]]  # a name, and its red, green and blue as written


@dataclass(frozen=True)
class Painted:
    name: str
    colour: int  # R + 256 G + 65536 B


def read_colour_table(file: Location, lines: list[str]) -> list[Painted] | None:
    """None if the lines are no such table."""
    lines = [line for line in lines if line and not re.match(r"#(?![0-9a-f]{6}\b)", line, re.I)]
    table: dict[int, Painted] = {}
    for name, levels in _by_heading(lines) or _by_form(lines):
        if not all(re.fullmatch(r"\d{1,3}(\.0*)?", level) and float(level) <= 255 for level in levels):
            raise InputError(f"{file}: the colour of {name!r} is not three levels from 0 to 255")
        colour = int.from_bytes([int(float(level)) for level in levels], "little")
        if table.setdefault(colour, Painted(name, colour)).name != name:
            raise InputError(f"{file}: {table[colour].name!r} and {name!r} share a colour; merge the two")
    return list(table.values()) or None


def _by_heading(lines: list[str]) -> list[_Entry]:
    """A spreadsheet's table, which may have a title, further columns and empty rows."""
    for delimiter in ",;\t":
        cells = (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines)
        rows = ([cell.strip() for cell in row] for row in cells)
        for heading in rows:
            places = [[n for n, cell in enumerate(heading) if word.fullmatch(cell)] for word in _COLUMNS]
            if all(len(found) == 1 for found in places):
                picked = (["".join(row[n : n + 1]) for (n,) in places] for row in rows)
                return [(name, levels) for name, *levels in picked if name or any(levels)]
    return []


def _by_form(lines: list[str]) -> list[_Entry]:
    matches = [next(filter(None, (form.fullmatch(line) for form in _LINES)), None) for line in lines]
    step = 1
    if matches and matches[0] is None:  # a heading
        step = -1 if re.search(rf"\bb(lue)?{_GAP}g(reen)?{_GAP}r(ed)?\b", lines[0], re.I) else 1
        del matches[0]
    if not matches or not all(matches):
        return []
    found = [match for match in matches if match]
    names = _without_ids([match["name"] for match in found])
    colours = ([*map(str, bytes.fromhex(m["hex"]))] if m["hex"] else [*m.group(*"abc")] for m in found)
    return [(name.strip("\"' "), levels[::step]) for name, levels in zip(names, colours, strict=True)]


def _without_ids(names: list[str]) -> list[str]:
    """Numbers that count the lines are a column of their own; others are part of the names."""
    for form in (rf"(?P<id>\d+){_GAP}(?P<name>.+)", r"(?P<name>.+?)\s*[,;|\t]\s*(?P<id>\d+)"):
        matches = [match for name in names if (match := re.fullmatch(form, name))]
        ids = sorted(int(match["id"]) for match in matches)
        if len(matches) == len(names) and ids[0] <= 1 and ids == list(range(ids[0], ids[0] + len(ids))):
            return [match["name"] for match in matches]
    return names
