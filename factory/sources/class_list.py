"""`classes.txt` and its like: a text file of class names."""

import re

from factory.errors import InputError
from factory.sources.classes import meaning_of
from factory.sources.listing import visible_children
from factory.storage import Location
from factory.text import read_lines

CLASS_LISTS = (
    *("classes.txt", "class_names.txt", "classes.names", "obj.names", "_darknet.labels"),
    *("labelmap.txt", "class_dict.csv", "label_colors.txt", "colors.txt"),
)
HOW_TO_LIST = "write one name per line, that of mask id 0 first, or lines of `id name`"

_NUMBERED_LINE = re.compile(r"(\d+)(?:\s*[:,;=]\s*|\s+)(\S.*)")
_HEADING = re.compile(r"(?:(?:id|index|names?|class(?:es)?|labels?|category|categories)[\W_]*)+", re.I)
_COLUMN_BREAK = re.compile(r"[,;:=|\t]")


def class_list_in(folder: Location) -> Location | None:
    names = {name.lower(): name for name in visible_children(folder)}
    return next((folder / names[name] for name in CLASS_LISTS if name in names), None)


def read_names(file: Location, *, from_zero: bool) -> dict[int, str]:
    """Class names by id. Whatever might shift the ids is refused.

    Where ids run `from_zero`, other numbers are part of the names, as in `5 cent`.
    """
    lines = {number: line for number, line in enumerate(read_lines(file), 1) if not line.startswith("#")}
    matches = [_NUMBERED_LINE.fullmatch(line) for line in lines.values() if line]
    if not matches:
        raise InputError(f"{file} names no class; {HOW_TO_LIST}")
    numbers = [int(match[1]) for match in matches if match]
    if all(matches) and (not from_zero or sorted(numbers) == list(range(len(numbers)))):
        names = {int(match[1]): match[2] for match in matches if match}
        if len(names) < len(matches):
            raise InputError(f"{file} lists a mask id twice; give each id one line")
    else:
        names = _by_position(file, lines, int(not from_zero))  # a lone class is what a binary mask marks
    _refuse_columns(file, list(names.values()))
    return dict(sorted(names.items()))


def _by_position(file: Location, lines: dict[int, str], lone_id: int) -> dict[int, str]:
    for number, line in lines.items():
        if not line:
            raise InputError(f"{file}, line {number} is empty, so later ids are unclear; remove or name it")
    names = list(lines.values())
    if _HEADING.fullmatch(names[0]):
        raise InputError(f"{file}: {names[0]!r} looks like a heading; {HOW_TO_LIST}")
    if names[0] == "__ignore__":  # LabelMe's id -1
        del names[0]
    return dict(enumerate(names, lone_id if len(names) == 1 else 0))


def _refuse_columns(file: Location, names: list[str]) -> None:
    """A name may hold a comma or a number, but not all names, nor that of the background."""
    all_broken = all(map(_COLUMN_BREAK.search, names))
    for name in names:
        bare = re.sub(r"[\W\d]+", " ", name)
        if all_broken or (meaning_of(name) is None and meaning_of(bare) is not None):
            raise InputError(f"{file}: {name!r} is more than a name; {HOW_TO_LIST}")
