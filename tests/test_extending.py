"""The sensor model, plugins, the Python API and the installed package."""

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from factory import api
from factory.errors import InputError
from factory.recipe import shipped_recipes
from factory.sample import Sample
from factory.scenes import write_scenes
from factory.settings.finish import SensorSettings
from factory.stages.sensor import through_sensor
from factory.storage import locate
from tests.releases import latest, manifest, pixels, rows
from tests.source_files import photo

ROOT = Path(__file__).parents[1]


def sensed(image, **settings):
    return through_sensor(Sample("", image), SensorSettings(**settings), np.random.default_rng(0)).image


def test_the_sensors_keys_mean_what_they_say():
    flat, noisy = np.full((400, 400), 128, np.uint8), photo(size=(64, 64))[..., 0]
    image = sensed(flat, noise=3, stripes=5, bits=16) / 257
    assert (image.mean(0).std(), (image - image.mean(0)).std()) == pytest.approx((5, 3), rel=0.1)
    assert np.abs(sensed(noisy, blur=2) - gaussian_filter(noisy / 1.0, 2, mode="mirror")).max() < 0.6
    dull = (100 + 20 * np.random.default_rng(0).beta(2, 5, flat.shape)).astype(np.uint8)
    linear, equalised = (sensed(dull, gain=gain, noise=1) for gain in ("linear", "equalised"))
    assert np.ptp(linear) == 255 and linear.mean() < 115 and equalised.mean() == pytest.approx(128, abs=5)


@pytest.mark.on_ray
def test_plugins_paint_and_finish_and_an_edit_makes_the_rows_again(run, scenes, tmp_path):
    file = Path(shutil.copy(ROOT / "examples/my_plugins.py", tmp_path))
    keys = f"plugins.translator={file}:red_is_warm", f"plugins.stages={file}:dead_pixels", "styles.sample=5"
    release = run(*keys)["release"]
    assert manifest(release)["translator"]["preset"] == "red_is_warm"
    assert 0 < np.mean([(pixels(row["image"]) == 0).mean() for row in rows(release)]) < 0.2
    assert all(len(row["style"]) == 16 for row in rows(release))
    assert run(*keys, "--dry-run")["plan"]["generate"] == 0
    file.write_text(file.read_text().replace("< 0.001", "< 0.5"))
    assert run(*keys, "--dry-run")["plan"]["generate"] == 6
    file.write_text(file.read_text().replace(".astype(np.uint8)", ""))
    assert "uint8" in run(*keys, "--dry-run", status=2)["error"]
    assert "cannot be loaded" in run(f"plugins.stages={file}:absent", status=2)["error"]


def test_a_model_file_a_stage_and_a_yaml_file_make_a_recipe_that_learns(
    factory, cluster, scenes, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    example = shutil.copytree(ROOT / "examples/patch_match", Path("examples/patch_match"))
    write_scenes(locate("real"), 4, seed=1, size=(96, 72), thermal=True)
    keys = f"source.path={scenes}", "target.path=real/images", "output.path=out", "compute.workers=1"
    command = partial(factory, "run", example / "recipe.yaml", *keys, "translator.steps=60")
    done = command()

    def levels(images):
        return np.quantile(images, np.linspace(0.05, 0.95, 19))

    real, gray = (
        levels([np.asarray(Image.open(file).convert("L")) for file in folder.glob("images/*")])
        for folder in (Path("real"), scenes)
    )
    made = levels([pixels(row["image"]) for row in rows(done["release"])])
    assert np.abs(made - real).mean() < np.abs(gray - real).mean() / 4
    assert "patches" in Path(done["release"], "report.html").read_text()

    def due(*more):
        plan = command(*more, "--dry-run")["plan"]
        return plan["fit"], plan["generate"]

    weights = f"translator.weights={done['translator']}"
    assert due() == due(weights) == (False, 0)
    with (example / "model.py").open("a") as file:
        file.write("# edited")
    assert (due(), due(weights)) == ((True, 6), (False, 6))
    assert "set both" in factory("run", "defaults", *keys, weights, status=2)["error"]


def test_the_api_takes_python_values_and_raises_our_errors(scenes):
    found = api.inspect(
        scenes, {"source.classes": ["car"], "classes.map": {"car": "차"}, "source.include": None}
    )
    assert [category["name"] for category in found["categories"]] == ["차"]
    with pytest.raises(InputError, match="did you mean `seed`"):
        api.run("rgb_to_thermal", {"sead": 1})


def test_installed_from_a_git_url_it_runs_outside_the_checkout(scenes, tmp_path):
    for name in ("factory", "jobs"):
        shutil.copytree(ROOT / name, tmp_path / "copy" / name)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path / "copy")
    author = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for words in (("init",), ("add", "--", ":!*__pycache__*"), (*author, "commit", "--message=copy")):
        subprocess.run(["git", *words], cwd=tmp_path / "copy", check=True, capture_output=True)
    options = (
        "--quiet",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--no-compile",
        "--target",
        tmp_path / "site",
    )
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *options, f"git+file://{tmp_path}/copy"], check=True
    )
    assert sorted(file.stem for file in tmp_path.glob("site/factory/jobs/*.yaml")) == shipped_recipes()

    installed = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}, "text": True}
    assert "/site/" in subprocess.check_output(
        [sys.executable, "-c", "import factory; print(factory)"], **installed
    )
    said = subprocess.check_output([sys.executable, ROOT / "examples/nightly.py", scenes, "out"], **installed)
    assert said == f"published {latest(tmp_path / 'out')} 12 rows\n"
    assert (latest(tmp_path / "out") / "report.html").is_file()


@pytest.mark.parametrize(
    ("recipe", "library"), [("mesh_to_infrared", "embreex"), ("sar_to_optical", "rasterio")]
)
def test_a_missing_extra_gives_its_command(factory, scenes, tmp_path, monkeypatch, recipe, library):
    monkeypatch.setitem(sys.modules, library, None)
    refusal = factory("run", recipe, f"source.path={scenes}", f"output.path={tmp_path / 'out'}", status=2)
    assert refusal["error"].endswith(f"pip install {library}")
