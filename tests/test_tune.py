import pytest
import safetensors.torch
import timm
import torch

from factory.engine.workers import Workers
from factory.errors import InputError
from factory.recipe import load_recipe
from factory.scenes import write_scenes
from factory.storage import locate
from factory.tuning.space import search_space
from tests.releases import manifest
from tests.test_evaluation import SMALL


@pytest.fixture
def tune(factory, cluster, scenes, tmp_path):
    write_scenes(locate(tmp_path / "thermal"), 6, seed=1, size=(96, 72), thermal=True)
    paths = f"source.path={scenes}", f"output.path={tmp_path / 'out'}"
    return lambda *keys, **check: factory("tune", "rgb_to_thermal", *paths, *SMALL, *keys, **check)


def test_a_search_without_nodes_gives_up(tune, monkeypatch, tmp_path):
    from factory.engine import capacity

    monkeypatch.setattr(capacity, "LOOK_SECONDS", 0)
    monkeypatch.setattr(
        "factory.engine.tune.Vigil", lambda _: capacity.Vigil(Workers(1, True, wait_minutes=0))
    )
    assert "lost its workers" in tune(f"target.path={tmp_path}/thermal", status=1)["error"]


@pytest.mark.slow
def test_a_search_leaves_a_poor_start_resumes_and_writes_a_recipe_that_runs(tune, factory, tmp_path):
    keys = (
        f"validation.path={tmp_path / 'thermal'}",
        "translator.noise=10000",
        "tune.space.translator.noise=[0.1, 1]",
        "compute.workers=2",
    )
    first = tune(*keys, "tune.trials=2")
    result = tune(*keys, "tune.trials=4")
    assert result["trials"][:2] == first["trials"]
    assert len({trial["point"]["translator.noise"] for trial in result["trials"]}) == 4
    assert result["best"] > result["start"] + 10
    assert "Starting" not in tune(*keys, "tune.trials=4")["said"]

    release = factory("run", result["recipe"], "validation.path=null", "output.formats=[parquet]")["release"]
    assert (
        manifest(release)["recipe"]["translator"]["noise"] == result["settings"]["translator.noise"] < 10000
    )


def test_without_labels_a_search_closes_in_on_the_target_and_stops_poor_trials(tune, tmp_path, bucket):
    torch.manual_seed(0)
    backbone = locate(f"{bucket}/resnet10t")
    backbone.write(safetensors.torch.save(timm.create_model("resnet10t").state_dict()))
    keys = (
        f"work.path={bucket}/work",
        f"detector.backbone_weights={backbone}",
        "detector.pretrained=true",
        f"target.path={tmp_path / 'thermal'}",
        "translator.steps=3",
        "translator.noise=0.5",
    )
    result = tune(*keys, "tune.space={translator.noise: [1, 10000]}", "tune.trials=4")
    assert result["objective"] == "distance to target"
    worst = max(result["trials"], key=lambda trial: trial["objective"])
    assert worst["point"]["translator.noise"] > 10 > result["settings"]["translator.noise"]
    assert (worst["rounds"], result["trials"][0]["rounds"]) == (1, 3)
    assert load_recipe(result["recipe"]).translator.noise == result["settings"]["translator.noise"]
    assert any(entry.path.endswith("trials.json") for entry in locate(bucket).walk())


def test_named_cases_each_run_once_and_are_compared_with_real_frames(tune, extractor, tmp_path):
    keys = (
        f"validation.path={tmp_path / 'thermal'}",
        f"tune.compare_with={tmp_path / 'thermal'}",
        f"realism.extractor={extractor}",
        "tune.cases={as it is: {}, noisy: {translator.noise: 10000, detector.steps: 1}}",
        "evaluation.seeds=1",
    )
    result = tune(*keys)
    measures = {trial["point"]["case"]: trial["measures"] for trial in result["trials"]}
    assert len(result["trials"]) == 2 and result["settings"] == {"case": "as it is"}
    assert all(measures["as it is"][name] < measures["noisy"][name] for name in ("fid", "kid", "spectrum"))
    assert load_recipe(result["recipe"]).translator.noise == 1
    assert tune(*keys)["trials"] == result["trials"]


@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("tune.cases.a.source.path=x", "cannot differ"),
        ("tune.cases.a.translator.nose=1", "translator.noise"),
        ("tune.cases.a.detector.steps=1", "validation.path"),
        ("tune.space.detector.rate=[0.1, 1]", "validation.path"),
    ],
)
def test_a_wrong_case_is_refused(tune, tmp_path, key, words):
    assert words in tune(f"target.path={tmp_path / 'thermal'}", key, status=2)["error"]


def test_a_search_needs_something_to_aim_at(tune):
    assert "validation.path" in tune(status=2)["error"]


def test_the_default_space_holds_the_loss_weights_and_the_start():
    recipe = load_recipe(None, ["translator.preset=edge_munit", "translator.loss.edge=0"])
    space = search_space(recipe, fits=True)
    assert {f"translator.loss.{name}" for name in vars(recipe.translator.loss)} <= space.keys()
    assert (space["translator.loss.edge"].low, space["translator.loss.edge"].high) == (0, 60)
    assert not [key for key in search_space(load_recipe(None), fits=False) if "loss" in key]


@pytest.mark.parametrize(
    ("space", "words"),
    [
        ("{translator.nose: [1, 2]}", "translator.noise"),
        ("{translator.noise: [-1, 2]}", "range"),
        ("{detector.threshold: [0.5, 2]}", "range"),
    ],
)
def test_a_wrong_space_is_refused(space, words):
    with pytest.raises(InputError, match=words):
        search_space(load_recipe(None, [f"tune.space={space}", "detector.threshold=0.5"]), fits=True)
