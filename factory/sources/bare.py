"""A bare folder of images."""

import logging

from factory.errors import InputError
from factory.settings.data import InputSettings
from factory.sources.fetching import Files
from factory.sources.layout import Index, Listed, Part
from factory.sources.listing import LABEL_FOLDERS, is_image, is_included, is_split, is_video, split_of

log = logging.getLogger(__name__)


def index_frames(part: Part, settings: InputSettings, role: str) -> Index:
    """Unless the recipe names the format, masks and held-out splits are not taken for frames."""
    folder, members = part.images, part.members
    files = [entry for path, entry in part.files().items() if is_included(path, settings.include)]
    entries = [entry for entry in files if is_image(entry.path)]
    if members is not None:
        entries = [entry for entry in entries if entry.path in members]
    elif settings.format is None:
        if videos := [entry.path for entry in files if is_video(entry.path)]:
            if len(videos) >= len(entries):  # the images are then likely its covers
                raise InputError(f"{role}.path: {folder} holds videos and images; set {role}.format to one")
            log.warning("%s is left out; %s.format=video reads the videos instead", folder / videos[0], role)
        for inner in sorted({entry.path.rpartition("/")[0] for entry in entries}):
            if any(map(_is_apart, inner.split("/"))):
                raise InputError(
                    f"{role}.path: {folder / inner} looks like labels or a held-out split among the frames; "
                    f"point to a folder of frames alone, or set {role}.format=images to take every image"
                )
    return Index(fetcher=Files(folder), rows=(Listed(entry.path, entry) for entry in entries))


def _is_apart(name: str) -> bool:
    return name.lower() in LABEL_FOLDERS or (is_split(name) and split_of(name) != "train")
