"""Checking a release against its manifest, and its labels against its pixels."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factory.errors import Reject
from factory.labels.idmaps import present_ids
from factory.labels.model import BACKGROUND, VOID
from factory.labels.panoptic import segment_extents
from factory.release.coco import CocoExport, Part
from factory.release.index import read_table
from factory.release.manifest import Manifest, Release, Shard
from factory.release.rows import decode_row
from factory.release.shards import Row, read_rows

THREADS = 4


def find_problems(release: Release) -> list[str]:
    """Each problem names its file; there are none in a sound release."""
    manifest = release.manifest
    with ThreadPoolExecutor(THREADS) as pool:
        found = pool.map(lambda shard: list(_shard_problems(release, shard)), manifest.shards)
        problems = [problem for shard_problems in found for problem in shard_problems]
    listed = {shard.path for shard in manifest.shards}
    stored = sorted(f"data/{entry.path}" for entry in (release.folder / "data").walk())
    problems += [f"{path}: not in the manifest" for path in stored if path not in listed]
    if not problems:  # the remaining checks take the shards as their reference
        problems += _count_problems(release)
        if "coco" in manifest.recipe["output"]["formats"]:
            problems += _coco_problems(CocoExport(release.folder, manifest))
    return problems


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
    try:
        sample = decode_row(row, manifest.ignore_id)
    except (Reject, ValueError) as error:
        yield f"cannot be decoded: {error}"
        return
    labels, (height, width) = sample.labels, (row["height"], row["width"])
    sizes = [
        sample.image.shape[:2],
        *(tuple(o["segmentation"]["size"]) for o in row["objects"] if o["segmentation"]),
    ]
    used = {instance.category_id for instance in labels.objects}
    if labels.semantic is not None:
        sizes.append(labels.semantic.shape)
        used |= set(present_ids(labels.semantic)) - {BACKGROUND, VOID}
    if labels.panoptic is not None:
        sizes.append(labels.panoptic.ids.shape)
        used |= {segment.category_id for segment in labels.panoptic.segments}
        stated = {segment["id"]: (tuple(segment["bbox"]), segment["area"]) for segment in row["segments"]}
        if segment_extents(labels.panoptic) != stated:
            yield "its segments differ from its panoptic map"
    if set(sizes) != {(height, width)}:
        yield f"its image and masks are not all {width}x{height}"
    if unknown := used - {category.id for category in manifest.categories}:
        yield f"the category ids {sorted(unknown)} are not in the manifest"
    boxes = np.array([instance.bbox for instance in labels.objects]).reshape(-1, 4)
    if (boxes < 0).any() or (boxes[:, :2] + boxes[:, 2:] > (width + 1e-6, height + 1e-6)).any():
        yield "a box lies outside the image"


def _count_problems(release: Release) -> Iterator[str]:
    counts = release.manifest.counts
    tables = [read_table(release.folder / shard.path, ["id", "variant"]) for shard in release.manifest.shards]
    rows = pa.concat_tables(tables)
    if pc.count_distinct(rows["id"]).as_py() != len(rows):
        yield "data: some row ids occur twice"
    written = pc.sum(pc.equal(rows["variant"], 0)).as_py()
    if (counts.rows, counts.written, counts.read) != (len(rows), written, written + counts.rejected):
        yield f"manifest.json: its counts differ from the shards' {len(rows)} rows of {written} items"
    try:
        if (rejected := len(read_table(release.folder / "rejects.parquet"))) != counts.rejected:
            yield f"rejects.parquet: {rejected} rows, but the manifest says {counts.rejected}"
    except (OSError, pa.ArrowException):
        yield "rejects.parquet: missing or damaged"


def _coco_problems(export: CocoExport) -> Iterator[str]:
    by_file: dict[tuple[str, str], list[Part]] = {}
    for part in export.parts():
        for kind in export.kinds:
            by_file.setdefault((export.file(part, kind), kind), []).append(part)
        for path, data in export.images(part) if export.loose_images else ():
            if not (export.folder / path).is_file() or (export.folder / path).read() != data:
                yield f"{path}: missing, or differs from {part.shard.path}"
    for (path, kind), parts in by_file.items():
        expected: dict[str, Any] = export.header(kind) | {"images": [], "annotations": []}
        for part in parts:
            for name, entries in export.documents(part)[kind].items():
                expected[name] += entries
        try:
            if json.loads((export.folder / path).read()) != expected:
                yield f"{path}: differs from the shards"
        except (FileNotFoundError, ValueError):
            yield f"{path}: missing or damaged"
