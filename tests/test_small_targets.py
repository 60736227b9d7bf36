import json
import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy import ndimage

from factory.errors import InputError, Reject
from factory.inputs import open_source
from factory.labels.geometry import flip
from factory.labels.model import Labels
from factory.settings.data import ClassSettings
from factory.settings.small_targets import ImplantSettings, SmallTargetsSource
from factory.small_targets.implant import Implanter
from factory.small_targets.presets import ImplantMethod
from factory.training.loop import fit
from tests.releases import latest, pixels, rows

SHAPE = 80, 96


def sky(seed):
    """Clouds with one target, and its mask."""
    rng = np.random.default_rng(seed)
    clouds = cv2.resize(rng.uniform(50, 90, (3, 4)), SHAPE[::-1], interpolation=cv2.INTER_CUBIC)
    y, x = np.indices(SHAPE) - rng.uniform(15, 65, (2, 1, 1))
    target = np.exp(-(x**2 + y**2) / 8)
    return (clouds + 120 * target + rng.normal(0, 2, SHAPE)).astype(np.uint8), (target > 0.3) * np.uint8(255)


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "sky"
    for kind in ("images", "masks"):
        (root / kind).mkdir(parents=True)
    for number in range(5):
        for kind, array in zip(("images", "masks"), sky(number), strict=True):
            cv2.imwrite(str(root / kind / f"sky {number}.png"), array)
    (root / "train.txt").write_text("sky 0\nsky 1\nsky 2\n")
    (root / "test.txt").write_text("sky 3\nsky 4\n")
    return root


def opened(path, role="source", **keys):
    return open_source(SmallTargetsSource(path=str(path), **keys), ClassSettings(), role=role)


def read(path, **keys):
    source = opened(path, **keys)
    return sorted(map(source.reader.read, source.items.to_pylist()), key=lambda sample: sample.source_id)


def variants(sample, count=1, seed=0, **keys):
    return list(Implanter(ImplantSettings(**keys)).variants(sample, count, seed))


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbfsky 3.png \r\n\r\nSky 4.PNG\r\n",
        b"# held out\nD:\\data\\images\\sky 3.png\n./images/sky 4.png,masks/sky 4.png\nsky 4\n",
    ],
)
def test_lists_are_read_as_people_save_them(folder, text):
    (folder / "test.txt").write_bytes(text)
    assert [sample.split for sample in read(folder)] == ["train"] * 3 + ["test"] * 2


def test_one_file_comes_with_its_mask_and_without_its_neighbours(folder):
    (sample,) = read(folder / "images/sky 1.png")
    assert sample.source_id == "sky 1.png" and len(sample.labels.objects) == 1


def test_a_frame_that_any_list_holds_out_is_never_trained_on(folder):
    expected = ["train"] * 3 + ["test"] * 2
    (folder / "train.txt").write_text("".join(f"sky {number}\n" for number in range(5)))
    assert [sample.split for sample in read(folder)] == expected
    (folder / "train.txt").unlink()
    assert [sample.split for sample in read(folder / "images")] == expected
    (folder / "test.txt").write_text("cloud 3\n")
    with pytest.raises(InputError, match=r"test\.txt names none of the images"):
        opened(folder)


@pytest.mark.parametrize(
    "saved",
    [
        lambda mask: mask // 255,
        lambda mask: mask.astype(np.uint16) * 257,
        lambda mask: np.dstack([0 * mask, 0 * mask, mask // 2]),
        lambda mask: np.dstack([0 * mask] * 3 + [mask]),
        lambda mask: np.maximum(mask, cv2.dilate(mask, None) // 3),
    ],
)
def test_a_mask_means_the_same_however_it_is_saved(folder, saved):
    mask = sky(0)[1]
    cv2.imwrite(str(folder / "masks/sky 0.png"), saved(mask))
    labels = read(folder)[0].labels
    assert np.array_equal(labels.semantic, mask // 255)
    assert len(labels.objects) == 1


@pytest.mark.parametrize(
    ("frames", "masks", "keys"),
    [
        ("SET_Img/{}.png", "SET_Label/{}.png", {}),
        ("{}.png", "{}_mask.png", {}),
        ("images/{}.png", "masks/{}_pixels0.png", {"format": "masks"}),
        ("images/{}.png", "annotations/{}.png", {"format": "images"}),
    ],
)
def test_usual_layouts_keep_their_masks_and_splits(tmp_path, frames, masks, keys):
    for number, name in enumerate(["a", "cafe\u0301"]):
        for pattern, array in zip((frames, masks), sky(number), strict=True):
            (file := tmp_path / pattern.format(name)).parent.mkdir(exist_ok=True)
            file.write_bytes(cv2.imencode(".png", array)[1].tobytes())
    for encoding in ("cp1252", "utf-16"):
        (tmp_path / "test.txt").write_text("caf\u00e9", encoding)
        with pytest.raises(InputError, match=r"test\.txt is not UTF-8 text; save it"):
            opened(tmp_path, **keys)
    (tmp_path / "test.txt").write_text("caf\u00e9", "utf-8")
    found = [(sample.split, len(sample.labels.objects)) for sample in read(tmp_path, **keys)]
    assert found == [("train", 1), ("test", 1)]


def test_a_missing_mask_makes_a_training_frame_a_background_and_a_test_frame_a_reject(folder):
    for number in (0, 4):
        (folder / f"masks/sky {number}.png").unlink()
    source = opened(folder)
    items = {item["source_id"]: item for item in source.items.to_pylist()}
    assert source.reader.read(items["sky 0.png"]).labels.semantic is None
    with pytest.raises(Reject, match="no mask of this name"):
        source.reader.read(items["sky 4.png"])


@pytest.mark.parametrize("seed", range(4))
def test_what_is_recorded_of_an_implant_can_be_measured_in_the_pixels(folder, seed):
    sample = read(folder)[seed % 3]
    (made,) = variants(sample, seed=seed, targets=(1, 1), scr=(8, 20), size=(4, 9))
    real, implant = made.labels.objects
    assert real.bbox == sample.labels.objects[0].bbox
    assert not real.facts["implanted"]

    facts, added = implant.facts, made.image - sample.image.astype(float)
    mask = (made.labels.semantic > 0) & (sample.labels.semantic == 0)
    distance = ndimage.distance_transform_edt(~mask)
    clutter = sample.image[(distance > 2) & (distance <= 10)].std()
    assert added.max() == pytest.approx(facts["contrast"], abs=0.51)
    assert facts["contrast"] / clutter == pytest.approx(facts["scr"], rel=1e-3)
    assert 8 <= round(facts["scr"], 3) <= 20
    assert 4 <= facts["size"] == pytest.approx(2 * math.sqrt(mask.sum() / math.pi))
    y, x = np.add(ndimage.center_of_mass(added * mask), 0.5)
    assert (facts["centre"].x, facts["centre"].y) == pytest.approx((x, y), abs=0.05)
    assert flip(made).labels.objects[1].facts["centre"].x == pytest.approx(SHAPE[1] - x, abs=0.05)
    assert not added[distance > 14].any()


def test_variants_differ_and_depend_only_on_the_seed(folder):
    sample = read(folder)[0]
    first, second = variants(sample, 2)
    assert np.array_equal(first.image, variants(sample, 1)[0].image)
    assert not np.array_equal(first.image, second.image)


def test_an_unlabelled_target_is_erased_and_a_bright_edge_is_not(folder):
    sample, mask = read(folder, labels="ignore")[0], sky(0)[1] > 0
    sample.image[:, 84:] += 100
    (made,) = variants(sample, targets=(0, 0))
    distance = ndimage.distance_transform_edt(~mask)
    assert made.facts["erased"] == 1
    assert made.image[mask].mean() == pytest.approx(
        sample.image[(distance > 4) & (distance < 7)].mean(), abs=5
    )
    assert np.array_equal(made.image[distance > 5], sample.image[distance > 5])


def test_a_formation_is_erased(folder):
    y, x = np.indices(SHAPE)
    planes = sum(np.exp(-((x - 30 - 12 * i) ** 2 + (y - 30 - 12 * j) ** 2) / 5) for i, j in np.ndindex(3, 2))
    sample = replace(read(folder, labels="ignore")[0], image=(60 + 120 * planes).astype(np.uint8))
    assert variants(sample, targets=(0, 0))[0].image.max() < 70


def test_a_deep_frame_keeps_its_counts_and_dead_pixels_do_not_set_its_scale(folder):
    deep = sky(0)[0].astype(np.uint16) * 9 + 7000
    deep[3, 3], deep[70, 90] = 0, 65535
    cv2.imwrite(str(folder / "images/sky 0.png"), deep)
    (made,) = variants(read(folder)[0])
    assert made.image.dtype == np.uint16
    assert (made.image == deep).mean() > 0.7
    assert 200 < (made.image - deep.astype(int)).max() < 5000


def test_implants_take_after_the_labelled_targets(folder):
    frames = read(folder)[:3]
    settings = ImplantSettings(matched=1)
    implanter = fit(lambda: ImplantMethod(settings, frames, ()))
    made = implanter.variants(replace(frames[0], labels=Labels()), 8, 0)
    facts = [found.facts for variant in made for found in variant.labels.objects]
    assert np.median([each["size"] for each in facts]) == pytest.approx(6.2, rel=0.2)
    assert np.median([each["contrast"] for each in facts]) == pytest.approx(120, rel=0.2)


def test_a_run_trains_on_the_train_split_alone_and_its_detector_is_served(factory, cluster, folder, tmp_path):
    keys = [f"{role}.path={folder}" for role in ("source", "test")]
    keys += ["source.labels=ignore", "evaluation.seeds=1", "detector.steps=4", "detector.batch=2"]
    result = factory("run", "small_targets", *keys, f"output.path={tmp_path / 'out'}")
    scores = result["scores"]["test"]
    assert (scores["metric"], scores["frames"], list(scores["trained_on"])) == ("iou", 2, ["release"])
    assert {"threshold", "Pd", "Fa"} == set(scores["trained_on"]["release"]["roc"][0])

    published = rows(latest(tmp_path / "out"))
    assert len(published) == 3 * 4 + 2
    for row in published:
        image, mask = sky(int(row["source_id"][4]))
        held_out = row["source_id"] >= "sky 3"
        assert np.array_equal(pixels(row["image"]), image) == held_out
        assert np.array_equal(pixels(row["semantic"]), mask // 255) == held_out
        assert {bool(found["implanted"]) for found in row["objects"]} == {not held_out}

    factory("predict", result["detector"], folder / "images", f"output.path={tmp_path / 'found'}")
    assert len(json.loads((tmp_path / "found/images.json").read_text())["images"]) == 5
