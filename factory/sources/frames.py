"""A source's items as a sequence of samples, for training."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, overload

import numpy as np
import pyarrow as pa

from factory.errors import InputError, Reject
from factory.labels.geometry import scale
from factory.sample import Sample
from factory.seeds import evenly
from factory.settings.data import GeometrySettings
from factory.sources.reader import Reader

CACHE_BYTES = 400_000_000


class Frames(Sequence[Sample]):
    """Samples at the recipe's scale, decoded on first use. A rejected item gives the next readable one.

    Callers share the cached samples, and must not write to them. A full cache evicts nothing: training
    draws items evenly, so any one is as likely to be wanted again as another.
    """

    def __init__(self, reader: Reader, items: pa.Table, geometry: GeometrySettings | None = None) -> None:
        self._reader = reader
        self._items = items
        self._geometry = geometry or GeometrySettings()
        self._cache: dict[int, Sample] = {}
        self._cached_bytes = 0
        self._rejects: dict[int, str] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """No pixels travel to another process."""
        return Frames, (self._reader, self._items, self._geometry)

    def __len__(self) -> int:
        return len(self._items)

    @overload
    def __getitem__(self, index: int) -> Sample: ...

    @overload
    def __getitem__(self, index: slice) -> list[Sample]: ...

    def __getitem__(self, index: int | slice) -> Sample | list[Sample]:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        start = range(len(self))[index]
        for step in range(len(self)):
            position = (start + step) % len(self)
            if position not in self._rejects:
                try:
                    return self._cache.get(position) or self._load(position)
                except Reject as reject:
                    self._rejects[position] = str(reject)
        raise InputError(f"none of the {len(self)} images can be used; the first is {self._rejects[0]}")

    @property
    def stamps(self) -> list[str]:
        """They change whenever the frames may have."""
        return self._items["stamp"].to_pylist()

    def names(self) -> list[str]:
        """Each item's `source_id`, without reading it."""
        return self._items["source_id"].to_pylist()

    def some(self, count: int) -> Frames:
        """At most this many, evenly spaced."""
        return Frames(self._reader, self._items.take(evenly(len(self), count)), self._geometry)

    def usable(self) -> Iterator[Sample]:
        """Each readable item once, with no stand-ins for the rejected."""
        for position in range(len(self)):
            with suppress(Reject):
                yield self._cache.get(position) or self._load(position)

    def _load(self, position: int) -> Sample:
        (item,) = self._items.slice(position, 1).to_pylist()
        sample = scale(self._reader.read(item), self._geometry)
        size = _bytes_of(sample)
        if self._cached_bytes + size <= CACHE_BYTES:
            self._cache[position] = sample
            self._cached_bytes += size
        return sample


def _bytes_of(sample: Sample) -> int:
    arrays: list[Any] = [sample.image, *(f for f in sample.facts.values() if isinstance(f, np.ndarray))]
    for labels in {sample.labels, sample.scene}:
        arrays += [labels.semantic, labels.panoptic and labels.panoptic.ids]
        arrays += [found.mask and found.mask.pixels for found in labels.objects]
    overhead = 500  # of the Python objects around an array or a box
    return sum(overhead + (0 if array is None else array.nbytes) for array in arrays)
