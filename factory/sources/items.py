"""The table of a source's items, which the driver plans with and workers get rows of."""

import itertools
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from factory.errors import Reject
from factory.sources.layout import Index, Listed
from factory.sources.listing import is_included
from factory.sources.reader import digest

SCHEMA = pa.schema(
    {
        "source_id": pa.string(),
        "split": pa.string(),
        "size": pa.int64(),
        "stamp": pa.string(),
        "mask": pa.string(),
        "annotations": pa.large_binary(),
        "width": pa.int64(),
        "height": pa.int64(),
        "place": pa.string(),
        # Null unless the item is known to be broken.
        "reason": pa.string(),
        "detail": pa.string(),
    }
)
_ROWS_AT_ONCE = 10_000
_POOL = pa.system_memory_pool()  # Arrow's own starts by clearing huge pages, which takes up to 25 ms


def item_batches(index: Index, split: str, signature: str, include: str | None) -> Iterator[pa.RecordBatch]:
    """One split's items by `source_id`. Sorting them here spares two copies of all annotations."""
    included = (row for row in index.rows if is_included(row.source_id, include))
    wanted = iter(
        included if index.is_sorted else sorted(included, key=lambda row: _printable(row.source_id))
    )
    while items := [_item(row, split, signature, index) for row in itertools.islice(wanted, _ROWS_AT_ONCE)]:
        columns = zip(zip(*items, strict=True), SCHEMA.types, strict=True)
        yield pa.record_batch([pa.array(*column, memory_pool=_POOL) for column in columns], schema=SCHEMA)


def _item(row: Listed, split: str, signature: str, index: Index) -> tuple[Any, ...]:
    files = [entry for entry in (row.image, row.mask) if entry]
    source_id, problem = _printable(row.source_id), row.problem
    if source_id != row.source_id:
        problem = Reject("bad_name", "its name is not UTF-8; rename it")
    mask = row.mask and _printable(row.mask.path)
    reason, detail = (problem.reason, _printable(problem.detail)) if problem else (None, None)
    state = repr((signature, [entry.stamp for entry in files], mask, row.width, row.height, reason))
    state += repr(row.place) if index.decoder else ""
    place = row.place and _printable(row.place)
    annotations = row.annotations_json()
    stamp = digest(state.encode(), annotations)[:24]
    size = sum(entry.size for entry in files)
    return source_id, split, size, stamp, mask, annotations, row.width, row.height, place, reason, detail


def _printable(text: str) -> str:
    """File names may hold bytes that are no text, which Arrow refuses."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
