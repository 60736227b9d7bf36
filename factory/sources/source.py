"""Opening a source: its layout, classes and items, without reading any image."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa

from factory.errors import InputError
from factory.labels.model import BACKGROUND, VOID, Category
from factory.settings.data import ClassSettings, InputSettings, SourceSettings
from factory.sources.bare import index_frames
from factory.sources.classes import ClassTable, build_class_table
from factory.sources.coco_instances import index_instances
from factory.sources.coco_panoptic import index_panoptic
from factory.sources.credits import read_documents
from factory.sources.detect import find_parts, panoptic_folder
from factory.sources.fetching import Files
from factory.sources.items import SCHEMA, item_batches
from factory.sources.layout import Index, Part, leave_out
from factory.sources.masks import index_masks
from factory.sources.parquet import index_parquet
from factory.sources.reader import Reader, SplitReader, digest
from factory.sources.releases import index_release
from factory.sources.video import index_video
from factory.sources.voc import index_voc_boxes, index_voc_masks
from factory.sources.yolo import index_yolo
from factory.storage import locate

MAX_ITEMS = 30_000_000  # a column of their hashes stays within the 2 GB that Arrow can index


@dataclass(frozen=True)
class Source:
    """`items` has one row per item, sorted by `split`; that and `source_id` identify it.

    `kinds` are the labels that it has, out of semantic, boxes, instances and panoptic.
    """

    format: str
    categories: tuple[Category, ...]
    kinds: frozenset[str]
    credits: dict[str, Any]
    items: pa.Table
    reader: Reader
    listed_names: frozenset[str]  # of all its classes, before any renaming


@contextmanager
def _without_collection() -> Iterator[None]:
    """A listing makes millions of objects and no cycles, which the collector would visit again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collection()
def open_source(
    settings: InputSettings,
    classes: ClassSettings,
    *,
    role: str = "source",
    labelled: bool = True,
    known: Sequence[Category] = (),
) -> Source:
    """Open the recipe section named `role`; with `labelled` false, only for its frames.

    The ids of the `known` categories, those of earlier releases, keep their meaning.
    """
    labelled = labelled and settings.format != "images"
    parts = find_parts(settings, role, labelled=labelled)
    indexes = {part.split: _index(part, settings, role, labelled=labelled) for part in parts}
    # A split that withholds its labels would pass for one without objects.
    if withheld := [part for part in parts if indexes[part.split].lacks_labels]:
        if withheld == parts:
            raise InputError(
                f"{role}.path: no image in {parts[0].images} has labels; see that their names match"
            )
        for part in withheld:
            leave_out(f"the {part.split} split of {role}.path")
            del indexes[part.split]
    filters = settings if labelled and isinstance(settings, SourceSettings) else SourceSettings()
    table = build_class_table(
        # Ids follow the training split's order of classes, whichever other splits there are.
        (found for split in sorted(indexes, key="train".__ne__) for found in indexes[split].classes),
        classes.map,
        keep=filters.classes,
        others=VOID if filters.others == "void" else BACKGROUND,
        known=known,
        role=role,
    )
    splits = {split: _split_reader(index, table) for split, index in indexes.items()}
    batches = (
        batch
        for split in sorted(indexes)
        for batch in item_batches(indexes[split], split, splits[split].signature, settings.include)
    )
    items = pa.Table.from_batches(batches, SCHEMA)
    _check_usable(items, parts, settings, role)

    ids = sorted({(found.name, table.scene[found], table.published[found]) for found in table.scene})
    decisive = (ids, table.names, sorted(table.things), filters.drop_empty, settings.label_frame)
    fingerprint = digest(repr(decisive).encode())
    kinds = [index.kinds for index in indexes.values()]
    credits = {key: value for index in indexes.values() for key, value in index.credits.items()}
    if role == "source" and (documents := read_documents(locate(str(settings.path)))):
        credits["documents"] = credits.get("documents", {}) | documents
    return Source(
        format=parts[0].format,
        categories=table.categories,
        kinds=frozenset.intersection(*kinds),
        credits=credits,
        items=items,
        listed_names=frozenset(found.name for found in table.scene),
        reader=Reader(
            splits,
            table.names,
            table.things,
            filters.drop_empty,
            settings.label_frame,
            fingerprint,
            gray_only=role == "target",
        ),
    )


def _index(part: Part, settings: InputSettings, role: str, *, labelled: bool) -> Index:
    blobs = settings.instances == "blobs"
    if part.coco and not labelled:
        return Index(
            fetcher=Files(part.images), rows=part.coco.rows(part.images, {}), credits=part.coco.credits
        )
    if part.coco and part.coco.is_panoptic:
        return index_panoptic(part.coco, part.images, panoptic_folder(part.coco.file))
    if part.coco:
        return index_instances(part.coco, part.images)
    match part.format, labelled:
        case "video", _:
            return index_video(part, settings.every)
        case "release", _:
            return index_release(part, labelled=labelled)
        case "parquet", _:
            return index_parquet(part, settings, role, labelled=labelled)
        case "yolo", True:
            return index_yolo(part)
        case "voc_boxes", True:
            return index_voc_boxes(part)
        case "voc_masks", True:
            return index_voc_masks(part, blobs=blobs)
        case "masks", True if part.labels and part.class_list:
            return index_masks(part.images, part.labels, part.class_list, blobs=blobs)
    return index_frames(part, settings, role)


def _split_reader(index: Index, table: ClassTable) -> SplitReader:
    meaning = (type(index.parser).__name__, vars(index.parser), [asdict(found) for found in index.classes])
    return SplitReader(
        fetcher=index.fetcher,
        parser=index.parser,
        scene_ids={str(found.id): table.scene[found] for found in index.classes},
        published_ids={str(found.id): table.published[found] for found in index.classes},
        signature=digest(repr(meaning).encode()),
    )


def _check_usable(items: pa.Table, parts: Sequence[Part], settings: InputSettings, role: str) -> None:
    folders = ", ".join(dict.fromkeys(str(part.images) for part in parts))
    if not len(items):
        if settings.include:
            raise InputError(f"{role}.include: no image in {folders} matches {settings.include!r}")
        raise InputError(f"{role}.path: there are no images in {folders}")
    if len(items) > MAX_ITEMS:
        raise InputError(
            f"{role}.path has over {MAX_ITEMS:,} images; divide it among outputs with {role}.include"
        )
    if not items["reason"].null_count:
        first = f"{items['source_id'][0]}: {items['detail'][0]}"
        raise InputError(f"no item of {role}.path is usable ({first}); check {role}.path and {role}.images")
