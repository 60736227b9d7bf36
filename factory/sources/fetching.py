"""Getting an item's bytes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from factory.errors import Reject
from factory.storage import Location

Item = Mapping[str, Any]
READ_AHEAD = 32


class Fetcher(ABC):
    @abstractmethod
    def fetch(self, item: Item) -> tuple[bytes, bytes]:
        """The image, and the labels that the item's row does not hold."""

    def each[Result](self, fetch: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Like `map`, with the store's delays overlapped where that is possible."""
        return map(fetch, items)


@dataclass(frozen=True)
class Files(Fetcher):
    """A file for each image, and perhaps one for its labels."""

    images: Location
    masks: Location | None = None

    def fetch(self, item: Item) -> tuple[bytes, bytes]:
        return read_listed(self.images / item["source_id"], "missing_image"), self.mask_of(item)

    def mask_of(self, item: Item) -> bytes:
        return read_listed(self.masks / item["mask"], "missing_mask") if self.masks and item["mask"] else b""

    def each[Result](self, fetch: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        def announced() -> Iterator[Item]:
            for number, item in enumerate(items):
                for later in items[number + READ_AHEAD : number + READ_AHEAD + 1]:
                    if not later["reason"]:  # else its name may lead anywhere
                        (self.images / later["source_id"]).expect()
                        if self.masks and later["mask"]:
                            (self.masks / later["mask"]).expect()
                yield item

        return self.images.each(fetch, announced())


def read_listed(file: Location, reason: str) -> bytes:
    try:
        return file.read()
    except FileNotFoundError:
        raise gone(file, reason) from None


def gone(file: Location, reason: str = "missing_image") -> Reject:
    return Reject(reason, f"{file} has gone since the source was listed")
