"""Random access, which training needs, to frames that arrive as a stream."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count
from typing import Any

from factory.errors import InputError
from factory.sample import Sample

BUFFER_PIXELS = 200_000_000  # with their labels, under a gigabyte


class ShuffleBuffer(Sequence[Sample]):
    """Holds a data set that fits. Of a larger one, each frame that is drawn makes way for the next."""

    def __init__(self, epoch: Callable[[int], Iterator[Sample]]) -> None:
        self._frames: list[Sample] = []
        self._incoming: Iterator[Sample] | None = None
        first, pixels = epoch(0), 0
        for frame in first:
            self._frames.append(frame)
            if (pixels := pixels + frame.image.size) > BUFFER_PIXELS:
                self._incoming = chain(first, chain.from_iterable(map(epoch, count(1))))
                break
        if not self._frames:
            raise InputError("none of the training frames can be read; `factory inspect` says why")

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, index: Any) -> Any:
        frame = self._frames[index]
        if self._incoming is not None:
            self._frames[index] = next(self._incoming)
        return frame


class Mixture(Sequence[Sample]):
    """Draws from each pool equally often, so that a few real frames are not lost among many synthetic."""

    def __init__(self, pools: Sequence[Sequence[Sample]]) -> None:
        self._pools = pools

    def __len__(self) -> int:
        return len(self._pools) << 32

    def __getitem__(self, index: Any) -> Any:
        place, number = divmod(index, len(self._pools))
        pool = self._pools[number]
        return pool[place % len(pool)]
