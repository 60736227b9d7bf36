"""Dividing a source into units of work, one shard each, and leaving out those already done."""

import hashlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from factory.errors import InputError
from factory.storage import Location

# A lossless row is a few times its JPEG source, so shards stay well under the readers' 500 MB.
SOURCE_BYTES_PER_SHARD = 64 << 20  # counted once per variant
MAX_IMAGES_PER_SHARD = 8192
MIN_IMAGES_PER_SHARD = 8
UNITS_WANTED = 16  # enough for a small job to share among workers, and to lose little when killed


@dataclass(frozen=True)
class Unit:
    """`earlier` holds each item's last outcome, whose rows in `earlier_shard` may still serve."""

    items: pa.Table
    earlier: pa.Table | None = None
    earlier_shard: Location | None = None


def identify(items: pa.Table, role: str, val_fraction: float = 0.0) -> pa.Table:
    """Give each item its `key` and its `release_split`. Neither depends on where the source lies."""
    if val_fraction and pc.any(pc.not_equal(items["split"], "train")).as_py():
        raise InputError(
            "output.val_fraction is for a source without splits, and this one has them; remove it"
        )
    names = pc.binary_join_element_wise(role, items["split"], items["source_id"], "/")
    keys = [hashlib.sha256(name.as_py().encode()).hexdigest()[:24] for name in names]
    held_out = pa.array([int(key[:8], 16) < val_fraction * 2**32 for key in keys], pa.bool_())
    items = items.append_column("key", pa.array(keys, pa.string()))
    return items.append_column("release_split", pc.if_else(held_out, "val", items["split"]))


def plan_units(
    items: pa.Table,
    earlier: pa.Table,
    shards: Mapping[str, Location],
    variants: int,
    shard_images: int | None,
) -> list[Unit]:
    """`earlier` is aligned with `items`, and `shards` are those still stored, by checksum."""
    stored = pc.is_in(earlier["shard"], value_set=pa.array(list(shards), pa.string()))
    known = _mask(
        pc.equal(earlier["split"], items["release_split"]),
        pc.or_(stored, pc.is_null(earlier["shard"])),
    )
    unchanged = _mask(pc.equal(earlier["stamp"], items["stamp"]))

    units = []
    for members in _groups(earlier["unit"], known):
        first = earlier.slice(members[0], 1).to_pylist()[0]
        if unchanged[members].sum() != first["unit_items"]:
            units.append(Unit(items.take(members), earlier.take(members), shards.get(first["shard"])))

    sizes = items["size"].to_numpy() * variants
    spread = max(math.ceil(len(items) / UNITS_WANTED), MIN_IMAGES_PER_SHARD)
    for new in _groups(items["release_split"], ~known):
        by_size = int(SOURCE_BYTES_PER_SHARD // max(sizes[new].mean(), 1))
        length = shard_images or max(1, min(spread, by_size, MAX_IMAGES_PER_SHARD))
        units += [Unit(items.take(new[start : start + length])) for start in range(0, len(new), length)]
    return units


def _mask(*conditions: pa.ChunkedArray) -> NDArray[np.bool_]:
    return np.logical_and.reduce([pc.fill_null(condition, False).to_numpy() for condition in conditions])


def _groups(values: pa.ChunkedArray, among: NDArray[np.bool_]) -> Iterator[NDArray[np.int64]]:
    """The ascending row numbers of each distinct value."""
    rows = pa.table({"value": values, "row": np.arange(len(values))}).filter(among)
    for members in rows.group_by("value", use_threads=False).aggregate([("row", "list")])["row_list"]:
        yield members.values.to_numpy()
