"""Checking a release against its manifest, and its labels against its pixels."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from factory.errors import Reject
from factory.exports import own_exports
from factory.exports.base import Part
from factory.labels.idmaps import extents, present_ids
from factory.labels.model import BACKGROUND, VOID
from factory.labels.rle import run_lengths
from factory.memory import without_collection
from factory.output.sharing import each_part
from factory.release.manifest import Manifest, Release, Shard
from factory.release.rows import decode_row
from factory.release.shards import Row, read_rows
from factory.release.tables import read_table


def find_problems(release: Release) -> list[str]:
    """Each problem names its file; there are none in a sound release."""
    problems = list(chain.from_iterable(each_part(partial(_part_problems, release), release)))
    listed = {shard.path for shard in release.manifest.shards}
    stored = sorted(f"data/{entry.path}" for entry in (release.folder / "data").walk())
    problems += [f"{path}: not in the manifest" for path in stored if path not in listed]
    if not problems:  # the remaining checks take the shards as their reference
        problems += _count_problems(release)
        with without_collection():
            problems += [problem for export in own_exports(release) for problem in export.problems(None)]
    return problems


def _part_problems(release: Release, part: Part) -> list[str]:
    """Of one shard, or else of the exported files that are made from it alone."""
    exported = (problem for export in own_exports(release) for problem in export.problems(part))
    return list(_shard_problems(release, part.shard)) or list(exported)


def _shard_problems(release: Release, shard: Shard) -> Iterator[str]:
    file = release.folder / shard.path
    if not file.is_file():
        yield f"{shard.path}: missing"
    elif file.sha256() != shard.sha256:
        yield f"{shard.path}: its checksum differs from the manifest's"
    else:
        rows = 0
        for row in read_rows(file):
            rows += 1
            yield from (f"{shard.path}: row {row['id']}: {fault}" for fault in _faults(row, release.manifest))
        if rows != shard.rows:
            yield f"{shard.path}: {rows} rows, but the manifest says {shard.rows}"


def _faults(row: Row, manifest: Manifest) -> Iterator[str]:
    masks = [found["segmentation"] for found in row["objects"] if found["segmentation"]]
    try:
        sample = decode_row(row | {"objects": []}, manifest.ignore_id)  # their masks need no unpacking
        for mask in masks:
            run_lengths(mask["counts"], *mask["size"])
    except (Reject, ValueError) as error:
        yield f"cannot be decoded: {error}"
        return
    labels, (height, width) = sample.labels, (row["height"], row["width"])
    sizes = [sample.image.shape[:2], *(tuple(mask["size"]) for mask in masks)]
    used = {found["category_id"] for found in row["objects"]}
    if labels.semantic is not None:
        sizes.append(labels.semantic.shape)
        used |= set(present_ids(labels.semantic)) - {BACKGROUND, VOID}
    if labels.panoptic is not None:
        sizes.append(labels.panoptic.ids.shape)
        used |= {segment.category_id for segment in labels.panoptic.segments}
        stated = {segment["id"]: (tuple(segment["bbox"]), segment["area"]) for segment in row["segments"]}
        if extents(labels.panoptic.ids) != stated:
            yield "its segments differ from its panoptic map"
    if set(sizes) != {(height, width)}:
        yield f"its image and masks are not all {width}x{height}"
    if unknown := used - {category.id for category in manifest.categories}:
        yield f"the category ids {sorted(unknown)} are not in the manifest"
    boxes = (found["bbox"] for found in row["objects"])
    if any(min(x, y, w, h) < 0 or x + w > width + 1e-6 or y + h > height + 1e-6 for x, y, w, h in boxes):
        yield "a box lies outside the image"


def _count_problems(release: Release) -> Iterator[str]:
    counts = release.manifest.counts
    tables = [read_table(release.folder / shard.path, ["id", "variant"]) for shard in release.manifest.shards]
    rows = pa.concat_tables(tables)
    if pc.count_distinct(rows["id"]).as_py() != len(rows):
        yield "data: some row ids occur twice"
    # Without a Python value to compare with, for which Arrow would load pandas.
    written = len(rows) - pc.sum(rows["variant"].cast(pa.bool_()), min_count=0).as_py()
    if (counts.rows, counts.written, counts.read) != (len(rows), written, written + counts.rejected):
        yield f"manifest.json: its counts differ from the shards' {len(rows)} rows of {written} items"
    try:
        if (rejected := len(read_table(release.folder / "rejects.parquet"))) != counts.rejected:
            yield f"rejects.parquet: {rejected} rows, but the manifest says {counts.rejected}"
    except OSError, pa.ArrowException:
        yield "rejects.parquet: missing or damaged"
