"""Which files and folders of a source count, and which names mean a split."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from fnmatch import fnmatchcase

from factory.storage import Entry, Location

# Formats that the decoder does not read are listed too, so that they are counted as rejects.
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".pgm", ".ppm", ".gif", ".jp2"),
    *(".heic", ".heif", ".avif", ".exr", ".dng"),
)
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv")
VARIANT = "#variant"  # in the name of an item that is a further variant of another
FRAME = "#frame"  # likewise for the frames along a camera's path
LABEL_FOLDERS = ("masks", "labels", "annotations", "panoptic", "gt", "gtfine", "segmentationclass")
UNSPLIT = "train"
SPLIT_WORD = re.compile(
    r"(?<![a-z])(?:(train)(?:ing)?|(val)(?:id|idation)?|(test)(?:ing)?)\d*(?![a-z])", re.I
)

_CLUTTER = re.compile(r"(^|/)(\.|__MACOSX(/|$)|@eaDir(/|$))")
_LISTED: ContextVar[dict[Location, Mapping[str, Entry]]] = ContextVar("listed")


def _is_clutter(path: str) -> bool:
    # This spares most paths the search.
    may_be = path[0] == "." or "/." in path or "__MACOSX" in path or "@eaDir" in path
    return may_be and _CLUTTER.search(path) is not None


def visible_children(folder: Location) -> list[str]:
    return [name for name in folder.children() if not _is_clutter(name)]


def child_named(folder: Location, name: str) -> Location | None:
    """The file or folder of this name, however its own is capitalised."""
    spellings = (
        folder / word for word in dict.fromkeys((name, name.lower(), name.capitalize(), name.upper()))
    )
    return next((child for child in spellings if child.exists()), None)


@contextmanager
def listing_once() -> Iterator[None]:
    """Within it, a folder is walked only once, however many layouts look into it."""
    token = _LISTED.set({})
    try:
        yield
    finally:
        _LISTED.reset(token)


def list_files(folder: Location, *, nested: bool = True) -> Mapping[str, Entry]:
    listed = _LISTED.get({}) if nested else {}
    if folder not in listed:
        listed[folder] = {
            file.path: file for file in folder.walk(nested=nested) if not _is_clutter(file.path)
        }
    return listed[folder]


def list_images(folder: Location) -> list[Entry]:
    return [entry for path, entry in list_files(folder).items() if is_image(path)]


def holds_images(folder: Location) -> bool:
    """It stops at the first."""
    return any(is_image(entry.path) and not _is_clutter(entry.path) for entry in folder.walk())


def caseless(path: str) -> str:
    """Windows and macOS take names that differ in case or in how accents are composed for one."""
    return unicodedata.normalize("NFC", path).casefold()


def is_image(path: str) -> bool:
    return path.lower().endswith(IMAGE_SUFFIXES)


def is_video(path: str) -> bool:
    return path.lower().endswith(VIDEO_SUFFIXES)


def is_included(source_id: str, pattern: str | None) -> bool:
    """The tiles, views or frames of a file are named `FILE#PART`, and go with it."""
    return pattern is None or any(
        fnmatchcase(name, pattern) for name in (source_id, source_id.rpartition("#")[0])
    )


def split_of(name: str) -> str | None:
    """The split that a name starts with: `valid` and `val2017` are val, `test-night` is test_night."""
    word = SPLIT_WORD.match(name)
    if word is None:
        return None
    rest = re.sub("[^a-z0-9]+", "_", name[word.end() :].lower()).rstrip("_")
    return "".join(word.groups("")).lower() + rest


def is_split(name: str) -> bool:
    """Whether a name is a split's and nothing more, unlike `test_drive`."""
    return SPLIT_WORD.fullmatch(name) is not None


def sidecars(paths: Collection[str], suffixes: tuple[str, ...]) -> list[str]:
    """The files of these kinds that lie beside an image of their name."""
    stems = {path.rpartition(".")[0] for path in paths if is_image(path)}
    return [path for path in paths if path.lower().endswith(suffixes) and path.rpartition(".")[0] in stems]


def split_folders(folder: Location) -> dict[str, str]:
    """The split that each sub-folder's name stands for, where it stands for one."""
    named = {name: split_of(name) for name in visible_children(folder)}
    splits = {name: split for name, split in named.items() if split and (folder / name).is_dir()}
    # Without a plain `train`, `val` or `test` beside it, `train_station` is just a place.
    return splits if any(map(is_split, splits)) else {}


def wholly_split(folder: Location) -> dict[str, str]:
    """A folder's split folders, provided that no image lies outside them."""
    splits = split_folders(folder)
    rest = (name for name in visible_children(folder) if name not in splits)
    return {} if not splits or any(is_image(name) or (folder / name).is_dir() for name in rest) else splits
