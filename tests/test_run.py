import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from factory.errors import BusyError
from factory.exports import coco
from factory.output.publish import Publisher
from factory.release.manifest import open_release
from factory.scenes import write_scenes
from factory.storage import Claim, locate
from factory.units.plan import identify
from tests.releases import latest, manifest, pixels, rows, snapshot

GRAY = "translator.preset=gray"
WITH_COCO = "output.formats=[parquet, coco]"


@pytest.mark.on_ray
def test_a_release_holds_the_sources_labels_and_strangers_can_read_it(run, factory, scenes, tmp_path):
    (scenes / "images/0001.png").write_bytes((scenes / "images/0001.png").read_bytes()[:300])
    result = run(WITH_COCO)
    release = Path(result["release"])
    assert (result["status"], release) == ("published", latest(tmp_path / "out"))
    assert result["counts"] == {"read": 6, "written": 5, "rejected": 1, "reused": 0, "rows": 20}
    assert pq.read_table(release / "rejects.parquet")["source_id"].to_pylist() == ["0001.png"]
    for row in rows(release):
        assert pixels(row["image"]).shape == (row["height"], row["width"]) == (72, 96)
        assert np.array_equal(pixels(row["semantic"]), Image.open(scenes / "masks" / row["source_id"]))
        assert row["objects"] == []
        assert len(row["scores"]) == 20
    assert len({row["image"]["bytes"] for row in rows(release)}) == 20
    assert factory("verify", tmp_path / "out")["status"] == "ok"
    assert factory("inspect", tmp_path / "out")["rejects"].keys() == manifest(release)["rejects"].keys()

    import ray.data

    assert sorted(row["id"] for row in ray.data.read_parquet(str(release / "data")).take_all()) == [
        row["id"] for row in rows(release)
    ]
    snippet = (release / "README.md").read_text().split("```python")[1].split("```")[0]
    script = f"""import sys; sys.modules["factory"] = None\n{snippet}
image, semantic = rows[0]["image"], rows[0]["semantic"]
print(len(rows), image.size, image.mode, semantic.mode, load_dataset("{release}").num_rows)"""
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hf")}
    read = subprocess.run(
        [sys.executable, "-c", script], cwd=release, env=offline, capture_output=True, text=True
    )
    assert read.stdout == "20 (96, 72) L L {'train': 20}\n", read.stderr


@pytest.mark.on_ray
def test_workers_and_batch_size_change_no_row(run, scenes, tmp_path):
    keys = "geometry.crop=[64, 48]", "geometry.flip=0.5", "source.instances=blobs"
    one = run(*keys, "compute.workers=1", "output.shard_images=6")
    moved = shutil.copytree(scenes, tmp_path / "moved")
    two = run(
        *keys,
        "compute.workers=2",
        "output.shard_images=1",
        f"source.path={moved}",
        f"output.path={tmp_path / 'two'}",
    )
    assert [len(manifest(result["release"])["shards"]) for result in (one, two)] == [1, 6]
    assert rows(one["release"]) == rows(two["release"])


@pytest.mark.on_ray
def test_reruns_do_only_what_has_changed(run, factory, scenes, tmp_path):
    keys = "translator.preset=inverted", "output.shard_images=2"
    first = run(*keys)
    before = snapshot(tmp_path / "out")
    again = run(*keys)
    assert (again["status"], again["release"], again["counts"]["reused"]) == ("current", first["release"], 6)
    assert "Starting" not in again["said"]

    (scenes / "images/0000.png").touch()
    assert run(*keys, "--dry-run")["plan"]["generate"] == 1
    assert run(*keys)["status"] == "current"
    assert snapshot(tmp_path / "out") == before

    write_scenes(locate(tmp_path / "more"), 2, seed=5, size=(96, 72))
    shutil.copy(tmp_path / "more/masks/0000.png", scenes / "masks/0000.png")
    for folder in ("images", "masks"):
        shutil.copy(tmp_path / f"more/{folder}/0001.png", scenes / f"{folder}/new.png")
        (scenes / f"{folder}/0002.png").unlink()
    second = run(*keys, "source.allow_shrink=true")
    assert second["counts"] == {"read": 6, "written": 6, "rejected": 0, "reused": 4, "rows": 6}
    assert manifest(second["release"])["previous"] == "releases/000001"
    assert snapshot(first["release"]).items() <= before.items()
    fresh = run(*keys, f"output.path={tmp_path / 'fresh'}")
    assert rows(second["release"]) == rows(fresh["release"])
    assert factory("verify", second["release"])["status"] == "ok"
    for row in rows(second["release"]):
        gray = np.asarray(Image.open(scenes / "images" / row["source_id"]).convert("L"), int)
        assert np.abs(255 - gray - pixels(row["image"])).max() <= 1


def test_lost_state_is_made_again(run, factory, tmp_path):
    first = run(GRAY)
    shutil.rmtree(tmp_path / "out.work")
    assert run(GRAY)["status"] == "current"
    expected = rows(first["release"])
    next((tmp_path / "out.work").glob("rows/source/*/index.parquet")).write_bytes(b"")
    assert run(GRAY)["status"] == "current"

    shard = next((Path(first["release"]) / "data").iterdir())
    shard.write_bytes(shard.read_bytes()[:100] + b"?" + shard.read_bytes()[101:])
    healed = run(GRAY)
    assert (healed["status"], rows(healed["release"])) == ("published", expected)
    (Path(healed["release"]) / "rejects.parquet").unlink()
    assert factory("verify", run(GRAY)["release"])["status"] == "ok"


def test_class_names_that_do_nothing_are_pointed_out(run, scenes):
    (scenes / "classes.txt").write_text("background\nFahrzeug\nPedestrian\n")
    said = run("--dry-run", "classes.map={persn: human}")["said"]
    assert "no input has a class named persn" in said and "does not know Fahrzeug," in said
    assert not run("--dry-run", "classes.map={fahrzeug: car}")["said"]


def test_category_ids_outlast_a_release_without_them(run):
    def ids(*keys):
        categories = manifest(run(GRAY, *keys)["release"])["categories"]
        return {category["name"]: category["id"] for category in categories}

    assert ids() == {"car": 1, "person": 2}
    assert ids("classes.map={car: vehicle}", "source.classes=[vehicle]") == {"vehicle": 3}
    assert ids() == {"car": 1, "person": 2}


def test_val_fraction_keeps_an_images_variants_together(run):
    release = Path(run("output.val_fraction=0.5", "select.method=random")["release"])
    train, val = (
        pq.read_table(list(release.glob(f"data/{split}-*")))["source_id"] for split in ("train", "val")
    )
    assert len(train) + len(val) == 24
    assert len(val) and len(train) and not set(train.to_pylist()) & set(val.to_pylist())


def test_val_fraction_keeps_a_videos_neighbouring_frames_together():
    names = [f"drive.MP4/{frame:06}" for frame in range(0, 20_000, 100)]
    items = identify(pa.table({"source_id": names, "split": ["train"] * len(names)}), "source", 0.5)
    splits = items["release_split"].to_pylist()
    assert {len(set(splits[start : start + 10])) for start in range(0, len(names), 10)} == {1}
    assert set(splits) == {"train", "val"}


def test_verify_names_each_damaged_file(run, factory):
    release = Path(run(GRAY, WITH_COCO, "source.instances=blobs", "output.shard_images=3")["release"])
    image = next((release / "coco/train/images").iterdir())
    for file in (release / "data/train-00001.parquet", release / "coco/train/instances.json", image):
        sound = file.read_bytes()
        middle = len(sound) // 2
        file.write_bytes(sound[:middle] + bytes([sound[middle] ^ 1]) + sound[middle + 1 :])
        (problem,) = factory("verify", release, status=1)["problems"]
        assert problem.startswith(str(file.relative_to(release)))
        file.write_bytes(sound)
    assert factory("verify", release)["problems"] == []


def test_verify_finds_labels_that_contradict_their_image(run, factory):
    release = Path(run(GRAY, "source.instances=blobs", "output.shard_images=6")["release"])
    table, described = pq.read_table(shard := release / "data/train-00000.parquet"), manifest(release)
    spoilt = table.to_pylist()
    spoilt[0]["objects"][0]["segmentation"]["counts"] += "1"
    spoilt[1]["objects"][0]["category_id"] = 99
    spoilt[2]["objects"][0]["bbox"][2] = 500
    pq.write_table(pa.Table.from_pylist(spoilt, table.schema), shard)
    described["shards"][0]["sha256"] = locate(shard).sha256()
    (release / "manifest.json").write_text(json.dumps(described))
    first, second, third = factory("verify", release, status=1)["problems"]
    assert "do not add up" in first and "[99]" in second and "outside the image" in third

    for text in ("", "[]", "[" * 10**6, json.dumps(described | {"counts": {}})):
        (release / "manifest.json").write_text(text)
        assert "manifest.json is damaged" in factory("verify", release, status=2)["error"]


def test_large_releases_shard_their_coco_files(run, monkeypatch):
    monkeypatch.setattr(coco, "MAX_ROWS_IN_ONE_FILE", 4)
    release = Path(run(GRAY, WITH_COCO, "source.instances=blobs", "output.shard_images=2")["release"])
    parts = [COCO(file) for file in sorted(release.glob("coco/train/instances-*.json"))]
    assert [sorted(part.imgs) for part in parts] == [[1, 2], [3, 4], [5, 6]]
    objects = sum(len(row["objects"]) for row in rows(release))
    assert [id for part in parts for id in part.anns] == list(range(1, objects + 1))
    assert not (release / "coco/train/images").exists()
    snippet = (release / "README.md").read_text().split("```python")[-1].split("```")[0]
    subprocess.run([sys.executable, "-c", snippet], cwd=release, check=True)
    assert all(
        (release / "coco/train/images" / image["file_name"]).is_file() for image in parts[1].imgs.values()
    )


def test_coco_instances_score_perfectly_against_their_source(run, factory, data):
    result = run(WITH_COCO, f"source.path={data / 'coco/instances.json'}", "styles.sample=1")
    assert result["counts"]["written"] == 100
    release = Path(result["release"])
    truth, output = COCO(data / "coco/instances.json"), COCO(release / "coco/train/instances.json")
    images = {image["file_name"]: id for id, image in truth.imgs.items()}
    classes = {category["id"]: category["source_ids"][0] for category in manifest(release)["categories"]}
    for kind, field in (("bbox", "bbox"), ("segm", "segmentation")):
        found = [
            {
                "image_id": images[output.imgs[entry["image_id"]]["source_id"]],
                "category_id": classes[entry["category_id"]],
                field: entry[field],
                "score": 1.0,
            }
            for entry in output.anns.values()
            if not entry["iscrowd"]
        ]
        scoring = COCOeval(truth, truth.loadRes(found), kind)
        scoring.evaluate(), scoring.accumulate(), scoring.summarize()
        assert scoring.stats[0] == pytest.approx(1.0)
    assert len(output.anns) == len(truth.anns)
    assert factory("verify", release)["status"] == "ok"


def test_coco_panoptic_pngs_agree_with_their_json_and_source(run, data):
    def segment_map(file):
        return np.asarray(Image.open(file).convert("RGB"), np.int64) @ [1, 256, 65536]

    release = Path(run(GRAY, WITH_COCO, f"source.path={data / 'coco/panoptic.json'}")["release"])
    output = json.loads((release / "coco/train/panoptic.json").read_text())
    truth = json.loads((data / "coco/panoptic.json").read_text())
    names = [
        {category["id"]: category["name"] for category in side["categories"]} for side in (output, truth)
    ]
    originals = {Path(entry["file_name"]).stem: entry for entry in truth["annotations"]}
    assert len(output["annotations"]) == 100
    for image, entry in zip(output["images"], output["annotations"], strict=True):
        ids = segment_map(release / "coco/train/panoptic" / entry["file_name"])
        areas = dict(zip(*np.unique(ids[ids > 0], return_counts=True), strict=True))
        assert areas == {segment["id"]: segment["area"] for segment in entry["segments_info"]}
        original = originals[Path(image["source_id"]).stem]
        assert np.array_equal(ids, segment_map(data / "coco/panoptic" / original["file_name"]))
        ours, theirs = (
            {s["id"]: (named[s["category_id"]], s["bbox"], s["iscrowd"]) for s in side["segments_info"]}
            for side, named in zip((entry, original), names, strict=True)
        )
        assert ours == theirs


def test_a_source_with_nothing_usable_publishes_nothing(run, scenes, tmp_path):
    for image in (scenes / "images").iterdir():
        image.write_text("no image")
    assert "0000.png" in run(GRAY, status=2)["error"]
    assert not (tmp_path / "out/latest.json").exists()


@pytest.mark.parametrize(
    "key", ["work.path={tmp}/out/work", "output.path={tmp}/scenes/out", "output.path={tmp}"]
)
def test_private_and_shared_folders_stay_apart(run, tmp_path, key):
    assert key.partition("=")[0] in run(key.format(tmp=tmp_path), status=2)["error"]


def test_a_dry_run_writes_nothing(run, tmp_path):
    assert run("--dry-run", "seed=4")["recipe"]["seed"] == 4
    assert [path.name for path in tmp_path.iterdir()] == ["scenes"]


def test_a_second_run_on_one_output_exits_4(run, tmp_path):
    with locate(tmp_path / "out").claim():
        assert run(GRAY, status=4)["status"] == "busy"


def test_publishing_is_whole_and_never_undoes_a_newer_release(run, tmp_path):
    output = locate(tmp_path / "out")
    first = open_release(locate(run(GRAY)["release"]))

    def crash(release):
        (release.folder / "data/train-00000.parquet").write(b"half")
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        Publisher(output, first, Claim()).publish(first.manifest, crash)
    assert open_release(output) == first
    paused = Publisher(output, first, Claim())
    newer = run("translator.preset=inverted")["release"]
    assert (output / "releases").children() == ["000001", "000003"]
    with pytest.raises(BusyError):
        paused.publish(first.manifest, lambda release: release.manifest)
    assert latest(tmp_path / "out") == Path(newer)


def test_inspect_counts_a_sources_classes_and_problems(factory, scenes):
    Image.new("L", (10, 10)).save(scenes / "masks/0003.png")
    found = factory("inspect", scenes)
    assert (found["format"], found["counts"]) == ("masks", {"read": 6, "usable": 5, "rejected": 1})
    ((problem,),) = (kind["examples"] for kind in found["rejects"].values())
    assert "0003.png" in problem and "10x10" in problem
    masks = [np.asarray(Image.open(file)) for file in (scenes / "masks").iterdir()]
    assert [c["images"] for c in found["categories"]] == [sum(id in mask for mask in masks) for id in (1, 2)]
