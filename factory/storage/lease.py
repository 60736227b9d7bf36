"""A claim on a folder in S3, which has no locks: an object that its holder keeps rewriting."""

import json
import os
import socket
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any

from factory.errors import AccessError, BusyError, FactoryError
from factory.storage.base import Claim, busy
from factory.storage.s3 import S3Path
from factory.storage.s3_client import Changed

RENEWALS = 4  # in each term


class Lease(Claim):
    def __init__(self, folder: S3Path, seconds: float) -> None:
        self.folder, self.file, self.seconds = folder, folder / ".claim", seconds
        self.owner = uuid.uuid4().hex

    def take(self) -> None:
        try:
            answer = self.file.get()
        except FileNotFoundError:
            answer = None
        data = self._text(self.seconds)
        if (answer and _is_live(answer)) or not self.file.swap(data, answer["Body"] if answer else None):
            raise busy(self.folder)
        for condition in ({"IfNoneMatch": "*"}, {"IfMatch": f'"{self.owner}"'}):
            with suppress(Changed):
                self.file.put(data, **condition)
                self.extend(0)
                raise AccessError(
                    f"{self.folder}: the store ignores conditional writes, so two runs could undo each "
                    "other's releases; use a store that honours If-Match and If-None-Match"
                )

    def extend(self, seconds: float) -> None:
        self.file.swap(self._text(seconds), self._held())

    def confirm(self) -> None:
        self._held()

    def _held(self) -> bytes:
        with suppress(FileNotFoundError):
            if json.loads(text := self.file.read())["owner"] == self.owner:
                return text
        raise BusyError(f"another run took over {self.folder} while this one was paused or cut off")

    def _text(self, seconds: float) -> bytes:
        holder = {"owner": self.owner, "machine": _machine(), "process": os.getpid()}
        return json.dumps(holder | {"seconds": seconds, "write": uuid.uuid4().hex}).encode()


@contextmanager
def leased(folder: S3Path, seconds: float) -> Iterator[Claim]:
    lease, ended = Lease(folder, seconds), threading.Event()

    def renew() -> None:
        while not ended.wait(seconds / RENEWALS):
            with suppress(OSError, FactoryError):  # the run itself will meet the same failure
                lease.extend(seconds)
        with suppress(OSError, FactoryError):
            lease.extend(0)

    lease.take()
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield lease
    except (FileNotFoundError, FactoryError):
        # Files go missing under a run that has been taken over, and that is the cause to report.
        with suppress(OSError):
            lease.confirm()
        raise
    finally:
        ended.set()
        renewer.join(seconds / RENEWALS)


def _is_live(answer: dict[str, Any]) -> bool:
    """Its age is by the store's clock alone, which counts whole seconds."""
    holder = json.loads(answer["Body"])
    if not holder["seconds"]:
        return False
    if holder["machine"] and holder["machine"] == _machine() and not _is_running(holder["process"]):
        return False
    now = parsedate_to_datetime(answer["ResponseMetadata"]["HTTPHeaders"]["date"])
    return (now - answer["LastModified"]).total_seconds() <= holder["seconds"] + 1


def _machine() -> str | None:
    """Equal only among processes that see each other's ids. It names no host, since outputs are shared."""
    with suppress(OSError):
        boot, ids = Path("/proc/sys/kernel/random/boot_id").read_text(), Path("/proc/self/ns/pid").readlink()
        return uuid.uuid5(uuid.NAMESPACE_OID, f"{socket.gethostname()} {boot} {ids}").hex
    return None


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True
