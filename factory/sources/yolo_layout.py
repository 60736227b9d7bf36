"""Where a YOLO data set keeps its splits and class names."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from factory.errors import InputError
from factory.sources.class_list import class_list_in, read_lines, read_names
from factory.sources.coco_file import inside_path
from factory.sources.layout import Part, leave_out, paired_parts
from factory.sources.listing import child_named, is_image, list_files, split_of, visible_children
from factory.sources.yolo import is_label_file
from factory.storage import Location
from factory.yaml_text import parse_yaml

YAML = (".yaml", ".yml")


def yolo_layouts(folder: Location) -> list[list[Part]]:
    """One for each `data.yaml`; without any, the folder's own if it has text labels and a list of names."""
    if configs := _configs(folder):
        return [config_parts(file, config) for file, config in configs.items()]
    images = child_named(folder, "images") or folder
    labels = child_named(folder, "labels") or images
    if not _has_labels(labels, beside_images=labels == images):
        return []
    above = [folder.parent] if split_of(folder.name) else []
    if inherited := [_described(file, config) for place in above for file, config in _configs(place).items()]:
        return [paired_parts(replace(part, images=images, labels=labels)) for part in inherited]
    listed = next(filter(None, map(class_list_in, (folder, labels, *above))), None)
    return [paired_parts(Part("yolo", images, labels, names=read_names(listed)))] if listed else []


def read_config(file: Location) -> dict[str, Any] | None:
    """None for a YAML file that is something else."""
    content = parse_yaml(file.read(), file)
    if not isinstance(content, dict):
        return None
    content = {str(key).lower(): value for key, value in content.items()}
    return content if "names" in content else None


def config_parts(file: Location, config: dict[str, Any]) -> list[Part]:
    root = file.parent
    parts: list[Part] = []
    for key, value in config.items():
        if not (split := split_of(key)) or value in ("", "null", "~"):
            continue
        places = [_find(root, config, entry) for entry in (value if isinstance(value, list) else [value])]
        found = [place for place in places if place]
        if len(found) < len(places):
            if split == "train":
                raise InputError(f"{file}: `{key}: {value}` is not in {root}; keep this file beside the data")
            leave_out(f"`{key}` of {file}")
            continue
        part = replace(_described(file, config), split=split, spelling=key)
        if len(found) == 1 and found[0].is_dir():
            part = replace(part, images=found[0], labels=_labels_of(root, found[0]))
        else:
            part = replace(part, members=frozenset(name for place in found for name in _members(root, place)))
        if part.members is None and not _has_labels(part.labels or root, beside_images=False):
            leave_out(part.images)
        elif not any(
            (p.images, p.members) == (part.images, part.members) for p in parts
        ):  # `val` may be `train`
            parts.append(part)
    if not parts:
        raise InputError(
            f"{file} names no folder of labelled images; add a line such as `train: images/train`"
        )
    return parts


def _configs(folder: Location) -> dict[Location, dict[str, Any]]:
    files = (folder / name for name in visible_children(folder) if name.lower().endswith(YAML))
    # Another program's file may be broken, or in a dialect of its own.
    likely = (file for file in files if file.is_file() and b"names" in file.read().lower())
    return {file: config for file in likely if (config := read_config(file))}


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
    shortest = min(2, len(steps)) if len(steps) > 1 and steps[-1].lower() == "images" else 1
    endings = (inside_path("/".join(steps[first:])) for first in range(len(steps) - shortest + 1))
    return (ending for ending in endings if ending)


def _find(root: Location, config: dict[str, Any], entry: object) -> Location | None:
    base = config.get("path")
    whole = f"{base}/{entry}" if base and not str(entry).startswith("/") else str(entry)
    places = (root if ending == "." else root / ending for ending in _endings(whole.rstrip("/\\")))
    return next((place for place in places if place.exists()), None)


def _labels_of(root: Location, images: Location) -> Location:
    inside = str(images).removeprefix(str(root))
    mirrored = root / "/labels/".join(f"{inside}/".rsplit("/images/", 1)).strip("/") if inside else root
    return mirrored if mirrored.is_dir() else images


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
    if not beside_images:
        return any(is_label_file(entry.path) for entry in folder.walk())
    names = visible_children(folder)
    stems = {name.rpartition(".")[0] for name in names if is_image(name)}
    return any(is_label_file(name) and name[:-4] in stems for name in names)
