"""One command's use of Ray, which starts only if there is enough work for it."""

import math
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Protocol

from factory.console import Console
from factory.engine.local import map_locally, may_have_gpu
from factory.engine.logs import output_to
from factory.engine.sight import Sight, is_job_copy
from factory.engine.start import connect, is_ray_given
from factory.engine.workers import Gpu, Workers
from factory.errors import AccessError, InputError
from factory.settings.recipe import Recipe
from factory.storage import Claim, Location
from factory.tally import Tally
from factory.threads import usable_cores
from factory.workspace import input_paths

if TYPE_CHECKING:
    from factory.engine.metrics import Metrics

MOST_WITHOUT_RAY = 500  # images; Ray takes seconds to start, which a longer step hardly notices
LARGEST_GROUP = 8  # by default; each worker adds its own batch to a fit
# The most workers on one GPU, by default. They take turns on it, and do their CPU work side by side.
SHARING = {Gpu.NEVER: 1, Gpu.ON_REQUEST: 16, Gpu.IF_PRESENT: 4}


class Job(Protocol):
    """Runs on every worker of a group. It keeps its state in `folder`, and resumes if called again."""

    @property
    def folder(self) -> Location: ...

    def __call__(self, device: str) -> None: ...


@contextmanager
def open_session(
    recipe: Recipe,
    console: Console,
    work: Location,
    output: Location | None = None,
    read: Mapping[str, Location] | None = None,
) -> Iterator[Session]:
    """Hold the folders that a command writes. Workers must see those, the recipe's inputs and `read`."""
    written = {"work.path": work} if output is None else {"output.path": output, "work.path": work}
    for key, folder in written.items():
        if is_job_copy(folder):
            raise InputError(f"{key}: Ray deletes {folder} after the job; use s3://, or an absolute path")
    inputs = {key: path for key, path in input_paths(recipe).items() if path.exists()}
    with ExitStack() as stack:
        claims = [stack.enter_context(folder.claim(recipe.work.claim_seconds)) for folder in written.values()]
        yield Session(recipe, console, Sight({**inputs, **(read or {})}, written), claims, stack)


class Session(Claim):
    """`tally` has all that its workers have done."""

    def __init__(
        self, recipe: Recipe, console: Console, sight: Sight, claims: Sequence[Claim], stack: ExitStack
    ) -> None:
        self.compute, self.console = recipe.compute, console
        self.work = sight.written["work.path"]
        self.tally = Tally()
        self._sight, self._claims, self._stack = sight, claims, stack
        self._is_private: bool | None = None  # whether its Ray is this machine's alone, once it has one

    def confirm(self) -> None:
        for claim in self._claims:
            claim.confirm()

    def workers(self, use: Gpu, least: int = 1, tasks: int = 1) -> Workers:
        """What the cluster offers, once it has had the chance to grow to `least`.

        Workers share a GPU only if there are more independent `tasks` than GPUs.
        """
        self._connect()
        from factory.engine.capacity import cpus_per_gpu, present, provide

        gpu, most = self._takes_gpu(use, lambda: present(gpu=True) > 0), self.compute.workers
        count = (
            present(gpu)
            if self._is_private
            else provide(least, gpu, self.compute.wait_minutes, self.console.say)
        )
        if not count:
            raise AccessError(
                f"the cluster has no {'GPU' if gpu else 'CPU'}, and no node that offers one has come; "
                "change compute.device, or add such a node type"
            )
        per_gpu = 1
        if gpu:  # Ray fills one GPU before it turns to the next, so shares are as large as they can be
            needed = math.ceil(min(tasks, most or tasks) / count)
            per_gpu = min(needed, cpus_per_gpu(), self.compute.workers_per_gpu or SHARING[use])
        count = min(count * per_gpu, most or count * per_gpu)
        if self._is_private:
            return Workers(count, gpu, count, per_gpu=per_gpu)
        return Workers(count, gpu, most, self._sight, self.compute.wait_minutes, per_gpu)

    def map[Unit](
        self,
        title: str,
        build: Callable[[str], Callable[[Unit], Tally]],
        units: Sequence[Unit],
        total: int,
        use: Gpu = Gpu.NEVER,
    ) -> None:
        """Do units of work, of `total` images in all. `build` makes a worker for a device."""
        if not units:
            return
        if is_local := total <= MOST_WITHOUT_RAY and not self._needs_ray(use):
            self.console.say(f"Starting workers; their log is {self._log}")
            tallies = map_locally(partial(build, "cpu"), units, usable_cores())
        else:
            workers = self.workers(use, tasks=len(units))
            from factory.engine.data import map_units

            tallies = map_units(partial(build, workers.device), units, workers)
        with self.console.progress(title, total, "images") as show, closing(tallies):
            show(done := 0)
            for tally in tallies:
                self.confirm()
                self.tally.add(tally)
                if not is_local:
                    self._metrics.add(tally)
                show(done := done + tally.done)

    def _needs_ray(self, use: Gpu) -> bool:
        """However little work there is."""
        return is_ray_given() or bool(self.compute.workers) or self._takes_gpu(use, may_have_gpu)

    def _takes_gpu(self, use: Gpu, is_present: Callable[[], bool]) -> bool:
        if self.compute.device == "auto":
            return use is Gpu.IF_PRESENT and is_present()
        return use is not Gpu.NEVER and self.compute.device == "gpu"

    def train(
        self,
        title: str,
        jobs: Sequence[Job],
        steps: int,
        done: Callable[[], int],
        group: int | None = None,
        use: Gpu = Gpu.IF_PRESENT,
    ) -> None:
        """Run jobs side by side on `group` workers each, by default all. `done` counts their steps so far."""
        wanted = group or self.compute.workers

        def assemble() -> Workers:
            workers = self.workers(use, least=wanted or 1)
            if group and group > workers.count:
                raise InputError(
                    f"evaluation.workers is {group}, but there are only {workers.count} workers; lower it"
                )
            if wanted and wanted > workers.count:
                self.console.say(f"compute.workers is {wanted}; using the {workers.count} that there are")
            return replace(workers, count=min(wanted or LARGEST_GROUP, workers.count))

        offered = self.workers(use).count
        from factory.engine.train import train

        at_once = max(offered // (group or offered), 1)
        with self.console.progress(title, steps, "steps") as show:

            def poll() -> int:
                self.confirm()
                show(count := done())
                return count

            train(jobs, assemble, poll, at_once)

    def _connect(self) -> None:
        """Start or join Ray, which must happen before the modules that use it are imported."""
        if self._is_private is not None:
            return
        self.console.say(f"Starting Ray; its log is {self._log}")
        self._is_private = self._stack.enter_context(connect())
        if not self._is_private:
            from factory.engine.nodes import on_other_nodes

            self.confirm()
            self._stack.enter_context(self._sight.witnessed())
            on_other_nodes(self._sight.check)

    @cached_property
    def _log(self) -> Location:
        """From its first use on, it takes all that is printed, except by the console."""
        log = self.work / f"logs/{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"
        self._stack.enter_context(output_to(log))
        return log

    @cached_property
    def _metrics(self) -> Metrics:
        from factory.engine.metrics import Metrics

        return Metrics(str(self.work))
