"""Where a YOLO data set keeps its splits and class names."""

import re
from collections.abc import Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import permutations
from typing import Any

from factory.errors import InputError
from factory.sources.class_list import class_list_in, read_names
from factory.sources.coco_file import inside_path
from factory.sources.layout import Part, leave_out, paired_parts
from factory.sources.listing import (
    child_named,
    is_image,
    is_split,
    list_files,
    sidecars,
    split_folders,
    split_of,
    visible_children,
)
from factory.sources.pairing import stem_of
from factory.sources.yolo import is_label_file
from factory.storage import Location
from factory.text import read_lines
from factory.yaml_text import parse_yaml

YAML = (".yaml", ".yml")
_LAST_IMAGES = re.compile(r"(.*/)?images(/.*)?", re.I)


def yolo_layouts(folder: Location, *, described_only: bool) -> list[list[Part]]:
    """One for each `data.yaml`; without any, the folder's own if it has text labels and a list of names."""
    if (configs := _configs(folder)) or described_only:
        return [config_parts(file, config) for file, config in configs.items()]
    images = child_named(folder, "images") or folder
    labels = child_named(folder, "labels") or images
    above = [folder.parent] if is_split(folder.name) else []
    inherited = [_described(file, config) for place in above for file, config in _configs(place).items()]
    places = (folder, labels, *(labels / name for name in split_folders(labels) if labels != folder), *above)
    listed = None if inherited else next(filter(None, map(class_list_in, places)), None)
    if not (inherited or listed) or not _has_labels(labels, beside_images=labels == images):
        return []
    wholes = [Part("yolo", folder, folder, names=read_names(listed, from_zero=True))] if listed else inherited
    lists = {stem_of(name): name for name in visible_children(folder) if name.lower().endswith(".txt")}
    if lists := {stem: name for stem, name in lists.items() if is_split(stem)}:  # as darknet and CVAT have
        return [_named_parts(replace(whole, images=folder, labels=folder), lists, folder) for whole in wholes]
    return [paired_parts(replace(whole, images=images, labels=labels)) for whole in wholes]


def read_config(file: Location) -> dict[str, Any] | None:
    """None for a YAML file that is something else."""
    content = parse_yaml(file.read(), file)
    content = {str(key).lower(): value for key, value in content.items()} if isinstance(content, dict) else {}
    if not any(map(is_split, content)):
        return None
    if "names" not in content and str(content.get("nc")).isdecimal() and not class_list_in(file.parent):
        raise InputError(f"{file} only counts its classes; name them, as in `names: [car, person]`")
    return content if "names" in content else None


def config_parts(file: Location, config: dict[str, Any]) -> list[Part]:
    return _named_parts(_described(file, config), config, file)


def _named_parts(whole: Part, config: Mapping[str, Any], origin: Location) -> list[Part]:
    root, parts, seen = whole.images, [], []
    for key, value in sorted(config.items(), key=lambda line: split_of(line[0]) != "train"):
        if not is_split(key) or value in ("", "null", "~") or value in seen:  # `val` may repeat `train`
            continue
        seen.append(value)
        places = [_find(root, config, entry) for entry in (value if isinstance(value, list) else [value])]
        part = replace(whole, split=str(split_of(key)), spelling=key)
        found = [place for place in places if place]
        if len(found) < len(places):
            if part.split == "train":
                raise InputError(
                    f"{origin}: `{key}: {value}` is not in {root}; keep this file beside the data"
                )
            leave_out(f"`{key}` of {origin}")
        elif len(found) == 1 and found[0].is_dir():
            parts.append(replace(part, images=found[0], labels=_labels_of(root, found[0])))
        else:
            parts.append(
                replace(part, members=frozenset(name for at in found for name in _members(root, at)))
            )
    for outer, inner in permutations((part for part in parts if part.members is None), 2):
        if outer.images.holds(inner.images):
            raise InputError(
                f"{origin}: `{inner.spelling}` lies within `{outer.spelling}`; give each its own folder"
            )
    if not parts:
        raise InputError(f"{origin} names no folder of images; add a line such as `train: images/train`")
    return parts


def _configs(folder: Location) -> dict[Location, dict[str, Any]]:
    configs = {}
    for name in visible_children(folder):
        if name.lower().endswith(YAML) and (folder / name).is_file():
            # Another program's file may be broken, or in a dialect of its own.
            with nullcontext() if name.lower().startswith("data") else suppress(InputError):
                configs[folder / name] = read_config(folder / name)
    return {file: config for file, config in configs.items() if config}


def _described(file: Location, config: dict[str, Any]) -> Part:
    names = config["names"]
    names = dict(enumerate(names)) if isinstance(names, list) else names
    if not isinstance(names, dict) or not all(
        str(k).isdecimal() and isinstance(v, str) for k, v in names.items()
    ):
        raise InputError(f"{file}: `names` is neither a list of names nor lines of `id: name`")
    origin = config.get("roboflow")
    return Part(
        "yolo",
        file.parent,
        file.parent,
        names=dict(sorted((int(id), name.strip()) for id, name in names.items())),
        boxes_only="kpt_shape" in config,
        credits={"info": {k: str(v) for k, v in origin.items()}} if isinstance(origin, dict) else {},
    )


def _endings(path: str) -> Iterator[str]:
    """A path may be another machine's, or start with `../`. Only its end counts, so none leads outside."""
    steps = path.replace("\\", "/").split("/")
    shortest = 2 if len(steps) > 1 and steps[-1].lower() == "images" and is_split(steps[-2]) else 1
    endings = (inside_path("/".join(steps[first:])) for first in range(len(steps) - shortest + 1))
    return (ending for ending in endings if ending)


def _find(root: Location, config: Mapping[str, Any], entry: object) -> Location | None:
    base = config.get("path")
    whole = f"{base}/{entry}" if base and not str(entry).startswith("/") else str(entry)
    places = (root if ending == "." else root / ending for ending in _endings(whole.rstrip("/\\")))
    return next((place for place in places if place.exists()), None)


def _labels_of(root: Location, images: Location) -> Location:
    """The folder that mirrors this one, with `labels` for the last `images`; or else itself."""
    match = _LAST_IMAGES.fullmatch(str(images).removeprefix(f"{root}/")) if images != root else None
    labels = match and child_named(root / match[1].rstrip("/") if match[1] else root, "labels")
    mirrored = labels / match[2][1:] if match and labels and match[2] else labels
    return mirrored if mirrored and mirrored.is_dir() else images


def _members(root: Location, place: Location) -> Iterator[str]:
    """The images that a folder holds or a text file lists, by their path below `root`."""
    if place.is_dir():
        prefix = f"{place}/".removeprefix(f"{root}/")
        yield from (prefix + path for path in list_files(place) if is_image(path))
        return
    files = list_files(root)
    for line in filter(None, read_lines(place)):
        yield next((ending for ending in _endings(line) if ending in files), inside_path(line) or line)


def _has_labels(folder: Location, *, beside_images: bool) -> bool:
    if beside_images:
        return bool(sidecars(list_files(folder), (".txt",)))
    return any(is_label_file(entry.path) for entry in folder.walk())
