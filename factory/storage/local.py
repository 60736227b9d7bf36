"""Files on a local or mounted disk. Paths stay text, as pathlib would cost more than reading a small file."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import BinaryIO

from factory.storage.base import CLAIM_SECONDS, Claim, Entry, Location, busy

# At the top of a disk. Only the system may list them.
_SYSTEM_FOLDERS = {"lost+found", "System Volume Information", ".Trashes", ".Spotlight-V100", ".fseventsd"}
_REMOVERS = 16
_OVERWRITE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC


@dataclass(frozen=True)
class LocalPath(Location):
    path: str

    def __str__(self) -> str:
        return self.path

    def __truediv__(self, relative: str) -> LocalPath:
        return LocalPath(f"{self.path.rstrip('/')}/{relative}")

    @property
    def parent(self) -> LocalPath:
        return LocalPath(os.path.dirname(self.path))

    def is_file(self) -> bool:
        return os.path.isfile(self.path)

    def is_dir(self) -> bool:
        return os.path.isdir(self.path)

    def children(self) -> list[str]:
        return sorted(set(os.listdir(self.path)) - _SYSTEM_FOLDERS) if self.is_dir() else []

    def walk(self, *, nested: bool = True) -> Iterator[Entry]:
        pending: list[tuple[str, tuple[str, ...]]] = [("", ())] if self.is_dir() else []
        while pending:
            prefix, ancestors = pending.pop()
            folder = os.path.realpath(f"{self.path}/{prefix}")
            if folder in ancestors:  # a link back up the tree
                continue
            with os.scandir(folder) as entries:
                for entry in _as_on_disk(entries):
                    if entry.is_dir():
                        if nested and entry.name not in _SYSTEM_FOLDERS:
                            pending.append((f"{prefix}{entry.name}/", (*ancestors, folder)))
                    elif entry.is_file():
                        try:
                            stat = entry.stat()
                        except FileNotFoundError:  # it was removed while the folder was being listed
                            continue
                        # ctime catches a replacement that keeps size and mtime, as `cp -p` can.
                        stamp = f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}"
                        yield Entry(prefix + entry.name, stat.st_size, stamp)
                    elif entry.is_symlink():  # to nothing, which its reader has to hear of
                        yield Entry(prefix + entry.name, 0, "broken")

    def open(self) -> BinaryIO:
        return open(self.path, "rb")

    def read(self) -> bytes:
        with open(self.path, "rb", buffering=0) as stream:
            return stream.read()

    def expect(self) -> None:
        if not hasattr(os, "posix_fadvise"):  # macOS
            return
        with suppress(OSError):
            descriptor = os.open(self.path, os.O_RDONLY)
            try:
                os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_WILLNEED)
            finally:
                os.close(descriptor)

    @contextmanager
    def writer(self) -> Iterator[BinaryIO]:
        with self._draft() as draft, open(draft, "wb") as stream:
            yield stream

    def write_in_place(self, data: bytes) -> None:
        unwritten = data
        try:
            descriptor = os.open(self.path, _OVERWRITE, 0o666)  # in half the system calls of `open`
            try:
                while unwritten := unwritten[os.write(descriptor, unwritten) :]:
                    pass
            finally:
                os.close(descriptor)
        except OSError:  # this makes a missing folder, and names the file in any other error
            self.write(data)

    def swap(self, data: bytes, expected: bytes | None) -> bool:
        with self.parent._lock(".swap.lock", wait=True):
            if (self.read() if self.is_file() else None) != expected:
                return False
            with self.writer() as stream:
                stream.write(data)
                stream.flush()
                os.sync()  # it, and what it points to, must reach the disk before its name does
            return True

    def copy_to(self, destination: Location) -> None:
        if not isinstance(destination, LocalPath):
            super().copy_to(destination)
        elif not (destination.is_file() and os.path.samefile(self.path, destination.path)):
            with destination._draft() as draft:
                try:
                    os.link(self.path, draft)
                except OSError:  # another device, or a file system without links
                    shutil.copyfile(self.path, draft)

    def delete(self) -> None:
        with suppress(FileNotFoundError):
            (_remove_tree if self.is_dir() else os.unlink)(self.path)

    @contextmanager
    def claim(self, seconds: float = CLAIM_SECONDS) -> Iterator[Claim]:
        with self._lock(".run.lock", wait=False):
            yield Claim()

    @contextmanager
    def _draft(self) -> Iterator[str]:
        folder = os.path.dirname(self.path)
        if not os.path.isdir(folder):
            os.makedirs(folder, exist_ok=True)
        draft = f"{folder}/.{os.urandom(16).hex()}.draft"
        try:
            yield draft
            os.replace(draft, self.path)
        except BaseException as error:
            LocalPath(draft).delete()
            if isinstance(error, OSError) and error.errno and error.filename in (None, draft):
                error.filename = self.path
            raise

    @contextmanager
    def _lock(self, name: str, *, wait: bool) -> Iterator[None]:
        from filelock import FileLock, Timeout

        try:
            held = FileLock(str(self / name)).acquire(blocking=wait)
        except Timeout:
            raise busy(self) from None
        with held:
            yield


def _remove_tree(folder: str) -> None:
    """Several files at once, as each waits for a disk that discards freed blocks, or for a file server."""
    for _, _, names, descriptor in os.fwalk(folder):
        shares = filter(None, (names[first::_REMOVERS] for first in range(_REMOVERS)))
        with ThreadPoolExecutor(_REMOVERS) as pool:
            list(pool.map(partial(_remove_files, descriptor), shares))
    shutil.rmtree(folder)


def _remove_files(descriptor: int, names: list[str]) -> None:
    for name in names:
        os.unlink(name, dir_fd=descriptor)


def _as_on_disk(entries: Iterator[os.DirEntry[str]]) -> Iterator[os.DirEntry[str]]:
    """A folder lists its files in no order, and asking about them in that would seek for each."""
    for batch in batched(entries, 100_000):
        yield from sorted(batch, key=os.DirEntry.inode)
