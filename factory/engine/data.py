"""Streaming units of work through Ray Data."""

import pickle
import threading
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

import pyarrow as pa
import ray.data
from ray.data._internal.execution.streaming_executor import StreamingExecutor
from ray.exceptions import RayError

from factory.engine.attendant import Attendant
from factory.engine.capacity import LOOK_SECONDS, Vigil
from factory.engine.failures import GpuMemoryError, check_deaths, explain
from factory.engine.retries import Attempts, counted_attempts
from factory.engine.workers import Workers
from factory.errors import FactoryError
from factory.isolation import is_wary, set_wary

STREAMED_BYTES = 1 << 30  # ahead of a fit, in its node's object store


class _Actor:
    def __init__(self, attendant: Attendant, attempts: Attempts) -> None:
        self.attendant, self.attempts = attendant, attempts

    def __call__(self, batch: pa.Table) -> pa.Table:
        """Errors are returned: if one is raised, Ray Data leaves the pool running and holding its CPUs."""
        number, unit = _unpacked(batch)
        return _packed((number, self.attendant(unit, self.attempts.begin(number))))


def map_units[Unit, Result](
    build: Callable[[], Callable[[Unit], Result]], units: Sequence[Unit], workers: Workers
) -> Generator[Result]:
    """Run each unit through a pool of actors that each call `build` once; results come in any order."""
    left = dict(enumerate(units))
    while left:
        try:
            for number, result in _pooled(build, left, workers):
                del left[number]
                yield result
        except GpuMemoryError:
            if workers.per_gpu == 1:
                raise
            workers = workers.thinned()


def _pooled[Unit, Result](
    build: Callable[[], Callable[[Unit], Result]], units: Mapping[int, Unit], workers: Workers
) -> Iterator[tuple[int, Result]]:
    _configure(ordered=False)
    first, most = min(workers.count, len(units)), min(workers.most or len(units), len(units))
    with counted_attempts() as attempts:
        dataset = _dataset(units.items()).map_batches(
            _Actor,
            fn_constructor_args=(Attendant(build, workers.sight), attempts),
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
            num_gpus=workers.gpu_share,
        )
        dataset.set_name(name := uuid.uuid4().hex)
        batches = iter(dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0))
        try:
            while (batch := _next_while_there_are(workers, batches)) is not None:
                number, result = _unpacked(batch)
                if isinstance(result, FactoryError):
                    raise result
                yield number, result
        except RayError as error:
            raise explain(error) from error
        finally:
            _abort(name)
            del batches  # or an error's traceback would keep it open until Ray is gone


def _abort(name: str) -> None:
    """Kill the actors of the dataset so named, if it still runs. Ray Data has no public way to."""
    for thread in threading.enumerate():
        if isinstance(thread, StreamingExecutor) and name in thread.name:
            thread.shutdown(force=True)


def _next_while_there_are(workers: Workers, batches: Iterator[pa.Table]) -> pa.Table | None:
    arrival: Future[pa.Table | None] = Future()

    def receive() -> None:
        try:
            arrival.set_result(next(batches, None))
        except BaseException as error:
            arrival.set_exception(error)

    threading.Thread(target=receive, daemon=True).start()
    vigil = Vigil(workers)
    while not wait([arrival], LOOK_SECONDS).done:
        vigil.check()
    return arrival.result()


def stream[Result](loaders: Sequence[Callable[[], Iterable[Result]]]) -> Iterator[Result]:
    """What the loaders yield, in order, made ahead by Ray Data's tasks."""
    _configure(ordered=True)
    with counted_attempts() as attempts:
        dataset = _dataset(enumerate(loaders)).map_batches(
            partial(_load, wary=is_wary(), attempts=attempts),
            batch_size=1,
            batch_format="pyarrow",
            compute=ray.data.TaskPoolStrategy(size=1),
            num_cpus=0,  # the training workers that wait for these may hold every CPU
            # A task without CPUs would else go to any node, even the head, and its pixels over the network.
            label_selector={"ray.io/node-id": ray.get_runtime_context().get_node_id()},
        )
        limits = ray.data.ExecutionResources.for_limits(object_store_memory=STREAMED_BYTES)
        dataset.context.execution_options.resource_limits = limits
        yield from map(_unpacked, dataset.iter_batches(batch_size=1, batch_format="pyarrow"))


def _load(batch: pa.Table, wary: bool, attempts: Attempts) -> Iterator[pa.Table]:
    number, loader = _unpacked(batch)
    check_deaths(attempts.begin(number))
    set_wary(wary)
    yield from map(_packed, loader())


def _configure(*, ordered: bool) -> None:
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    context.raise_original_map_exception = True
    # It would fail a unit that takes half an hour, as one of `edge_munit` does on a CPU.
    context.execution_no_progress_timeout_s = -1
    context.execution_options.preserve_order = ordered
    # Grow when every actor is busy; the default waits for queues, which ours never have.
    context.autoscaling_config.actor_pool_util_upscaling_threshold = 1.0


def _dataset(values: Iterable[Any]) -> ray.data.Dataset:
    """A block for each value, as a block is what a worker gets at a time."""
    items = [{"value": pickle.dumps(value)} for value in values]
    return ray.data.from_items(items, override_num_blocks=len(items))


def _packed(value: Any) -> pa.Table:
    return pa.table({"value": pa.array([pickle.dumps(value)], pa.large_binary())})


def _unpacked(batch: pa.Table) -> Any:
    (value,) = batch["value"].to_pylist()
    return pickle.loads(value)
