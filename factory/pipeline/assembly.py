"""From the items' outcomes to a release's manifest and files."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from factory.errors import InputError
from factory.inputs import Source
from factory.inputs.roles import fingerprint
from factory.pipeline.fitting import Model
from factory.recipe import resolved
from factory.release.manifest import Counts, Manifest, Release, Shard, now
from factory.release.rows import ignore_id_for
from factory.release.schema import REJECTS
from factory.release.tables import value_counts, write_table
from factory.seeds import digest
from factory.settings.recipe import Recipe
from factory.storage import Location

_WRITTEN = ["source_id", "split", "rows", "objects", "reused", "repairs", "shard", "shard_bytes"]


@dataclass(frozen=True)
class Draft:
    """A release that has no folder yet. `shards` says where each of the manifest's shards lies."""

    manifest: Manifest
    shards: Mapping[str, Location]
    rejects: pa.Table

    def write_data(self, folder: Location) -> None:
        folder.for_each(lambda path: self.shards[path].copy_to(folder / path), self.shards)
        write_table(folder / "rejects.parquet", self.rejects)


def draft_release(
    recipe: Recipe,
    source: Source,
    model: Model,
    made: Sequence[pa.Table],
    stored: Mapping[str, Location],
    latest: Release | None,
) -> Draft:
    """`made` has the outcomes of the source's items, and then those of any labelled target frames."""
    outcomes = pa.concat_tables(made)
    rejects = outcomes.select(REJECTS.names).filter(pc.is_valid(outcomes["reason"]))
    written = outcomes.select(_WRITTEN).filter(pc.is_null(outcomes["reason"]))
    if not len(written):
        first = rejects.slice(0, 1).to_pylist()[0]
        raise InputError(
            f"all {len(rejects)} items were rejected, the first as {first['reason']}: {first['detail']}"
        )

    shards = _shards(written)
    current = {category.id for category in source.categories}
    earlier = latest.manifest.known_categories() if latest else ()
    items = fingerprint(outcomes, "key", "split", "settings", "source_hash", "reason")
    formats = sorted({"parquet", *recipe.output.formats}), recipe.output.image_files
    manifest = Manifest(
        created=now(),
        previous=latest.name if latest else None,
        content=digest(items, formats, source.categories, source.credits),
        recipe=resolved(recipe),
        translator={"preset": model.name, "fitted": model.weights is not None, "hash": model.hash},
        labels=tuple(sorted(source.kinds)),
        categories=source.categories,
        retired_categories=tuple(category for category in earlier if category.id not in current),
        ignore_id=ignore_id_for(source.categories),
        credits=source.credits,
        counts=Counts(
            read=len(outcomes),
            written=len(written),
            rejected=len(rejects),
            reused=pc.sum(written["reused"]).as_py(),
            rows=sum(shard.rows for shard in shards),
        ),
        model_labelled=sum(real["reason"].null_count for real in made[1:]),
        rejects=value_counts(rejects["reason"]),
        repairs=value_counts(pc.list_flatten(written["repairs"])),
        columns={"objects." * c.per_object + c.name: c.description for c in source.reader.columns},
        shards=shards,
    )
    return Draft(manifest, {shard.path: stored[shard.sha256] for shard in shards}, rejects)


def _shards(written: pa.Table) -> tuple[Shard, ...]:
    totals = [("rows", "sum"), ("objects", "sum"), ("source_id", "min")]
    groups = written.group_by(["split", "shard", "shard_bytes"]).aggregate(totals)
    numbers: Counter[str] = Counter()
    shards = []
    for group in groups.sort_by([("source_id_min", "ascending"), ("shard", "ascending")]).to_pylist():
        split = group["split"]
        path = f"data/{split}-{numbers[split]:05d}.parquet"
        shards.append(
            Shard(path, split, group["rows_sum"], group["objects_sum"], group["shard_bytes"], group["shard"])
        )
        numbers[split] += 1
    return tuple(sorted(shards, key=lambda shard: shard.split))
