"""Refusing a source that has lost many images at once, as when a mount is missing."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from factory.errors import InputError
from factory.release.index import RETRY
from factory.release.manifest import Release
from factory.release.schema import MODEL_LABELLED
from factory.release.shards import item_keys
from factory.release.tables import read_table, write_table
from factory.settings.recipe import Recipe
from factory.sources.listing import is_included
from factory.sources.reader import MISSING
from factory.storage import Location

MOST_VANISHED = 0.05


@dataclass(frozen=True)
class ShrinkGuard:
    """The work folder keeps a list of the latest release's items, which spares reading its shards."""

    recipe: Recipe
    work: Location

    def check_listing(
        self, role: str, items: pa.Table, latest: Release | None, sound: Mapping[str, Location]
    ) -> None:
        """`sound` are the release's shards that can be read."""
        if latest is None or self.recipe.source.allow_shrink:
            return
        file = self._record(role, latest)
        before = read_table(file) if file.is_file() else _items_in(sound, role)
        present = items["key"].filter(pc.invert(pc.is_in(items["reason"], pa.array(MISSING))))
        absent = before["source_id"].filter(pc.invert(pc.is_in(before["key"], present)))
        include = getattr(self.recipe, role).include  # what this leaves out is meant to go
        gone = [name for name in absent.to_pylist() if is_included(name, include)]
        self._check(role, gone, len(before), f"since {latest.name}")

    def check_outcomes(self, role: str, outcomes: pa.Table) -> None:
        gone = outcomes["source_id"].filter(pc.equal(outcomes["stamp"], RETRY))
        self._check(role, gone.to_pylist(), len(outcomes), "during the run")

    def remember(self, role: str, outcomes: pa.Table, release: Release) -> None:
        if not (file := self._record(role, release)).is_file():
            file.parent.delete()
            write_table(file, outcomes.select(["key", "source_id"]).filter(pc.is_null(outcomes["reason"])))

    def _check(self, role: str, gone: list[str], total: int, when: str) -> None:
        if len(gone) > MOST_VANISHED * total and not self.recipe.source.allow_shrink:
            raise InputError(
                f"{role}.path: {len(gone)} of {total} images have vanished {when}, such as {gone[0]}; "
                "check that all of it is mounted, or set source.allow_shrink=true if they are meant to go"
            )

    def _record(self, role: str, release: Release) -> Location:
        return self.work / f"checked/{role}-items/{release.manifest.content}.parquet"


def _items_in(shards: Mapping[str, Location], role: str) -> pa.Table:
    tables = [pa.schema([("key", pa.string()), ("source_id", pa.string())]).empty_table()]
    for file in shards.values():
        rows = read_table(file, ["id", "source_id", "variant", "origin"])
        own = (pc.field("origin") == MODEL_LABELLED) == (role == "target")
        rows = rows.filter(own & (pc.field("variant") == 0))
        tables.append(pa.table({"key": item_keys(rows), "source_id": rows["source_id"]}))
    return pa.concat_tables(tables)
