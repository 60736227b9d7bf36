import resource
from functools import partial
from itertools import count

import numpy as np
import pytest
import rasterio
import torch
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import AffineTransformer, GCPTransformer

from factory.errors import FactoryError, InputError, Reject
from factory.evaluation.real import open_real
from factory.imaging import decode_image, encode_png
from factory.inputs import open_source
from factory.inputs.roles import open_inputs
from factory.labels.geometry import crop, flip, resize
from factory.pipeline.fitting import find_translator
from factory.recipe import load_recipe
from factory.sample import Sample
from factory.sar.geotiff import writing
from factory.sar.optical import index_optical
from factory.sar.pairs import Pairs
from factory.sar.tiling import Tile
from factory.sar.translators import MsCycleGan, SarFast
from factory.settings.data import ClassSettings, InputSettings
from factory.settings.gan import MsCycleGanSettings
from factory.settings.sar import SarFastSettings, SarSource
from factory.storage import locate
from tests.sar_files import PLACED, backscatter, write_scene

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def tiles(path, **keys):
    """The samples, and the reason for each reject."""
    source = open_source(SarSource(path=str(path), **keys), ClassSettings())
    items, samples, rejects = source.items.to_pylist(), [], {}
    for item, fetched in zip(items, source.reader.fetch_ahead(items), strict=True):
        try:
            samples.append(source.reader.decode(fetched or source.reader.fetch(item)))
        except Reject as reject:
            rejects[item["source_id"]] = reject.reason
    return samples, rejects


def joined(samples):
    first = samples[0].facts["tile"]
    scene = np.zeros((first.scene_height, first.scene_width, *samples[0].image.shape[2:]), int)
    for sample in samples:
        scene[sample.facts["tile"].in_scene] = sample.image
    return scene


def test_every_unit_gives_the_decibels_between_two_percentiles(tmp_path):
    power = backscatter(96, 80)
    decibels = 10 * np.log10(power)
    phase = np.random.default_rng(0).uniform(0, 2 * np.pi, power.shape)
    forms = {
        "power": power,
        "amplitude": np.sqrt(power),
        "counts": (np.sqrt(power) * 9000).astype(np.uint16),
        "decibels": decibels,
        "centibels": (decibels * 100).astype(np.int16),
        "complex": (np.sqrt(power) * np.exp(1j * phase)).astype(np.complex64),
        "parts": np.sqrt(power) * np.stack([np.cos(phase), np.sin(phase)]),
        "one_empty": np.stack([decibels, decibels * np.nan]),
        "two": np.stack([decibels, decibels - 7]),
    }
    for name, values in forms.items():
        write_scene(tmp_path / f"{name}.tif", values)
    Image.fromarray(forms["counts"]).save(tmp_path / "chip.png")
    with_angle = np.stack([decibels, decibels - 7, np.indices(power.shape, np.float32)[1]])
    write_scene(tmp_path / "angle.tif", with_angle, descriptions=("Sigma0_VV", "Sigma0_VH", "angle"))

    expected = np.interp(decibels, np.percentile(decibels, (1, 99)), (0, 255))
    samples, _ = tiles(tmp_path)
    assert len(samples) == len(forms) + 2
    for sample in samples:
        assert np.abs(sample.image - expected).max() < 1, sample.source_id


def test_an_unclear_unit_or_band_is_refused_by_its_key(tmp_path, factory):
    decibels = 10 * np.log10(backscatter(64, 64))
    write_scene(tmp_path / "uncalibrated/a.tif", decibels + 70)
    write_scene(tmp_path / "calibrated/a.tif", decibels)
    write_scene(tmp_path / "many/a.tif", np.stack([decibels, decibels, decibels.T, decibels]))
    paths = f"source.path={tmp_path / 'uncalibrated'}", f"output.path={tmp_path / 'out'}"
    said = factory("run", "sar_to_optical", *paths, status=2)["said"]
    assert "source.unit" in said and "a.tif" in said
    with pytest.raises(InputError, match=r"source\.unit"):
        tiles(tmp_path / "calibrated", unit="power")
    with pytest.raises(InputError, match=r"source\.bands"):
        tiles(tmp_path / "many")

    expected = joined(tiles(tmp_path / "calibrated")[0])
    assert np.abs(joined(tiles(tmp_path / "uncalibrated", unit="db")[0]) - expected).max() <= 1
    assert (joined(tiles(tmp_path / "many", bands=(1, 4))[0]) == expected).all()


@pytest.mark.parametrize(("fill", "nodata"), [(np.nan, None), (0, None), (-100, None), (65535, None), (7, 7)])
def test_a_border_is_masked_and_changes_no_level(tmp_path, fill, nodata):
    power = backscatter(100, 100)
    power[50, 50] = 0
    write_scene(tmp_path / "clean/a.tif", power)
    write_scene(
        tmp_path / "edged/a.tif", np.pad(power, ((0, 0), (140, 0)), constant_values=fill), nodata=nodata
    )
    (clean,), _ = tiles(tmp_path / "clean")
    (edged,), rejects = tiles(tmp_path / "edged", tile=128)
    assert rejects == {"a.tif#y000000x000000": "no_data"}
    assert clean.facts["valid"] is None
    assert (edged.facts["valid"] == (np.arange(112) >= 12)).all()
    assert (edged.image[:, 12:] == clean.image).all() and not edged.image[:, :12].any()


def test_black_water_in_8_bits_is_data_and_a_black_border_is_not(tmp_path):
    stretch = np.interp(backscatter(128, 128), (0.08, 0.5), (0, 255)).astype(np.uint8)
    write_scene(tmp_path / "sea.tif", stretch)
    write_scene(tmp_path / "edged.tif", np.pad(stretch | 1, ((0, 0), (20, 0))))
    (edged, sea), _ = tiles(tmp_path)
    assert (stretch == 0).mean() > 0.5 and sea.facts["valid"] is None
    assert (edged.facts["valid"] == (np.arange(148) >= 20)).all()


def test_a_new_world_file_makes_its_scene_due_again(tmp_path):
    write_scene(tmp_path / "a.tif", backscatter(32, 32), crs=None, transform=None)
    before = open_source(SarSource(path=str(tmp_path)), ClassSettings()).items["stamp"]
    (tmp_path / "a.tfw").write_text("10\n0\n0\n-10\n505\n595\n")
    assert open_source(SarSource(path=str(tmp_path)), ClassSettings()).items["stamp"] != before
    assert tiles(tmp_path)[0][0].facts["geo"].transform == (10, 0, 500, 0, -10, 600)


def test_a_small_picture_keeps_the_place_that_its_world_file_gives(tmp_path):
    for name in ("a.png", "b.png"):
        Image.fromarray(np.arange(1024).reshape(32, 32).astype(np.uint8)).save(tmp_path / name)
    (tmp_path / "a.pgw").write_text("10\n0\n0\n-10\n505\n595\n")
    (placed, plain), _ = tiles(tmp_path)
    assert placed.facts["geo"].transform == (10, 0, 500, 0, -10, 600) and not plain.facts.get("geo")


def test_rpcs_become_control_points(tmp_path):
    one, east, north = np.eye(20)[:3]
    rpcs = RPC(
        height_off=30,
        lat_off=43,
        long_off=3,
        line_off=99.5,
        samp_off=149.5,
        height_scale=50,
        lat_scale=0.01,
        long_scale=0.02,
        line_scale=100,
        samp_scale=150,
        line_num_coeff=-north,
        line_den_coeff=one,
        samp_num_coeff=east,
        samp_den_coeff=one,
    )
    write_scene(tmp_path / "a.tif", backscatter(200, 300), rpcs=rpcs, crs=None, transform=None)
    geo = tiles(tmp_path, tile=128)[0][4].facts["geo"]
    model = GCPTransformer([GroundControlPoint(**vars(point)) for point in geo.gcps])
    assert model.xy(200 - 128, 300 - 128, offset="ul") == pytest.approx((3.02, 42.99), abs=1e-6)
    assert rasterio.CRS.from_wkt(geo.crs).to_epsg() == 4326


def test_four_optical_bands_need_names(tmp_path):
    bands = np.random.default_rng(0).integers(100, 3000, (4, 32, 32), np.uint16)
    write_scene(tmp_path / "unnamed.tif", bands)
    write_scene(tmp_path / "rgb.tif", bands, descriptions=("a", "b", "c", "d"), photometric="rgb")
    (index,) = index_optical(InputSettings(path=str(tmp_path)), "target").values()
    assert decode_image(index.fetcher.fetch({"source_id": "rgb.tif"})[0]).shape == (32, 32, 3)
    with pytest.raises(Reject, match="none of its 4 bands is named red"):
        index.fetcher.fetch({"source_id": "unnamed.tif"})


def test_deep_optical_files_share_one_stretch(tmp_path):
    rgb = np.random.default_rng(0).integers(100, 3000, (3, 64, 64), np.uint16)
    write_scene(tmp_path / "bright.tif", rgb, interleave="band")
    write_scene(tmp_path / "dark.tif", rgb[[2, 1, 0, 0]] // 2, descriptions=("B02", "B03", "B04", "B08"))
    (index,) = index_optical(InputSettings(path=str(tmp_path)), "target").values()
    ends = np.percentile([rgb, rgb // 2], (1, 99))
    for name, values in (("bright.tif", rgb), ("dark.tif", rgb // 2)):
        image = decode_image(index.fetcher.fetch({"source_id": name})[0])
        assert np.abs(image - np.interp(values, ends, (0, 255)).transpose(1, 2, 0)).max() < 3


def test_broken_and_empty_files_are_rejects(tmp_path):
    write_scene(tmp_path / "good.tif", backscatter(128, 128))
    (tmp_path / "cut.tif").write_bytes((tmp_path / "good.tif").read_bytes()[:9000])
    (tmp_path / "text.tif").write_text("<VRTDataset/>")
    write_scene(tmp_path / "nan.tif", np.full((32, 32), np.nan, np.float32))
    write_scene(tmp_path / "flat.tif", np.ones((32, 32), np.float32))
    samples, rejects = tiles(tmp_path)
    assert [sample.source_id for sample in samples] == ["good.tif"]
    assert rejects == {
        "cut.tif": "unreadable",
        "text.tif": "unreadable",
        "nan.tif": "no_data",
        "flat.tif": "blank",
    }


@pytest.mark.parametrize(
    "build", [lambda: SarFast(SarFastSettings()), lambda: MsCycleGan(MsCycleGanSettings(width=4, blocks=1))]
)
def test_tiles_join_into_what_the_whole_scene_gives(tmp_path, build):
    write_scene(tmp_path / "a.tif", backscatter(301, 395) * np.linspace(1, 9, 395, dtype=np.float32))
    torch.manual_seed(0)
    translator = build()
    cut, whole = tiles(tmp_path, tile=128)[0], tiles(tmp_path)[0]
    assert (len(cut), len(whole)) == (9, 1) and (joined(cut) == joined(whole)).all()
    with torch.inference_mode():
        ours, expected = (joined([translator.variants(s, 1, 0)[0] for s in each]) for each in (cut, whole))
    assert expected.std() > 5 and np.abs(ours - expected).max() <= 2


@pytest.mark.parametrize("by_points", [False, True])
def test_a_pixel_keeps_its_place_on_the_ground(tmp_path, by_points):
    transform = rasterio.Affine(9, 3, 500_000, 4, -8, 4_800_000)
    ground = partial(AffineTransformer(transform).xy, offset="ul")
    corners = [(0, 0), (300, 0), (0, 200), (300, 200)]
    points = [GroundControlPoint(row, col, *ground(row, col)) for col, row in corners]
    placement = {"gcps": points, "transform": None} if by_points else {"transform": transform}
    write_scene(tmp_path / "a.tif", backscatter(200, 300), **placement)
    tile = tiles(tmp_path, tile=128)[0][4]
    assert tile.source_id == "a.tif#y000128x000128"

    geo = flip(resize(crop(tile, 8, 4, 100, 60), (50, 20))).facts["geo"]
    model = (
        GCPTransformer([GroundControlPoint(**vars(point)) for point in geo.gcps])
        if by_points
        else AffineTransformer(rasterio.Affine(*geo.transform))
    )
    expected = ground(128 + 4 + 3 * 5, 128 + 8 + 2 * (50 - 10))
    assert model.xy(5, 10, offset="ul") == pytest.approx(expected, abs=1e-3)
    assert rasterio.CRS.from_wkt(geo.crs) == PLACED["crs"]


def test_a_mosaic_whose_last_bytes_find_no_room_is_an_error(tmp_path):
    colours = np.random.default_rng(0).integers(256, size=(300, 300, 3), dtype=np.uint8)
    row = {"tile": vars(Tile.whole("a", 300, 300)), "geo": None}
    valid = np.where(colours[..., 0] > 9, np.uint8(255), np.uint8(0))
    row |= {"image": {"bytes": encode_png(colours)}, "valid": {"bytes": encode_png(valid)}}

    def write(name):
        with writing(locate(tmp_path / name), row) as add:
            add(row)

    write("whole.tif")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, ((tmp_path / "whole.tif").stat().st_size - 80, limits[1]))
    try:
        with pytest.raises(FactoryError, match=r"cut\.tif came out incomplete"):
            write("cut.tif")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not (tmp_path / "cut.tif").exists()


def test_the_real_geotiffs_go_through(data):
    samples, rejects = tiles(data / "sar_geotiff")
    assert len(samples) == 5 and not rejects
    lost = {}
    for sample in samples:
        valid = sample.facts["valid"]
        lost[sample.source_id] = 0 if valid is None else 1 - valid.mean()
        assert sample.image.std() > 25 and sample.facts["geo"].crs
    assert lost["s1_iw_vh_uint16_gcps_zero_border.tif"] == pytest.approx(0.057, abs=0.003)
    assert lost["s1_vv_power_float32_nan_derived.tif"] == pytest.approx(0.1, abs=0.01)


def test_boxes_land_on_their_ships_in_every_tile(data):
    whole, cut = tiles(data / "sar_ships")[0], tiles(data / "sar_ships", tile=128)[0]
    assert sum(len(sample.labels.objects) for sample in whole) == 76 and len(cut) > 4 * len(whole)

    pieces = [ship for sample in cut for ship in sample.labels.objects]
    assert sum(not ship.iscrowd for ship in pieces) >= 76
    assert all(ship.iscrowd for ship in pieces if min(ship.bbox[2:]) <= 1)

    def boxed(samples):
        boxes = [
            (sample.image, *map(round, ship.bbox)) for sample in samples for ship in sample.labels.objects
        ]
        return np.concatenate([image[y : y + h, x : x + w].ravel() for image, x, y, w, h in boxes])

    assert len(boxed(cut)) == len(boxed(whole))
    assert boxed(cut).mean() == pytest.approx(boxed(whole).mean(), abs=0.5)
    assert boxed(cut).mean() > 1.5 * np.mean([sample.image.mean() for sample in whole])


def test_pairs_follow_tiling_and_must_match(tmp_path):
    write_scene(tmp_path / "a.tif", backscatter(160, 300))
    cut, _ = tiles(tmp_path, tile=128)
    optical = Sample("a.png", np.dstack([joined(cut).astype(np.uint8)] * 3))
    pairs = Pairs(cut, [Sample("other.png", optical.image[::-1]), optical])
    assert len(pairs) == 6 and all((radar == colours[..., 0]).all() for radar, colours in pairs)
    with pytest.raises(InputError, match=r"a\.tif.* no image of their name"):
        Pairs(cut, [Sample("b.png", optical.image)])
    with pytest.raises(InputError, match=r"300x160 but a\.png is 300x150"):
        Pairs(cut, [Sample("a.png", optical.image[:150])])[0]


@pytest.mark.parametrize("preset", ["sar_fast", "ms_cyclegan"])
def test_names_that_do_not_pair_stop_a_run_before_it_fits(tmp_path, preset):
    write_scene(tmp_path / "sar/a.tif", backscatter(32, 32))
    write_scene(tmp_path / "optical/b.tif", backscatter(32, 32))
    paths = f"source.path={tmp_path / 'sar'}", f"target.path={tmp_path / 'optical'}"
    recipe = load_recipe("sar_to_optical", [*paths, f"translator.preset={preset}", "translator.paired=true"])
    with pytest.raises(InputError, match="no image of their name"):
        find_translator(recipe, *open_inputs(recipe, None), locate(tmp_path / "work"))


def test_held_out_frames_of_a_colourised_release_may_be_in_colour(tmp_path):
    colours = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    Image.fromarray(colours).save(tmp_path / "a.png")
    box = "<xmin>2</xmin><ymin>2</ymin><xmax>9</xmax><ymax>9</ymax>"
    (tmp_path / "a.xml").write_text(
        f"<annotation><object><name>ship</name><bndbox>{box}</bndbox></object></annotation>"
    )
    ships = open_source(InputSettings(path=str(tmp_path)), ClassSettings()).categories
    optical, thermal = (
        open_real(load_recipe(name, [f"test.path={tmp_path}"]), "test", ships)
        for name in ("sar_to_optical", "rgb_to_thermal")
    )
    assert optical.read_prints().names == ["a.png"]
    with pytest.raises(InputError, match="colour photograph"):
        thermal.read_prints()


def test_a_scene_is_read_from_s3_and_a_failing_store_is_no_reject(tmp_path, store, bucket):
    write_scene(tmp_path / "a.tif", backscatter(200, 300))
    locate(tmp_path / "a.tif").copy_to(locate(bucket) / "S1:a b#1?!.tif")
    assert (joined(tiles(bucket, tile=128)[0]) == joined(tiles(tmp_path)[0])).all()

    source = open_source(SarSource(path=bucket), ClassSettings())
    reads = count()
    store.fault = lambda method, path: 403 if method == "GET" and next(reads) else None
    with pytest.raises((OSError, FactoryError)):
        source.reader.read(source.items.to_pylist()[0])
