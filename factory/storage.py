"""The one interface to files. It offers only what an object store can do as well."""

from __future__ import annotations

import hashlib
import os
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from factory.errors import BusyError, InputError


class Entry(NamedTuple):
    """A listed file. `stamp` changes whenever its content may have."""

    path: str
    size: int
    stamp: str


class Location(ABC):
    """A file or folder in a store. A missing file raises FileNotFoundError, any other fault OSError."""

    @abstractmethod
    def __truediv__(self, relative: str) -> Location: ...

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def parent(self) -> Location: ...

    @abstractmethod
    def is_file(self) -> bool: ...

    @abstractmethod
    def is_dir(self) -> bool: ...

    @abstractmethod
    def children(self) -> list[str]:
        """The sorted names directly inside this folder; none if it does not exist."""

    @abstractmethod
    def walk(self) -> Iterator[Entry]:
        """Every file below this folder, with its relative POSIX path, in no set order."""

    @abstractmethod
    def open(self) -> BinaryIO:
        """A seekable reader."""

    @abstractmethod
    def writer(self) -> AbstractContextManager[BinaryIO]:
        """A stream whose content appears, whole, only if the block ends without an error."""

    @abstractmethod
    def swap(self, data: bytes, expected: bytes | None) -> bool:
        """Write only if the file still holds `expected` (None: does not exist); say whether it did."""

    @abstractmethod
    def copy_to(self, destination: Location) -> None:
        """Copy this file, inside the store where that is possible."""

    @abstractmethod
    def delete(self) -> None:
        """Remove this file or folder, if it exists."""

    @abstractmethod
    def claim(self) -> AbstractContextManager[None]:
        """Hold this folder against other runs, or raise BusyError. A dead run's claim lapses."""

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def holds(self, other: Location) -> bool:
        """Whether `other` is this folder or lies below it."""
        return f"{other}/".startswith(f"{str(self).rstrip('/')}/")

    def read(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def sha256(self) -> str:
        with self.open() as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]

    def write(self, data: bytes) -> None:
        with self.writer() as stream:
            stream.write(data)


@dataclass(frozen=True)
class LocalPath(Location):
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, relative: str) -> LocalPath:
        return LocalPath(self.path / relative)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def parent(self) -> LocalPath:
        return LocalPath(self.path.parent)

    def is_file(self) -> bool:
        return self.path.is_file()

    def is_dir(self) -> bool:
        return self.path.is_dir()

    def children(self) -> list[str]:
        return sorted(child.name for child in self.path.iterdir()) if self.is_dir() else []

    def walk(self) -> Iterator[Entry]:
        pending: list[tuple[str, tuple[Path, ...]]] = [("", ())] if self.is_dir() else []
        while pending:
            prefix, ancestors = pending.pop()
            folder = (self.path / prefix).resolve()
            if folder in ancestors:  # a link back up the tree
                continue
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.is_dir():
                        pending.append((f"{prefix}{entry.name}/", (*ancestors, folder)))
                    elif entry.is_file():
                        stat = entry.stat()
                        # ctime catches a replacement that keeps size and mtime, as `cp -p` can.
                        stamp = f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"
                        yield Entry(prefix + entry.name, stat.st_size, stamp)

    def open(self) -> BinaryIO:
        return self.path.open("rb")

    @contextmanager
    def writer(self) -> Iterator[BinaryIO]:
        with self._draft() as draft, draft.open("wb") as stream:
            yield stream

    def swap(self, data: bytes, expected: bytes | None) -> bool:
        with _lock(self.path.parent, wait=True, name=".swap.lock"):
            if (self.read() if self.is_file() else None) != expected:
                return False
            # What this write points to must reach the disk before it does.
            os.sync()
            self.write(data)
            return True

    def copy_to(self, destination: Location) -> None:
        if isinstance(destination, LocalPath):
            with destination._draft() as draft:
                try:
                    draft.hardlink_to(self.path)
                except OSError:  # another device, or a file system without links
                    shutil.copyfile(self.path, draft)
        else:
            with self.open() as source, destination.writer() as sink:
                shutil.copyfileobj(source, sink)

    def delete(self) -> None:
        if self.is_dir():
            shutil.rmtree(self.path)
        else:
            self.path.unlink(missing_ok=True)

    def claim(self) -> AbstractContextManager[None]:
        return _lock(self.path, wait=False, name=".run.lock")

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_name(f".{uuid.uuid4().hex}.draft")
        try:
            yield draft
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _lock(folder: Path, *, wait: bool, name: str) -> Iterator[None]:
    from filelock import FileLock, Timeout

    try:
        held = FileLock(folder / name).acquire(blocking=wait)
    except Timeout:
        raise BusyError(f"another run holds {folder}; wait for it to end, or use another path") from None
    with held:
        yield


def locate(path: str | os.PathLike[str]) -> Location:
    """The location that a user's path names; local paths become absolute, so that workers agree."""
    if "://" in str(path):
        raise InputError(f"{path}: only local and mounted paths are supported; mount or copy the data")
    return LocalPath(Path(os.path.expanduser(path)).resolve())  # noqa: PTH111 (Path raises for ~stranger)
