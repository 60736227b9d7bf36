"""Running training jobs on Ray Train's workers."""

import tempfile
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing.pool import ThreadPool

import ray.train
from ray.train.backend import Backend, BackendConfig
from ray.train.v2._internal.exceptions import WorkerGroupStartupTimeoutError
from ray.train.v2.api.config import FailureConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from factory.engine.failures import WorkerError, explain
from factory.engine.session import Job
from factory.engine.workers import Workers
from factory.isolation import set_wary
from factory.memory import without_collection

ATTEMPTS = 3  # without a step of progress
POLL_SECONDS = 0.5


def train(
    jobs: Sequence[Job], assemble: Callable[[], Workers], poll: Callable[[], int], at_once: int = 1
) -> None:
    """Share the jobs among `at_once` groups, calling `poll`, which counts their steps, in the meantime.

    A group is assembled again for each attempt, as the cluster may have changed.
    """
    # Starting a group costs as much as a small job, so each does several in turn.
    shares = [jobs[first::at_once] for first in range(min(at_once, len(jobs)))]
    steps = [poll()]
    with ThreadPool(len(shares)) as pool:
        results = [pool.apply_async(_train, (share, assemble, lambda: steps[0])) for share in shares]
        for result in results:
            while not result.ready():
                result.wait(POLL_SECONDS)
                steps[0] = max(steps[0], poll())
            result.get()


def _train(jobs: Sequence[Job], assemble: Callable[[], Workers], steps: Callable[[], int]) -> None:
    """Retried here, as Ray Train would also retry an error that lies in the user's input."""
    failures, wary = 0, False
    while True:
        before = steps()
        try:
            return _attempt(jobs, assemble(), wary)
        except ray.train.TrainingFailedError as error:
            if isinstance(getattr(error, "controller_failure", None), WorkerGroupStartupTimeoutError):
                continue  # the cluster is busy, or has shrunk
            failures, wary = 1 if steps() > before else failures + 1, True
            if not isinstance(cause := explain(error), WorkerError) or failures == ATTEMPTS:
                raise cause from error


def _attempt(jobs: Sequence[Job], workers: Workers, wary: bool) -> None:
    # Jobs keep their own checkpoints, so Ray's folder holds nothing that workers share.
    with tempfile.TemporaryDirectory(prefix="factory-", ignore_cleanup_errors=True) as state:
        DataParallelTrainer(
            partial(_on_worker, jobs, workers, wary),
            backend_config=_OwnGroupConfig(),
            scaling_config=ray.train.ScalingConfig(
                num_workers=workers.count,
                use_gpu=workers.gpu,
                resources_per_worker={"CPU": 1, "GPU": int(workers.gpu)},
            ),
            run_config=ray.train.RunConfig(
                name=uuid.uuid4().hex,
                storage_path=state,
                failure_config=FailureConfig(controller_failure_limit=0),
            ),
        ).fit()


class _OwnGroup(Backend):
    share_cuda_visible_devices = True


class _OwnGroupConfig(BackendConfig):
    """Leaves the process group to us: TorchTrainer's would listen on every interface, without a password."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _OwnGroup


def _on_worker(jobs: Sequence[Job], workers: Workers, wary: bool) -> None:
    with without_collection():
        import torch
        from ray.train.torch import get_device

    from factory.engine.group import process_group
    from factory.threads import use_threads

    workers.sight.check()
    set_wary(wary)
    use_threads(1)
    device = get_device()
    if workers.gpu:
        torch.cuda.init()  # Ray hands out the CPU if CUDA does not work, and this says why
        torch.cuda.set_device(device)
    with process_group(device):
        for job in jobs:
            job(str(device))
