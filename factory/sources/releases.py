"""One of this program's releases, as a source."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from factory.labels.derive import from_boxes, from_segments
from factory.labels.idmaps import replace_ids
from factory.labels.model import BACKGROUND, VOID, Labels
from factory.release.manifest import Release, open_release
from factory.release.rows import decode_labels
from factory.release.schema import MODEL_LABELLED
from factory.sources.classes import SourceClass
from factory.sources.fetching import Fetcher, Item
from factory.sources.layout import Index, Listed, Parsed, Parser, Part, RawLabels
from factory.sources.listing import VARIANT, list_files
from factory.sources.parquet_rows import ParquetRows, list_rows
from factory.storage import Location

LABELS = ("semantic", "objects", "panoptic", "segments")


def release_parts(path: Location) -> list[Part]:
    release = open_release(path)
    release.require_whole()
    return [
        Part("release", release.folder, release.folder, split=split) for split in release.manifest.splits()
    ]


def index_release(part: Part, *, labelled: bool) -> Index:
    release = open_release(part.images)
    manifest, rows = release.manifest, _rows(release, part.split)
    fetcher = _Rows(ParquetRows(release.folder / "data", ("image", *LABELS) if labelled else ("image",)))
    index = Index(fetcher=fetcher, rows=rows, credits=manifest.credits, is_sorted=True)
    if not labelled:
        return index
    classes = [SourceClass(category.id, category.name, category.isthing) for category in manifest.categories]
    return replace(
        index, parser=RowParser(manifest.ignore_id), classes=classes, kinds=frozenset(manifest.labels)
    )


def _rows(release: Release, split: str) -> Iterator[Listed]:
    """Real frames stay out: their labels are a model's, and another release would not say what they are."""
    folder = release.folder / "data"
    files = list_files(folder)
    columns = ["source_id", "variant", "origin", "width", "height"]
    for shard in (shard for shard in release.manifest.shards if shard.split == split):
        for entry, row in list_rows(folder, files[shard.path.removeprefix("data/")], columns):
            if row["origin"] != MODEL_LABELLED:
                name = f"{row['source_id']}{VARIANT}{row['variant']}" if row["variant"] else row["source_id"]
                yield Listed(name, entry, width=row["width"], height=row["height"], place=entry.path)


@dataclass(frozen=True)
class _Rows(Fetcher):
    rows: ParquetRows

    def fetch(self, item: Item) -> tuple[bytes, bytes]:
        row = self.rows.row(item)
        return row.pop("image")["bytes"], msgspec.msgpack.encode(row)


@dataclass(frozen=True)
class RowParser(Parser):
    ignore_id: int

    def parse(self, raw: RawLabels, class_ids: Container[str]) -> Parsed:
        stored = decode_labels(msgspec.msgpack.decode(raw.mask), self.ignore_id)

        def build(ids: Mapping[str, int], things: Container[int]) -> Labels:
            new = {BACKGROUND: BACKGROUND, VOID: VOID} | {int(old): id for old, id in ids.items()}
            labels = from_boxes(
                replace(found, category_id=new[found.category_id]) for found in stored.objects
            )
            if stored.semantic is None or stored.panoptic is None:
                return labels
            segments = (
                replace(found, category_id=new[found.category_id]) for found in stored.panoptic.segments
            )
            panoptic = from_segments(stored.panoptic.ids, segments, things).panoptic
            return Labels(replace_ids(stored.semantic, new, np.uint16), labels.objects, panoptic)

        return Parsed(raw.sizes[0], build)
