"""Arrow tables in files, and on their way to workers."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from factory.storage import Location


def read_table(file: Location, columns: list[str] | None = None) -> pa.Table:
    with file.open() as stream:
        # `pre_buffer` joins neighbouring reads, each of which is a request to an object store.
        return pq.ParquetFile(stream, pre_buffer=file.is_remote).read(columns, use_threads=False)


def read_kept(file: Location) -> pa.Table | None:
    """A table that can be done without: None if it is missing, or if a power cut has emptied it."""
    with suppress(FileNotFoundError, pa.ArrowInvalid):
        return read_table(file)
    return None


def write_table(file: Location, table: pa.Table) -> None:
    with file.writer() as stream:
        pq.write_table(table, stream, row_group_size=65536)


def value_counts(values: pa.ChunkedArray) -> dict[str, int]:
    return dict(sorted((entry["values"], entry["counts"]) for entry in pc.value_counts(values).to_pylist()))


@dataclass(frozen=True)
class Packed:
    """A table, compressed, since the driver holds the items of all units at once."""

    data: bytes

    @classmethod
    def of(cls, table: pa.Table, rows: NDArray[np.int64]) -> Packed:
        """`rows` ascend."""
        # `take` joins all of a column's chunks first, so it gets only the stretch that it needs.
        part = table.slice(rows[0], rows[-1] - rows[0] + 1).take(rows - rows[0])
        sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="zstd")
        with pa.ipc.new_stream(sink, part.schema, options=options) as writer:
            writer.write_table(part)
        return cls(sink.getvalue().to_pybytes())

    def rows(self) -> list[dict[str, Any]]:
        return pa.ipc.open_stream(self.data).read_all().to_pylist()
