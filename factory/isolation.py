"""Finding the image that crashes its process, once a worker has died for no known reason."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

from factory.errors import FactoryError, Reject

Result = TypeVar("Result")
STRIKES = 2  # the first crash may have been the machine's fault
MOST_IN_A_ROW = 10


class Sandbox:
    """Makes calls in a child process, which is started again whenever it dies."""

    def __init__(self) -> None:
        self._pipe: Connection | None = None
        self._in_a_row = 0

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        for _ in range(STRIKES):
            try:
                pipe = self._pipe or self._start()
                pipe.send_bytes(pickle.dumps((function, arguments)))
                error, result = pipe.recv()
            except (EOFError, ConnectionError):
                self.close()
                continue
            self._in_a_row = 0
            if error:
                raise error
            return result
        code = self._child.returncode
        cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        self._in_a_row += 1
        if self._in_a_row == MOST_IN_A_ROW:
            raise FactoryError(
                f"{MOST_IN_A_ROW} images in a row crashed their process ({cause}); "
                "check the workers' memory and installation"
            )
        raise Reject("crashed", f"it crashed its process {STRIKES} times ({cause})")

    def close(self) -> None:
        if self._pipe:
            self._pipe.close()
            self._child.wait()
        self._pipe = None

    def _start(self) -> Connection:
        # Not `multiprocessing.Process`, which would import Ray's worker or the user's script again.
        self._pipe, theirs = Pipe()
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-c", f"from {__name__} import serve; serve({theirs.fileno()})"],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                pass_fds=[theirs.fileno()],
            )
        return self._pipe


def serve(descriptor: int) -> None:
    """Ends with the pipe, so it never outlives its parent."""
    with suppress(EOFError, ConnectionError, KeyboardInterrupt), Connection(descriptor) as pipe:
        while True:
            message = pipe.recv_bytes()
            try:
                function, arguments = pickle.loads(message)
                pipe.send((None, function(*arguments)))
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


def guarded(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function on one image. In a wary process, a crash is a reject."""
    return _sandbox.call(function, *arguments) if _sandbox else function(*arguments)
