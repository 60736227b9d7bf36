"""Doing a little work in child processes, which are done with it before Ray would have started."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from factory.engine.attendant import Attendant
from factory.engine.failures import check_deaths, explain
from factory.engine.start import WORKER_SETTINGS
from factory.errors import FactoryError
from factory.isolation import Child, Died

# Of NVIDIA's driver, of Windows' under WSL, and of AMD's.
GPU_FILES = ("/proc/driver/nvidia", "/dev/nvidiactl", "/dev/dxg", "/dev/kfd")
_SETTINGS = WORKER_SETTINGS | {"OMP_NUM_THREADS": "1"}  # as in Ray's workers
_attendant: Attendant | None = None  # in a child


def may_have_gpu() -> bool:
    """Without loading torch or Ray, which would know."""
    return any(Path(file).exists() for file in GPU_FILES)


def map_locally[Unit, Result](
    build: Callable[[], Callable[[Unit], Result]], units: Sequence[Unit], count: int
) -> Generator[Result]:
    """Run each unit through `count` processes that each call `build` once; results come in any order."""
    waiting = deque((unit, 0) for unit in units)  # with the number of workers that have died of it
    busy: dict[Child, tuple[Unit, int]] = {}
    idle: list[Child] = []
    with ExitStack() as stack:
        while waiting or busy:
            needed = min(count - len(busy), len(waiting)) - len(idle)
            fresh = [stack.enter_context(closing(Child(_SETTINGS))) for _ in range(needed)]
            idle += fresh
            while waiting and idle:
                busy[child := idle.pop()] = waiting.popleft()
                child.begin(partial(_attend, *busy[child], build if child in fresh else None))
            ready = wait([child.pipe for child in busy])
            child = next(child for child in busy if child.pipe in ready)
            unit, deaths = busy.pop(child)
            try:
                error, result = child.answer()
            except Died:
                check_deaths(deaths + 1)
                waiting.appendleft((unit, deaths + 1))
                continue
            if error or isinstance(result, FactoryError):
                raise explain(error or result)
            idle.append(child)
            yield result


def _attend(unit: Any, deaths: int, build: Callable[[], Callable[[Any], Any]] | None) -> Any:
    global _attendant
    _attendant = Attendant(build) if build else _attendant
    assert _attendant
    return _attendant(unit, deaths)
