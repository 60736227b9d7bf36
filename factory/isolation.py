"""Child processes, and finding the image that crashes one, once a worker has died for no known reason."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from factory.errors import FactoryError, Reject

STRIKES = 2  # the first crash may have been the machine's fault
MOST_IN_A_ROW = 10


class Died(Exception):
    pass


class Child:
    """A process that makes calls, one at a time. `settings` are added to its environment."""

    def __init__(self, settings: Mapping[str, str] = {}) -> None:
        # Not `multiprocessing.Process`, which would import Ray's worker or the user's script again.
        self.pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-Pc", f"from {__name__} import serve; serve({theirs.fileno()})"],
                env={**os.environ, **settings, "PYTHONPATH": os.pathsep.join(sys.path)},
                pass_fds=[theirs.fileno()],
            )

    def begin(self, work: Callable[[], object]) -> None:
        with suppress(ConnectionError):  # `answer` will say so
            self.pipe.send_bytes(pickle.dumps(work))

    def answer(self) -> tuple[Exception | None, Any]:
        """What the call raised, and what it returned."""
        try:
            message = self.pipe.recv_bytes()
        except EOFError, OSError:
            code = self._process.wait()
            raise Died(signal.strsignal(-code) if code < 0 else f"exit status {code}") from None
        return pickle.loads(message)

    def close(self) -> None:
        self.pipe.close()
        self._process.kill()
        self._process.wait()


class Sandbox:
    """Makes calls in a child process, which is started again whenever it dies."""

    def __init__(self) -> None:
        self._child: Child | None = None
        self._in_a_row = 0

    def call[Result](self, work: Callable[[], Result], prepare: Callable[[], None]) -> Result:
        for _ in range(STRIKES):
            is_prepared = self._child is not None
            try:
                if not is_prepared:
                    self._child = Child()
                    self._ask(prepare)
                    is_prepared = True
                return self._ask(work)
            except Died as death:
                cause = str(death)
                self.close()
        self._in_a_row += 1
        if not is_prepared or self._in_a_row == MOST_IN_A_ROW:
            raise FactoryError(
                f"a worker crashes ({cause}) whatever the image; check its memory and its installation"
            )
        raise Reject("crashed", f"it crashed its process {STRIKES} times ({cause})")

    def _ask[Result](self, work: Callable[[], Result]) -> Result:
        assert self._child
        self._child.begin(work)
        error, result = self._child.answer()
        if error or result is not None:  # an image came through, rather than a preparation
            self._in_a_row = 0
        if error:
            raise error
        return result

    def close(self) -> None:
        if self._child:
            self._child.close()
        self._child = None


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


def guarded[Result](work: Callable[[], Result], prepare: Callable[[], None] = _nothing) -> Result:
    """Do the work of one image. In a wary process a crash is a reject, unless it happens in `prepare`."""
    return _sandbox.call(work, prepare) if _sandbox else work()
