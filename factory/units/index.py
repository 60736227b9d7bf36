"""What has been made from each source item, so that a rerun reads only what has changed."""

import re
import uuid
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from factory.release.tables import read_kept, write_table
from factory.storage import Location

OUTCOMES = pa.schema(
    [
        ("key", pa.string()),  # the item's identity, and the stem of its rows' ids
        ("source_id", pa.string()),
        ("split", pa.string()),
        ("stamp", pa.string()),  # the item's; a reject's ends in `reject_stamp`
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
EXAMPLES = 4
RETRY = ""  # the stamp of an outcome that no later run may rely on


def reject_stamp(code: str) -> str:
    """Rows outlive an upgrade, but a reject may have been the old code's fault."""
    return f"@{code}"


@dataclass(frozen=True)
class Index:
    """Workers each add a file of outcomes, last, when a unit is done; the driver folds those into one."""

    folder: Location

    def shard(self, sha256: str) -> Location:
        """Where a finished shard waits for its release."""
        return self.folder / f"shards/{sha256}.parquet"

    def waiting_shards(self) -> dict[str, Location]:
        return {file.name.removesuffix(".parquet"): file for file in self._files("shards")}

    def sound_shards(self) -> dict[str, Location]:
        waiting = self.waiting_shards()
        found = self.folder.each(lambda file: file.recorded_sha256(), waiting.values())
        return {
            name: file for (name, file), sha256 in zip(waiting.items(), found, strict=True) if name == sha256
        }

    def discard_shards(self, keep: Collection[str]) -> None:
        self._delete(file for sha256, file in self.waiting_shards().items() if sha256 not in keep)

    def example(self, outcome: Mapping[str, Any]) -> Location:
        """Where the pictures for a report wait."""
        return self.folder / f"examples/{outcome['key']}-{outcome['source_hash']}"

    def current_examples(self, outcomes: pa.Table) -> list[Location]:
        """Those of items that are still as they were. The others are deleted."""
        files = [self.folder / f"examples/{name}" for name in (self.folder / "examples").children()]
        keys = pa.array([file.name.partition("-")[0] for file in files], pa.string())
        shown = outcomes.select(["key", "source_hash"]).filter(pc.is_in(outcomes["key"], keys))
        current = sorted({*files} & {*map(self.example, shown.to_pylist())}, key=str)[:EXAMPLES]
        self._delete(file for file in files if file not in current)
        return current

    def has_additions(self) -> bool:
        return bool(self._files("units"))

    def add(self, outcomes: pa.Table) -> None:
        write_table(self.folder / f"units/{uuid.uuid4().hex}.parquet", outcomes)

    def outcomes(self, items: pa.Table) -> pa.Table:
        """The newest outcome of each of these items, in their order; null where there is none."""
        files = [*self._files("units"), self.folder / "index.parquet"]
        table = pa.concat_tables([OUTCOMES.empty_table(), *filter(None, self.folder.each(read_kept, files))])
        places = pc.index_in(items["key"], value_set=table["key"])
        columns = table.columns
        del table  # so that each column is freed as soon as it has been sorted
        return pa.table([columns.pop(0).take(places) for _ in OUTCOMES], OUTCOMES)

    def replace(self, outcomes: pa.Table) -> None:
        """Fold the workers' files into one. A run does so before it adds any, so they are newer."""
        known = outcomes.filter(pc.is_valid(outcomes["key"])) if outcomes["key"].null_count else outcomes
        write_table(self.folder / "index.parquet", known)
        self._delete(self._files("units"))

    def _delete(self, files: Iterable[Location]) -> None:
        self.folder.for_each(lambda file: file.delete(), files)

    def _files(self, name: str) -> list[Location]:
        folder = self.folder / name
        return [folder / child for child in folder.children() if _OWN_FILE.fullmatch(child)]
