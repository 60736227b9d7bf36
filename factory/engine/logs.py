"""Keeping Ray's output off the terminal."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TextIO

from factory.errors import FactoryError
from factory.storage import LocalPath, Location


@contextmanager
def output_to(log: Location) -> Iterator[None]:
    """An object cannot be appended to, so a log in S3 appears at the end."""
    if not log.is_remote:
        with _redirected(Path(str(log))):
            yield
        return
    with tempfile.NamedTemporaryFile(prefix="factory-", suffix=".log") as draft:
        try:
            with _redirected(Path(draft.name)):
                yield
        finally:
            with suppress(OSError, FactoryError):
                LocalPath(draft.name).copy_to(log)


@contextmanager
def _redirected(log: Path) -> Iterator[None]:
    """The descriptors themselves, since Ray's native code and child processes write to them."""

    def flush(stream: TextIO) -> None:
        with suppress(OSError):  # a full disk must not keep the error that says so from the user
            stream.flush()

    log.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as restore, log.open("ab") as file:
        for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
            flush(stream)
            original = os.dup(descriptor)
            restore.callback(os.close, original)
            restore.callback(os.dup2, original, descriptor)
            restore.callback(flush, stream)
            os.dup2(file.fileno(), descriptor)
        yield
