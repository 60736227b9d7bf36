import os
import re
import subprocess
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from factory.exports import EXPORTS
from factory.exports.base import parts_of
from factory.exports.yolo import YoloExport
from factory.labels.derive import from_instances
from factory.labels.model import Category, Instance, Mask
from factory.release.manifest import Counts, Manifest, Release, Shard, open_release
from factory.release.rows import RowEncoder
from factory.release.shards import ShardWriter
from factory.sample import Sample
from factory.settings.recipe import Recipe
from factory.storage import locate
from tests.releases import manifest, pixels, rows
from tests.source_files import coco, full_mask, only_sample, opened, photo, write

SIZE = 20, 16
CATEGORIES = Category(1, "yes", True), Category(3, "자동차: a, b", True)


@st.composite
def labels(draw):
    objects = []
    for shape in draw(
        st.lists(arrays(bool, (5, 6), elements=st.booleans(), fill=st.nothing()), min_size=1, max_size=4)
    ):
        if mask := Mask.around(shape, draw(st.integers(0, SIZE[0] - 6)), draw(st.integers(0, SIZE[1] - 5))):
            is_crowd = bool(objects) and draw(st.booleans())
            objects.append(Instance(draw(st.sampled_from([1, 3])), mask.bbox, mask.area, is_crowd, mask))
    return from_instances(objects, SIZE)


def release_of(sample, folder):
    with ShardWriter() as writer:
        writer.add(RowEncoder(255)("key-0", sample) | {"variant": 0, "origin": "synthetic"})
        sha256, size = writer.store(lambda _: folder / "data/train-00000.parquet")
    shard = Shard("data/train-00000.parquet", "train", 1, len(sample.labels.objects), size, sha256)
    empty = dict.fromkeys(("translator", "credits", "rejects", "repairs"), {})  # noqa: RUF024
    described = Manifest(
        **empty,
        created="",
        previous=None,
        content="",
        retired_categories=(),
        model_labelled=0,
        recipe=asdict(Recipe()),
        labels=("boxes", "instances", "panoptic", "semantic"),
        categories=CATEGORIES,
        ignore_id=255,
        counts=Counts(1, 1, 0, 0, 1),
        shards=(shard,),
    )
    (folder / "manifest.json").write(described.encode())
    return Release(folder, described)


@pytest.mark.parametrize("format", ["release", "coco", "coco_panoptic", "yolo", "yolo_seg", "masks"])
@settings(derandomize=True, deadline=None, max_examples=20)
@given(labels().filter(lambda drawn: drawn.objects))
def test_labels_survive_each_export_and_reading_it_again(tmp_path_factory, format, drawn):
    sample = Sample("a.png", photo(size=SIZE)[..., 0], drawn)
    folder = locate(tmp_path_factory.mktemp("release"))
    release = release_of(sample, folder)
    if format != "release":
        export = EXPORTS[format.removesuffix("_panoptic")](release)
        lost = export.write(*parts_of(release))
        export.finish()
        folder = export.folder
    back = only_sample(opened(folder, known=CATEGORIES, format=format.removesuffix("_seg")))
    assert np.array_equal(back.image, sample.image)

    if format in ("release", "coco", "masks"):
        assert np.array_equal(back.labels.semantic, drawn.semantic)
    if format in ("release", "coco_panoptic"):
        assert np.array_equal(back.labels.panoptic.ids, drawn.panoptic.ids)
        assert back.labels.panoptic.segments == drawn.panoptic.segments
    expected = [found for found in drawn.objects if not (found.iscrowd and "yolo" in format)]
    if "yolo" in format:
        assert lost["crowds"] == len(drawn.objects) - len(expected)
    if format not in ("masks", "coco_panoptic"):
        for found, own in zip(back.labels.objects, expected, strict=True):
            assert (found.category_id, found.iscrowd) == (own.category_id, own.iscrowd)
            assert found.bbox == pytest.approx(own.bbox, abs=1e-3)
            if format != "yolo":
                assert np.array_equal(*(full_mask(each.mask, SIZE[::-1]) for each in (found, own)))


@pytest.fixture
def release(run, scenes):
    (scenes / "LICENSE.txt").write_text("Free for all.\n# Not a heading <b>")
    keys = "source.instances=blobs", "output.val_fraction=0.5", "styles.sample=1"
    return Path(run(*keys, "output.formats=[coco, yolo, masks]")["release"])


def test_each_snippet_of_the_data_card_reads_the_release_and_exports_are_checked(release, factory, tmp_path):
    card = (release / "README.md").read_text()
    assert "\n    # Not a heading <b>" in card
    count = sum(shard["rows"] for shard in manifest(release)["shards"] if shard["split"] == "train")
    snippets = dict(re.findall(r"^(.*):\n\n```python\n((?s:.*?))```", card, re.M))
    assert len(snippets) == 6 and "yolo/data.yaml" in snippets.pop("Ultralytics")
    with pytest.MonkeyPatch.context() as patched:
        patched.chdir(release)
        patched.setattr("datasets.config.HF_HUB_OFFLINE", True)
        patched.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
        for tool, code in snippets.items():
            exec(code, names := {})
            assert (names["rows"].count() if tool == "Ray Data" else len(names["rows"])) == count, tool

    objects = sum(len(row["objects"]) for row in rows(release))
    assert manifest(release)["lost"] == {"masks": {"objects": objects}, "yolo": {"masks": objects}}
    assert factory("verify", release)["status"] == "ok"
    next(release.glob("yolo/labels/train/*")).write_text("")
    assert factory("verify", release, status=1)["problems"][0].startswith("yolo/labels/train/")

    words = "export", release.parent.parent, "--format=yolo_seg", "--to"
    for _ in ("once", "and again"):
        exported = Path(factory(*words, tmp_path / "mine")["path"])
    assert yaml.safe_load((exported / "data.yaml").read_text())["val"] == "images/val"
    assert "Free for all" in (exported / "README.md").read_text()
    assert "something else" in factory(*words, tmp_path / "scenes", status=2)["error"]
    assert "never change" in factory(*words, release / "more", status=2)["error"]


def test_yolo_never_trains_on_a_held_out_split():
    release = open_release(locate(Path(__file__).with_name("format_1") / "output"))
    shards = tuple(replace(release.manifest.shards[0], split=split) for split in ("test", "val"))
    ((_, text),) = YoloExport(
        replace(release, manifest=replace(release.manifest, shards=shards))
    ).common_files()
    assert yaml.safe_load(text)["train"] is None


def test_a_format_that_would_hold_no_label_is_refused_before_any_work(run, tmp_path):
    assert "source.instances=blobs" in run("output.formats=[yolo]", status=2)["error"]
    write(tmp_path / "boxes", {"a.png": photo(), "x.json": coco([{"bbox": [1, 1, 5, 5]}])})
    assert "semantic" in run(f"source.path={tmp_path}/boxes", "output.formats=[masks]", status=2)["error"]


def test_a_release_is_a_source_and_may_become_a_16_bit_one_of_another_size(run, release, tmp_path):
    keys = "sensor.bits=16", "sensor.size=[48, 36]", "sensor.blur=1", "sensor.gain=linear"
    second = run(
        f"source.path={release.parent.parent}", f"output.path={tmp_path}/two", "translator.preset=gray", *keys
    )
    before = {row["source_id"]: row for row in rows(release)}
    assert manifest(second["release"])["credits"] == manifest(release)["credits"]
    for row in rows(second["release"]):
        image = pixels(row["image"])
        assert (image.dtype, image.shape, image.max()) == (np.uint16, (36, 48), 65535)
        assert len(np.unique(image)) > 256
        assert np.array_equal(
            pixels(row["semantic"]), pixels(before[row["source_id"]]["semantic"])[1::2, 1::2]
        )


@pytest.mark.skipif(
    "ULTRALYTICS_PYTHON" not in os.environ, reason="its licence keeps it in an environment apart"
)
def test_ultralytics_trains_on_a_yolo_folders_release(run, data, tmp_path):
    release = run(f"source.path={data / 'yolo'}", "output.formats=[yolo]", "styles.sample=2")["release"]
    (code,) = re.findall(r"```python\n(from ultralytics.*?)```", Path(release, "README.md").read_text(), re.S)
    quick = f"epochs=1, imgsz=128, workers=0, plots=False, amp=False, project={str(tmp_path)!r}"
    code = code.replace(".pt", ".yaml").replace("epochs=100", quick)
    offline = os.environ | {"YOLO_OFFLINE": "true", "YOLO_CONFIG_DIR": str(tmp_path)}
    done = subprocess.run(
        [os.environ["ULTRALYTICS_PYTHON"], "-c", code],
        cwd=release,
        env=offline,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "12 images, 0 backgrounds, 0 corrupt" in done.stdout + done.stderr
    assert len(next(tmp_path.glob("*/results.csv")).read_text().splitlines()) == 2
