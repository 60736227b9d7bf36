"""Streaming units of work through Ray Data."""

import pickle
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, TypeVar

import pyarrow as pa
import ray.data
from ray.exceptions import RayError

from factory.engine.capacity import present
from factory.engine.failures import explain
from factory.engine.session import Workers
from factory.engine.sight import Sight
from factory.errors import FactoryError
from factory.isolation import is_wary, set_wary

Unit = TypeVar("Unit")
Result = TypeVar("Result")
LOOK_SECONDS = 2.0
RETRIES = 5  # Ray's default is no limit, so a unit that crashes its process would loop for ever


class _Actor:
    def __init__(self, build: Callable[[], Callable[[Any], Any]], sight: Sight) -> None:
        self.build, self.sight = build, sight
        self.work: Callable[[Any], Any] | None = None

    def __call__(self, batch: pa.Table) -> pa.Table:
        # A restarted actor's first unit is the one that it died of, or with.
        set_wary(self.work is None and ray.get_runtime_context().was_current_actor_reconstructed)
        if self.work is None:  # not in the constructor, whose errors reach the driver only as text
            self.sight.check()
            self.work = self.build()
        return _packed([self.work(unit) for unit in _unpacked(batch)])


def map_units(
    build: Callable[[], Callable[[Unit], Result]], units: Sequence[Unit], workers: Workers
) -> Iterator[Result]:
    """Run each unit through a pool of actors that each call `build` once; results come in any order."""
    _configure(ordered=False)
    pool = f"pool-{uuid.uuid4().hex}"
    first, most = min(workers.count, len(units)), min(workers.most or len(units), len(units))
    dataset = _dataset(units).map_batches(
        _Actor,
        fn_constructor_args=(build, workers.sight),
        batch_size=1,
        batch_format="pyarrow",
        # One unit in flight each, so that no actor sits idle while another has a queue.
        compute=ray.data.ActorPoolStrategy(
            min_size=1 if first < most else most,
            initial_size=first,
            max_size=most,
            max_tasks_in_flight_per_actor=1,
        ),
        num_cpus=1,
        num_gpus=int(workers.gpu),
        ray_remote_args_fn=lambda: {"name": f"{pool}-{uuid.uuid4().hex}"},
        max_restarts=-1,  # each restart costs some unit a retry, and those are counted
        max_task_retries=RETRIES,
    )
    try:
        batches = dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0)
        for batch in _while_there_are(workers, batches):
            yield from _unpacked(batch)
    except RayError as error:
        raise explain(error) from error
    finally:
        # A failed pool's actors would hold their CPUs until its traceback is collected.
        for name in ray.util.list_named_actors():
            if name.startswith(pool):
                with suppress(ValueError):  # it has just ended by itself
                    ray.kill(ray.get_actor(name))


def _while_there_are(workers: Workers, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Ray Data would wait for ever for nodes that are gone, and the run would keep its claim."""
    arrivals: SimpleQueue[pa.Table | BaseException | None] = SimpleQueue()

    def receive() -> None:
        try:
            for batch in batches:
                arrivals.put(batch)
            arrivals.put(None)
        except BaseException as error:
            arrivals.put(error)

    Thread(target=receive, daemon=True).start()
    seen = time.monotonic()
    while True:
        try:
            arrival = arrivals.get(timeout=LOOK_SECONDS)
        except Empty:
            seen = time.monotonic() if present(workers.gpu) else seen
            if time.monotonic() - seen > 60 * workers.wait_minutes:
                raise FactoryError(
                    "the cluster has lost its workers, and none came within compute.wait_minutes; "
                    "the same command resumes"
                ) from None
            continue
        if arrival is None:
            return
        if isinstance(arrival, BaseException):
            raise arrival
        yield arrival


def stream(loaders: Sequence[Callable[[], Iterable[Result]]]) -> Iterator[Result]:
    """What the loaders yield, in order, made ahead by Ray Data's tasks."""
    _configure(ordered=True)
    dataset = _dataset(loaders).map_batches(
        partial(_load, wary=is_wary()),
        batch_size=1,
        batch_format="pyarrow",
        compute=ray.data.TaskPoolStrategy(size=1),
        num_cpus=0,  # the training workers that wait for these may hold every CPU
        max_retries=RETRIES,
    )
    for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow"):
        yield from _unpacked(batch)


def _load(batch: pa.Table, wary: bool) -> Iterator[pa.Table]:
    set_wary(wary)
    for loader in _unpacked(batch):
        for value in loader():
            yield _packed([value])


def _configure(*, ordered: bool) -> None:
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    context.raise_original_map_exception = True
    context.execution_options.preserve_order = ordered
    # Grow when every actor is busy; the default waits for queues, which ours never have.
    context.autoscaling_config.actor_pool_util_upscaling_threshold = 1.0


def _dataset(values: Sequence[Any]) -> ray.data.Dataset:
    """A block for each value, as a block is what a worker gets at a time."""
    return ray.data.from_items(
        [{"value": pickle.dumps(value)} for value in values], override_num_blocks=len(values)
    )


def _packed(values: list[Any]) -> pa.Table:
    return pa.table({"value": pa.array([pickle.dumps(value) for value in values], pa.large_binary())})


def _unpacked(batch: pa.Table) -> list[Any]:
    return [pickle.loads(value) for value in batch["value"].to_pylist()]
