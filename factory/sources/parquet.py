"""Parquet with an image column, as Hugging Face's `datasets` writes it."""

import json
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import pyarrow as pa

from factory.errors import InputError, Reject
from factory.settings.data import InputSettings
from factory.sources.class_list import HOW_TO_LIST, class_list_in, read_names
from factory.sources.classes import SourceClass
from factory.sources.coco_file import inside_path
from factory.sources.coco_instances import (
    TELLING_BOXES,
    instance_kinds,
    is_dense,
    parser_of_boxes,
    unclear_boxes,
)
from factory.sources.fetching import Fetcher, Item
from factory.sources.layout import Index, Listed, Part
from factory.sources.listing import SPLIT_WORD, UNSPLIT, child_named, split_of, visible_children
from factory.sources.masks import mask_kinds, read_legend
from factory.sources.pairing import stem_of
from factory.sources.parquet_rows import ParquetRows, distinct_values, list_rows, read_schema
from factory.storage import Location

log = logging.getLogger(__name__)
IMAGE_COLUMNS = ("image", "img", "pixel_values")
MASK_COLUMNS = ("semantic", "mask", "label", "annotation", "segmentation")
_UNREAD = re.compile(r"b?box(es)?|annotations?|masks|segmentations?", re.I)
CLASS_FIELDS = ("category_id", "category", "categories", "label")


def parquet_layouts(folder: Location) -> list[list[Part]]:
    """Files are split by the word in their name, as in `data/train-00000-of-00002.parquet`."""
    for place in filter(None, (folder, child_named(folder, "data"))):
        names = [name for name in visible_children(place) if is_parquet(name)]
        if any(_holds_images(place / name) for name in names):
            members: dict[str, set[str]] = defaultdict(set)
            for name in names:
                word = SPLIT_WORD.search(re.sub(r"^(dev|eval)\b", "val", name, flags=re.I))
                members[split_of(word[0]) or UNSPLIT if word else UNSPLIT].add(name)
            whole = Part("parquet", place, place, class_list_in(folder))
            return [[replace(whole, split=split, members=frozenset(own)) for split, own in members.items()]]
    return []


def _holds_images(file: Location) -> bool:
    with suppress(InputError):
        return _column(read_schema(file), IMAGE_COLUMNS) is not None
    return False


def is_parquet(name: str) -> bool:
    return name.lower().endswith(".parquet")


def index_parquet(part: Part, settings: InputSettings, role: str, *, labelled: bool) -> Index:
    first, *others = (part.images / name for name in sorted(part.members or ()))
    schema, blobs = read_schema(first), settings.instances == "blobs"
    for file, own in zip(others, part.images.each(read_schema, others), strict=True):
        if own != schema:
            raise InputError(f"{file} has other columns than {first}; keep one table in a folder")
    if (image := _column(schema, IMAGE_COLUMNS)) is None:
        raise InputError(f"{first} has no column of image files; name it `image`")
    mask = _column(schema, MASK_COLUMNS) if labelled else None
    has_objects = labelled and "objects" in schema.names
    unread = [name for name in schema.names if _UNREAD.fullmatch(name)] if not (mask or has_objects) else []
    if "split" in schema.names:
        _refuse_mixed_splits([first, *others])
    if labelled and unread:
        raise InputError(
            f"{first}: `{unread[0]}` looks like labels; gather `bbox` and `category` in a column `objects`, "
            f"or set {role}.format=images to go without them"
        )
    if mask and has_objects:
        log.warning("%s has masks and objects; its `%s` column is left out", first, mask)
        mask = None
    fetcher = _Cells(ParquetRows(part.images, (image, mask) if mask else (image,)))
    columns = [f"{image}.path"] * pa.types.is_struct(schema.field(image).type) + ["objects"] * has_objects
    try:
        rows = list(_rows(part, image, columns))
        if has_objects:
            _check_boxes([found for _, objects in rows for found in objects], settings.boxes, role, first)
            index = Index(fetcher=fetcher, rows=(), is_sorted=True)
            return _with_objects(index, rows, schema, part, settings.boxes)
    except TypeError, ValueError, KeyError, AttributeError:
        raise InputError(
            f"{first}: each of its `objects` needs a `bbox` of four numbers and a `category`"
        ) from None
    index = Index(fetcher=fetcher, rows=[row for row, _ in rows], is_sorted=True)
    if mask is None:
        return index
    if part.class_list is None:
        raise InputError(f"{first} has masks, but no classes.txt beside it; {HOW_TO_LIST}")
    parser, classes = read_legend(part.class_list, blobs=blobs)
    return replace(index, parser=parser, classes=classes, kinds=mask_kinds(blobs))


def _refuse_mixed_splits(files: list[Location]) -> None:
    """These files are about to become one split."""
    seen: set[str] = set()
    for file in files:
        if len(seen := seen | distinct_values(file, "split")) > 1:
            raise InputError(
                f"{file}: its `split` column would mix {' and '.join(sorted(seen))}; "
                "write a file for each, named like train.parquet"
            )


def _column(schema: pa.Schema, names: tuple[str, ...]) -> str | None:
    """The first of these that holds files."""
    for field in (field for name in names for field in schema if field.name.lower() == name):
        kind = field.type
        kind = (
            kind.field("bytes").type
            if pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0
            else kind
        )
        if kind in (pa.binary(), pa.large_binary(), pa.binary_view()):
            return str(field.name)
    return None


def _rows(part: Part, image: str, columns: list[str]) -> Iterator[tuple[Listed, list[dict[str, Any]]]]:
    """A row is known by its image's name, or if that is missing or repeated, by its place."""
    files = [entry for path, entry in sorted(part.files().items()) if path in (part.members or ())]
    found = [
        (
            (row.get(image) or {}).get("path"),
            f"{stem_of(file.path)}/{number:06d}",
            entry,
            row.get("objects") or [],
        )
        for file in files
        for number, (entry, row) in enumerate(list_rows(part.images, file, columns))
    ]
    counts = Counter(name for name, *_ in found)
    for name, place, entry, objects in found:
        if isinstance(objects, dict):  # a list for each field
            lists = {
                field: values for field, values in objects.items() if values and isinstance(values, list)
            }
            objects = [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]
        is_usable = name and counts[name] == 1 and inside_path(name)
        yield Listed(is_usable or place, entry, place=entry.path), objects


def _check_boxes(objects: list[dict[str, Any]], order: str | None, role: str, table: Location) -> None:
    """Nothing in such a table says what their numbers are."""
    boxed = [found for found in objects if not found.get("segmentation") or found.get("bbox")]
    ordered = [left < right and top < bottom for left, top, right, bottom in (o["bbox"] for o in boxed)]
    if order is None and all(ordered) and len(boxed) >= TELLING_BOXES:
        raise unclear_boxes(role, table)


def _with_objects(
    index: Index,
    rows: list[tuple[Listed, list[dict[str, Any]]]],
    schema: pa.Schema,
    part: Part,
    order: str | None,
) -> Index:
    used, total, shaped, listed = set(), 0, 0, []
    for row, objects in rows:
        for found in objects:
            found["category_id"] = next((found[name] for name in CLASS_FIELDS if name in found), None)
            used.add(found["category_id"])
            total, shaped = total + 1, shaped + bool(found.get("segmentation"))
        listed.append(
            row._replace(annotations=[msgspec.Raw(msgspec.json.encode(found)) for found in objects])
        )
    names: dict[Any, str] = {name: name for name in sorted(id for id in used if isinstance(id, str))}
    names = (
        names
        or _declared_names(schema)
        or (read_names(part.class_list, from_zero=True) if part.class_list else {})
    )
    if total and not names:
        raise InputError(
            f"{part.images}: its objects' classes have no names; list them in classes.txt, from id 0"
        )
    dense = is_dense(shaped, total)
    classes = [SourceClass(id, name, True) for id, name in names.items()]
    return replace(
        index,
        rows=listed,
        lacks_labels=not total,
        parser=parser_of_boxes(order)(dense),
        classes=classes,
        kinds=instance_kinds(dense),
    )


def _declared_names(schema: pa.Schema) -> dict[int, str]:
    """Those of the objects' ClassLabel, at whatever depth this version of `datasets` has put it."""
    declared = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    pending = [declared.get("info", {}).get("features", {}).get("objects")]
    while pending:
        if isinstance(feature := pending.pop(), dict):
            if feature.get("_type") == "ClassLabel":
                return dict(enumerate(feature["names"]))
            pending += [value for name, value in feature.items() if name in (*CLASS_FIELDS, "feature")]
        elif isinstance(feature, list):
            pending += feature
    return {}


@dataclass(frozen=True)
class _Cells(Fetcher):
    rows: ParquetRows

    def fetch(self, item: Item) -> tuple[bytes, bytes]:
        row, files = self.rows.row(item), []
        for column in self.rows.columns:
            if not (data := row[column]["bytes"] if isinstance(row[column], dict) else row[column]):
                raise Reject("unreadable", f"its `{column}` cell holds no file; embed the files in the table")
            files.append(data)
        return files[0], b"".join(files[1:])
