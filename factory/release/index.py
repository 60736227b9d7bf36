"""What has been made from each source item, so that a rerun reads only what has changed."""

import re
import uuid
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from factory.storage import Location

OUTCOMES = pa.schema(
    [
        ("key", pa.string()),  # the item's identity, and the stem of its rows' ids
        ("source_id", pa.string()),
        ("split", pa.string()),
        ("stamp", pa.string()),
        ("source_hash", pa.string()),
        ("settings", pa.string()),  # a hash of all else that its rows depend on
        ("rows", pa.int64()),
        ("objects", pa.int64()),
        ("reused", pa.bool_()),
        ("reason", pa.string()),  # null unless it was rejected
        ("detail", pa.string()),
        ("repairs", pa.list_(pa.string())),  # the kinds of thing that reading it dropped or assumed
        ("unit", pa.string()),
        ("unit_items", pa.int64()),
        ("shard", pa.string()),  # a SHA-256; null if the whole unit was rejected
        ("shard_bytes", pa.int64()),
    ]
)
_OWN_FILE = re.compile(r"[0-9a-f]{32,64}\.parquet")


@dataclass(frozen=True)
class Index:
    """Workers each add a file of outcomes, last, when a unit is done; the driver folds those into one."""

    folder: Location

    def shard(self, sha256: str) -> Location:
        """Where a finished shard waits for its release."""
        return self.folder / f"shards/{sha256}.parquet"

    def waiting_shards(self) -> dict[str, Location]:
        return {file.name.removesuffix(".parquet"): file for file in self._files("shards")}

    def discard_shards(self, keep: Collection[str]) -> None:
        for sha256, file in self.waiting_shards().items():
            if sha256 not in keep:
                file.delete()

    def add(self, outcomes: pa.Table) -> None:
        write_table(self.folder / f"units/{uuid.uuid4().hex}.parquet", outcomes)

    def outcomes(self, items: pa.Table) -> pa.Table:
        """The newest outcome of each of these items, in their order; null where there is none."""
        files = [*self._files("units"), self.folder / "index.parquet"]
        tables = [OUTCOMES.empty_table()]
        for file in files:
            # A file that a power cut has emptied only costs its items' work again.
            with suppress(FileNotFoundError, pa.ArrowInvalid):
                tables.append(read_table(file))
        table = pa.concat_tables(tables)
        return table.take(pc.index_in(items["key"], value_set=table["key"]))

    def replace(self, outcomes: pa.Table) -> None:
        """Fold the workers' files into one. A run does so before it adds any, so they are newer."""
        write_table(self.folder / "index.parquet", outcomes.filter(pc.is_valid(outcomes["key"])))
        for file in self._files("units"):
            file.delete()

    def _files(self, name: str) -> list[Location]:
        folder = self.folder / name
        return [folder / child for child in folder.children() if _OWN_FILE.fullmatch(child)]


def read_table(file: Location, columns: list[str] | None = None) -> pa.Table:
    with file.open() as stream:
        return pq.ParquetFile(stream).read(columns)


def write_table(file: Location, table: pa.Table) -> None:
    with file.writer() as stream:
        pq.write_table(table, stream)
