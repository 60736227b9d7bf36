"""Refusing a source that has lost many images or labels at once, as when a mount is missing."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from factory.errors import InputError
from factory.release.manifest import Release
from factory.release.schema import MODEL_LABELLED
from factory.release.shards import item_keys
from factory.release.tables import read_kept, read_table, write_table
from factory.seeds import digest
from factory.settings.recipe import Recipe
from factory.sources.listing import is_included
from factory.sources.reader import MISSING
from factory.sources.yolo import NO_LABELS
from factory.storage import Location
from factory.units.index import RETRY

MOST_VANISHED = 0.05


@dataclass(frozen=True)
class ShrinkGuard:
    """`sound` are the latest release's shards that can be read. A list in `work` spares reading them."""

    recipe: Recipe
    work: Location
    latest: Release | None
    sound: Mapping[str, Location]

    def check_listing(self, role: str, items: pa.Table) -> None:
        if self.latest is None or self.recipe.source.allow_shrink:
            return
        before = self._published(role, self.latest)
        present = items["key"].filter(pc.invert(pc.is_in(items["reason"], pa.array(MISSING))))
        absent = before["source_id"].filter(pc.invert(pc.is_in(before["key"], present)))
        include = getattr(self.recipe, role).include  # what this leaves out is meant to go
        gone = [name for name in absent.to_pylist() if is_included(name, include)]
        self._check(role, gone, len(before), f"have vanished since {self.latest.name}")

    def check_outcomes(self, role: str, outcomes: pa.Table) -> None:
        gone = outcomes["source_id"].filter(pc.equal(outcomes["stamp"], RETRY))
        self._check(role, gone.to_pylist(), len(outcomes), "have vanished during the run")
        if self.latest is None or self.recipe.source.allow_shrink:
            return
        rejected = outcomes.filter(pc.is_valid(outcomes["reason"]))
        if role == "target" or _class_choice(asdict(self.recipe)) != _class_choice(
            self.latest.manifest.recipe
        ):
            rejected = rejected.filter(pc.not_equal(rejected["reason"], "empty"))  # which is then meant
        unlabelled = _noted(outcomes, NO_LABELS)
        if not len(rejected) and not len(unlabelled):
            return
        before, name = self._published(role, self.latest), self.latest.name
        if spoilt := _among(rejected, before)["detail"].to_pylist():
            self._check(role, spoilt, len(before), f"of {name} are now rejected")
        # A release only counts its negatives, so the excess is taken from those whose files have changed.
        known = _brief(_among(unlabelled, before))
        changed = known.filter(pc.invert(pc.is_in(known["hash"], before["hash"])))["source_id"].to_pylist()
        excess = max(len(known) - self.latest.manifest.repairs.get(NO_LABELS, 0), 0)
        self._check(role, changed[:excess], len(before), f"have lost their labels since {name}")

    def remember(self, role: str, outcomes: pa.Table, release: Release) -> None:
        if not (file := self._record(role, release)).is_file():
            file.parent.delete()
            write_table(file, _written(outcomes))

    def changes(self, role: str, outcomes: pa.Table) -> dict[str, int]:
        """How many items the latest release lacks, has with other content, or has besides."""
        if self.latest is None:
            return {}
        before, now = self._published(role, self.latest), _written(outcomes)
        places = pc.index_in(now["key"], before["key"])
        changed = pc.sum(pc.not_equal(now["hash"], before["hash"].take(places))).as_py() or 0
        added = places.null_count
        return {"added": added, "changed": changed, "removed": len(before) - len(now) + added}

    def _published(self, role: str, latest: Release) -> pa.Table:
        return read_kept(self._record(role, latest)) or _items_in(self.sound, role)

    def _check(self, role: str, gone: list[str], total: int, fate: str) -> None:
        if len(gone) > MOST_VANISHED * total and not self.recipe.source.allow_shrink:
            raise InputError(
                f"{role}.path: {len(gone)} of {total} images {fate}, such as {gone[0]}; "
                "check that all of it is mounted and whole, or set source.allow_shrink=true if that is meant"
            )

    def _record(self, role: str, release: Release) -> Location:
        return self.work / f"checked/{role}-items/{release.manifest.content}.parquet"


def _class_choice(recipe: Mapping[str, Any]) -> str:
    return digest(recipe["source"].get("classes"), recipe["source"].get("drop_empty"), recipe.get("classes"))


def _noted(outcomes: pa.Table, note: str) -> pa.Table:
    notes = outcomes["repairs"]
    rows = pc.list_parent_indices(notes).filter(pc.equal(pc.list_flatten(notes), note))
    return outcomes.select(["key", "source_id", "source_hash"]).take(rows)


def _among(items: pa.Table, others: pa.Table) -> pa.Table:
    return items.filter(pc.is_in(items["key"], others["key"]))


def _written(outcomes: pa.Table) -> pa.Table:
    return _brief(outcomes).filter(pc.is_null(outcomes["reason"]))


def _brief(items: pa.Table) -> pa.Table:
    short = pc.utf8_slice_codeunits(items["source_hash"], 0, 12)
    return items.select(["key", "source_id"]).append_column("hash", short)


def _items_in(shards: Mapping[str, Location], role: str) -> pa.Table:
    tables = [pa.schema([(name, pa.string()) for name in ("key", "source_id", "hash")]).empty_table()]
    for file in shards.values():
        rows = read_table(file, ["id", "source_id", "variant", "origin", "source_hash"])
        own = (pc.field("origin") == MODEL_LABELLED) == (role == "target")
        rows = rows.filter(own & (pc.field("variant") == 0))
        tables.append(_brief(rows.append_column("key", item_keys(rows))))
    return pa.concat_tables(tables)
