"""Ray's GPUs are only numbers, so what is placed on them can be tested without any."""

import os
import time
from types import SimpleNamespace

import psutil
import pytest

from factory.console import Console
from factory.engine.failures import GpuMemoryError, explain
from factory.engine.session import open_session
from factory.engine.workers import Gpu, Workers
from factory.errors import AccessError
from factory.recipe import load_recipe
from factory.storage import locate
from factory.tuning.cases import CASE
from factory.tuning.record import Record
from tests.clusters import Cluster
from tests.store import wait_for

FULL = "CUDA out of memory. Tried to allocate 2.00 GiB."


@pytest.fixture(scope="module")
def gpus(cluster):
    """The shared cluster has a further node meanwhile, with six CPUs and two GPUs."""
    import ray

    from factory.engine.capacity import present

    if present(gpu=True):
        pytest.skip("counts on a machine without GPUs of its own")
    with Cluster() as further:
        further.address = ray.get_runtime_context().gcs_address
        node = further.add_node(cpus=6, gpus=2)
        wait_for(lambda: present(gpu=True))
        yield
        # A raylet that is asked to end says so, and no later test waits for its node.
        next(child for child in psutil.Process(node.pid).children() if child.name() == "raylet").terminate()
        wait_for(lambda: not present(gpu=True))


@pytest.mark.parametrize(
    ("use", "tasks", "keys", "count", "share"),
    [
        (Gpu.IF_PRESENT, 100, [], 6, 0.333),
        (Gpu.IF_PRESENT, 1, [], 2, 1),
        (Gpu.IF_PRESENT, 3, [], 4, 0.5),
        (Gpu.IF_PRESENT, 100, ["compute.workers=2"], 2, 1),
        (Gpu.IF_PRESENT, 100, ["compute.workers_per_gpu=2"], 4, 0.5),
        (Gpu.IF_PRESENT, 100, ["compute.device=cpu"], 8, 0),
        (Gpu.ON_REQUEST, 100, [], 8, 0),
        (Gpu.ON_REQUEST, 100, ["compute.device=gpu"], 6, 0.333),
        (Gpu.NEVER, 100, ["compute.device=gpu"], 8, 0),
    ],
)
def test_workers_share_gpus_without_leaving_one_idle(gpus, tmp_path, use, tasks, keys, count, share):
    with open_session(load_recipe("rgb_to_thermal", keys), Console(), locate(tmp_path)) as session:
        workers = session.workers(use, tasks=tasks)
    assert (workers.count, workers.gpu_share) == (count, share)


def own_share():
    import ray

    return ray.get_runtime_context().get_assigned_resources()["GPU"]


def test_a_pool_shares_a_gpu_and_thins_out_when_that_is_full(gpus, tmp_path):
    from factory.engine.data import map_units

    def work(unit):
        (tmp_path / str(os.getpid())).touch()
        while len(list(tmp_path.iterdir())) < 2:  # so that both run at once
            time.sleep(0.05)
        if unit == 3 and own_share() < 1:
            raise RuntimeError(FULL)
        return unit, own_share(), os.environ["CUDA_VISIBLE_DEVICES"]

    done = list(map_units(lambda: work, range(4), Workers(2, gpu=True, most=2, per_gpu=2)))
    units, shares, devices = zip(*sorted(done), strict=True)
    assert units == (0, 1, 2, 3) and 0.5 in shares and shares[3] == 1
    assert len({device for share, device in zip(shares, devices, strict=True) if share < 1}) == 1


class Cases:
    """A search's trials, of which the large one needs a whole GPU."""

    cases = ("small", "large")
    recipe = SimpleNamespace(tune=SimpleNamespace(wanted=2))

    def __call__(self, point, device):
        if point[CASE] == "large" and own_share() < 1:
            raise RuntimeError(FULL)
        yield {"objective": own_share(), "measures": {"on_gpu": device == "cuda"}}


def test_trials_share_a_gpu_and_one_that_needs_it_all_is_not_lost(gpus, tmp_path):
    from factory.engine.tune import search

    record, claim = Record(locate(tmp_path)), SimpleNamespace(confirm=lambda: None)
    search(Cases(), {}, {}, record, Workers(2, gpu=True, most=1, per_gpu=2), lambda done: None, claim)
    assert {entry.point[CASE]: entry.objective for entry in record.tries} == {"small": 0.5, "large": 1}
    assert all(entry.measures["on_gpu"] for entry in record.tries)


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        (FULL, GpuMemoryError),
        ("CUDA error: out of memory", GpuMemoryError),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", GpuMemoryError),
        ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", GpuMemoryError),
        ("Found no NVIDIA driver on your system.", AccessError),
    ],
)
def test_a_gpus_errors_are_told_from_others(message, kind):
    assert type(explain(RuntimeError(message))) is kind
