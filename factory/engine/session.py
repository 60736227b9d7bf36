"""One command's use of Ray, which starts only if there is work for it."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Protocol, Self, TypeVar

from factory.console import Console
from factory.engine.start import connect
from factory.errors import InputError
from factory.settings.recipe import ComputeSettings
from factory.storage import LocalPath, Location

Unit = TypeVar("Unit")


@dataclass(frozen=True)
class Workers:
    count: int
    gpu: bool


class Job(Protocol):
    """Runs on every worker of a group. It keeps its state in `folder`, and resumes if called again."""

    @property
    def folder(self) -> Location: ...

    def __call__(self, device: str) -> None: ...


class Session:
    def __init__(self, compute: ComputeSettings, work: Location, console: Console) -> None:
        self.compute = compute
        self.console = console
        # A log is appended to, which only a local file allows.
        folder = work.path / "logs" if isinstance(work, LocalPath) else Path(tempfile.gettempdir())
        self.log = folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"
        self._exit = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._exit.close()

    @cached_property
    def workers(self) -> Workers:
        """What the cluster offers. The first use starts Ray."""
        self.console.say(f"Starting Ray; its log is {self.log}")
        self._exit.enter_context(_output_to(self.log))
        self._exit.enter_context(connect())
        import ray

        resources = ray.cluster_resources()
        gpu = self.compute.device == "gpu" or (self.compute.device == "auto" and "GPU" in resources)
        kind = "GPU" if gpu else "CPU"
        available = int(resources.get(kind, 0))
        if not available:
            raise InputError(f"the cluster has no {kind}; change compute.device, or add a node")
        if (wanted := self.compute.workers or available) > available:
            self.console.say(
                f"compute.workers is {wanted}, but the cluster has {available} {kind}s; using those"
            )
        return Workers(min(wanted, available), gpu)

    def map(
        self, title: str, build: Callable[[str], Callable[[Unit], int]], units: Sequence[Unit], total: int
    ) -> None:
        """Do units of work. `build` makes a worker for a device, which says how many images each unit had."""
        if not units:
            return
        workers = self.workers
        from factory.engine.data import map_units

        with self.console.progress(title, total, "images") as show:
            show(done := 0)
            for images in map_units(partial(build, "cuda" if workers.gpu else "cpu"), units, workers):
                show(done := done + images)

    def train(
        self, title: str, jobs: Sequence[Job], steps: int, done: Callable[[], int], group: int | None = None
    ) -> None:
        """Run jobs side by side on `group` workers each, by default all. `done` counts their steps so far."""
        workers = self.workers
        from factory.engine.train import train

        each = Workers(group or workers.count, workers.gpu)
        if each.count > workers.count:
            raise InputError(
                f"evaluation.workers is {group}, but there are only {workers.count} workers; lower it"
            )
        with self.console.progress(title, steps, "steps") as show:
            train(jobs, each, lambda: show(done()), at_once=workers.count // each.count)


@contextmanager
def _output_to(log: Path) -> Iterator[None]:
    """Redirect the descriptors themselves, since Ray's native code and child processes write to them."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as restore, log.open("ab") as file:
        for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
            stream.flush()
            original = os.dup(descriptor)
            restore.callback(os.close, original)
            restore.callback(os.dup2, original, descriptor)
            restore.callback(stream.flush)
            os.dup2(file.fileno(), descriptor)
        yield
