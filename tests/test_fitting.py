import json
import os
import re
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from factory.engine.workers import Workers
from factory.errors import FactoryError, InputError
from factory.sample import Sample
from factory.scenes import Scene, write_scenes
from factory.seeds import generator
from factory.settings.gan import EdgeMunitSettings
from factory.storage import Location, locate
from factory.training.history import History
from factory.training.loop import fit, rank
from factory.training.munit import EdgeMunitMethod
from tests.releases import COMMAND, latest, rows

NARROW = {"width": 2, "blocks": 1, "scales": 1}
MUNIT = ["translator.preset=edge_munit", *(f"translator.{name}={value}" for name, value in NARROW.items())]


@pytest.fixture
def target(tmp_path):
    write_scenes(locate(tmp_path / "thermal"), 4, seed=1, size=(96, 72), thermal=True)
    return tmp_path / "thermal/images"


def narrow_method(steps, **keys):
    scenes = [Scene(generator(number), 64, 48) for number in range(4)]
    sides = [Sample("", scene.colour) for scene in scenes], [Sample("", scene.heat) for scene in scenes]
    return EdgeMunitMethod(EdgeMunitSettings(steps=steps, **NARROW, **keys), *sides)


@dataclass
class SaveEachRank:
    folder: Location

    def __call__(self, device):
        method = narrow_method(4)
        save_file(dict(method.state_dict()), f"{self.folder}/start{rank()}")
        fit(lambda: method)
        save_file(dict(method.state_dict()), f"{self.folder}/end{rank()}")


@dataclass
class Refuse:
    folder: Location

    def __call__(self, device):
        with Path(f"{self.folder}/attempts").open("a") as attempts:
            attempts.write("x")
        raise InputError("the frames are wrong")


def test_two_workers_keep_their_weights_equal(cluster, tmp_path):
    from factory.engine.train import train

    train([SaveEachRank(locate(tmp_path))], lambda: Workers(2, gpu=False), lambda: 0)
    start, first, second = (load_file(tmp_path / name) for name in ("start0", "end0", "end1"))
    assert all(torch.equal(first[name], second[name]) for name in first)
    assert sum(not torch.equal(first[name], start[name]) for name in first) > len(first) / 2


def test_a_workers_input_error_reaches_the_user_at_once(cluster, tmp_path):
    from factory.engine.train import train

    with pytest.raises(InputError, match=r"^the frames are wrong$"):
        train([Refuse(locate(tmp_path))], lambda: Workers(1, gpu=False), lambda: 0)
    assert (tmp_path / "attempts").read_text() == "x"


def test_a_failed_pool_frees_its_cpus_while_its_error_lives(cluster):
    from factory.engine.data import map_units

    def refuse(unit):
        raise InputError("this unit is wrong")

    with pytest.raises(InputError, match="this unit is wrong") as held:
        list(map_units(lambda: refuse, [1, 2, 3, 4], Workers(2, gpu=False, most=2)))
    import ray

    assert ray.get(ray.remote(num_cpus=2)(lambda: "free").remote(), timeout=60) == "free"
    assert held.value


def test_a_unit_may_take_longer_than_ray_data_would_wait(cluster):
    import ray.data

    from factory.engine.data import map_units

    ray.data.DataContext.get_current().execution_no_progress_timeout_s = 0.2  # stands for its half hour
    assert list(map_units(lambda: time.sleep, [1], Workers(1, gpu=False, most=1))) == [None]


def test_a_unit_that_kills_every_worker_ends_the_pool(cluster, monkeypatch):
    from factory.engine.data import map_units
    from factory.engine.failures import RETRIES
    from factory.engine.retries import Attempts, counted_attempts

    with counted_attempts() as attempts:
        for _ in range(RETRIES):  # each real death would take a second
            attempts.begin(0)
        monkeypatch.setattr("factory.engine.retries.Attempts", lambda prefix: Attempts(attempts.prefix))
        with pytest.raises(FactoryError, match=f"{RETRIES + 1} workers died"):
            list(map_units(lambda: os._exit, [1], Workers(1, gpu=False, most=1)))


def test_a_pool_without_nodes_gives_up(cluster):
    from factory.engine.data import _next_while_there_are

    with pytest.raises(FactoryError, match="lost its workers"), pytest.MonkeyPatch.context() as patched:
        patched.setattr("factory.engine.capacity.present", lambda gpu: 0)
        _next_while_there_are(Workers(1, gpu=False, wait_minutes=0.01), map(time.sleep, [5]))


def test_a_resumed_fit_equals_an_unbroken_one(tmp_path):
    fit(lambda: narrow_method(3), folder=locate(tmp_path), checkpoint_seconds=0)
    resumed = fit(lambda: narrow_method(6), folder=locate(tmp_path), checkpoint_seconds=0).state_dict()
    unbroken = fit(lambda: narrow_method(6)).state_dict()
    assert all(torch.equal(resumed[name], unbroken[name]) for name in unbroken)
    assert [point["step"] for point in History(locate(tmp_path)).points()] == [1, 2, 3, 4, 5, 6]


def test_a_diverged_fit_fails():
    with pytest.raises(FactoryError, match="diverged"):
        fit(lambda: narrow_method(4, rate=1e30))


@pytest.mark.slow
def test_a_fit_is_kept_until_asked_and_its_weights_travel(run, factory, scenes, target, tmp_path):
    keys = f"target.path={target}", "translator.steps=3", "select.method=random", "compute.workers=1"
    paths = f"source.path={scenes}", f"output.path={tmp_path / 'out'}"
    trained = factory("train", "rgb_to_thermal", *paths, *keys)
    first = run(*keys)
    assert first["translator"] == trained["translator"] and "Fitting" not in first["said"]

    (target / "0000.png").unlink()
    kept = run(*keys)
    assert kept["status"] == "current" and "target changed" in kept["said"]
    refitted = run(*keys, "translator.refit=true")
    assert refitted["status"] == "published" and refitted["translator"] != first["translator"]

    weights = shutil.copy(first["translator"], tmp_path / "copy.safetensors")
    elsewhere = run(
        f"translator.weights={weights}", "select.method=random", f"output.path={tmp_path / 'two'}"
    )
    assert rows(elsewhere["release"]) == rows(first["release"])
    assert (
        "translator.preset"
        in run(f"translator.weights={weights}", "translator.preset=gray", status=2)["error"]
    )


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_the_demo_stays_on_loopback_and_prints_only_its_json(tmp_path):
    trace = ["strace", "-f", "--seccomp-bpf", "-o", tmp_path / "trace", "-e", "trace=connect,bind,sendto"]
    words = ["demo", tmp_path, "translator.steps=3", "styles.sample=5", "compute.workers=2", "--json"]
    done = subprocess.run([*trace, *COMMAND, *words], capture_output=True, text=True, check=True)
    result = json.loads(done.stdout)
    assert (result["counts"]["rows"], Path(result["release"])) == (128, latest(tmp_path / "demo_output"))
    assert Path(result["picture"]).is_file()
    assert re.search(r"Generating: 32/32 images, [\d.]+ images/s, 0:00:00 left", done.stderr)
    assert "Starting Ray" in done.stderr and "INFO" not in done.stderr
    addresses = re.findall(
        r'inet_addr\("(.*?)"|inet_pton\(AF_INET6, "(.*?)"', (tmp_path / "trace").read_text()
    )
    assert {"127.0.0.1"} <= {v4 or v6 for v4, v6 in addresses} <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
