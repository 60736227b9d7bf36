"""`train.txt`, `val.txt` and `test.txt`: lists of the frames in each split."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from factory.errors import InputError, Reject
from factory.sources.layout import Listed
from factory.sources.listing import SPLIT_WORD, caseless, is_image, visible_children
from factory.sources.pairing import stem_of
from factory.storage import Location
from factory.text import read_lines

log = logging.getLogger(__name__)

LIST_FOLDERS = re.compile(r"(img_)?idx.*|splits?|lists?|imagesets", re.I)


def find_lists(folders: Collection[Location], role: str) -> dict[str, Location]:
    """By split. Names may go on, as in `img_idx/train_SIRST.txt`."""
    inner = (
        each / name for each in folders for name in visible_children(each) if LIST_FOLDERS.fullmatch(name)
    )
    lists: dict[str, Location] = {}
    for place in filter(lambda place: place.is_dir(), (*folders, *inner)):
        for name in visible_children(place):
            if name.lower().endswith(".txt") and (word := SPLIT_WORD.search(name)):
                split = "".join(word.groups("")).lower()
                if split in lists:
                    raise InputError(
                        f"{role}.path: {lists[split]} and {place / name} both list `{split}`; keep one"
                    )
                lists[split] = place / name
    return lists


def divide(rows: Iterable[Listed], lists: dict[str, Location]) -> dict[str, list[Listed]]:
    """A frame in several lists is held out. Without a list for training, that gets all the others."""
    by_path = {row.source_id: row for row in rows}
    named = defaultdict(list)
    for path in by_path:
        for name in {stem_of(path), stem_of(path).rpartition("/")[2]}:
            named[caseless(name)].append(path)

    splits: dict[str, list[Listed]] = {}
    for split in (split for split in ("test", "val", "train") if split in lists):
        splits[split] = []
        lines = read_lines(lists[split])
        entries = dict.fromkeys(line.replace("\\", "/") for line in lines if line and line[0] != "#")
        meant = {entry: next((named[n] for n in _spellings(entry) if n in named), []) for entry in entries}
        if entries and not any(meant.values()):
            raise InputError(
                f"{lists[split]} names none of the images, such as `{next(iter(entries))}`; "
                "write one file name on each line"
            )
        for entry, paths in meant.items():
            splits[split] += [by_path.pop(path) for path in paths if path in by_path]
            if not paths and "train" not in lists:  # the frame that is meant might then be trained on
                raise InputError(f"{lists[split]}: no image is called `{entry}`; correct or remove that line")
            if not paths:
                splits[split].append(
                    Listed(entry, problem=Reject("missing_image", f"only {lists[split]} has it"))
                )
    if "train" not in splits:
        splits["train"] = list(by_path.values())
    elif by_path:
        log.warning("%d images, such as %s, are in no list, and are left out", len(by_path), min(by_path))
    return {split: rows for split, rows in splits.items() if rows}


def _spellings(entry: str) -> Iterator[str]:
    """The line, or else its first column, without an ending and with ever fewer of its folders."""
    first_word = entry.split()[0]
    for text in (entry, re.split(r"[,;\t]", entry)[0], first_word if is_image(first_word) else entry):
        path = caseless(text.strip("\"' "))
        parts = (stem_of(path) if is_image(path) else path).split("/")
        yield from ("/".join(parts[first:]) for first in range(len(parts)))
