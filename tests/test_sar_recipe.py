from functools import partial
from pathlib import Path

import numpy as np
import pytest
import rasterio
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from rasterio.control import GroundControlPoint

from factory.errors import InputError
from factory.sample import Sample
from factory.sar.method import SarFastMethod
from factory.sar.structure import structure_terms
from factory.settings.sar import SarFastSettings
from factory.training.loop import fit
from tests.releases import pixels, rows
from tests.sar_files import PLACED, backscatter, write_scene


@pytest.fixture(scope="module")
def backbone():
    """The detectors' ResNet-18, which spares a second download."""
    return hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")


def shown(power):
    return np.interp(np.log(power), (-6, 0), (0, 255)).astype(np.uint8)


def optical(radar):
    """Strong echoes are green, and weak ones red."""
    return np.dstack([255 - radar, radar, np.full_like(radar, 60)])


def test_the_structure_terms_prefer_a_translation_that_stays_in_place():
    radar = torch.from_numpy(shown(backscatter(128, 128)))[None, None] / 127.5 - 1
    kept = (radar + 1).square().expand(1, 3, -1, -1)
    in_place, shifted = structure_terms(radar, kept), structure_terms(radar, kept.roll(8, 3))
    assert all(in_place[name] < shifted[name] - 0.1 for name in ("edges", "roughness", "peaks"))
    assert structure_terms(radar, -radar.expand(1, 3, -1, -1))["edges"] < 1e-4


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_pairs_teach_their_colours(backbone, device):
    *seen, unseen = (Sample(f"{seed}.png", shown(backscatter(100, 2100, seed))) for seed in range(11))
    target = [Sample(sample.source_id, optical(sample.image)) for sample in reversed(seen)]
    settings = SarFastSettings(paired=True, steps=20, learning_rate=4e-3, backbone_weights=backbone)
    with pytest.raises(InputError, match="by heart"):
        SarFastMethod(settings, seen[:3], target)
    translator = fit(partial(SarFastMethod, settings, seen, target), device=device)
    with torch.inference_mode():
        (made,) = translator.variants(unseen, 1, 0)
    truth = optical(unseen.image)
    assert np.abs(made.image - truth.astype(int)).mean() < 0.7 * np.abs(truth.mean((0, 1)) - truth).mean()


def test_an_unpaired_fit_draws_its_two_sides_apart(backbone):
    flat = [Sample(f"{level}.png", np.full((20, 20), level, np.uint8)) for level in range(1, 200)]
    method = SarFastMethod(SarFastSettings(backbone_weights=backbone), flat, flat)
    batches = [method.batch(step, np.random.default_rng(step)) for step in range(25)]
    levels = [torch.cat([batch[side][:, 0, 0, 0] for batch in batches]) for side in ("inputs", "real")]
    assert abs(np.corrcoef(levels)[0, 1]) < 0.3


def test_scenes_become_rows_and_mosaics_in_their_place(factory, cluster, backbone, tmp_path):
    power = backscatter(300, 520)
    power[:150, :140] = np.nan
    points = [GroundControlPoint(y, x, 3 + x / 1e4, 43 - y / 1e4, 5) for y in (0, 140) for x in (0, 150)]
    write_scene(tmp_path / "sar/mapped.tif", power)
    write_scene(tmp_path / "sar/raw.tif", backscatter(140, 150), gcps=points, transform=None, crs="EPSG:4326")
    (tmp_path / "optical").mkdir()
    Image.fromarray(optical(shown(backscatter(130, 130, 1)))).save(tmp_path / "optical/a.png")
    result = factory(
        *("run", "sar_to_optical", f"source.path={tmp_path / 'sar'}", f"target.path={tmp_path / 'optical'}"),
        *(f"output.path={tmp_path / 'out'}", "output.formats=[parquet, mosaic]", "source.tile=128"),
        *("translator.steps=2", f"translator.backbone_weights={backbone}"),
    )
    release = Path(result["release"])
    assert (result["counts"]["written"], result["counts"]["rejected"]) == (11 + 2, 1)
    assert "plausible, not measured" in (release / "README.md").read_text()

    with rasterio.open(release / "mosaic/train/mapped.tif") as mosaic:
        assert (mosaic.crs, mosaic.transform) == (PLACED["crs"], PLACED["transform"])
        assert ((mosaic.dataset_mask() > 0) == np.isfinite(power)).all()
        for row in (row for row in rows(release) if row["tile"]["scene"] == "mapped.tif"):
            bounds = rasterio.transform.array_bounds(
                row["height"], row["width"], rasterio.Affine(*row["geo"]["transform"])
            )
            assert (
                mosaic.read(window=mosaic.window(*bounds)).transpose(1, 2, 0) == pixels(row["image"])
            ).all()
    with rasterio.open(release / "mosaic/train/raw.tif") as mosaic:
        found, crs = mosaic.gcps
        assert crs == "EPSG:4326"
        assert [(p.row, p.col, p.x, p.y, p.z) for p in found] == [
            (p.row, p.col, p.x, p.y, p.z) for p in points
        ]

    factory("verify", release)
    with rasterio.open(release / "mosaic/train/mapped.tif", "r+") as mosaic:
        mosaic.write(np.zeros((3, 1, 1), np.uint8), window=((200, 201), (200, 201)))
    assert "mosaic/train/mapped.tif" in str(factory("verify", release, status=1))
