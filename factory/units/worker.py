"""Doing one unit: from source items to a shard and their outcomes."""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa

from factory.errors import Reject
from factory.isolation import guarded
from factory.release.rows import RowEncoder
from factory.release.shards import Row, ShardWriter, count_rows
from factory.sample import Sample
from factory.sources.reader import MISSING, Fetched, Reader
from factory.tally import Tally
from factory.units.index import OUTCOMES, RETRY, Index, reject_stamp
from factory.units.plan import Unit

# A source sample's variants, each with the values of its row's further columns.
Producer = Callable[[Sample], Iterable[tuple[Sample, Row]]]
EXAMPLE = "example"  # beside the columns of a first variant: pictures for the report
_built: dict[uuid.UUID, Producer] = {}


@dataclass(frozen=True, eq=False)
class RowMaker:
    """Everything that is done to one image, and that it could crash."""

    settings: str
    device: str
    reader: Reader
    build: Callable[[str], Producer]
    ignore_id: int
    identity: uuid.UUID = field(default_factory=uuid.uuid4)

    def __call__(
        self, item: Row, fetched: Fetched | None = None, known: str | None = None
    ) -> tuple[Row | None, list[Row], Tally]:
        """Its part of the item's outcome, and the rows; neither if the item still has the hash `known`."""
        self.prepare()
        produce, tally = _built[self.identity], Tally()
        fetched = fetched or self.reader.fetch(item)
        if fetched.hash == known:
            return None, [], tally
        clock = time.perf_counter()
        sample = self.reader.decode(fetched)
        clock = tally.count("decode", 1, clock)
        variants = list(produce(sample))
        clock = tally.count("translate", 1, clock)
        encode = RowEncoder(self.ignore_id, self.reader.columns)
        rows: list[Row] = [
            encode(f"{item['key']}-{number}", variant)
            | extra
            | {"variant": number, "source_hash": fetched.hash}
            for number, (variant, extra) in enumerate(variants)
        ]
        tally.count("encode", 1, clock)
        counts = {"rows": len(rows), "objects": sum(len(row["objects"]) for row in rows)}
        return {"source_hash": fetched.hash, "repairs": sorted(sample.notes), **counts}, rows, tally

    def prepare(self) -> None:
        """The process keeps the producer, as a sandbox gets a new copy of the maker with each image."""
        if self.identity not in _built:
            _built.clear()
            _built[self.identity] = self.build(self.device)


@dataclass(frozen=True)
class UnitWorker:
    """Only a bad item is a reject; any other error fails the unit. `code` is the driver's version."""

    make: RowMaker
    index: Index
    code: str

    def __call__(self, unit: Unit) -> Tally:
        tally = Tally(done=unit.size)
        with ShardWriter(self.make.reader.columns) as shard:
            outcomes = list(self._outcomes(unit, shard, tally))
            start = time.perf_counter()
            kept = [outcome for outcome in outcomes if outcome["reused"]]
            stored = unit.earlier_shard if kept else None
            if stored and not shard.rows and sum(outcome["rows"] for outcome in kept) == count_rows(stored):
                sha256, size = kept[0]["shard"], kept[0]["shard_bytes"]
            else:
                if stored:
                    shard.add_stored(stored, [outcome["key"] for outcome in kept])
                sha256, size = shard.store(self.index.shard) if shard.rows else (None, 0)
        shared = {"unit": uuid.uuid4().hex, "unit_items": unit.size, "shard": sha256, "shard_bytes": size}
        self.index.add(pa.Table.from_pylist([outcome | shared for outcome in outcomes], OUTCOMES))
        tally.count("write", unit.size, start)
        return tally

    def _outcomes(self, unit: Unit, shard: ShardWriter, tally: Tally) -> Iterator[Row]:
        """Adds the new rows to the shard on the way."""
        due = []
        for item, before in unit.pairs():
            if before and before["stamp"] == self._stamp(item, before["reason"]) != RETRY:
                yield before | {"reused": not before["reason"]}
            else:
                due.append((item, before if before and not before["reason"] else None))

        clock = time.perf_counter()
        ahead = self.make.reader.fetch_ahead([item for item, _ in due])
        for (item, before), fetched in zip(due, ahead, strict=True):
            tally.count("read", 1, clock)
            outcome, rows = self._item(item, before, fetched, tally)
            clock = time.perf_counter()
            for row in rows:
                shard.add(row)
            clock = tally.count("write", 0, clock)
            yield outcome

    def _item(
        self, item: Row, before: Row | None, fetched: Fetched | None, tally: Tally
    ) -> tuple[Row, list[Row]]:
        outcome = {name: item[name] for name in ("key", "source_id", "stamp")}
        outcome |= {"split": item["release_split"], "settings": self.make.settings, "reused": False}
        work = partial(self.make, item, fetched, before["source_hash"] if before else None)
        try:
            made, rows, spent = guarded(work, self.make.prepare)
        except Reject as reject:
            tally.rejects[reject.reason] += 1
            named = reject.detail.startswith(item["source_id"])
            detail = reject.detail if named else f"{item['source_id']}: {reject.detail}"
            refusal = {"reason": reject.reason, "detail": detail, "stamp": self._stamp(item, reject.reason)}
            return outcome | refusal | {"rows": 0, "objects": 0}, []
        except Exception as error:
            error.add_note(f"(in {item['source_id']})")
            raise
        tally.add(spent)
        if before and made is None:
            return before | {"stamp": item["stamp"], "reused": True}, []
        outcome |= made or {}
        if example := rows[0].pop(EXAMPLE, None):
            self.index.example(outcome).write(example)
        return outcome, rows

    def _stamp(self, item: Row, reason: str | None) -> str:
        if reason in MISSING and not item["reason"]:  # it was listed, so it may come back just as it was
            return RETRY
        return item["stamp"] + reject_stamp(self.code) if reason else item["stamp"]
