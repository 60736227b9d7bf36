"""Which layout a path holds, and where its splits are. Nothing is guessed between several candidates."""

import logging
from collections import defaultdict
from dataclasses import dataclass, replace

from factory.errors import InputError
from factory.settings.data import InputSettings
from factory.sources.class_list import HOW_TO_LIST
from factory.sources.coco_file import CocoFile, NotCoco
from factory.sources.listing import (
    LABEL_FOLDERS,
    SPLIT_WORD,
    UNSPLIT,
    child_named,
    is_image,
    split_folders,
    split_of,
    visible_children,
)
from factory.storage import Location, locate

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Part:
    """One split of a source. `labels` is its mask folder or JSON file."""

    format: str
    images: Location
    labels: Location | None = None
    class_list: Location | None = None
    coco: CocoFile | None = None
    split: str = UNSPLIT
    # The split as the source spells it, such as `val2017`.
    spelling: str = ""


def find_parts(settings: InputSettings, role: str, *, labelled: bool) -> list[Part]:
    """The splits of the one layout at `settings.path`, each with its image folder."""
    if settings.path is None:
        raise InputError(f"set {role}.path to a folder or an annotation file")
    path = locate(settings.path)
    if not path.exists():
        raise InputError(f"{role}.path: {path} does not exist")
    images = None if settings.images is None else locate(settings.images)
    if images and not images.is_dir():
        raise InputError(f"{role}.images: {images} is not a folder")

    if path.is_file():
        if not path.name.lower().endswith(".json"):
            raise InputError(f"{role}.path: {path} is neither a folder nor a COCO JSON file")
        parts = [_json_part(path)]
        if settings.format not in (None, "images", parts[0].format):
            raise InputError(f"{role}.format is {settings.format}, but {path} is {parts[0].format}")
    elif settings.format == "images" or (settings.format is None and not labelled):
        parts, images = _frame_parts(images or path), None
    else:
        parts = _labelled_parts(path, settings.format, role)
        if not parts:
            _refuse_unread_labels(path, role)
            parts, images = _frame_parts(images or path), None

    if labelled and any(part.coco and part.coco.is_annotated for part in parts):
        # A split that withholds its labels would pass for one without objects.
        withheld = [part for part in parts if part.coco and not part.coco.is_annotated]
        parts = [part for part in parts if part not in withheld]
        for part in withheld:
            _leave_out(part.labels)
    splits = [part.split for part in parts]
    if len(set(splits)) < len(splits):
        names = ", ".join(part.spelling for part in parts if splits.count(part.split) > 1)
        raise InputError(f"{role}.path: {names} in {path} name the same split; point to one of them")
    return [replace(part, images=_image_folder(part, images, role, alone=len(parts) == 1)) for part in parts]


def panoptic_folder(file: Location) -> Location:
    stem = file.name.rpartition(".")[0]
    for folder in (file.parent / stem, file.parent / "panoptic", file.parent.parent / stem):
        if folder.is_dir():
            return folder
    raise InputError(f"{file} has no folder of panoptic PNGs; put them in {file.parent / stem}")


def _labelled_parts(folder: Location, format: str | None, role: str) -> list[Part]:
    """The one labelled layout in a folder or in its split folders; none if there is none."""
    candidates = _layouts_in(folder, format)
    by_split = []
    unlabelled = []
    for name, split in split_folders(folder).items():
        inside = _layouts_in(folder / name, format)
        if inside:
            by_split += [replace(part, split=split, spelling=name) for part in _only(inside, folder, role)]
        elif SPLIT_WORD.fullmatch(name):
            unlabelled.append(name)
    if by_split:
        if len({part.format for part in by_split}) > 1:
            candidates += [[part] for part in by_split]
        else:
            candidates.append(by_split)
        for name in unlabelled:
            _leave_out(folder / name)
    if not candidates and format:
        raise InputError(f"{role}.format is {format}, but {folder} holds no such layout")
    return _only(candidates, folder, role) if candidates else []


def _leave_out(split: Location | None) -> None:
    log.warning("%s holds no labels, and is left out", split)


def _only(candidates: list[list[Part]], folder: Location, role: str) -> list[Part]:
    if len(candidates) > 1:
        described = (
            " + ".join(str(part.labels).removeprefix(f"{folder}/") for part in parts)
            + f" ({parts[0].format})"
            for parts in candidates
        )
        remedy = f"point {role}.path to one, or set {role}.format"
        raise InputError(
            f"{role}.path: {folder} holds several sets of labels: {', '.join(described)}; {remedy}"
        )
    return candidates[0]


def _layouts_in(folder: Location, format: str | None) -> list[list[Part]]:
    layouts = [] if format == "masks" else _json_layouts(folder)
    masks = child_named(folder, "masks")
    if masks and format in (None, "masks"):
        class_list = child_named(folder, "classes.txt")
        if class_list is None and split_of(folder.name):
            class_list = child_named(folder.parent, "classes.txt")
        if class_list:
            layouts.append(_mask_parts(child_named(folder, "images") or folder / "images", masks, class_list))
        elif not layouts:
            raise InputError(f"{folder} has no classes.txt; {HOW_TO_LIST}")
    return [parts for parts in layouts if format in (None, parts[0].format)]


def _mask_parts(images: Location, masks: Location, class_list: Location) -> list[Part]:
    splits = _wholly_split(masks)
    if not splits:
        return [Part("masks", images, masks, class_list)]
    for name in split_folders(images).keys() - splits.keys():
        _leave_out(images / name)
    return [
        Part("masks", images / name, masks / name, class_list, split=split, spelling=name)
        for name, split in splits.items()
    ]


def _json_layouts(folder: Location) -> list[list[Part]]:
    """Files whose names differ only in a split, like `instances_train.json`, make up one layout."""
    families: dict[tuple[str, str], list[Part]] = defaultdict(list)
    for place in filter(None, (folder, child_named(folder, "annotations"))):
        for name in visible_children(place):
            if name.lower().endswith(".json") and (place / name).is_file():
                try:
                    part = _json_part(place / name)
                except NotCoco:
                    continue
                families[part.format, str(place / SPLIT_WORD.sub("*", name, count=1))].append(part)
    return [
        parts if len(parts) == 1 else [replace(p, split=split_of(p.spelling) or UNSPLIT) for p in parts]
        for parts in families.values()
    ]


def _json_part(file: Location) -> Part:
    coco = CocoFile(file)
    word = SPLIT_WORD.search(file.name)
    format = "coco_panoptic" if coco.is_panoptic else "coco"
    return Part(format, file.parent, file, coco=coco, spelling=word[0] if word else "")


def _frame_parts(folder: Location) -> list[Part]:
    top = child_named(folder, "images") or folder
    return [
        Part("images", child_named(top / name, "images") or top / name, split=split, spelling=name)
        for name, split in _wholly_split(top).items()
    ] or [Part("images", top)]


def _refuse_unread_labels(folder: Location, role: str) -> None:
    """Labels in another layout would otherwise be lost without a word."""
    top = child_named(folder, "images") or folder
    for place in dict.fromkeys((folder, top, *(top / name for name in split_folders(top)))):
        names = visible_children(place)
        stems = {name.rpartition(".")[0] for name in names if is_image(name)}
        for name in names:
            stem, _, suffix = name.rpartition(".")
            is_sidecar = suffix.lower() in ("txt", "xml") and stem in stems
            if is_sidecar or suffix.lower() == "json" or name.lower() in LABEL_FOLDERS:
                raise InputError(
                    f"{role}.path: {place / name} looks like labels, but is neither COCO JSON nor images/ + "
                    f"masks/ + classes.txt; convert it, or set {role}.format=images to go without labels"
                )


def _wholly_split(folder: Location) -> dict[str, str]:
    """A folder's split folders, provided that no image lies outside them."""
    splits = split_folders(folder)
    rest = (name for name in visible_children(folder) if name not in splits)
    return {} if not splits or any(is_image(name) or (folder / name).is_dir() for name in rest) else splits


def _image_folder(part: Part, given: Location | None, role: str, *, alone: bool) -> Location:
    if part.coco:
        return _folder_of_listed_images(part, part.coco, given, role)
    if given and part.spelling and (given / part.spelling).is_dir():
        return given / part.spelling
    if given and not alone:
        raise InputError(f"{role}.images: the source has splits, so {given} needs a folder {part.spelling}")
    if not given and not part.images.is_dir():
        raise InputError(f"{part.images} does not exist; set {role}.images")
    return given or part.images


def _folder_of_listed_images(part: Part, coco: CocoFile, given: Location | None, role: str) -> Location:
    home = coco.file.parent
    roots = [home, home.parent] if home.name.lower() == "annotations" else [home]
    bases = [given] if given else [*roots, *filter(None, (child_named(root, "images") for root in roots))]
    places = bases
    if part.spelling:
        own = [base / part.spelling for base in bases]
        places = [*bases, *own, *(folder / "images" for folder in own)]
    names = coco.some_image_names()
    found = [place for place in places if place.is_dir() and any((place / name).is_file() for name in names)]
    if len(found) == 1:
        return found[0]
    if given:
        return given
    if found:
        problem = f"are in several folders: {', '.join(map(str, found))}"
    else:
        problem = f"such as {names[0]} are not beside it" if names else "have no relative path"
    raise InputError(f"the images of {coco.file} {problem}; set {role}.images")
