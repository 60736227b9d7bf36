"""Opening a source: its layout, classes and items, without reading any image."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa

from factory.errors import InputError
from factory.inputs.kinds import index_input
from factory.labels.model import BACKGROUND, VOID, Category
from factory.memory import without_collection
from factory.settings.data import ClassSettings, InputSettings, SourceSettings
from factory.sources.classes import ClassTable, build_class_table
from factory.sources.credits import read_documents
from factory.sources.items import SCHEMA, item_batches
from factory.sources.layout import Index
from factory.sources.listing import listing_once
from factory.sources.reader import Reader, SplitReader, digest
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


@without_collection()
@listing_once()
def open_source(
    settings: InputSettings,
    classes: ClassSettings,
    *,
    role: str = "source",
    labelled: bool = True,
    colour: bool = False,
    known: Sequence[Category] = (),
) -> Source:
    """Open the recipe section named `role`; with `labelled` false, only for its frames.

    The ids of the `known` categories, those of earlier releases, keep their meaning. A target has to
    be gray, unless its sensor sees `colour`.
    """
    labelled = labelled and settings.format != "images"
    indexes = index_input(settings, role, labelled=labelled, colour=colour)
    first = next(iter(indexes.values()))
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
    _check_usable(items, indexes.values(), settings, role)

    ids = sorted({(found.name, table.scene[found], table.published[found]) for found in table.scene})
    decisive = (ids, table.names, sorted(table.things), filters.drop_empty, settings.label_frame)
    fingerprint = digest(repr(decisive).encode(), *(f"{c.name} {c.type}".encode() for c in first.columns))
    kinds = [index.kinds for index in indexes.values()]
    credits = {key: value for index in indexes.values() for key, value in index.credits.items()}
    if role == "source" and (documents := read_documents(locate(str(settings.path)))):
        credits["documents"] = credits.get("documents", {}) | documents
    return Source(
        format=first.format,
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
            gray_only=role == "target" and not colour,
            columns=first.columns,
        ),
    )


def _split_reader(index: Index, table: ClassTable) -> SplitReader:
    meaning = (type(index.parser).__name__, vars(index.parser), [asdict(found) for found in index.classes])
    return SplitReader(
        fetcher=index.fetcher,
        parser=index.parser,
        scene_ids={str(found.id): table.scene[found] for found in index.classes},
        published_ids={str(found.id): table.published[found] for found in index.classes},
        signature=digest(repr((*meaning, index.decoder) if index.decoder else meaning).encode()),
        decoder=index.decoder,
    )


def _check_usable(items: pa.Table, indexes: Iterable[Index], settings: InputSettings, role: str) -> None:
    folders = ", ".join(dict.fromkeys(str(index.folder or settings.path) for index in indexes))
    if not len(items):
        if settings.include:
            raise InputError(f"{role}.include: no image in {folders} matches {settings.include!r}")
        raise InputError(f"{role}.path: there are no images in {folders}; for meshes, set source.kind=mesh")
    if len(items) > MAX_ITEMS:
        raise InputError(
            f"{role}.path has over {MAX_ITEMS:,} images; divide it among outputs with {role}.include"
        )
    if not items["reason"].null_count:
        first = f"{items['source_id'][0]}: {items['detail'][0]}"
        raise InputError(f"no item of {role}.path is usable ({first}); check {role}.path and {role}.images")
