"""Items that are rows of Parquet files."""

import threading
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from factory.errors import InputError
from factory.sources.fetching import Item, gone
from factory.storage import Entry, Location

BATCH_ROWS = 32  # Arrow cannot read over 2 GB of a nested column at once, and a row group may hold more
_ONE_AT_A_TIME = threading.Lock()  # else several threads would each load the same group


@contextmanager
def _opened(file: Location) -> Iterator[pq.ParquetFile]:
    try:
        with file.open() as stream:
            yield pq.ParquetFile(stream, pre_buffer=file.is_remote)
    except (pa.ArrowInvalid, OSError) as error:
        # Arrow reports much damage as a bare OSError. The storage's own have a number, or name the file.
        if getattr(error, "errno", None) or str(file) in str(error):
            raise
        raise InputError(f"{file} is not a whole Parquet file ({error}); copy it again") from None


def read_schema(file: Location) -> pa.Schema:
    with _opened(file) as parquet:
        return parquet.schema_arrow


def distinct_values(file: Location, column: str) -> set[str]:
    with _opened(file) as parquet:
        return set(map(str, parquet.read([column], use_threads=False)[column].unique().to_pylist()))


def list_rows(folder: Location, file: Entry, columns: list[str]) -> Iterator[tuple[Entry, dict[str, Any]]]:
    """Each row's small columns, and its place as the path of an entry."""
    with _opened(folder / file.path) as parquet:
        count = parquet.metadata.num_rows
        batches = parquet.iter_batches(columns=columns, use_threads=False)
        rows = (row for batch in batches for row in batch.to_pylist()) if columns else [{}] * count
        for number, row in enumerate(rows):
            yield (
                Entry(f"{number} {file.stamp} {file.path}", file.size // count, f"{file.stamp}:{number}"),
                row,
            )


@dataclass(frozen=True)
class ParquetRows:
    folder: Location
    columns: tuple[str, ...]

    def row(self, item: Item) -> dict[str, Any]:
        number, stamp, path = item["place"].split(" ", 2)
        file = self.folder / path
        try:
            with _ONE_AT_A_TIME:
                starts = _starts(file, stamp)
                group = bisect_right(starts, int(number)) - 1
                table = _group(file, stamp, group, self.columns)
        except FileNotFoundError:
            raise gone(file) from None
        return table.slice(int(number) - starts[group], 1).to_pylist()[0]


@lru_cache(1024)
def _starts(file: Location, stamp: str) -> list[int]:
    with _opened(file) as parquet:
        metadata = parquet.metadata
    return [0, *accumulate(metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))]


@lru_cache(2)
def _group(file: Location, stamp: str, group: int, columns: tuple[str, ...]) -> pa.Table:
    with _opened(file) as parquet:
        return pa.Table.from_batches(parquet.iter_batches(BATCH_ROWS, [group], columns, use_threads=False))
