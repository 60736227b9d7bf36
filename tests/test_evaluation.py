import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from factory.evaluation import buffer
from factory.evaluation.buffer import Mixture, ShuffleBuffer
from factory.evaluation.gate import refusal
from factory.sample import Sample
from factory.scenes import write_scenes
from factory.storage import locate
from tests.releases import latest, manifest, pixels, rows

SMALL = [
    "detector.pretrained=false",
    "detector.backbone=resnet10t",
    "detector.short_side=72",
    "detector.steps=80",
    "detector.rate=0.01",
    "evaluation.seeds=1",
    "select.method=random",
    "compute.workers=1",
]


@pytest.fixture
def thermal(tmp_path):
    def draw(name, seed, count=6):
        write_scenes(locate(tmp_path / name), count, seed=seed, size=(96, 72), thermal=True)
        return tmp_path / name

    return draw


def test_the_gate_refuses_noise_and_rescores_the_best_on_new_frames(run, factory, thermal, tmp_path):
    keys = [*SMALL, f"validation.path={thermal('val', 1)}", f"test.path={thermal('test', 2)}"]
    good = run(*keys)
    for role in ("validation", "test"):
        assert good["scores"][role]["metric"] == "miou"
        assert good["scores"][role]["release"] > good["scores"][role]["control"]
    assert manifest(good["release"])["scores"] == good["scores"]
    assert f"{good['scores']['test']['release']:.1f}" in (Path(good["release"]) / "README.md").read_text()
    again = run(*keys)
    assert (again["status"], again["scores"]) == ("current", good["scores"])
    assert "Starting" not in again["said"]

    noise = run(
        *keys,
        "translator.noise=10000",
        f"validation.path={thermal('other', 3)}",
        "evaluation.control=false",
        status=3,
    )
    assert noise["status"] == "refused" and "releases/000001" in noise["reason"]
    assert f"{good['scores']['validation']['release']:.1f} of" not in noise["reason"]
    assert latest(tmp_path / "out") == Path(good["release"])
    assert "Starting" not in run(*keys)["said"]
    assert noise["reason"] in (Path(noise["release"]) / "reason.txt").read_text()
    assert Path(noise["release"]).is_relative_to(tmp_path / "out.work")
    assert factory("verify", noise["release"])["status"] == "ok"

    unscored = run("translator.preset=gray")
    assert manifest(unscored["release"])["best"] == "releases/000001"


@pytest.mark.slow
def test_evaluate_compares_with_real_frames_and_its_detector_predicts(run, factory, thermal, tmp_path):
    run("select.method=random", "classes.map={car: auto}")
    test, real = thermal("test", 2), thermal("real", 3)
    keys = f"test.path={test}", f"real.path={real}", "evaluation.control=false", "classes.map={auto: vehicle}"
    result = factory("evaluate", tmp_path / "out", *SMALL, *keys)
    scores = result["scores"]["test"]
    assert min(scores["release"], scores["real"], scores["real_plus_release"]) > 15
    assert scores["trained_on"]["release"]["per_class"].keys() == {"vehicle", "person"}

    predicted = factory("predict", result["detector"], test / "images", f"output.path={tmp_path / 'found'}")
    assert len(list(Path(predicted["overlays"]).iterdir())) == 6
    legend = COCO(tmp_path / "found/images.json")
    found = legend.loadRes(predicted["results"])
    (person,) = legend.getCatIds(catNms=["person"])
    masks_alone = legend.loadRes(predicted["masks"]).anns.values()
    assert [each["area"] for each in masks_alone] == [found.annToMask(a).sum() for a in found.anns.values()]
    shared = either = 0
    for image_id, image in legend.imgs.items():
        truth = np.asarray(Image.open(test / "masks" / image["file_name"])) == 2
        masks = [found.annToMask(entry) for entry in found.loadAnns(found.getAnnIds([image_id], [person]))]
        guess = np.any(masks, axis=0)
        shared, either = shared + (truth & guess).sum(), either + (truth | guess).sum()
    assert 100 * shared / either == pytest.approx(
        scores["trained_on"]["release"]["per_class"]["person"], abs=1
    )

    images = [{"id": 70 + number, "file_name": f"{number:04d}.png"} for number in range(6)]
    own = {"images": images, "annotations": [], "categories": [{"id": 9, "name": "Person"}]}
    (test / "own.json").write_text(json.dumps(own))
    named = factory("predict", result["detector"], test / "own.json", f"output.path={tmp_path / 'named'}")
    entries = json.loads(Path(named["results"]).read_text())
    expected = [(entry["image_id"] + 69, 9) for entry in found.loadAnns(found.getAnnIds(catIds=[person]))]
    assert [(entry["image_id"], entry["category_id"]) for entry in entries] == expected


@pytest.mark.parametrize(
    ("instances", "steps"), [("labelled", 80), pytest.param("blobs", 240, marks=pytest.mark.slow)]
)
@pytest.mark.on_ray
def test_target_frames_join_only_on_request_and_are_marked(run, factory, thermal, instances, steps):
    target = thermal("target", 4)
    # So small a teacher bridges no gap between looks, so it learns from scenes drawn like the target.
    keys = [*SMALL, f"source.path={thermal('alike', 5, count=24)}", "translator.preset=gray"]
    keys += [f"target.path={target / 'images'}"]
    keys += [f"source.instances={instances}", f"detector.steps={steps}", "target.label=true"]
    release = Path(run(*keys)["release"])
    real = [row for row in rows(release) if row["origin"] == "real_model_labelled"]
    assert (len(real), len(rows(release)), manifest(release)["model_labelled"]) == (6, 30, 6)
    assert "6 real frames of the target camera, model-labelled" in (release / "README.md").read_text()
    assert factory("verify", release)["status"] == "ok"
    labelled, truth = [], []
    for row in real:
        assert np.array_equal(pixels(row["image"]), Image.open(target / "images" / row["source_id"]))
        labelled.append(pixels(row["semantic"]) == 2)
        truth.append(np.asarray(Image.open(target / "masks" / row["source_id"])) == 2)
    assert np.stack(truth)[np.stack(labelled)].mean() > 0.5
    assert "Starting" not in run(*keys)["said"]

    private = run(*keys, "target.label=false")
    assert [row["origin"] for row in rows(private["release"])] == ["synthetic"] * 24


def test_colour_frames_are_no_thermal_test_set(run, tmp_path):
    write_scenes(locate(tmp_path / "colour"), 2, seed=9, size=(96, 72))
    assert (
        "0000.png is a colour photograph"
        in run(*SMALL, f"test.path={tmp_path / 'colour'}", status=2)["error"]
    )


def test_test_classes_must_match_some(run, thermal):
    test = thermal("test", 2)
    (test / "classes.txt").write_text("background\nship\nbuoy\n")
    error = run(*SMALL, f"test.path={test}", status=2)["error"]
    assert "ship, buoy" in error and "classes.map" in error


@pytest.mark.parametrize("role", ["real", "target", "validation"])
def test_a_test_frame_in_the_training_data_is_known_under_another_name_and_format(run, thermal, role):
    test, training = thermal("test", 2), thermal("training", 3)
    Image.open(test / "images/0004.png").convert("RGB").save(training / "images/copy.jpg", quality=92)
    shutil.copy(test / "masks/0004.png", training / "masks/copy.png")
    error = run(*SMALL, f"test.path={test}", f"{role}.path={training}", status=2)["error"]
    assert "0004.png" in error and f"copy.jpg in {role}.path" in error


def test_a_fit_that_saw_test_frames_does_not_outlive_their_removal(run, factory, thermal):
    test, target = thermal("test", 2), thermal("target", 3) / "images"
    shutil.copy(test / "images/0004.png", target / "copy.png")
    keys = *SMALL, f"target.path={target}", "translator.steps=2"
    run(*keys)
    run(*keys, f"test.path={test}", status=2)
    (target / "copy.png").unlink()
    assert run(*keys, "--dry-run")["plan"]["fit"]


@pytest.mark.slow
def test_frames_moved_out_of_target_are_not_scored_through_the_fit_that_saw_them(run, factory, thermal):
    target, test = thermal("target", 3), thermal("test", 2)
    keys = *SMALL, f"target.path={target}/images", "translator.steps=2"
    held_out = f"test.path={test}", "detector.steps=1", "evaluation.control=false"
    first = run(*keys, *held_out)
    (target / "images/0000.png").unlink()
    (test / "images/0000.png").touch()
    assert not run(*keys, *held_out, "--dry-run")["plan"]["fit"], "the fit is known to be free of these"

    for kind in ("images", "masks"):
        (target / kind / "0004.png").rename(test / kind / "moved.png")
    assert not run(*keys, "--dry-run")["plan"]["fit"], "nothing is held out"
    assert run(*keys, f"validation.path={test}", "--dry-run")["plan"]["fit"]
    assert "have left target.path" in factory("evaluate", first["release"], status=2)["error"]
    second = run(*keys, *held_out)
    assert second["translator"] != first["translator"] and "may now be held out" in second["said"]
    assert run(*keys, *held_out)["status"] == "current"


@pytest.mark.parametrize(
    ("score", "spreads", "refused"),
    [(30.0, (0, 0), False), (29.0, (1.5, 0), False), (29.0, (0, 1.5), False), (28.0, (1.5, 1.5), True)],
)
def test_the_gate_allows_for_the_spread(score, spreads, refused):
    rivals = {"weak": {"score": 10.0, "spread": 0}, "best": {"score": 30.0, "spread": spreads[1]}}
    assert bool(refusal("miou", {"score": score, "spread": spreads[0]}, rivals)) == refused


def test_a_data_set_beyond_the_buffer_is_seen_whole_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(buffer, "BUFFER_PIXELS", 40)
    frames = [Sample(str(number), np.zeros((2, 2), np.uint8)) for number in range(100)]
    large, small = (
        ShuffleBuffer(lambda epoch: iter(frames)),
        ShuffleBuffer(lambda epoch: iter([Sample("real", frames[0].image)])),
    )
    mixture, rng = Mixture([large, small]), np.random.default_rng(0)
    drawn = [mixture[int(rng.integers(len(mixture)))].source_id for _ in range(1000)]
    assert len(large) == 11 and len(set(drawn)) == 101
    assert drawn.count("real") == pytest.approx(500, abs=60)
