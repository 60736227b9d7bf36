"""Dividing a source into units of work, one shard each, and leaving out those already done."""

import hashlib
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from factory.errors import InputError
from factory.release.tables import Packed
from factory.sources.listing import FRAME, VARIANT, VIDEO_SUFFIXES
from factory.storage import Location
from factory.units.index import RETRY, reject_stamp

# A lossless row is a few times its JPEG source, so shards stay well under the readers' 500 MB.
SOURCE_BYTES_PER_SHARD = 64 << 20  # counted once per variant
MAX_IMAGES_PER_SHARD = 8192
MIN_IMAGES_PER_SHARD = 8
UNITS_WANTED = 16  # enough for a small job to share among workers, and to lose little when killed
# A thousand frames of a video. Neighbouring frames are near copies, and would flatter a score on `val`.
VIDEO_STRETCH = rf"(?i)(({'|'.join(map(re.escape, VIDEO_SUFFIXES))})/\d+)\d{{3}}$"


@dataclass(frozen=True)
class Unit:
    """`due` of its `size` items are new or changed.

    `earlier` holds each item's last outcome, whose rows in `earlier_shard` may still serve.
    """

    size: int
    due: int
    items: Packed
    earlier: Packed | None = None
    earlier_shard: Location | None = None

    def pairs(self) -> Iterator[tuple[dict[str, Any], dict[str, Any] | None]]:
        return zip(
            self.items.rows(), self.earlier.rows() if self.earlier else [None] * self.size, strict=True
        )


def identify(items: pa.Table, role: str, val_fraction: float = 0.0) -> pa.Table:
    """Give each item its `key` and its `release_split`. Neither depends on where the source lies."""
    if val_fraction and pc.any(pc.not_equal(items["split"], "train")).as_py():
        raise InputError(
            "output.val_fraction is for a source without splits, and this one has them; remove it"
        )
    names = pc.binary_join_element_wise(role, items["split"], items["source_id"], "/")
    keys = _hashes(names)
    held_out = pa.repeat(False, len(items))
    if val_fraction:  # an image's variants stay together, even if they are items of their own
        stretches = pc.replace_substring_regex(names, VIDEO_STRETCH, r"\1")
        images = _hashes(pc.replace_substring_regex(stretches, f"({VARIANT}|{FRAME})\\d+$", ""))
        held_out = pa.array(
            [int(key[:8], 16) < val_fraction * 2**32 for key in images.to_pylist()], pa.bool_()
        )
        if pc.all(held_out).as_py():
            raise InputError(
                "output.val_fraction leaves nothing to train on; lower it, or add images or paths"
            )
    splits = pc.if_else(held_out, "val", items["split"])
    return items.append_column("key", keys).append_column("release_split", splits)


def _hashes(names: pa.ChunkedArray) -> pa.ChunkedArray:
    chunks = (chunk.cast(pa.binary()).to_pylist() for chunk in names.chunks)
    hashed = (
        pa.array([hashlib.sha256(name).hexdigest()[:24] for name in chunk], pa.string()) for chunk in chunks
    )
    return pa.chunked_array(hashed, pa.string())


@dataclass(frozen=True)
class Planner:
    """`earlier` is aligned with `items`, and `shards` are those still stored, by checksum."""

    items: pa.Table
    earlier: pa.Table
    shards: Mapping[str, Location]
    code: str

    def units(self, variants: int, shard_images: int | None, *, retry: bool) -> list[Unit]:
        """Without `retry`, an item that went missing while it was read counts as done."""
        earlier = self.earlier
        stored = pc.is_in(earlier["shard"], value_set=pa.array(list(self.shards), pa.string()))
        known = _mask(
            pc.equal(earlier["split"], self.items["release_split"]),
            pc.or_(stored, pc.is_null(earlier["shard"])),
        )
        return [*self._touched(known, retry), *self._new(~known, variants, shard_images)]

    def _touched(self, known: NDArray[np.bool_], retry: bool) -> Iterator[Unit]:
        items, earlier = self.items, self.earlier
        ending = pc.if_else(pc.is_valid(earlier["reason"]), reject_stamp(self.code), "")
        unchanged = _mask(pc.equal(earlier["stamp"], pc.binary_join_element_wise(items["stamp"], ending, "")))
        if not retry:
            unchanged |= _mask(pc.equal(earlier["stamp"], RETRY))
        for members in _groups(earlier["unit"], known):
            first, same = earlier.slice(members[0], 1).to_pylist()[0], int(unchanged[members].sum())
            if same != first["unit_items"]:
                packed = Packed.of(items, members), Packed.of(earlier, members)
                yield Unit(len(members), len(members) - same, *packed, self.shards.get(first["shard"]))

    def _new(self, new: NDArray[np.bool_], variants: int, shard_images: int | None) -> Iterator[Unit]:
        sizes = self.items["size"].to_numpy() * variants
        spread = max(math.ceil(len(self.items) / UNITS_WANTED), MIN_IMAGES_PER_SHARD)
        for members in _groups(self.items["release_split"], new):
            by_size = int(SOURCE_BYTES_PER_SHARD // max(sizes[members].mean(), 1))
            length = shard_images or max(1, min(spread, by_size, MAX_IMAGES_PER_SHARD))
            for start in range(0, len(members), length):
                rows = members[start : start + length]
                yield Unit(len(rows), len(rows), Packed.of(self.items, rows))


def _mask(*conditions: pa.ChunkedArray) -> NDArray[np.bool_]:
    return np.logical_and.reduce([pc.fill_null(condition, False).to_numpy() for condition in conditions])


def _groups(values: pa.ChunkedArray, among: NDArray[np.bool_]) -> Iterator[NDArray[np.int64]]:
    """The ascending row numbers of each distinct value."""
    rows = pa.table({"value": values, "row": np.arange(len(values))}).filter(among)
    for members in rows.group_by("value", use_threads=False).aggregate([("row", "list")])["row_list"]:
        yield members.values.to_numpy()
