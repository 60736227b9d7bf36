import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from benchmarks.small_targets_speed import PlainMSHNet
from factory.detectors.files import load_detector, save_detector
from factory.detectors.mirrors import mirrored_mean
from factory.detectors.score import score
from factory.detectors.tiles import by_tiles
from factory.errors import InputError
from factory.labels.derive import from_blobs
from factory.labels.model import Category, Labels
from factory.labels.prediction import Prediction
from factory.losses.overlap import overlap_loss
from factory.metrics.small_targets import SmallTargetMetric, confident_regions
from factory.models.backbone import ConvNormRelu
from factory.models.mshnet import MSHNet
from factory.sample import Sample
from factory.settings.detector import DetectorSettings, resolve
from factory.storage import locate
from factory.training.detector import detector_method
from factory.training.loop import fit
from tests.test_small_targets import sky

CATEGORIES = [Category(1, "target", True)]


def drawn(*boxes):
    semantic = np.zeros((50, 40), np.uint16)
    for x, y, width, height in boxes:
        semantic[y : y + height, x : x + width] = 1
    return semantic


def scored(*pairs):
    metric = SmallTargetMetric(CATEGORIES)
    for truth, predicted in pairs:
        chances = np.float32(0.6) * predicted
        metric.add(Labels(truth), Prediction(predicted, np.stack([1 - chances, chances])))
    return metric.scores()


def frames(seeds):
    return [Sample(str(n), sky(n)[0], from_blobs((sky(n)[1] > 0).astype(np.uint16))) for n in seeds]


def test_a_false_alarm_as_large_as_a_match_still_counts():
    scores = scored((drawn((5, 5, 2, 2)), drawn((5, 5, 2, 2), (20, 20, 2, 2))))
    assert (scores.score, scores.details["Pd"], scores.details["Fa"]) == pytest.approx((50, 100, 4e6 / 2000))


def test_the_nearest_component_matches_and_not_the_first():
    scores = scored((drawn((10, 10, 1, 1)), drawn((9, 8, 3, 1), (10, 11, 1, 1))))
    assert scores.details["Fa"] == pytest.approx(3e6 / 2000)


def test_one_component_finds_one_target_and_only_under_three_pixels():
    assert scored((drawn((10, 10, 1, 1), (12, 10, 1, 1)), drawn((11, 10, 1, 1)))).details["Pd"] == 50
    assert scored((drawn((10, 10, 1, 1)), drawn((13, 10, 1, 1)))).details["Pd"] == 0
    diagonal = drawn((10, 10, 1, 1), (11, 11, 1, 1))
    assert scored((diagonal, drawn((10, 10, 1, 1)))).details["Pd"] == 100


def test_totals_are_over_all_frames_by_size_and_none_survives_to_the_next_scoring():
    small, large = drawn((3, 3, 2, 5)), drawn((20, 20, 9, 10))
    for _ in range(2):
        scores = scored((small, drawn()), (large, large))
        assert (scores.score, scores.details["Pd"]) == (90, 50)
    assert scores.per_size == {"1-10 px": 0, "11-40 px": None, "over 40 px": 100}
    assert (scores.details["Pd, 1-10 px"], scores.details["Pd, over 40 px"]) == (0, 100)
    assert all(point["Pd"] == 50 * (point["threshold"] < 0.6) for point in scores.roc)


def test_a_high_threshold_drops_regions_whole():
    chances = np.float32([[0.6, 0.99, 0.4, 0.8, 0.8]])
    assert confident_regions(chances, 0.9).tolist() == [[True, True, False, False, False]]


def test_the_losses_agree_with_their_formulas_worked_by_hand():
    truth, predicted = (
        torch.tensor(drawn(box) * 1.0)[None, None] for box in ((10, 20, 2, 2), (10, 20, 4, 2))
    )
    logits = 60 * predicted - 30
    scale = 1 - (4 + 4) / (8 + 4) * 0.5
    (x, true_x), y = (11.5 / 40, 10.5 / 40), 20.5 / 50
    ratio = math.hypot(true_x, y) / math.hypot(x, y)
    turn = 4 / math.pi**2 * (math.atan(y / x) - math.atan(y / true_x)) ** 2
    expected = {
        ("iou", "mass"): 0.5,
        ("dice", "mass"): 1 / 3,
        ("scale", "mass"): scale,
        ("sls", "mass"): scale + 1 - ratio + turn,
        ("sls", "reference"): scale + 1 - ratio / 2 + turn,
    }
    assert {key: overlap_loss(logits, truth, *key).item() for key in expected} == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize("kind", ["pooled", "iou", "dice", "scale", "sls"])
@pytest.mark.parametrize("level", [-200.0, 0.0])
def test_an_empty_mask_gives_finite_gradients(kind, level):
    logits = torch.full((2, 1, 8, 8), level, requires_grad=True)
    overlap_loss(logits, torch.zeros_like(logits), kind, "mass").backward()
    assert logits.grad.isfinite().all()


def test_mshnet_has_the_outputs_and_gradients_of_its_plain_form():
    torch.manual_seed(0)
    ours = MSHNet(4).double()
    plain, images = PlainMSHNet(ours), torch.rand(2, 1, 32, 48, dtype=torch.float64) * 255
    ours.heads.fusion.float()  # the heads hand it float32
    outputs, expected = ours(images), plain(images)
    torch.testing.assert_close(outputs, expected, check_dtype=False, atol=1e-4, rtol=1e-4)
    for maps in (outputs, expected):
        maps[0].square().mean().backward()
    torch.testing.assert_close(ours.stem.weight.grad, plain.parts.stem.weight.grad, atol=1e-4, rtol=1e-3)
    with torch.no_grad():
        torch.testing.assert_close(ours(images), outputs)


@pytest.mark.parametrize("shape", [(17, 23), (64, 200), (131, 97)])
def test_tiles_leave_no_seam(shape):
    def blur(tiles):
        return F.avg_pool2d(tiles, 15, 1, 7)

    frame = torch.rand(shape)
    torch.testing.assert_close(by_tiles(blur, frame, 64), by_tiles(blur, frame, 512))
    assert torch.equal(by_tiles(torch.neg, frame, 32), -frame)


@pytest.mark.parametrize("count", [0, 1, 4, 12, 300])
def test_mirrors_near_the_finds_give_the_mean_of_whole_mirror_images(count):
    looked_at = []

    def lopsided(part):
        """It sees only what is bright, and how surely depends on the side."""
        looked_at.append(part.numel())
        return (part > 1) * torch.sigmoid(F.pad(part, (5, 0, 3, 0))[:-3, :-5])

    torch.manual_seed(count)
    frame = torch.rand(203, 317)
    frame.view(-1)[torch.randint(frame.numel(), (count,))] = 2
    frame[-1, -1] += 2 * (count > 1)
    mean = mirrored_mean(lopsided, frame)
    assert sum(looked_at) <= min(4 * frame.numel(), frame.numel() + 6 * 56**2 * count)
    whole = [lopsided(frame.flip(axes)).flip(axes) for axes in ((), (0,), (1,), (0, 1))]
    torch.testing.assert_close(mean, torch.stack(whole).mean(0))


def test_a_norm_that_is_folded_into_its_convolution_changes_nothing():
    torch.manual_seed(0)
    layer, images = ConvNormRelu(3, 5, 3), 3 * torch.randn(2, 3, 9, 7) + 1
    for weight in layer[1].parameters():
        torch.nn.init.normal_(weight)
    layer(images)
    torch.testing.assert_close(layer.eval()(images), torch.nn.Sequential(*layer)(images))


def test_the_default_detector_learns_and_survives_saving(tmp_path):
    settings = DetectorSettings(preset="spotter", steps=80, batch=6, window=32, rate=0.02, threshold=0.5)
    save_detector(
        file := locate(tmp_path / "d"), fit(lambda: detector_method(settings, CATEGORIES, frames(range(6))))
    )
    scores = score(load_detector(file), frames(range(10, 13)), CATEGORIES)
    assert scores["score"] > 50
    assert scores["details"]["Pd"] == 100


@pytest.mark.parametrize("heads", [1, 3])
def test_mshnet_trains_with_fewer_heads(heads):
    settings = DetectorSettings(preset="mshnet", steps=2, batch=2, window=32, heads=heads)
    detector = fit(lambda: detector_method(settings, CATEGORIES, frames([0])))
    assert np.isfinite(detector.predict(sky(1)[0][:30, :41]).probabilities[1, 29, 40])


def test_published_windows_keep_masks_on_their_targets():
    method = detector_method(DetectorSettings(preset="mshnet", batch=8), CATEGORIES, frames([0]))
    batch = method.batch(0, np.random.default_rng(0))
    assert batch["warm_up"]
    assert batch["images"][batch["truth"] > 0].mean() > batch["images"].median() + 50


def test_a_key_that_the_preset_would_ignore_is_refused():
    with pytest.raises(InputError, match=r"detector\.heads"):
        resolve(DetectorSettings(preset="segmenter", heads=2), {"semantic"})
