"""A small step runs in child processes. Each command is a process of its own, as the tests share a Ray."""

import os
import signal
from contextlib import closing
from functools import partial

import psutil
import pyarrow.parquet as pq
import pytest

from factory.engine.failures import WorkerError
from factory.engine.local import map_locally
from factory.errors import InputError
from factory.threads import usable_cores
from tests.clusters import Cluster, Driver, holding
from tests.releases import COMMAND, rows

KEYS = "output.shard_images=2", "source.instances=blobs", "styles.sample=4", "styles.keep=2"


@pytest.fixture
def start(scenes, tmp_path):
    with Cluster() as nothing:
        words = "run", "rgb_to_thermal", f"source.path={scenes}", f"output.path={tmp_path}/alone", *KEYS
        yield lambda *keys: Driver(
            nothing, *nothing.spawn(*COMMAND, *words, "compute.device=cpu", *keys, "--json")
        )


@pytest.fixture
def on_ray(run):
    result = run(*KEYS)
    assert "Starting Ray" in result["said"]
    return rows(result["release"])


@pytest.mark.on_ray
def test_a_killed_worker_and_a_crashing_image_leave_the_other_rows_as_ray_makes_them(start, scenes, on_ray):
    (scenes / "images/0003.png.crash").touch()
    with holding(scenes / "images/0000.png") as reader:
        os.kill((driver := start()).wait_for(reader), signal.SIGKILL)
    release = driver.result()["release"]
    assert "Starting Ray" not in driver.log.read_text()
    (reject,) = pq.read_table(f"{release}/rejects.parquet").to_pylist()
    assert (reject["source_id"], reject["reason"]) == ("0003.png", "crashed")
    assert rows(release) == [row for row in on_ray if row["source_id"] != "0003.png"]


@pytest.mark.parametrize("interrupt", [os.killpg, pytest.param(os.kill, marks=pytest.mark.slow)])
@pytest.mark.on_ray
def test_an_interrupt_leaves_no_worker_and_the_run_resumes(start, scenes, on_ray, interrupt):
    with holding(scenes / "images/0005.png") as reader:
        worker = (driver := start()).wait_for(reader)
        children = psutil.Process(driver.process.pid).children(recursive=True)
        assert worker in [child.pid for child in children]
        interrupt(driver.process.pid, signal.SIGINT)
        assert driver.result(130)["status"] == "interrupted"
        assert not any(child.is_running() for child in children)
    result = start().result()
    assert result["counts"]["reused"] >= 2 and rows(result["release"]) == on_ray


def doer():
    return lambda work: work()


def refuse():
    raise InputError("refused")


@pytest.mark.parametrize(
    ("work", "error", "said"),
    [
        (refuse, InputError, "^refused$"),
        (partial(int, "x"), WorkerError, "a worker failed: ValueError"),
        (partial(os._exit, 1), WorkerError, "6 workers died"),
    ],
)
def test_a_failed_unit_ends_the_step_and_its_workers(work, error, said):
    before = set(psutil.Process().children())
    with pytest.raises(error, match=said), closing(map_locally(doer, [os.getpid, work], 2)) as results:
        list(results)
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize(
    ("files", "most"),
    [
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu.max": "max 100000"}, None),
        ({"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_a_container_gets_workers_for_its_own_cores(files, most, tmp_path):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == (most or len(os.sched_getaffinity(0)))
