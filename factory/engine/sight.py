"""Whether workers see the files that the driver does. One that did not would lose them without a word."""

import socket
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from factory.errors import AccessError
from factory.storage import Location

WITNESS = ".witness"


@dataclass(frozen=True)
class Sight:
    """Both are by recipe key. A folder that is written to must be the very same, not one of that name."""

    read: Mapping[str, Location] = field(default_factory=dict)
    written: Mapping[str, Location] = field(default_factory=dict)
    token: bytes = field(default_factory=lambda: uuid.uuid4().hex.encode())

    @contextmanager
    def witnessed(self) -> Iterator[None]:
        for folder in self.written.values():
            (folder / WITNESS).write(self.token)
        try:
            yield
        finally:
            for folder in self.written.values():
                with suppress(OSError):
                    if self._is_witnessed(folder):  # else a run that has taken over needs it
                        (folder / WITNESS).delete()

    def check(self) -> None:
        unseen = [key for key, path in self.read.items() if not _holds_files(path)]
        unseen += [key for key, folder in self.written.items() if not self._is_witnessed(folder)]
        if unseen:
            path = {**self.read, **self.written}[unseen[0]]
            remedy = "use one store" if path.is_remote else "use s3://, or mount it at that path"
            raise AccessError(
                f"{unseen[0]}: a worker on {socket.gethostname()} cannot see {path}; {remedy} on every node"
            )

    def _is_witnessed(self, folder: Location) -> bool:
        if not folder.is_remote:
            folder.children()  # so that NFS forgets that the file was missing
        with suppress(FileNotFoundError):
            return (folder / WITNESS).read() == self.token
        return False


def _holds_files(path: Location) -> bool:
    """A mount point without its mount is an empty folder."""
    return path.is_file() or next(path.walk(), None) is not None


def is_job_copy(path: Location) -> bool:
    """Whether it lies in the copy of `--working-dir` that Ray makes for a job, and later deletes."""
    return "/runtime_resources/working_dir_files/" in str(path)
