"""Messages and progress bars, on standard error."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console as RichConsole
from rich.progress import BarColumn, Progress, TextColumn

LOG_LINE_SECONDS = 10.0


class Console:
    """Keeps its own handle on standard error, which goes to the log file while Ray runs."""

    def __init__(self) -> None:
        self._stream = os.fdopen(os.dup(2), "w", encoding=sys.stderr.encoding, errors="backslashreplace")
        self._rich = RichConsole(
            file=self._stream, markup=False, emoji=False, highlight=False, soft_wrap=True
        )

    def close(self) -> None:
        self._stream.close()

    def say(self, message: str) -> None:
        self._rich.print(message)

    @contextmanager
    def progress(self, title: str, total: int, unit: str) -> Iterator[Callable[[int], None]]:
        """Yields a function that takes the amount done. The rate counts from when that first grows."""
        columns = TextColumn(title, markup=False), BarColumn(), TextColumn("{task.description}")
        live = self._rich.is_terminal
        bar = Progress(*columns, console=self._rich, redirect_stdout=False, redirect_stderr=False)
        task = bar.add_task("starting", total=total)
        origin: tuple[float, int] | None = None
        logged, shown = time.monotonic(), -1

        def update(done: int) -> None:
            nonlocal origin, logged, shown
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
            bar.update(task, completed=done, description=text)
            if not live and (done == total or now - logged >= LOG_LINE_SECONDS):
                self.say(f"{title}: {text}")
                logged = now

        if live:
            with bar:
                yield update
        else:
            yield update
