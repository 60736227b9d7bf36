"""Files that a recipe reads besides its inputs count by their content, wherever they lie."""

import json

import cv2
import numpy as np
import pytest
import trimesh

from factory.errors import InputError
from factory.inputs.roles import open_inputs
from factory.pipeline.fitting import Fit, fit_key
from factory.recipe import load_recipe, resolved
from factory.storage import locate
from factory.workspace import output_folder
from tests.test_mesh import write_obj, write_poses
from tests.test_radar import sweep

LAND = "source.path=frames", "source.land=land.png"
TOWN = "source.path=town", "source.views=1", "source.props.up=z"
SIDES = "source.camera.poses=poses.csv", "source.props.meshes={car: town/car.stl}"


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "frames").mkdir()
    cv2.imwrite("frames/0.png", sweep(0))
    write_land("land.png", 30)
    write_obj(tmp_path / "town/town.obj")
    write_poses(tmp_path / "poses.csv", (0, 0, 50, 0, 90, 60))
    trimesh.creation.box((4, 2, 1)).export("town/car.stl")


def write_land(name, rows):
    cv2.imwrite(name, np.pad(np.full((rows, 192), 255, np.uint8), ((0, 200 - rows), (0, 0))))


def state(name, *keys):
    """The fit's folder, the fingerprint of what it learns from, and the hash of the only item."""
    recipe = load_recipe(name, keys)
    source, _ = open_inputs(recipe, None)
    (item,) = source.items.to_pylist()
    fit = Fit(recipe, source, None, locate("work"))
    return np.array([str(fit.folder), fit.data["source"], source.reader.fetch(item).hash])


def test_a_redrawn_land_mask_or_another_site_is_fitted_again_and_a_moved_mask_is_not():
    before = state("radar_restore", *LAND)
    write_land("copy.png", 30)
    assert (state("radar_restore", *LAND, "source.land=copy.png") == before).all()
    assert fit_key(load_recipe("radar_restore", [*LAND, "source.path=elsewhere"])) not in before[0]
    write_land("land.png", 60)
    assert (state("radar_restore", *LAND) != before).all()


def test_new_poses_or_props_are_new_frames_and_a_new_unit_is_a_new_fit(tmp_path):
    first = state("mesh_to_infrared", *TOWN, *SIDES)
    write_poses(tmp_path / "poses.csv", (0, 9, 50, 0, 90, 60))
    second = state("mesh_to_infrared", *TOWN, *SIDES)
    trimesh.creation.box((4, 2, 2)).export("town/car.stl")
    third = state("mesh_to_infrared", *TOWN, *SIDES)
    assert (first == second).tolist() == (second == third).tolist() == [True, False, False]
    assert (state("mesh_to_infrared", *TOWN, *SIDES, "source.unit=ft") != third).all()


def test_a_backbone_counts_by_its_content(tmp_path):
    def key(name, content):
        (tmp_path / name).write_bytes(content)
        return fit_key(load_recipe("sar_to_optical", [f"translator.backbone_weights={name}"]))

    assert key("a", b"1") == key("b", b"1") != key("b", b"2")


@pytest.mark.parametrize(("name", "keys"), [("radar_restore", LAND), ("mesh_to_infrared", (*TOWN, *SIDES))])
def test_the_recorded_recipe_gives_the_same_from_another_folder(tmp_path, monkeypatch, name, keys):
    before = state(name, *keys)[1:]
    key = fit_key(recipe := load_recipe(name, keys))
    (tmp_path / "recorded.json").write_text(json.dumps(resolved(recipe)))
    monkeypatch.chdir(tmp_path / "frames")
    assert (state("../recorded.json")[1:] == before).all()
    assert fit_key(load_recipe("../recorded.json")) == key


def test_their_paths_are_absolute_in_the_manifest_and_stay_out_of_the_output(tmp_path):
    radar = resolved(load_recipe("radar_restore", LAND))["source"]
    mesh = resolved(load_recipe("mesh_to_infrared", SIDES))["source"]
    assert [radar["land"], mesh["camera"]["poses"], mesh["props"]["meshes"]["car"]] == [
        str(tmp_path / name) for name in ("land.png", "poses.csv", "town/car.stl")
    ]
    with pytest.raises(InputError, match=r"source\.land .* lies in output\.path"):
        output_folder(load_recipe("radar_restore", [*LAND, "source.land=out/land.png", "output.path=out"]))
