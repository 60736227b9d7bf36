"""A bare folder of images."""

from factory.errors import InputError
from factory.settings.data import InputSettings
from factory.sources.fetching import Files
from factory.sources.layout import Index, Listed, Part
from factory.sources.listing import LABEL_FOLDERS, SPLIT_WORD, is_included, list_images, split_of
from factory.sources.pairing import stem_of


def index_frames(part: Part, settings: InputSettings, role: str) -> Index:
    """Unless the recipe names the format, masks and held-out splits are not taken for frames."""
    folder, members = part.images, part.members
    entries = [entry for entry in list_images(folder) if is_included(entry.path, settings.include)]
    if members is not None:
        entries = [entry for entry in entries if entry.path in members or stem_of(entry.path) in members]
    elif settings.format is None:
        for inner in sorted({entry.path.rpartition("/")[0] for entry in entries}):
            if any(map(_is_apart, inner.split("/"))):
                raise InputError(
                    f"{role}.path: {folder / inner} looks like labels or a held-out split among the frames; "
                    f"point to a folder of frames alone, or set {role}.format=images to take every image"
                )
    return Index(fetcher=Files(folder), rows=(Listed(entry.path, entry) for entry in entries))


def _is_apart(name: str) -> bool:
    return name.lower() in LABEL_FOLDERS or (bool(SPLIT_WORD.fullmatch(name)) and split_of(name) != "train")
