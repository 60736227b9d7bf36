import json
import socket
from dataclasses import replace
from datetime import timedelta
from functools import cache, partial

import cv2
import numpy as np
import pytest
import torch
import torch.distributed as dist
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.utils import parameters_to_vector

from factory.detectors.build import build_detector
from factory.detectors.fusion import fuse
from factory.detectors.restore import restore_detections
from factory.detectors.score import score
from factory.errors import InputError
from factory.labels.derive import from_instances
from factory.labels.model import VOID, Category, Instance, Labels, Mask, Panoptic, Segment
from factory.labels.prediction import Detection
from factory.models.backbone import Backbone
from factory.sample import Sample
from factory.settings.detector import PRESETS, DetectorSettings, resolve
from factory.training.augmentation import window_view
from factory.training.detector import DetectorMethod
from factory.training.loop import fit

WARM, COLD, GROUND = Category(9, "warm", True), Category(4, "cold", True), Category(300, "ground", False)
CATEGORIES = (WARM, COLD, GROUND)
METRICS = {"segmenter": "miou", "boxes": "ap50", "panoptic_small": "pq"}
SMALL_PRESETS = tuple(METRICS)
STEPS = {"segmenter": 40, "boxes": 60, "panoptic_small": 120}


def scene(seed, zoom=1):
    """A bright and a dark block in the sky, above striped ground."""
    rng = np.random.default_rng(seed)
    image = rng.normal(120, 4, (64, 80)).astype(np.uint8)
    image[48:, ::2] += 40
    objects = []
    for (category, tone), half in zip(((WARM, 240), (COLD, 10)), rng.permutation(2), strict=True):
        x, y, width, height = rng.integers((40 * half, 0, 14, 14), (40 * half + 14, 22, 26, 26)).tolist()
        image[y : y + height, x : x + width] = tone
        mask = Mask(x * zoom, y * zoom, np.ones((height * zoom, width * zoom), bool))
        objects.append(Instance(category.id, mask.bbox, mask.area, mask=mask))
    things = from_instances(objects, (80 * zoom, 64 * zoom))
    things.semantic[48 * zoom :], things.panoptic.ids[48 * zoom :] = GROUND.id, 3
    panoptic = Panoptic(things.panoptic.ids, (*things.panoptic.segments, Segment(3, GROUND.id)))
    return Sample(str(seed), image.repeat(zoom, 0).repeat(zoom, 1), replace(things, panoptic=panoptic))


def method(preset, frames, steps=1):
    tiny = DetectorSettings(preset=preset, steps=steps, batch=2, short_side=64, pretrained=False)
    return DetectorMethod(replace(tiny, batch=4) if steps > 2 else tiny, CATEGORIES, frames)


@cache
def fitted(preset, device="cpu"):
    frames = [scene(seed) for seed in range(30)]
    return fit(lambda: method(preset, frames, STEPS[preset]), device=device)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize(("preset", "metric"), METRICS.items())
def test_a_preset_learns_and_predicts_at_another_size(preset, metric, device):
    if preset == "boxes":
        pytest.importorskip("pycocotools")
    scores = score(fitted(preset, device), (scene(seed, zoom=3) for seed in range(100, 106)), CATEGORIES)
    assert json.loads(json.dumps(scores))["metric"] == metric
    assert set(scores["per_class"]) == {"warm", "cold"} | (set() if preset == "boxes" else {"ground"})
    assert min(scores["per_class"].values()) > 55


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_resnet50_trains_and_predicts(device):
    detector = fit(lambda: method("resnet50", [scene(0)]), device=device)
    assert detector.network.proposer.head.layers[0].cls_logits.bias.any()  # it starts at 0
    assert detector.predict(np.zeros((70, 90, 3), np.uint8)).panoptic.ids.shape == (70, 90)


def test_resnet50_has_the_published_size_and_schedule():
    from torchvision.models.detection import maskrcnn_resnet50_fpn

    with torch.device("meta"):
        fitting = method("resnet50", [], steps=12_000)
        reference = maskrcnn_resnet50_fpn(weights_backbone=None, num_classes=3)

    def filters(*modules):
        return sorted(w.numel() for module in modules for w in module.parameters() if w.dim() > 1)

    network = fitting.detector.network
    assert filters(network.proposer, network.heads) == filters(reference.rpn, reference.roi_heads)
    assert sum(filters(network.pyramid)) == sum(filters(reference.backbone)) - 64 * 2 * 7 * 7  # gray input
    [phase] = fitting.phases()
    assert phase.optimiser.defaults["lr"] == 0.02 * 4 / 16
    assert [phase.rate(step) for step in (249, 7999, 8000, 11_000)] == pytest.approx([0.5, 1, 0.1, 0.01])


@pytest.mark.parametrize("preset", SMALL_PRESETS)
def test_saved_weights_load_without_a_download(preset):
    detector, image = fitted(preset, "cpu"), scene(100).image
    loaded = build_detector(replace(detector.settings, pretrained=True), CATEGORIES)
    loaded.load_state_dict(detector.state_dict())
    expected, found = detector.predict(image), loaded.predict(np.dstack([image] * 3))
    np.testing.assert_array_equal(found.semantic, expected.semantic)
    assert [one.bbox for one in found.objects] == [one.bbox for one in expected.objects]


def test_a_pretrained_backbone_keeps_its_first_level():
    backbone = Backbone(PRESETS["segmenter"].backbone, pretrained=True)
    first, second, _ = backbone(torch.zeros(1, 1, 64, 64))
    assert not first.requires_grad and second.requires_grad


def losses(preset, labels):
    torch.manual_seed(0)
    fitting = method(preset, [replace(scene(0), labels=labels)])
    return fitting, fitting.detector.network.losses(**fitting.batch(0, np.random.default_rng(0)))


EMPTY = Labels(np.zeros((64, 80), np.uint16))
IGNORED_FRAMES = [
    Labels(np.full((64, 80), VOID, np.uint16)),
    replace(EMPTY, objects=(Instance(WARM.id, (0, 0, 80, 64), 5120, iscrowd=True),)),
]


@pytest.mark.parametrize("labels", [EMPTY, *IGNORED_FRAMES])
@pytest.mark.parametrize("preset", SMALL_PRESETS)
def test_every_weight_gets_a_gradient_without_objects(preset, labels):
    """Else DDP would wait for it for ever."""
    fitting, terms = losses(preset, labels)
    sum(terms.values()).backward()
    assert all(w.grad.isfinite().all() for w in fitting.parameters() if w.requires_grad)


@pytest.mark.parametrize("labels", IGNORED_FRAMES)
@pytest.mark.parametrize(
    ("preset", "term"), [("segmenter", "cross_entropy"), ("boxes", "class"), ("panoptic_small", "semantic")]
)
def test_void_and_crowds_are_not_taught_as_background(preset, term, labels):
    assert losses(preset, labels)[1][term] == 0 < losses(preset, EMPTY)[1][term]


def train_as_worker(rank, folder):
    torch.set_num_threads(1)
    dist.init_process_group(
        "gloo", f"file://{folder}/meeting", timedelta(seconds=60), world_size=2, rank=rank
    )
    frame = replace(scene(0), labels=EMPTY) if rank else scene(0)
    for preset in SMALL_PRESETS:
        detector = fit(partial(method, preset, [frame], steps=2))
        torch.save(
            parameters_to_vector(w.contiguous() for w in detector.parameters()), folder / f"{preset}{rank}"
        )
    dist.destroy_process_group()


def test_workers_agree_when_one_sees_no_object(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))  # loopback
    torch.multiprocessing.spawn(train_as_worker, (tmp_path,), nprocs=2)
    for preset in SMALL_PRESETS:
        assert torch.equal(*(torch.load(tmp_path / f"{preset}{rank}") for rank in range(2)))


def test_anchors_on_void_are_not_taught_as_background():
    proposer = method("panoptic_small", []).detector.network.proposer
    ignored = torch.zeros(64, 64, dtype=torch.bool)
    ignored[:, 32:] = True
    anchors = torch.tensor([[0.0, 0, 20, 20], [20, 0, 40, 20], [30, 0, 50, 20], [40, 40, 60, 60]])
    [labels], _ = proposer.assign_targets_to_anchors([anchors], [{"boxes": anchors[3:], "ignored": ignored}])
    assert labels.tolist() == [0, 0, -1, 1]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.sampled_from([32, 64, 96]))
def test_augmented_labels_stay_on_their_pixels_and_tones_keep_their_order(seed, side):
    view = window_view(scene(seed), side, np.random.default_rng(seed))
    assert max(view.image.shape) <= side
    for category, sign in ((WARM, 1), (COLD, -1)):
        pixels = (view.labels.semantic == category.id).view(np.uint8)
        inside = cv2.erode(pixels, np.ones((3, 3)), borderValue=0) > 0
        assert (sign * view.image[inside] > 1).all()


def block(category, left, width, chance):
    mask = Mask(left, 0, np.ones((10, width), bool))
    return Detection(category.id, mask.bbox, mask.area, mask=mask, score=chance)


def test_fusion_follows_the_published_rule():
    stuff = np.zeros((10, 100), np.uint16)
    stuff[:, 10:60], stuff[:, 99] = GROUND.id, 301  # the second is below 1.33% of the image
    overlapping, covered, unsure = block(COLD, 6, 10, 0.8), block(COLD, 10, 10, 0.7), block(WARM, 70, 10, 0.6)
    fused = fuse([overlapping, block(WARM, 0, 10, 0.9), covered, unsure], stuff)
    assert [segment.category_id for segment in fused.segments] == [WARM.id, COLD.id, GROUND.id]
    assert fused.ids[0].tolist() == [1] * 10 + [2] * 6 + [3] * 44 + [0] * 40


def test_masks_return_to_their_exact_pixels():
    right_half = torch.zeros(2, 1, 28, 28)
    right_half[..., 14:] = 1
    boxes = torch.tensor([[2.0, 1, 6, 4], [21, 0, 30, 9]])  # the second lies in the padding
    found = {"boxes": boxes, "labels": torch.tensor([1, 0]), "scores": torch.ones(2), "masks": right_half}
    [one] = restore_detections(found, (10, 20), (20, 40), [WARM.id, COLD.id])
    assert (one.category_id, one.bbox, one.mask.bbox, one.area) == (COLD.id, (4, 2, 8, 6), (8, 2, 4, 6), 24)


@pytest.mark.parametrize("preset", SMALL_PRESETS)
def test_results_are_read_by_pycocotools_and_drawn_in_place(preset):
    from pycocotools.coco import COCO

    from factory.detectors.results import coco_results, overlay

    frame = scene(100, zoom=3)
    prediction = fitted(preset, "cpu").predict(frame.image)
    index = COCO()
    index.dataset = {"images": [{"id": 5, "height": 192, "width": 240}], "categories": [], "info": {}}
    index.createIndex()
    results = index.loadRes(json.loads(json.dumps(coco_results(prediction, 5, CATEGORIES))))
    warm = max((a for a in results.anns.values() if a["category_id"] == WARM.id), key=lambda a: a["score"])
    found, true = results.annToMask(warm) > 0, frame.labels.semantic == WARM.id
    assert (found & true).sum() > 0.5 * (found | true).sum()
    coloured = np.ptp(overlay(frame.image, prediction, CATEGORIES), axis=2) > 0
    assert coloured[found].any() and coloured.mean() < 0.7


@pytest.mark.parametrize(
    ("kinds", "preset"),
    [
        ({"semantic", "panoptic"}, "segmenter"),
        ({"boxes"}, "boxes"),
        ({"semantic", "boxes", "instances", "panoptic"}, "panoptic_small"),
    ],
)
def test_the_labels_choose_the_preset(kinds, preset):
    resolved = resolve(DetectorSettings(steps=7, pretrained=False), kinds)
    assert (resolved.preset, resolved.steps, resolved.pretrained) == (preset, 7, False)
    stored = ["preset", "steps", "batch", "short_side", "backbone", "pretrained", "backbone_weights", "rate"]
    assert list(resolved.decisive()) == stored  # any other key would have kept detectors trained again


def test_resnet50_trains_for_twelve_epochs():
    assert (
        resolve(
            DetectorSettings(preset="resnet50"), {"panoptic", "instances", "boxes"}, frames=10_000, workers=2
        ).steps
        == 30_000
    )


@pytest.mark.parametrize(
    ("preset", "kinds", "remedy"),
    [
        ("auto", set(), "give both"),
        ("resnet50", {"semantic", "panoptic"}, "instances=blobs"),
        ("segmenter", {"boxes"}, "`boxes` preset"),
    ],
)
def test_missing_labels_are_refused_with_a_remedy(preset, kinds, remedy):
    with pytest.raises(InputError, match=remedy):
        resolve(DetectorSettings(preset=preset), kinds)


@pytest.mark.parametrize("backbone", ["resnet-eighteen", "test_vit"])
def test_an_unsuitable_backbone_is_refused(backbone):
    with pytest.raises(InputError, match=backbone):
        build_detector(DetectorSettings(preset="segmenter", backbone=backbone), CATEGORIES)
