"""Labelled frames in pieces that any worker can load: a release's shards, or a source's items."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from factory.errors import InputError, Reject
from factory.imaging import decode_turned
from factory.inputs.roles import fingerprint
from factory.labels.idmaps import replace_ids
from factory.labels.model import BACKGROUND, VOID, Labels
from factory.release.manifest import Manifest
from factory.release.rows import Row, decode_labels
from factory.release.shards import read_rows
from factory.sample import Sample
from factory.seeds import digest
from factory.sources import Reader
from factory.storage import Location

ITEMS_PER_PIECE = 128
Piece = Callable[[], Iterator[Sample]]


@dataclass(frozen=True, eq=False)
class Feed:
    """`name` is for messages, and `key` changes whenever the frames may have."""

    name: str
    key: str
    pieces: tuple[Piece, ...]
    sizes: tuple[int, ...]

    def __len__(self) -> int:
        return sum(self.sizes)

    def __iter__(self) -> Iterator[Sample]:
        for piece in self.pieces:
            yield from piece()


def source_feed(name: str, reader: Reader, items: pa.Table) -> Feed:
    """Rejected items are left out."""
    slices = (items.slice(start, ITEMS_PER_PIECE) for start in range(0, len(items), ITEMS_PER_PIECE))
    # A slice would bring the whole table along to a worker, and `take` of the whole joins all its chunks.
    tables = [part.take(np.arange(len(part))) for part in slices]
    key = digest(reader.fingerprint, fingerprint(items, "source_id", "stamp"))
    return Feed(name, key, tuple(partial(_items, reader, table) for table in tables), tuple(map(len, tables)))


def release_feed(
    manifest: Manifest, files: Mapping[str, Location], ids: Mapping[int, int] | None = None
) -> Feed:
    """The training split. `files` are by the shards' paths, and `ids` renumbers every category."""
    shards = [shard for shard in manifest.shards if shard.split == "train"]
    if not shards:
        raise InputError(f"the release has no train split to learn from, only {', '.join(manifest.splits())}")
    facts = [name.removeprefix("objects.") for name in manifest.columns if name.startswith("objects.")]
    decode = partial(_sample, manifest.ignore_id, manifest.kind.keeps_depth, facts)
    pieces = tuple(partial(_rows, files[shard.path], decode, ids) for shard in shards)
    key = digest([shard.sha256 for shard in shards], ids or {})
    return Feed("the release", key, pieces, tuple(shard.rows for shard in shards))


def _items(reader: Reader, items: pa.Table) -> Iterator[Sample]:
    for item in items.to_pylist():
        with suppress(Reject):
            yield reader.read(item)


def _sample(ignore_id: int, keep_depth: bool, facts: Sequence[str], row: Row) -> Sample:
    """Each object has the `facts` that its kind of source has published about it."""
    labels = decode_labels(row, ignore_id)
    if facts:
        pairs = zip(labels.objects, row["objects"], strict=True)
        known = (replace(found, facts={name: entry[name] for name in facts}) for found, entry in pairs)
        labels = replace(labels, objects=tuple(known))
    return Sample(row["source_id"], decode_turned(row["image"]["bytes"], keep_depth=keep_depth)[0], labels)


def _rows(
    shard: Location, decode: Callable[[Row], Sample], ids: Mapping[int, int] | None
) -> Iterator[Sample]:
    for sample in map(decode, read_rows(shard)):
        yield replace(sample, labels=_renumbered(sample.labels, ids)) if ids else sample


def _renumbered(labels: Labels, ids: Mapping[int, int]) -> Labels:
    """What training reads of the labels, under other category ids."""
    semantic = labels.semantic
    if semantic is not None:
        semantic = replace_ids(semantic, {BACKGROUND: BACKGROUND, VOID: VOID, **ids}, np.uint16)
    return Labels(
        semantic, tuple(replace(found, category_id=ids[found.category_id]) for found in labels.objects)
    )
