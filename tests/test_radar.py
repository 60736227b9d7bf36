import io
from dataclasses import replace

import cv2
import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image

from benchmarks.radar_speed import PlainUNet
from factory.errors import InputError, Reject
from factory.inputs import open_source
from factory.labels.model import VOID
from factory.losses.inpainting import inpainting_losses
from factory.metrics.spectrum import mean_spectrum, spectrum_distance
from factory.models.partial_unet import partial_unet
from factory.radar.fill import fill_with_sea
from factory.radar.frame import POLAR, SEA, Frame, Noise
from factory.radar.presets import METHODS, TRANSLATORS
from factory.radar.rules import by_thresholds
from factory.radar.site import SiteMap
from factory.settings.data import ClassSettings
from factory.settings.radar import OpenCvSettings, PartialConvSettings, RadarSource, SeaSettings, Thresholds
from factory.training.loop import fit

BOAT, BUOY, SHADOW = np.s_[40:50, 100:112], np.s_[150:160, 60:70], np.s_[90:135, 110:160]


def sweep(seed, pulses=200, gain=1.0):
    """Polar sea clutter in 12 bits, which falls with range."""
    noise = np.random.default_rng(seed).standard_normal((3 * pulses, 192)).astype(np.float32)
    waves = cv2.GaussianBlur(np.tile(noise[:pulses], (3, 1)), (0, 0), 1.2)[pulses:-pulses]
    level = 200 + 900 * np.exp(-np.arange(192) / 50)
    return (gain * level * (1 + 0.15 * waves / waves.std())).astype(np.uint16)


def with_echoes(image, *windows):
    image = image.copy()
    for window in windows:
        image[window] *= 3
    return image


def samples(folder, images=(), **keys):
    for number, image in enumerate(images):
        cv2.imwrite(str(folder / f"{number}.png"), image)
    source = open_source(RadarSource(path=str(folder), **keys), ClassSettings())
    return [source.reader.read(item) for item in source.items.to_pylist()]


def untrained(preset):
    settings = {"sea": SeaSettings(), "partial_conv": PartialConvSettings(width=2)}
    torch.manual_seed(0)
    return TRANSLATORS[preset](settings.get(preset, OpenCvSettings(preset=preset))).eval()


def restored(restorer, sample):
    (made,) = restorer.variants(sample, 4, seed=0)
    return made


@pytest.mark.parametrize("preset", TRANSLATORS)
@pytest.mark.parametrize("shape", [(200, 192), (17, 45)])
def test_only_flagged_sea_changes_and_the_depth_stays(tmp_path, preset, shape):
    image = with_echoes(sweep(0, gain=1.5), BOAT, np.s_[2:12, 20:30])[: shape[0], : shape[1]]
    (sample,) = samples(tmp_path, [image], grid="polar", blanked=((270, 330),))
    made = restored(untrained(preset), sample)
    noise = np.isin(made.labels.semantic, list(Noise))
    assert made.image.dtype == np.uint16 and made.image.max() <= image.max()
    assert np.array_equal(made.image[~noise], image[~noise])
    assert (made.labels.semantic[round(0.77 * shape[0]) : round(0.9 * shape[0])] == VOID).all()
    assert sum(found.area for found in made.labels.objects) == noise.sum()
    assert np.array_equal(made.image, restored(untrained(preset), sample).image)


@pytest.mark.parametrize("gain", [0.1, 1, 8])
def test_the_rules_follow_gain_and_range(tmp_path, gain):
    clean = sweep(1, gain=gain)
    (sample,) = samples(tmp_path, [with_echoes(clean, BOAT, SHADOW)])
    made = restored(untrained("telea"), sample)
    kinds = made.labels.semantic.copy()
    assert (kinds[BOAT] == Noise.MOVING_OBJECT).all() and (
        kinds[SHADOW] == Noise.FAILED_RECEPTION
    ).mean() > 0.98
    assert made.image[SHADOW].mean() == pytest.approx(clean[SHADOW].mean(), rel=0.15)
    kinds[30:60, 90:122] = kinds[80:145, 100:170] = 0
    assert not kinds.any()


def test_a_region_of_over_200_pulses_is_found_whole_and_not_taken_for_blanking(tmp_path):
    pulses, ranges = np.ogrid[:800, :192]
    wide = np.hypot((pulses - 300) / 115, (ranges - 120) / 60) < 1
    image = with_echoes(sweep(1, pulses=800), wide)
    kinds = restored(untrained("telea"), *samples(tmp_path, [image])).labels.semantic
    assert (kinds[wide] == Noise.FAILED_RECEPTION).mean() > 0.95 and not kinds[450:].any()


def test_the_angle_wraps(tmp_path):
    image = with_echoes(sweep(2, pulses=208), np.s_[:4, 100:112], np.s_[-4:, 100:112])
    cut, whole = samples(tmp_path, [image, np.roll(image, 96, axis=0)], grid="polar")
    cut, whole = (restored(untrained("navier_stokes"), each) for each in (cut, whole))
    assert len(whole.labels.objects) == 1
    assert np.array_equal(np.roll(cut.labels.semantic, 96, axis=0), whole.labels.semantic)
    assert np.array_equal(np.roll(cut.image, 96, axis=0), whole.image)


def test_interference_is_removed_from_its_one_pulse(tmp_path):
    image = sweep(3)
    image[77, 60:150] = 4095
    made = restored(untrained("telea"), *samples(tmp_path, [image]))
    assert (
        np.unique(np.nonzero(made.labels.semantic)[0]).tolist() == [77] and made.image[77, 60:].max() < 1000
    )


@pytest.mark.parametrize("canvas", [(384, 384), (512, 401)])
def test_a_disc_s_bright_middle_is_sea_but_its_corners_and_blanked_sector_are_not(tmp_path, canvas):
    pulses = sweep(4, pulses=720)
    pulses[90:180] = sweep(5, pulses=90)[
        :, -1:
    ]  # warpPolar starts at three o'clock, so this is 135 to 180 degrees
    flags = cv2.WARP_INVERSE_MAP | cv2.WARP_FILL_OUTLIERS
    (sample,) = samples(tmp_path, [cv2.warpPolar(pulses, canvas, (192, 192), 192, flags)])
    kinds = restored(untrained("telea"), sample).labels.semantic
    assert not sample.facts[POLAR]
    assert kinds[5, 5] == kinds[300, 235] == VOID and kinds[300, 150] == kinds[100, 235] == 0
    assert not (kinds == Noise.FAILED_RECEPTION).any()


def test_land_is_left_alone_whatever_the_number_of_pulses(tmp_path):
    land = np.zeros((200, 192), np.uint8)
    land[30:60, 90:] = 1
    cv2.imwrite(str(tmp_path / "land.png"), land)
    frames = [with_echoes(sweep(6, pulses), BOAT, BUOY) for pulses in (196, 205)]
    read = samples(tmp_path, frames, land=str(tmp_path / "land.png"))
    for sample, frame in zip(read, frames, strict=True):
        made = restored(untrained("telea"), sample)
        assert np.array_equal(made.image[BOAT], frame[BOAT]) and len(made.labels.objects) == 1
    with pytest.raises(Reject, match="192x200 but the frame is 150x200"):
        samples(tmp_path, [sweep(6)[:, :150]], land=str(tmp_path / "land.png"))
    with pytest.raises(InputError, match="no file"):
        samples(tmp_path, land=str(tmp_path / "coast.png"))


def test_a_land_mask_may_be_a_scaled_transparent_layer_but_not_a_painted_frame(tmp_path):
    (tmp_path / "in").mkdir()
    frame, layer = np.tile(sweep(6)[:, 144:], 4), np.zeros((100, 96, 4), np.uint8)
    frame[:, :96], layer[:, :48, 3] = 4000, 255
    cv2.imwrite(str(tmp_path / "layer.png"), layer)
    (sample,) = samples(tmp_path / "in", [frame], land=str(tmp_path / "layer.png"))
    assert np.array_equal(sample.facts[SEA], frame != 4000) and not sample.facts[POLAR]
    assert not samples(tmp_path / "in")[0].facts[POLAR]
    cv2.imwrite(str(tmp_path / "painted.png"), sweep(6))
    with pytest.raises(InputError, match="plain black"):
        samples(tmp_path / "in", land=str(tmp_path / "painted.png"))


def test_pulses_in_columns_are_rejected(tmp_path):
    with pytest.raises(Reject, match="transpose it"):
        samples(tmp_path, [sweep(6).T])


def test_a_slow_ship_is_not_fixed_but_a_flickering_buoy_is():
    frame, site = Frame(np.zeros((200, 192), np.float32), np.ones((200, 192), bool), polar=True), SiteMap()
    noise = np.zeros((8, 200, 192), bool)
    for turn, flags in enumerate(noise):
        flags[40:57, 100 + turn : 117 + turn] = True
        flags[:5, 20:30] = flags[-5:, 20:30] = turn != 2
    site.learn([frame] * 8, noise)
    fixed = site.fixed_among(frame, noise[4])
    assert fixed.sum() == fixed[:, 20:30].sum() == 100


def test_a_kind_that_is_filtered_out_stays_in_the_frame(tmp_path):
    image = with_echoes(sweep(1), BOAT, SHADOW)
    made = restored(untrained("telea"), *samples(tmp_path, [image], classes=("failed_reception",)))
    assert np.array_equal(made.image[BOAT], image[BOAT]) and len(made.labels.objects) == 1
    assert made.image[SHADOW].mean() < 0.6 * image[SHADOW].mean()


def test_gray_saved_as_colour_is_read_and_a_colour_map_is_not(tmp_path):
    gray = (sweep(7) >> 3).astype(np.uint8)
    assert np.array_equal(samples(tmp_path, [np.dstack([gray] * 3)])[0].image, gray)
    with pytest.raises(Reject, match="in colour"):
        samples(tmp_path, [cv2.applyColorMap(gray, cv2.COLORMAP_JET)])


def test_real_radars_are_told_apart(data):
    for sample in samples(data / "marine_radar"):
        assert sample.facts[POLAR] == ("polar" in sample.source_id)
        assert sample.facts[SEA].mean() == pytest.approx(0.8 if "wamos" in sample.source_id else 1, abs=0.02)


def test_the_published_thresholds():
    echo = np.full((200, 200), 20, np.float32)
    echo[50:59, 50:59] += 42  # 42 * (1 - 81 / 2025) is just over 40
    echo[50:59, 140:149] += 41
    echo[150:154] = 84
    settings = Thresholds(
        strips=tuple((10, 150 + row) for row in range(4)), region=((0, 120), (99, 120), (0, 199))
    )
    frame = Frame(echo, np.ones(echo.shape, bool), polar=False)
    found = by_thresholds(frame, settings, 255)
    assert found.objects.sum() == found.objects[47:62, 47:62].sum() == 15 * 15
    assert found.failed[130, 20] and not found.failed[190, 90]
    assert np.array_equal(
        by_thresholds(replace(frame, echo=echo * 4095 / 255), settings, 4095).objects, found.objects
    )
    echo[153, 30] -= 1
    assert not by_thresholds(frame, settings, 255).failed.any()


def test_texture_has_the_sea_s_spectrum_and_none_of_the_noise():
    rng, hole, made, real = np.random.default_rng(0), np.zeros((200, 192), bool), [], []
    hole[SHADOW] = True
    for seed in range(30):
        echo = sweep(seed).astype(np.float32)
        frame = Frame(np.where(hole, 4095, echo), np.ones_like(hole), polar=True)
        made.append(fill_with_sea(frame, hole, lambda excess, known: np.zeros_like(excess), rng)[SHADOW])
        real.append(echo[SHADOW])
    assert np.mean(made) == pytest.approx(np.mean(real), rel=0.03)
    assert spectrum_distance(mean_spectrum(made, 40)[:12], mean_spectrum(real, 40)[:12]) < 0.2


def test_a_large_hole_takes_its_waves_from_the_turn_before_but_no_noise_and_nothing_unrelated():
    echo, hole = sweep(0).astype(np.float32), np.zeros((200, 192), bool)
    hole[SHADOW] = True

    def error(previous):
        frame = Frame(echo * ~hole, np.ones_like(hole), True, previous)
        made = fill_with_sea(frame, hole, lambda excess, known: np.zeros_like(excess), None)
        return np.square(made - echo)[hole].mean()

    moved, alone = np.roll(echo, 3, axis=0), error(None)
    assert error(moved) < 0.5 * alone
    assert error(with_echoes(moved, SHADOW)) == pytest.approx(alone, rel=0.1)
    assert error(sweep(1).astype(np.float32)) == alone


def test_a_row_follows_the_frame_before_it_and_survives_its_damage(tmp_path):
    def last():
        source = open_source(RadarSource(path=str(tmp_path)), ClassSettings())
        item = source.items.to_pylist()[0]
        return item["stamp"], source.reader.fetch(item).hash, Frame.of(source.reader.read(item)).previous

    for number in (9, 10):
        cv2.imwrite(str(tmp_path / f"{number}.png"), sweep(number))
    stamp, hash, previous = last()
    assert np.array_equal(previous, sweep(9))
    (tmp_path / "9.png").write_bytes(b"broken")
    new_stamp, new_hash, previous = last()
    assert new_stamp != stamp and new_hash != hash and previous is None


def test_a_source_without_a_land_mask_says_what_that_means(tmp_path, caplog):
    cv2.imwrite(str(tmp_path / "0.png"), sweep(0))
    open_source(RadarSource(path=str(tmp_path)), ClassSettings())
    assert "land is removed too unless source.land" in caplog.text


def test_the_finder_does_not_widen_a_streak():
    echo, restorer = sweep(3).astype(np.float32), untrained("sea")
    echo[77, 60:150] = 4095
    # A finder that is sure of all that touches a bright pixel.
    restorer.finder = torch.nn.Conv2d(2, 1, 3, padding=1)
    restorer.finder.weight.data.fill_(1)
    restorer.finder.bias.data.fill_(-12)
    restorer.finder = torch.nn.Sequential(restorer.finder, torch.nn.Flatten(0, 1))
    found = restorer.find(Frame(echo, np.ones(echo.shape, bool), polar=True))
    assert found.objects[77, 60:150].all() and found.objects[[76, 78], 60:150].mean() < 0.1


def test_the_partial_u_net_equals_its_definition_and_is_blind_to_holes():
    torch.manual_seed(0)
    network = partial_unet(4)
    image, mask = torch.rand(2, 1, 128, 256), (torch.rand(2, 1, 128, 256) > 0.2).float()
    mask[:, :, 20:100, 30:170] = 0
    network.layers(torch.cat([image, mask], 1))  # moves the norms' statistics
    for layer in (network.layers[0].encoder[0], network.layers[0].decoder[-1]):
        layer.bias.data.normal_()
    output = network.eval().layers(torch.cat([image + 9 * (1 - mask), mask], 1))
    torch.testing.assert_close(output, PlainUNet(network)(torch.cat([image, mask], 1)), atol=1e-4, rtol=1e-4)


def test_the_five_losses_by_hand():
    target, holes = torch.zeros(1, 4, 4), torch.zeros(1, 4, 4, dtype=torch.bool)
    holes[0, 1, 1] = True
    terms = inpainting_losses(target + 2, target, holes, lambda images: [images[:, None]])
    wanted = {"valid": 30, "hole": 2, "perceptual": 32 + 2, "style": 64 + 4, "variation": 8}
    assert {name: 16 * term.item() for name, term in terms.items()} == wanted


def test_found_noise_is_never_a_label(tmp_path):
    image = sweep(8)
    image[BOAT] = 4095
    source, rng = samples(tmp_path, [image]), np.random.default_rng(0)
    sea = METHODS["sea"](SeaSettings(steps=4), source, ())
    for batch in (sea.batch(step, rng) for step in [3] * 10):
        assert (batch["wanted"] * batch["counted"]).max() < 6
    published = METHODS["partial_conv"](PartialConvSettings(width=2, features="resnet18.a1_in1k"), source, ())
    published.start(rng)
    assert published.restorer.white == 4095 and published.batch(0, rng)["planes"][:, 0].max() < 0.5


def test_the_published_preset_trains_on_a_resnet_s_features(tmp_path):
    source = samples(tmp_path, [sweep(9)])
    settings = PartialConvSettings(steps=6, width=4, batch=1, rate=0.01, features="resnet18.a1_in1k")
    method = METHODS["partial_conv"](settings, source, ())
    method.start(np.random.default_rng(0))
    losses, batch = method.phases()[0].losses, method.batch(0, np.random.default_rng(9))
    before = sum(losses(batch).values())
    fit(lambda: method)
    method.restorer.train()
    assert sum(losses(batch).values()) < before
    with pytest.raises(InputError, match="cannot be loaded"):
        METHODS["partial_conv"](replace(settings, features="no_such_network"), source, ())


def test_a_run_tells_fixed_from_moving_objects(factory, cluster, tmp_path):
    (tmp_path / "in").mkdir()
    boats = [np.s_[40:50, left : left + 12] for left in (60, 90, 120, 150)]
    frames = [with_echoes(sweep(number, 198 + number), BUOY, boat) for number, boat in enumerate(boats)]
    samples(tmp_path / "in", frames)
    paths = f"source.path={tmp_path / 'in'}", f"output.path={tmp_path / 'out'}"
    result = factory("run", "radar_restore", *paths, "translator.steps=40", "compute.workers=1")
    rows = pq.read_table(f"{result['release']}/data").sort_by("source_id").to_pylist()
    for row, frame, boat in zip(rows, frames, boats, strict=True):
        image, kinds = (
            np.array(Image.open(io.BytesIO(row[name]["bytes"]))) for name in ("image", "semantic")
        )
        assert row["polar"] and np.array_equal(image[kinds == 0], frame[kinds == 0])
        assert (kinds[BUOY] == Noise.FIXED_OBJECT).all() and (kinds[boat] == Noise.MOVING_OBJECT).all()
        assert (kinds > 0).mean() < 0.05 and image[boat].mean() < 0.65 * frame[boat].mean()
        assert {found["category_id"] for found in row["objects"] if found["confidence"] == 1} == {1, 2}
