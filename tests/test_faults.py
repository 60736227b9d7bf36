"""Each fault must end in the rows of an undisturbed run, while a reader finds whole releases throughout."""

import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest

from factory.errors import FactoryError, Reject
from factory.isolation import guarded, sandboxed
from factory.scenes import write_scenes
from factory.storage import locate
from tests.clusters import Cluster, end, holding
from tests.releases import contents, latest, manifest, rows, watched
from tests.store import KEY, SECRET, wait_for

KEYS = "output.shard_images=2", "source.instances=blobs", "styles.sample=4", "styles.keep=2"
needs_mounts = pytest.mark.skipif(
    subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode, reason="needs to mount"
)


@pytest.fixture(scope="module")
def nodes():
    with Cluster() as cluster:
        cluster.start_head("--num-cpus=1", "--include-dashboard=false")
        yield cluster


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    write_scenes(locate(folder := tmp_path_factory.mktemp("source")), 8, size=(96, 72))
    return folder


@pytest.fixture(scope="module")
def calm(nodes, source, tmp_path_factory):
    output = tmp_path_factory.mktemp("calm") / "out"
    return rows(nodes.run(f"source.path={source}", f"output.path={output}", *KEYS).result()["release"])


@pytest.fixture
def start(nodes, source, store, bucket):
    with watched(store.read, f"{bucket}/out"):
        yield lambda *keys: nodes.run(f"source.path={source}", f"output.path={bucket}/out", *KEYS, *keys)


@pytest.fixture
def published(store, bucket):
    return lambda: contents(store.read, f"{bucket}/out")


def stop_at(store, ending):
    """Holds back the first write to such a path, which never reaches the store."""
    reached = threading.Event()

    def fault(method, path):
        if method == "PUT" and path.endswith(ending):
            reached.set()
            wait_for(lambda: store.fault is not fault)
            return "drop"
        return None

    store.fault = fault
    return reached.is_set


def test_a_killed_worker_and_a_second_run_change_nothing(start, source, calm, published):
    with holding(source / "images/0003.png") as reader:
        one, other = start(), start()
        wait_for(lambda: one.process.poll() is not None or other.process.poll() is not None)
        winner, loser = (one, other) if one.process.poll() is None else (other, one)
        assert loser.result(4)["status"] == "busy"
        os.kill(winner.wait_for(reader), signal.SIGKILL)
        assert winner.result()["counts"]["rejected"] == 0
    assert published() == calm


def test_a_node_joins_gets_work_and_is_removed(nodes, start, source, calm, published):
    with holding(source / "images/0000.png") as first, holding(source / "images/0002.png") as second:
        driver = start()
        driver.wait_for(lambda: first() or second())
        node = nodes.add_node()
        driver.wait_for(lambda: first() and second())
        assert {first(), second()} & {
            child.pid for child in psutil.Process(node.pid).children(recursive=True)
        }
        end(node)
    assert driver.result()["counts"]["rejected"] == 0
    assert published() == calm


def test_a_fits_frames_are_decoded_on_its_own_node(nodes, request):
    script = """
import functools, ray
from factory.engine.data import stream
ray.init()
where = functools.partial(map, eval, ["__import__('ray').get_runtime_context().get_node_id()"])
assert list(stream([where] * 6)) == [*where()] * 6
"""
    request.addfinalizer(partial(end, nodes.add_node()))
    process, log = nodes.spawn(sys.executable, "-c", script, RAY_ADDRESS=nodes.address)
    assert process.wait(120) == 0, log.read_text()


def test_the_driver_is_killed_while_generating_and_just_before_it_publishes(
    start, source, calm, published, store, bucket
):
    with holding(source / "images/0005.png") as reader:
        (driver := start()).wait_for(reader)
        end(driver.process)
    is_reached = stop_at(store, "latest.json")
    (driver := start()).wait_for(is_reached)
    end(driver.process)
    store.fault = None
    unpublished = json.loads(store.read(f"{bucket}/out/releases/000001/manifest.json"))
    assert unpublished["counts"]["reused"] == 4 and published() is None

    result = start().result()
    assert (result["release"], result["counts"]["reused"]) == (f"{bucket}/out/releases/000002", 8)
    assert published() == calm


@pytest.mark.slow
def test_a_driver_killed_while_training_resumes_from_its_checkpoint_in_s3(
    start, published, store, bucket, tmp_path
):
    write_scenes(locate(f"{bucket}/thermal"), 4, seed=1, thermal=True, size=(96, 72))
    keys = f"target.path={bucket}/thermal/images", "translator.steps=20", "compute.checkpoint_seconds=0"
    writes = []

    def stop_at_the_sixth_checkpoint(method, path):
        writes.extend([path] if method == "PUT" and "checkpoint" in path else [])
        if len(writes) >= 6:
            wait_for(lambda: store.fault is None)
            return "drop"
        return None

    store.fault = stop_at_the_sixth_checkpoint
    (driver := start(*keys)).wait_for(lambda: len(writes) >= 6)
    end(driver.process)
    store.fault = None
    store.requests.clear()
    start(*keys).result()
    assert 0 < sum(method == "PUT" and "checkpoint" in path for method, path in store.requests) < 20
    assert published() == rows(start(*keys, f"output.path={tmp_path}/out").result()["release"])


@pytest.mark.slow
def test_a_store_that_errs_drops_connections_and_is_down_for_30_seconds(
    start, source, calm, published, store, bucket, factory
):
    for entry in locate(source).walk():
        (locate(source) / entry.path).copy_to(locate(bucket) / f"rgb/{entry.path}")
    chance, outage = random.Random(0), []

    def fault(method, path):
        if not outage and method == "PUT" and "/shards/" in path:
            outage.append(time.monotonic() + 30)
        if outage and time.monotonic() < outage[0]:
            return "drop"
        return chance.choice([503, 500, "drop", "lose", "cut"]) if chance.random() < 0.08 else None

    store.fault = fault
    result = (driver := start(f"source.path={bucket}/rgb")).result()
    store.fault = None
    assert outage and result["counts"]["rejected"] == 0
    assert published() == calm
    assert factory("verify", f"{bucket}/out")["status"] == "ok"

    written = {entry.path: (locate(bucket) / entry.path).read() for entry in locate(bucket).walk()}
    assert any(path.startswith("out.work/logs/") for path in written)
    for secret in (KEY, SECRET, driver.cluster.environment["RAY_AUTH_TOKEN"]):
        assert not any(secret.encode() in data for data in (*written.values(), driver.log.read_bytes()))


def test_a_run_paused_past_its_claim_cannot_replace_the_release_of_the_one_that_took_over(
    start, calm, published, store, factory, bucket
):
    is_reached = stop_at(store, "README.md")
    (paused := start("work.claim_seconds=2", "translator.preset=inverted")).wait_for(is_reached)
    paused.process.send_signal(signal.SIGSTOP)
    store.fault = None
    time.sleep(4.2)
    assert start().result()["status"] == "published"
    paused.process.send_signal(signal.SIGCONT)
    assert "took over" in paused.result(4)["error"]
    assert published() == calm
    assert factory("prune", f"{bucket}/out", "--keep=1", "--grace-hours=0")["deleted"] == [
        f"{bucket}/out/releases/000001"
    ]


@pytest.mark.slow
def test_an_image_that_crashes_its_process_is_the_only_reject(nodes, source, calm, tmp_path, request):
    (crashes := source / "images/0003.png.crash").touch()
    request.addfinalizer(crashes.unlink)
    write_scenes(locate(tmp_path / "thermal"), 4, seed=1, thermal=True, size=(96, 72))
    keys = f"source.path={source}", f"output.path={tmp_path}/out", *KEYS
    nodes.run(*keys).result()
    release = latest(tmp_path / "out")
    (reject,) = pq.read_table(release / "rejects.parquet").to_pylist()
    assert (reject["source_id"], reject["reason"]) == ("0003.png", "crashed")
    assert rows(release) == [row for row in calm if row["source_id"] != "0003.png"]
    assert manifest(release)["rejects"] == {"crashed": 1}

    def is_counted():
        own = [
            line for line in nodes.get(nodes.metrics_port, "metrics").splitlines() if str(tmp_path) in line
        ]
        return all(any(word in line for line in own) for word in ('reason="crashed"', 'stage="translate"'))

    wait_for(is_counted, 60)
    before = crashes.read_text()
    assert nodes.run(*keys).result()["status"] == "current" and crashes.read_text() == before
    fitted = nodes.run(*keys, f"target.path={tmp_path}/thermal/images", "translator.steps=4").result()
    assert fitted["translator"] and fitted["counts"]["rejected"] == 1


def test_a_crash_that_no_image_caused_is_no_reject():
    with sandboxed():
        assert guarded(os.getpid) != os.getpid()
        with pytest.raises(Reject, match="crashed"):
            guarded(os.abort)
        with pytest.raises(FactoryError, match="whatever the image"):
            guarded(os.getpid, prepare=os.abort)


@needs_mounts
def test_a_full_disk_fails_the_run_and_spares_the_last_release(nodes, source, calm, tmp_path, request):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=20m", "none", tmp_path], check=True)
    request.addfinalizer(lambda: subprocess.run(["umount", "--lazy", tmp_path], check=True))
    keys = f"source.path={source}", f"output.path={tmp_path}/out", *KEYS
    before = rows(nodes.run(*keys, "translator.preset=gray").result()["release"])

    def read(path):
        return Path(path).read_bytes()

    with watched(read, tmp_path / "out"):
        with holding(source / "images/0005.png") as reader:
            (driver := nodes.run(*keys)).wait_for(reader)
            with pytest.raises(OSError, match="No space"):
                (tmp_path / "ballast").write_bytes(bytes(30 << 20))
        assert "No space left on device" in driver.result(1)["error"]
        assert contents(read, tmp_path / "out") == before
        (tmp_path / "ballast").unlink()
        assert nodes.run(*keys).result()["counts"]["reused"] == 4
    assert contents(read, tmp_path / "out") == calm


@needs_mounts
def test_a_path_that_a_node_cannot_see_is_refused_at_the_start(nodes, source, tmp_path, request):
    write_scenes(locate(tmp_path / "rgb"), 2, size=(96, 72))
    node = nodes.add_node(hiding=tmp_path)
    request.addfinalizer(lambda: end(node))
    for key, folder in (("output.path", source), ("source.path", tmp_path / "rgb")):
        error = nodes.run(f"source.path={folder}", f"output.path={tmp_path}/out").result(2)["error"]
        assert error.startswith(f"{key}: a worker on") and "use s3://" in error
    assert not list(tmp_path.glob("out.work/rows/*/*/units/*"))
