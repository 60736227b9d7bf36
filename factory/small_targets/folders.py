"""Where a data set of small targets keeps its frames and masks, as such sets are usually shipped."""

import re
from dataclasses import replace

from factory.errors import InputError
from factory.settings.data import InputSettings
from factory.sources.detect import find_parts
from factory.sources.layout import Part
from factory.sources.listing import holds_images, visible_children
from factory.storage import Location, locate

FRAMES = re.compile(r"(.*[_ -])?(images?|imgs?|frames)", re.I)
MASKS = re.compile(r"(.*[_ -])?(masks?|labels?|gt|annotations?)", re.I)
MASK_FILE = re.compile(r".*[_-](mask|pixels0|gt)\.\w+", re.I)


def find_frames(settings: InputSettings, role: str) -> list[Part]:
    """A part for each split folder, with its folder of masks as `labels`."""
    if settings.format == "masks":
        settings = replace(settings, format=None)
    if settings.path and not settings.images and len(named := _folders(locate(settings.path), FRAMES)) == 1:
        settings = replace(settings, images=str(named[0]))
    parts = find_parts(settings, role, labelled=False)
    if parts[0].format not in ("images", "video"):
        raise InputError(
            f"{role}.path: small targets are read from a folder of frames, or from images/ and masks/, "
            f"and {settings.path} is {parts[0].format}"
        )
    return [replace(part, labels=_masks_of(part, settings, role)) for part in parts]


def home_of(frames: Location, settings: InputSettings) -> Location:
    """The folder in which masks and lists lie beside the frames' folder, or else that folder itself."""
    return frames.parent if settings.images or FRAMES.fullmatch(frames.name) else frames


def _masks_of(part: Part, settings: InputSettings, role: str) -> Location | None:
    nested = part.images.name == part.spelling  # as in images/train
    frames = part.images.parent if nested else part.images
    if (home := home_of(frames, settings)) == frames:
        return None
    found = [folder / part.spelling if nested else folder for folder in _folders(home, MASKS)]
    found = [masks for masks in found if holds_images(masks)]
    if len(found) > 1:
        raise InputError(f"{role}.path: {found[0]} and {found[1]} both look like masks; move one away")
    return found[0] if found else None


def _folders(parent: Location, pattern: re.Pattern[str]) -> list[Location]:
    named = (parent / name for name in visible_children(parent) if pattern.fullmatch(name))
    return [folder for folder in named if folder.is_dir()]
