"""What a release's rows hold, from a bounded sample of its shards."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from factory.imaging import decode_image
from factory.metrics.metric import SIZES, size_index
from factory.release.manifest import Release
from factory.release.rows import decode_row
from factory.release.schema import MODEL_LABELLED
from factory.release.shards import rows_at
from factory.release.tables import read_table
from factory.report.looks import look
from factory.report.pictures import Example
from factory.seeds import evenly
from factory.storage import Location

MOST_SHARDS, MOST_ROWS = 32, 10_000
WORST, LOOKS, LOOKED_SHARDS = 4, 60, 6


@dataclass(frozen=True)
class Survey:
    """`sizes` counts each category's objects, or its regions if it has none, in `rows` of the release."""

    rows: int
    sizes: dict[int, list[int]]
    worst: list[Example]
    looks: list[list[float]]


def survey(release: Release) -> Survey:
    manifest = release.manifest
    count = min(MOST_SHARDS, -(-MOST_ROWS * len(manifest.shards) // manifest.counts.rows))
    files = [release.folder / manifest.shards[number].path for number in evenly(len(manifest.shards), count)]
    regions = [
        f"{kind}.list.element.{name}" for kind in ("objects", "segments") for name in ("category_id", "area")
    ]
    tables = list(
        release.folder.each(
            lambda file: read_table(file, ["source_id", "origin", "candidate", "scores", *regions]), files
        )
    )
    synthetic = [np.flatnonzero(pc.not_equal(table["origin"], MODEL_LABELLED)) for table in tables]

    lowest: dict[str, tuple[float, int, int]] = {}  # of each source image
    for place, (table, rows) in enumerate(zip(tables, synthetic, strict=True)):
        own = table.take(rows)
        for name, score, row in zip(
            own["source_id"].to_pylist(), _own_scores(own), rows.tolist(), strict=True
        ):
            lowest[name] = min(lowest.get(name, (score, place, row)), (score, place, row))
    worst = [
        _example(release, files[place], row, score) for score, place, row in sorted(lowest.values())[:WORST]
    ]
    looked = evenly(len(files), LOOKED_SHARDS)
    looks = [
        look(decode_image(row["image"]["bytes"]))
        for place in looked
        for row in rows_at(files[place], synthetic[place][: 4 * LOOKS // len(looked) : 4].tolist(), ["image"])
    ]
    return Survey(sum(map(len, tables)), _sizes(pa.concat_tables(tables)), worst, looks)


def _own_scores(rows: pa.Table) -> list[float]:
    """Infinite for a row that was kept without scoring."""
    pairs = zip(rows["scores"].to_pylist(), rows["candidate"].to_pylist(), strict=True)
    return [scores[candidate] if scores else np.inf for scores, candidate in pairs]


def _example(release: Release, file: Location, number: int, score: float) -> Example:
    (row,) = rows_at(file, [number])
    example = Example.of(decode_row(row, release.manifest.ignore_id))
    example.score = score if score < np.inf else None
    return example


def _sizes(rows: pa.Table) -> dict[int, list[int]]:
    counts: dict[int, list[int]] = {}
    for kind in ("segments", "objects"):
        regions = pc.list_flatten(rows[kind])
        own: dict[int, list[int]] = defaultdict(lambda: [0] * len(SIZES))
        sizes = size_index(pc.struct_field(regions, "area").to_numpy())
        for category_id, size in zip(pc.struct_field(regions, "category_id").to_pylist(), sizes, strict=True):
            own[category_id][size] += 1
        counts |= own
    return counts
