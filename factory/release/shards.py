"""Writing and reading one Parquet shard."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Iterator
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from factory.release.schema import ROWS
from factory.storage import Location

Row = dict[str, Any]
# Dataset viewers load a whole row group at a time.
GROUP_ROWS = 100
GROUP_BYTES = 32 << 20


class ShardWriter:
    """Collects rows in a temporary file, so that the store only ever sees a whole shard."""

    def __enter__(self) -> Self:
        self._file = tempfile.TemporaryFile()
        self._parquet = pq.ParquetWriter(
            self._file, ROWS, use_dictionary=False, write_statistics=["id", "source_id", "origin"]
        )
        self._group: list[Row] = []
        self._group_bytes = 0
        return self

    def __exit__(self, *error: object) -> None:
        self._parquet.close()
        self._file.close()

    def add(self, row: Row) -> None:
        self._group.append(row)
        self._group_bytes += len(row["image"]["bytes"])
        if len(self._group) >= GROUP_ROWS or self._group_bytes >= GROUP_BYTES:
            self._flush()

    def store(self, place: Callable[[str], Location]) -> tuple[str, int]:
        """Put the shard where `place` says for its checksum; return that and its size."""
        self._flush()
        self._parquet.close()
        self._file.seek(0)
        sha256 = hashlib.file_digest(self._file, "sha256").hexdigest()
        self._file.seek(0)
        with place(sha256).writer() as stream:
            shutil.copyfileobj(self._file, stream)
        return sha256, self._file.tell()

    def _flush(self) -> None:
        if self._group:
            self._parquet.write_table(pa.Table.from_pylist(self._group, ROWS))
        self._group, self._group_bytes = [], 0


def read_rows(shard: Location, columns: list[str] | None = None) -> Iterator[Row]:
    with shard.open() as stream:
        file = pq.ParquetFile(stream)
        for group in range(file.num_row_groups):
            yield from file.read_row_group(group, columns).to_pylist()
