"""Writing and reading one Parquet shard."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from factory.columns import IMAGE, Column
from factory.release.schema import row_schema
from factory.storage import Location

Row = dict[str, Any]
# Dataset viewers load a whole row group at a time.
GROUP_ROWS = 100
GROUP_BYTES = 32 << 20


class ShardWriter:
    """Collects rows in a temporary file, so that the store only ever sees a whole shard."""

    def __init__(self, further: Sequence[Column] = ()) -> None:
        self._schema = row_schema(further)
        self._pictures = [field.name for field in self._schema if field.type == IMAGE]

    def __enter__(self) -> Self:
        self._file = tempfile.TemporaryFile()
        self._parquet = pq.ParquetWriter(
            self._file,
            self._schema,
            use_dictionary=False,
            write_statistics=["id", "source_id", "origin"],
        )
        self.rows = 0
        self._group: list[Row] = []
        self._group_bytes = 0
        return self

    def __exit__(self, *error: object) -> None:
        with self._file, suppress(OSError):  # a full disk has been reported by now
            self._parquet.close()

    def add(self, row: Row) -> None:
        self.rows += 1
        self._group.append(row)
        self._group_bytes += sum(len(row[name]["bytes"]) for name in self._pictures if row.get(name))
        if len(self._group) >= GROUP_ROWS or self._group_bytes >= GROUP_BYTES:
            self._flush()

    def add_stored(self, shard: Location, keys: list[str]) -> None:
        """Add the rows of these items from another shard, without taking them apart."""
        self._flush()
        wanted, waiting = pa.array(keys), self._schema.empty_table()
        for group in _groups(shard):
            waiting = pa.concat_tables([waiting, group.filter(pc.is_in(item_keys(group), wanted))])
            # Else years of deletions would leave ever more groups of ever fewer rows.
            if len(waiting) >= GROUP_ROWS / 2 or waiting.nbytes >= GROUP_BYTES / 2:
                self._write(waiting)
                waiting = self._schema.empty_table()
        self._write(waiting)

    def _write(self, rows: pa.Table) -> None:
        if len(rows):
            self.rows += len(rows)
            self._parquet.write_table(rows)

    def store(self, place: Callable[[str], Location]) -> tuple[str, int]:
        """Put the shard where `place` says for its checksum; return that and its size."""
        self._flush()
        self._parquet.close()
        self._file.seek(0)
        sha256 = hashlib.file_digest(self._file, "sha256").hexdigest()
        self._file.seek(0)
        with place(sha256).writer() as stream:
            shutil.copyfileobj(self._file, stream, 1 << 20)
        return sha256, self._file.tell()

    def _flush(self) -> None:
        if self._group:
            self._parquet.write_table(pa.Table.from_pylist(self._group, self._schema))
        self._group, self._group_bytes = [], 0


def item_keys(rows: pa.Table) -> pa.ChunkedArray:
    """The key of the item that each row was made from."""
    return pc.list_element(pc.split_pattern(rows["id"], "-"), 0)


def count_rows(shard: Location) -> int:
    with shard.open() as stream:
        return int(pq.ParquetFile(stream).metadata.num_rows)


def read_rows(shard: Location, columns: list[str] | None = None) -> Iterator[Row]:
    for group in _groups(shard, columns):
        yield from group.to_pylist()


def rows_at(shard: Location, numbers: list[int], columns: list[str] | None = None) -> Iterator[Row]:
    """Only the groups that hold these rows are read."""
    with shard.open() as stream:
        file, first = pq.ParquetFile(stream, pre_buffer=shard.is_remote), 0
        for group in range(file.num_row_groups):
            length = file.metadata.row_group(group).num_rows
            if inside := [number - first for number in numbers if first <= number < first + length]:
                yield from file.read_row_group(group, columns, use_threads=False).take(inside).to_pylist()
            first += length


def _groups(shard: Location, columns: list[str] | None = None) -> Iterator[pa.Table]:
    with shard.open() as stream:
        file = pq.ParquetFile(stream, pre_buffer=shard.is_remote)
        for group in range(file.num_row_groups):
            yield file.read_row_group(group, columns, use_threads=False)
