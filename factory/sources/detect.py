"""Which layout a path holds, and where its splits are. Nothing is guessed between several candidates."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

from factory.errors import InputError
from factory.release.manifest import is_release
from factory.settings.data import InputSettings
from factory.sources.class_list import CLASS_LISTS, HOW_TO_LIST, class_list_in
from factory.sources.coco_file import CocoFile, NotCoco
from factory.sources.layout import Part, leave_out, paired_parts
from factory.sources.listing import (
    LABEL_FOLDERS,
    SPLIT_WORD,
    UNSPLIT,
    child_named,
    holds_images,
    is_image,
    is_split,
    is_video,
    list_files,
    sidecars,
    split_folders,
    split_of,
    visible_children,
    wholly_split,
)
from factory.sources.parquet import is_parquet, parquet_layouts
from factory.sources.releases import release_parts
from factory.sources.voc import voc_layouts
from factory.sources.yolo_layout import YAML, config_parts, read_config, yolo_layouts
from factory.storage import Location, locate

_LABEL_FILES = re.compile(r"data\.ya?ml|_(annotations|classes)\..*|metadata\.(jsonl|csv)")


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
        parts = _file_parts(path, role)
        if settings.format not in (None, "images", parts[0].format):
            raise InputError(f"{role}.format is {settings.format}, but {path} is {parts[0].format}")
    elif settings.format in (None, "release") and is_release(path):
        parts = release_parts(path)
    elif settings.format in ("images", "video") or (settings.format is None and not labelled):
        parts, images = _frame_parts(images or path, settings.format), None
    else:
        parts = _labelled_parts(path, settings.format, role)
        if not parts:
            parts, images = _frame_parts(images or path, None), None
            _refuse_unread_labels(path, parts, role)

    if labelled and any(part.coco and part.coco.is_annotated for part in parts):
        # A split that withholds its labels would pass for one without objects.
        withheld = [part for part in parts if part.coco and not part.coco.is_annotated]
        parts = [part for part in parts if part not in withheld]
        for part in withheld:
            leave_out(part.labels)
    splits = [part.split for part in parts]
    if len(set(splits)) < len(splits):
        names = ", ".join(part.spelling for part in parts if splits.count(part.split) > 1)
        raise InputError(f"{role}.path: {names} in {path} name the same split; point to one of them")
    return [replace(part, images=_image_folder(part, images, role, alone=len(parts) == 1)) for part in parts]


def _file_parts(file: Location, role: str) -> list[Part]:
    name, alone = file.name.lower(), frozenset({file.name})
    if name.endswith(".json"):
        return [_json_part(file)]
    if name.endswith(YAML) and (config := read_config(file)):
        return config_parts(file, config)
    if is_parquet(name):
        return [Part("parquet", file.parent, file, class_list_in(file.parent), members=alone)]
    if is_video(name):
        return [Part("video", file.parent, members=alone)]
    if is_image(name):
        return [Part("images", file.parent, members=alone)]
    raise InputError(
        f"{role}.path: {file} is neither a folder nor a COCO JSON, data.yaml, Parquet file, image or video"
    )


def panoptic_folder(file: Location) -> Location:
    stem = file.name.rpartition(".")[0]
    for folder in (file.parent / stem, file.parent / "panoptic", file.parent.parent / stem):
        if folder.is_dir():
            return folder
    raise InputError(f"{file} has no folder of panoptic PNGs; put them in {file.parent / stem}")


def _labelled_parts(folder: Location, format: str | None, role: str) -> list[Part]:
    """The one labelled layout in a folder or in its split folders; none if there is none."""
    named = split_folders(folder)
    inside = {name: _layouts_in(folder / name, format) for name in named}
    by_split = [
        replace(part, split=named[name], spelling=name)
        for name, layouts in inside.items()
        for part in (_only(layouts, folder, role) if layouts else ())
    ]
    formats = {part.format for part in by_split}
    candidates = _layouts_in(folder, format, has_splits=bool(by_split or wholly_split(folder)))
    if formats == {"yolo"} and any(parts[0].format == "yolo" for parts in candidates):
        by_split = []  # its data.yaml has named the splits
    if by_split:
        candidates += [[part] for part in by_split] if len(formats) > 1 else [by_split]
        for name in (name for name, layouts in inside.items() if not layouts and is_split(name)):
            leave_out(folder / name)
    if not candidates and format:
        raise InputError(f"{role}.format is {format}, but {folder} holds no such layout")
    return _only(candidates, folder, role) if candidates else []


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


def _layouts_in(folder: Location, format: str | None, *, has_splits: bool = False) -> list[list[Part]]:
    """If it `has_splits` that were searched by themselves, those are not searched again from above."""

    def wanted(family: str) -> bool:
        return format is None or format.startswith(family)

    layouts = _json_layouts(folder) if wanted("coco") else []
    if wanted("masks") and (masks := child_named(folder, "masks")):
        class_list = class_list_in(folder) or (
            class_list_in(folder.parent) if split_of(folder.name) else None
        )
        if class_list:
            images = child_named(folder, "images") or folder / "images"
            layouts.append(paired_parts(Part("masks", images, masks, class_list)))
    if not layouts:  # these are often lesser copies, left beside the labels that they were made from
        layouts += yolo_layouts(folder, described_only=has_splits) if wanted("yolo") else ()
        layouts += voc_layouts(folder, format) if wanted("voc") and not has_splits else ()
        layouts += parquet_layouts(folder) if wanted("parquet") else ()
    if not layouts and wanted("masks") and child_named(folder, "masks"):
        raise InputError(f"{folder} has no classes.txt; {HOW_TO_LIST}")
    return [parts for parts in layouts if format in (None, parts[0].format)]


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


def _frame_parts(folder: Location, format: str | None) -> list[Part]:
    """Without a format, a folder's videos or tables count only if it has no images."""
    top = child_named(folder, "images") or folder
    if format in (None, "images") and not holds_images(top):
        if tables := parquet_layouts(folder):
            return tables[0]
        format = format or ("video" if any(map(is_video, list_files(top))) else None)
    format = format or "images"
    return [
        Part(format, child_named(top / name, "images") or top / name, split=split, spelling=name)
        for name, split in wholly_split(top).items()
    ] or [Part(format, top)]


def _refuse_unread_labels(folder: Location, frames: list[Part], role: str) -> None:
    """Labels in another layout would otherwise be lost without a word."""
    top = child_named(folder, "images") or folder
    near = dict.fromkeys((folder, top, *(top / name for name in split_folders(top))))
    names = ((place, name) for place in near for name in visible_children(place))
    found = [
        place / name
        for place, name in names
        if name.lower() in LABEL_FOLDERS or name.lower().endswith(".json")
    ]
    for place, files in _listings(folder, [part.images for part in frames]):
        found[:0] = [place / path for path in sidecars(files, (".txt", ".xml"))[:1]]
        found += [
            place / path
            for path in files
            if _LABEL_FILES.fullmatch(name := path.rpartition("/")[2].lower()) or name in CLASS_LISTS
        ]
    if found:
        raise InputError(
            f"{role}.path: {found[0]} looks like labels, but in no layout that is known here; point to the "
            f"data set's own folder, give YOLO's a data.yaml, or set {role}.format=images to go without them"
        )


def _listings(folder: Location, apart: list[Location]) -> Iterator[tuple[Location, Collection[str]]]:
    """All files below a folder. Those `apart` get listings of their own, which serve their index too."""
    is_above = folder not in apart and any(map(folder.holds, apart))
    yield folder, (files := list_files(folder, nested=not is_above))
    for name in visible_children(folder) if is_above else ():
        if name not in files:
            yield from _listings(folder / name, apart)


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
