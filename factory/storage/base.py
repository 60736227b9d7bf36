"""What every store offers, which is only what an object store can do."""

from __future__ import annotations

import hashlib
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import BinaryIO, NamedTuple

from factory.errors import BusyError

CLAIM_SECONDS = 60.0


class Entry(NamedTuple):
    """A listed file. `stamp` changes whenever its content may have."""

    path: str
    size: int
    stamp: str


class Claim:
    """The right to change a folder. This base class stands for one that lasts as long as its process."""

    def confirm(self) -> None:
        """Raise BusyError if another run has taken it over."""


def busy(folder: object) -> BusyError:
    return BusyError(f"another run holds {folder}; wait for it to end, or use another path")


class Location(ABC):
    """A file or folder in a store. A missing file raises FileNotFoundError, any other fault OSError."""

    is_remote = False

    @abstractmethod
    def __truediv__(self, relative: str) -> Location: ...

    @property
    @abstractmethod
    def parent(self) -> Location: ...

    @abstractmethod
    def is_file(self) -> bool: ...

    @abstractmethod
    def is_dir(self) -> bool: ...

    @abstractmethod
    def children(self) -> list[str]:
        """The sorted names directly inside, if it is a folder. Some stores still name emptied ones."""

    @abstractmethod
    def walk(self, *, nested: bool = True) -> Iterator[Entry]:
        """Every file below this folder, or only directly in it, by relative POSIX path, in no set order."""

    @abstractmethod
    def open(self) -> BinaryIO:
        """A seekable reader."""

    @abstractmethod
    def writer(self) -> AbstractContextManager[BinaryIO]:
        """A stream whose content appears, whole, only if the block ends without an error."""

    @abstractmethod
    def swap(self, data: bytes, expected: bytes | None) -> bool:
        """Write only if the file still holds `expected` (None: does not exist); say whether it did.

        No other writer may use the same `data`, as that is how a write whose answer got lost is known.
        """

    @abstractmethod
    def delete(self) -> None:
        """Remove this file or folder, if it exists."""

    @abstractmethod
    def claim(self, seconds: float = CLAIM_SECONDS) -> AbstractContextManager[Claim]:
        """Hold this folder against other runs, or raise BusyError. A dead run's lapses within `seconds`."""

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def holds(self, other: Location) -> bool:
        """Whether `other` is this folder or lies below it."""
        return f"{other}/".startswith(f"{str(self).rstrip('/')}/")

    def read(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def write(self, data: bytes) -> None:
        with self.writer() as stream:
            stream.write(data)

    def write_in_place(self, data: bytes) -> None:
        """Quicker, but a failure may leave half a file. It is for folders that nobody reads yet."""
        self.write(data)

    def copy_to(self, destination: Location) -> None:
        """Copy this file, inside the store where that is possible."""
        with self.open() as source, destination.writer() as sink:
            shutil.copyfileobj(source, sink, 16 << 20)

    def sha256(self) -> str:
        hasher = hashlib.sha256()
        with self.open() as stream:
            while block := stream.read(16 << 20):
                hasher.update(block)
        return hasher.hexdigest()

    def recorded_sha256(self) -> str:
        """The checksum, without reading the file where the store vouches for it."""
        return self.sha256()

    def expect(self) -> None:
        """Say that this file will soon be read."""
        return

    def each[Value, Result](
        self, request: Callable[[Value], Result], values: Iterable[Value]
    ) -> Iterator[Result]:
        """Like `map`, but with several requests under way where the store is slow to answer."""
        return map(request, values)

    def for_each[Value](self, request: Callable[[Value], object], values: Iterable[Value]) -> None:
        for _ in self.each(request, values):
            pass
