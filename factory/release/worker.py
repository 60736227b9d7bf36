"""Doing one unit: from source items to a shard and their outcomes."""

import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from factory.errors import Reject
from factory.release.index import OUTCOMES, Index
from factory.release.plan import Unit
from factory.release.rows import RowEncoder
from factory.release.shards import Row, ShardWriter, read_rows
from factory.sample import Sample
from factory.sources import Reader

# A source sample's variants, each with the values of its row's further columns.
Producer = Callable[[Sample], Iterable[tuple[Sample, Row]]]


@dataclass(frozen=True)
class UnitWorker:
    reader: Reader
    produce: Producer
    index: Index
    settings: str
    ignore_id: int

    def __call__(self, unit: Unit) -> int:
        """Returns the number of items. Only a bad item is a reject; any other error fails the unit."""
        items = unit.items.to_pylist()
        earlier = [None] * len(items) if unit.earlier is None else unit.earlier.to_pylist()
        stored = _stored_rows(unit)
        outcomes = []
        with ShardWriter() as shard:
            for item, before in zip(items, earlier, strict=True):
                outcome, rows = self._item(item, before, stored.pop(item["key"], []))
                for row in rows:
                    shard.add(row)
                outcomes.append(
                    outcome | {"rows": len(rows), "objects": sum(len(r["objects"]) for r in rows)}
                )
            written = any(outcome["rows"] for outcome in outcomes)
            sha256, size = shard.store(self.index.shard) if written else (None, 0)
        shared = {"unit": uuid.uuid4().hex, "unit_items": len(items), "shard": sha256, "shard_bytes": size}
        self.index.add(pa.Table.from_pylist([outcome | shared for outcome in outcomes], OUTCOMES))
        return len(items)

    def _item(self, item: Row, before: Row | None, stored: list[Row]) -> tuple[Row, list[Row]]:
        outcome: dict[str, Any] = {name: item[name] for name in ("key", "source_id", "stamp")}
        outcome |= {"split": item["release_split"], "settings": self.settings, "reused": False}
        reusable = before | {"stamp": item["stamp"], "reused": True} if before and stored else None
        if before and reusable and before["stamp"] == item["stamp"]:
            return reusable, stored
        try:
            fetched = self.reader.fetch(item)
            if reusable and reusable["source_hash"] == fetched.hash:
                return reusable, stored
            outcome["source_hash"] = fetched.hash
            sample = self.reader.decode(fetched)
            encode = RowEncoder(self.ignore_id)
            rows = [
                encode(f"{item['key']}-{number}", variant)
                | extra
                | {"variant": number, "source_hash": fetched.hash}
                for number, (variant, extra) in enumerate(self.produce(sample))
            ]
        except Reject as reject:
            return outcome | {"reason": reject.reason, "detail": reject.detail}, []
        except Exception as error:
            error.add_note(f"(in {item['source_id']})")
            raise
        return outcome | {"repairs": sorted(sample.notes)}, rows


def _stored_rows(unit: Unit) -> dict[str, list[Row]]:
    """The earlier shard's rows by item; none if it has been damaged since."""
    rows = defaultdict(list)
    shard, earlier = unit.earlier_shard, unit.earlier
    if shard is not None and earlier is not None and shard.sha256() == earlier["shard"][0].as_py():
        for row in read_rows(shard):
            rows[row["id"].partition("-")[0]].append(row)
    return rows
