"""Finding the image that crashes its process, once a worker has died for no known reason."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from typing import TypeVar

from factory.errors import FactoryError, Reject

Result = TypeVar("Result")
STRIKES = 2  # the first crash may have been the machine's fault
MOST_IN_A_ROW = 10


class _Died(Exception):
    pass


class Sandbox:
    """Makes calls in a child process, which is started again whenever it dies."""

    def __init__(self) -> None:
        self._pipe: Connection | None = None
        self._in_a_row = 0

    def call(self, work: Callable[[], Result], prepare: Callable[[], None]) -> Result:
        for _ in range(STRIKES):
            is_prepared = self._pipe is not None
            try:
                if not is_prepared:
                    self._start()
                    self._ask(prepare)
                    is_prepared = True
                return self._ask(work)
            except _Died:
                self.close()
        code = self._child.returncode
        cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        self._in_a_row += 1
        if not is_prepared or self._in_a_row == MOST_IN_A_ROW:
            raise FactoryError(
                f"a worker crashes ({cause}) whatever the image; check its memory and its installation"
            )
        raise Reject("crashed", f"it crashed its process {STRIKES} times ({cause})")

    def _ask(self, work: Callable[[], Result]) -> Result:
        assert self._pipe
        try:
            self._pipe.send_bytes(pickle.dumps(work))
            error, result = self._pipe.recv()
        except (EOFError, ConnectionError):
            raise _Died from None
        if error or result is not None:  # an image came through, rather than a preparation
            self._in_a_row = 0
        if error:
            raise error
        return result

    def close(self) -> None:
        if self._pipe:
            self._pipe.close()
            self._child.wait()
        self._pipe = None

    def _start(self) -> None:
        # Not `multiprocessing.Process`, which would import Ray's worker or the user's script again.
        self._pipe, theirs = Pipe()
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-c", f"from {__name__} import serve; serve({theirs.fileno()})"],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                pass_fds=[theirs.fileno()],
            )


def serve(descriptor: int) -> None:
    """Ends with the pipe, so it never outlives its parent."""
    with suppress(EOFError, ConnectionError, KeyboardInterrupt), Connection(descriptor) as pipe:
        while True:
            message = pipe.recv_bytes()
            try:
                pipe.send((None, pickle.loads(message)()))
            except Exception as error:
                pipe.send((error, None))


_sandbox: Sandbox | None = None


def set_wary(wary: bool) -> None:
    """Whether this process does the work of one that died."""
    global _sandbox
    if _sandbox and not wary:
        _sandbox.close()
    _sandbox = (_sandbox or Sandbox()) if wary else None


@contextmanager
def sandboxed() -> Iterator[None]:
    """For the few images that the driver reads, as nothing would start it again."""
    set_wary(True)
    try:
        yield
    finally:
        set_wary(False)


def is_wary() -> bool:
    return _sandbox is not None


def _nothing() -> None:
    pass


def guarded(work: Callable[[], Result], prepare: Callable[[], None] = _nothing) -> Result:
    """Do the work of one image. In a wary process a crash is a reject, unless it happens in `prepare`."""
    return _sandbox.call(work, prepare) if _sandbox else work()
