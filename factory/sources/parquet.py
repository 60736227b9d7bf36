"""Parquet with an image column, as Hugging Face's `datasets` writes it."""

import json
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import pyarrow as pa

from factory.errors import InputError, Reject
from factory.sources.class_list import HOW_TO_LIST, class_list_in, read_names
from factory.sources.classes import SourceClass
from factory.sources.coco_file import inside_path
from factory.sources.coco_instances import InstanceParser, instance_kinds
from factory.sources.fetching import Fetcher, Item
from factory.sources.layout import Index, Listed, Part
from factory.sources.listing import SPLIT_WORD, UNSPLIT, child_named, list_files, split_of, visible_children
from factory.sources.masks import mask_kinds, read_legend
from factory.sources.pairing import stem_of
from factory.sources.parquet_rows import ParquetRows, list_rows, read_schema
from factory.storage import Location

log = logging.getLogger(__name__)
IMAGE_COLUMNS = ("image", "img", "pixel_values")
MASK_COLUMNS = ("semantic", "mask", "label", "annotation", "segmentation")
CLASS_FIELDS = ("category_id", "category", "categories", "label")


def parquet_layouts(folder: Location) -> list[list[Part]]:
    """Files are split by the word in their name, as in `data/train-00000-of-00002.parquet`."""
    for place in filter(None, (folder, child_named(folder, "data"))):
        names = [name for name in visible_children(place) if is_parquet(name)]
        if names and _column(read_schema(place / names[0]), IMAGE_COLUMNS):
            splits = {
                name: ((word := SPLIT_WORD.search(name)) and split_of(word[0])) or UNSPLIT for name in names
            }
            members = {split: frozenset(n for n in names if splits[n] == split) for split in splits.values()}
            listed = class_list_in(folder)
            return [[Part("parquet", place, place, listed, split=s, members=m) for s, m in members.items()]]
    return []


def is_parquet(name: str) -> bool:
    return name.lower().endswith(".parquet")


def index_parquet(part: Part, *, labelled: bool, blobs: bool) -> Index:
    first = part.images / min(part.members or ())
    schema = read_schema(first)
    if (image := _column(schema, IMAGE_COLUMNS)) is None:
        raise InputError(f"{first} has no column of image files; name it `image`")
    mask = _column(schema, MASK_COLUMNS) if labelled else None
    has_objects = labelled and "objects" in schema.names
    if mask and has_objects:
        log.warning("%s has masks and objects; its `%s` column is left out", first, mask)
        mask = None
    fetcher = _Cells(ParquetRows(part.images, (image, mask) if mask else (image,)))
    columns = [f"{image}.path"] * pa.types.is_struct(schema.field(image).type) + ["objects"] * has_objects
    rows = list(_rows(part, image, columns))
    if has_objects:
        return _with_objects(Index(fetcher=fetcher, rows=(), is_sorted=True), rows, schema, part)
    index = Index(fetcher=fetcher, rows=[row for row, _ in rows], is_sorted=True)
    if mask is None:
        return index
    if part.class_list is None:
        raise InputError(f"{first} has masks, but no classes.txt beside it; {HOW_TO_LIST}")
    parser, classes = read_legend(part.class_list, blobs=blobs)
    return replace(index, parser=parser, classes=classes, kinds=mask_kinds(blobs))


def _column(schema: pa.Schema, names: tuple[str, ...]) -> str | None:
    """The first of these that holds files."""
    for field in (field for name in names for field in schema if field.name.lower() == name):
        kind = field.type
        kind = (
            kind.field("bytes").type
            if pa.types.is_struct(kind) and kind.get_field_index("bytes") >= 0
            else kind
        )
        if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
            return str(field.name)
    return None


def _rows(part: Part, image: str, columns: list[str]) -> Iterator[tuple[Listed, list[dict[str, Any]]]]:
    """A row is known by its image's name, or if that is missing or repeated, by its place."""
    files = [entry for path, entry in sorted(list_files(part.images).items()) if path in (part.members or ())]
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
            lists = {field: values for field, values in objects.items() if isinstance(values, list)}
            objects = [
                dict(zip(lists, values, strict=False)) for values in zip(*lists.values(), strict=False)
            ]
        is_usable = name and counts[name] == 1 and inside_path(name)
        yield Listed(is_usable or place, entry, place=entry.path), objects


def _with_objects(
    index: Index, rows: list[tuple[Listed, list[dict[str, Any]]]], schema: pa.Schema, part: Part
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
    names = names or _declared_names(schema) or (read_names(part.class_list) if part.class_list else {})
    if total and not names:
        raise InputError(
            f"{part.images}: its objects' classes have no names; list them in classes.txt, from id 0"
        )
    dense = 0 < total <= 2 * shaped
    classes = [SourceClass(id, name, True) for id, name in names.items()]
    return replace(
        index, rows=listed, parser=InstanceParser(dense), classes=classes, kinds=instance_kinds(dense)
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
