"""Messages and progress bars, on standard error."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

LOG_LINE_SECONDS = 10.0


class Console:
    """Keeps its own handle on standard error, which goes to the log file while Ray runs."""

    def __init__(self) -> None:
        self._stream = os.fdopen(os.dup(2), "w", encoding=sys.stderr.encoding, errors="backslashreplace")
        self._print: Callable[[str], None] = partial(print, file=self._stream, flush=True)

    def close(self) -> None:
        self._stream.close()

    def say(self, message: str) -> None:
        self._print(message)

    @contextmanager
    def progress(self, title: str, total: int, unit: str) -> Iterator[Callable[[int], None]]:
        """Yields a function that takes the amount done. The rate counts from when that first grows."""
        origin: tuple[float, int] | None = None
        shown = -1

        def update(done: int) -> None:
            nonlocal origin, shown
            now = time.monotonic()
            if origin is None or done <= origin[1]:
                origin = now, done
            if done == shown:
                return
            shown = done
            text = f"{done}/{total} {unit}"
            if done > origin[1]:
                rate = (done - origin[1]) / (now - origin[0])
                text += f", {rate:.3g} {unit}/s, {timedelta(seconds=round((total - done) / rate))} left"
            show(done, text)

        with (self._bar if self._stream.isatty() else self._lines)(title, total) as show:
            yield update

    @contextmanager
    def _lines(self, title: str, total: int) -> Iterator[Callable[[int, str], None]]:
        logged = time.monotonic()

        def show(done: int, text: str) -> None:
            nonlocal logged
            if done == total or time.monotonic() - logged >= LOG_LINE_SECONDS:
                self.say(f"{title}: {text}")
                logged = time.monotonic()

        yield show

    @contextmanager
    def _bar(self, title: str, total: int) -> Iterator[Callable[[int, str], None]]:
        from rich.console import Console as Terminal
        from rich.progress import BarColumn, Progress, TextColumn

        terminal = Terminal(file=self._stream, markup=False, emoji=False, highlight=False, soft_wrap=True)
        columns = TextColumn(title, markup=False), BarColumn(), TextColumn("{task.description}")
        bar = Progress(*columns, console=terminal, redirect_stdout=False, redirect_stderr=False)
        task = bar.add_task("starting", total=total)
        plain, self._print = self._print, terminal.print  # which puts messages above the bar
        try:
            with bar:
                yield lambda done, text: bar.update(task, completed=done, description=text)
        finally:
            self._print = plain
