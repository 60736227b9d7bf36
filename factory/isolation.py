"""Finding the image that crashes its process, once a worker has died for no known reason."""

import multiprocessing
import pickle
import signal
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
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
        code = self._child.exitcode or 0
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
            self._child.join()
        self._pipe = None

    def _start(self) -> Connection:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._child = context.Process(target=_serve, args=(theirs,), daemon=True)
        self._child.start()
        theirs.close()
        return self._pipe


def _serve(pipe: Connection) -> None:
    """Ends with the pipe, so it never outlives its parent."""
    with suppress(EOFError, ConnectionError):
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


def is_wary() -> bool:
    return _sandbox is not None


def guarded(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call a function on one image. In a wary process, a crash is a reject."""
    return _sandbox.call(function, *arguments) if _sandbox else function(*arguments)
