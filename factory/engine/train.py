"""Running training jobs on Ray Train's workers."""

import uuid
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing.pool import ThreadPool

import ray.train
from ray.train.backend import Backend, BackendConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from factory.engine.failures import WorkerError, explain
from factory.engine.session import Job, Workers

ATTEMPTS = 3
POLL_SECONDS = 0.5


def train(jobs: Sequence[Job], workers: Workers, poll: Callable[[], None], at_once: int = 1) -> None:
    """Share the jobs among `at_once` groups of `workers`, calling `poll` in the meantime."""
    # Starting a group costs as much as a small job, so each does several in turn.
    shares = [jobs[first::at_once] for first in range(min(at_once, len(jobs)))]
    with ThreadPool(len(shares)) as pool:
        results = [pool.apply_async(_train, (share, workers)) for share in shares]
        for result in results:
            while not result.ready():
                result.wait(POLL_SECONDS)
                poll()
            result.get()


def _train(jobs: Sequence[Job], workers: Workers) -> None:
    state = jobs[0].folder / "ray"
    # Retried here, as Ray Train would also retry an error that lies in the user's input.
    for attempt in range(1, ATTEMPTS + 1):
        trainer = DataParallelTrainer(
            partial(_on_worker, jobs, workers.gpu),
            backend_config=_OwnGroupConfig(),
            scaling_config=ray.train.ScalingConfig(
                num_workers=workers.count,
                use_gpu=workers.gpu,
                resources_per_worker={"CPU": 1, "GPU": int(workers.gpu)},
            ),
            run_config=ray.train.RunConfig(name=uuid.uuid4().hex, storage_path=str(state)),
        )
        try:
            trainer.fit()
        except ray.train.TrainingFailedError as error:
            if not isinstance(cause := explain(error), WorkerError) or attempt == ATTEMPTS:
                raise cause from error
        else:
            state.delete()
            return


class _OwnGroup(Backend):
    share_cuda_visible_devices = True


class _OwnGroupConfig(BackendConfig):
    """Leaves the process group to us: TorchTrainer's would listen on every interface, without a password."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _OwnGroup


def _on_worker(jobs: Sequence[Job], gpu: bool) -> None:
    import torch
    from ray.train.torch import get_device

    from factory.engine.group import process_group
    from factory.threads import use_threads

    use_threads(1)
    device = get_device()
    if gpu:
        torch.cuda.set_device(device)
    with process_group("nccl" if gpu else "gloo"):
        for job in jobs:
            job(str(device))
