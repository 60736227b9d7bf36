import json
import shutil
from functools import partial

import numpy as np
import pytest

from factory.pipeline import generation
from factory.scenes import write_scenes
from factory.storage import locate
from tests.releases import latest, manifest, rows
from tests.source_files import encoded, write

GRAY = "translator.preset=gray"


def remove(scenes, *numbers):
    for number in numbers:
        for folder in ("images", "masks"):
            (scenes / f"{folder}/{number:04d}.png").unlink()


def test_a_source_that_has_lost_more_than_a_twentieth_is_refused(run, scenes, tmp_path):
    write_scenes(locate(scenes), 40, size=(32, 32))
    first = run(GRAY, "output.shard_images=40")["release"]
    remove(scenes, 0, 1)
    assert run(GRAY, "--dry-run")["plan"]["generate"] == 0
    assert run(GRAY, "--dry-run", "source.include=003*")["status"] == "planned"

    (scenes / "masks/0002.png").unlink()
    for _ in ("from the work folder's list", "from the shards"):
        error = run(GRAY, status=2)["error"]
        assert "3 of 40 images have vanished" in error and "source.allow_shrink=true" in error
        shutil.rmtree(tmp_path / "out.work", ignore_errors=True)
    assert str(latest(tmp_path / "out")) == first
    assert run(GRAY, "source.allow_shrink=true", "output.shard_images=40")["counts"]["written"] == 37


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda image, labels: image.write_bytes(b""), "2 of 20 images of releases/000001 are now rejected"),
        (lambda image, labels: labels.unlink(), "2 of 20 images have lost their labels"),
        (lambda image, labels: labels.write_text(""), "2 of 20 images have lost their labels"),
    ],
)
def test_a_source_that_a_bad_copy_has_spoilt_is_refused(factory, tmp_path, spoil, message):
    files = {f"images/{n}.png": encoded(np.roll(np.eye(32, dtype=np.uint8), n, 0) * 200) for n in range(20)}
    files |= {f"labels/{n}.txt": "0 0.5 0.5 0.2 0.2" for n in range(3, 20)}  # the others are negatives
    source = write(tmp_path / "set", files | {"data.yaml": "train: images\nnames: [car]"})
    run = partial(
        factory, "run", "rgb_to_thermal", f"source.path={source}", f"output.path={tmp_path}/out", GRAY
    )
    first = run()["release"]
    for number in (5, 6):
        spoil(source / f"images/{number}.png", source / f"labels/{number}.txt")
    error = run(status=2)["error"]
    assert message in error and "such as 5.png" in error and str(latest(tmp_path / "out")) == first
    assert run("source.allow_shrink=true")["status"] == "published"
    write(source, {f"images/new{n}.png": files["images/0.png"] if n else b"" for n in range(9)})
    assert run()["status"] == "published"


def test_images_may_become_empty_by_the_recipe_but_not_by_losing_their_labels(run, tmp_path):
    files = {f"images/{n}.png": encoded(np.eye(32, k=n, dtype=np.uint8) * 200) for n in range(6)}
    files |= {f"labels/{n}.txt": f"{n % 2} 0.5 0.5 0.2 0.2" for n in range(6)}
    source = write(tmp_path / "set", files | {"data.yaml": "train: images\nnames: [car, person]"})
    keys = GRAY, f"source.path={source}", "source.drop_empty=true"
    run(*keys)
    assert run(*keys, "source.classes=[car]")["counts"]["written"] == 3
    (source / "labels/0.txt").unlink()
    assert "1 of 3 images" in run(*keys, "source.classes=[car]", status=2)["error"]


def test_images_that_vanish_during_a_run_refuse_it_and_are_read_when_they_return(run, scenes, monkeypatch):
    plan = generation.Generation.plan

    def plan_and_unmount(self, **options):
        if (scenes / "images").exists():
            (scenes / "images").rename(scenes / "away")
        return plan(self, **options)

    with monkeypatch.context() as patched:
        patched.setattr(generation.Generation, "plan", plan_and_unmount)
        assert "vanished during the run" in run(GRAY, status=2)["error"]
    (scenes / "away").rename(scenes / "images")
    assert run(GRAY)["counts"]["written"] == 6


def test_a_reject_is_tried_again_only_when_its_content_or_the_code_has_changed(run, scenes, monkeypatch):
    image = scenes / "images/0001.png"
    sound = image.read_bytes()
    image.write_bytes(sound[:100])
    first = run(GRAY)
    assert "Starting" not in run(GRAY)["said"]
    monkeypatch.setattr(generation, "code_version", lambda: "a newer one")
    assert run(GRAY, "--dry-run")["plan"]["generate"] == 1
    assert run(GRAY)["status"] == "current"
    assert run(GRAY, "--dry-run")["plan"]["generate"] == 0

    image.write_bytes(sound)
    second = run(GRAY)
    assert second["counts"] == {"read": 6, "written": 6, "rejected": 0, "reused": 5, "rows": 6}
    assert [row for row in rows(second["release"]) if row["source_id"] != image.name] == rows(
        first["release"]
    )
    stages = [manifest(result["release"])["stages"] for result in (first, second)]
    assert [(each["read"]["images"], each["translate"]["images"]) for each in stages] == [(6, 5), (1, 1)]
    assert stages[0]["translate"]["images_per_second"] > 0


@pytest.mark.on_ray
def test_a_rerun_in_s3_reads_only_what_changed_and_copies_inside_the_store(run, factory, store, bucket):
    write_scenes(locate(f"{bucket}/rgb"), 6, size=(96, 72))
    keys = GRAY, f"source.path={bucket}/rgb", f"output.path={bucket}/out", "output.shard_images=3"
    untouched = manifest_of(run(*keys))["shards"][1]
    write_scenes(locate(f"{bucket}/rgb"), 1, seed=7, size=(96, 72))
    store.requests.clear()
    second = run(*keys)
    fetched = {path for method, path in store.requests if method == "GET" and "?" not in path}
    assert {path.rpartition("/")[2] for path in fetched if path.endswith(".png")} == {"0000.png"}
    assert untouched in manifest_of(second)["shards"]
    assert sum(method == "PUT" and "/shards/" in path for method, path in store.requests) == 1
    assert factory("verify", f"{bucket}/out")["status"] == "ok"


def manifest_of(result):
    return json.loads(locate(f"{result['release']}/manifest.json").read())


def test_a_buckets_root_gets_no_work_folder_in_another_bucket(run, store):
    assert "work.path" in run(f"output.path=s3://{store.bucket}", status=2)["error"]


def test_a_dry_run_foresees_the_releases_size(run):
    keys = "output.formats=[parquet, coco]", "styles.sample=4", "output.report=false"
    estimate = run(*keys, "--dry-run")["estimate"]
    result = run(*keys)
    assert estimate["rows"] == result["counts"]["rows"] and estimate["core_seconds"] > 0
    assert estimate["bytes"] == pytest.approx(sum(e.size for e in locate(result["release"]).walk()), rel=0.25)
