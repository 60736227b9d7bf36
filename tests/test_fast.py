import json
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from factory.labels.derive import from_blobs, from_boxes, from_semantic
from factory.labels.model import VOID, Instance, Labels
from factory.sample import Sample
from factory.settings.fast import FastLoss, FastSettings
from factory.thermal.layout import lay_out
from factory.thermal.materials import NAMES, Material, material_of
from factory.training.fast import FastMethod
from factory.training.loop import fit
from factory.translators.fast import Fast

OBJECT = np.s_[30:70, 40:64]


def photo(seed, height=96, width=128):
    coarse = np.random.default_rng(seed).integers(60, 180, (9, 12, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_NEAREST)


def labelled(name, seed=0, region=OBJECT, derive=from_semantic):
    """The photograph does not show the object, so only its label can make it stand out."""
    semantic = np.zeros((96, 128), np.uint16)
    semantic[region] = 1
    labels = derive(semantic)
    return Sample("a", photo(seed), labels, labels, {1: name})


def boxes(semantic):
    return from_boxes(replace(item, mask=None) for item in from_blobs(semantic).objects)


def styles(count):
    return torch.randn(count, Fast.style_size, generator=torch.Generator().manual_seed(0))


def paint(sample, count=32, translator=None, **keys):
    translator = translator or Fast(FastSettings(**keys))
    return translator.encode(sample)(styles(count), 1).cpu().numpy().astype(float)


def warmth(images, region=OBJECT):
    """How far a region lies above the median of each image, in gray levels."""
    return images[:, *region].mean((1, 2)) - np.median(images, (1, 2))


@pytest.mark.parametrize(
    ("name", "material"),
    [
        ("Person", Material.PERSON),
        ("PEDESTRIANS", Material.PERSON),
        ("persongroup", Material.PERSON),
        ("OtherVehicle", Material.VEHICLE),
        ("buses", Material.VEHICLE),
        ("sky-other-merged", Material.SKY),
        ("traffic_light", Material.MACHINE),
        ("hot dog", Material.INERT),
        ("car_stop", None),
        ("", None),
    ],
)
def test_class_names_match_whole_and_in_any_spelling(name, material):
    assert material_of(name) is material


def test_no_name_belongs_to_two_materials():
    assert all(
        material_of(name) is material for material, names in NAMES.items() for name in names.split(",")
    )


def test_every_coco_class_is_known(data):
    categories = json.loads((data / "coco/panoptic.json").read_text())["categories"]
    assert [category["name"] for category in categories if material_of(category["name"]) is None] == []


def test_class_names_are_checked_without_torch():
    script = "import sys, factory.thermal.materials, factory.settings.fast; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("derive", [from_semantic, from_blobs, boxes])
def test_people_are_warm_with_any_kind_of_label(derive):
    assert np.quantile(warmth(paint(labelled("pedestrian", derive=derive))), 0.1) > 20


def test_an_unknown_class_may_be_warm_or_cold():
    cold, usual, warm = np.quantile(warmth(paint(labelled("widget"))), (0.1, 0.5, 0.9))
    assert cold < 0 < warm
    assert abs(usual) < 20


def test_a_flat_unknown_class_shows_by_its_texture_and_an_upright_one_by_its_heat():
    flat, upright = np.s_[70:82, 10:118], np.s_[20:82, 50:74]
    joints = np.zeros((96, 128), bool)
    joints[:, ::4] = True

    def painted(region):
        sample = labelled("widget", region=region)
        sample.image[:] = np.where(joints, 112, 120)[..., None]
        images = paint(sample, clutter=0, noise=0)
        change = (images - paint(replace(sample, scene=Labels()), clutter=0, noise=0))[:, *region]
        texture = change[:, joints[region]].mean(1) - change[:, ~joints[region]].mean(1)
        return np.abs(change.mean((1, 2))).mean(), texture

    (flat_heat, texture), (upright_heat, _) = painted(flat), painted(upright)
    assert upright_heat > 2 * flat_heat
    assert np.abs(texture).mean() > flat_heat
    assert texture.min() < 0 < texture.max()


def test_a_close_up_of_plain_clothes_is_not_smooth():
    sample = labelled("person", region=np.s_[4:92, 24:104])
    sample.image[:] = 150
    chest = paint(sample, noise=0)[:, 30:44, 44:84]
    assert np.median(np.abs(np.diff(chest, axis=2)).mean((1, 2))) > 2


def test_a_person_that_the_recipe_leaves_unlabelled_is_still_warm():
    sample = labelled("person")
    assert np.array_equal(paint(replace(sample, labels=Labels()), 2), paint(sample, 2))


def test_the_sky_is_cold():
    top = np.s_[:30, :]
    assert np.quantile(warmth(paint(labelled("sky", region=top)), top), 0.9) < 0


def test_running_cars_are_hottest_low_down():
    car, tyres, roof = np.s_[30:70, 20:100], np.s_[62:69, 24:96], np.s_[32:44, 24:96]
    running, parked = (paint(labelled("car", region=car), running_share=share) for share in (1, 0))
    assert warmth(running, tyres).mean() > warmth(parked, tyres).mean() + 30
    assert warmth(running, tyres).mean() > warmth(running, roof).mean() + 30


def test_body_heat_scales_people():
    cool, usual, hot = (warmth(paint(labelled("person"), body_heat=heat)).mean() for heat in (0, 1, 2))
    assert cool + 20 < usual < hot - 20


@pytest.mark.parametrize(("category", "name"), [(2, "road"), (2, "widget"), (VOID, "unused")])
def test_clutter_never_covers_a_label(category, name):
    semantic = labelled("person").scene.semantic
    semantic[:, 80:] = category
    labels = from_semantic(semantic)
    sample = Sample("a", photo(0), labels, labels, {1: "person", 2: name})
    difference = np.abs(paint(sample, 8, clutter=1, noise=0) - paint(sample, 8, clutter=0, noise=0))
    assert difference[..., 82:].max() == 0
    assert difference[..., :36].mean() > 2


def test_a_lit_view_without_near_objects_gets_no_street():
    aerial = labelled("person", region=np.s_[40:44, 40:44])
    assert np.array_equal(paint(aerial, 4, clutter=1, noise=0), paint(aerial, 4, clutter=0, noise=0))


def test_the_shape_in_a_box_follows_the_objects_colour():
    truth = np.zeros((96, 128), np.uint8)
    cv2.fillPoly(truth, [np.array([(40, 20), (52, 20), (80, 79), (40, 79)])], 1)
    image = np.where(truth[..., None], (200, 30, 30), photo(0)).astype(np.uint8)
    labels = boxes(truth.astype(np.uint16))

    def overlap(image):
        (body,) = lay_out(Sample("a", image, labels, labels, {1: "person"}), image).bodies
        estimate, inside = body.mask > 0.5, truth[body.window] > 0
        return (estimate & inside).sum() / (estimate | inside).sum()

    assert overlap(image) > overlap(photo(0)) + 0.1


def test_an_image_depends_on_its_own_style_alone():
    sample, many = labelled("car"), styles(40)
    together = Fast(FastSettings()).encode(sample)(many, 1).int()
    alone = Fast(FastSettings()).encode(sample)(many[33:34], 1).int()
    # Matrix products may round differently at another batch size.
    assert (together[33] - alone[0]).abs().float().mean() < 0.01
    assert (together[32] - alone[0]).abs().float().mean() > 2


def test_a_preview_is_the_image_reduced():
    painter = Fast(FastSettings(noise=0)).encode(Sample("a", photo(0, 480, 640)))
    reduced = torch.nn.functional.avg_pool2d(painter(styles(3), 1).float(), 2)
    assert (reduced - painter(styles(3), 2)).abs().mean() < 1


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.integers(16, 90),
    st.sampled_from([16, 17, 64, 333]),
    st.sampled_from(["person", "dog", "car", "bicycle", "tv", "sky", "widget"]),
    st.sampled_from([from_semantic, from_blobs, boxes]),
    st.sampled_from([0, 0.002, 0.5, 1]),
    st.sampled_from(["colour", "gray", "black", "white"]),
)
def test_any_image_and_labels_give_finite_images(height, width, name, derive, density, kind):
    image = photo(1, height, width)
    image = {"colour": image, "gray": image[..., 0].copy(), "black": image * 0, "white": image | 255}[kind]
    labels = derive((np.random.default_rng(height).random((height, width)) < density).astype(np.uint16))
    sample = Sample("a", image, labels, labels, {1: name})
    with np.errstate(divide="raise", over="raise", invalid="raise"):
        images = Fast(FastSettings()).encode(sample)(styles(2), 1)
    assert images.shape == (2, height, width)
    assert images.dtype == torch.uint8
    assert (images.float().std((1, 2)) > 0).all()


@pytest.mark.parametrize(("height", "width"), [(3000, 4000), (16, 20_000), (20_000, 16)])
def test_huge_and_thin_images_keep_their_size_and_their_objects(height, width):
    labels = from_boxes([Instance(1, (width / 2, height / 2, width / 4, height / 4), 1)])
    sample = Sample("a", photo(0, height, width), labels, labels, {1: "person"})
    image = Fast(FastSettings(clutter=1)).encode(sample)(torch.zeros(1, Fast.style_size), 1)[0].numpy()
    assert image.shape == (height, width)
    assert image[height // 2 : 3 * height // 4, width // 2 : 3 * width // 4].mean() > image.mean() + 15


def camera(level, noise, count=8):
    """Frames of an invented sensor, which owe nothing to the translator."""
    rng = np.random.default_rng(5)
    scenes = (cv2.GaussianBlur(photo(seed)[..., 0], (0, 0), 1.5) for seed in range(100, 100 + count))
    frames = (level + 0.5 * (scene - 120.0) + rng.normal(0, noise, scene.shape) for scene in scenes)
    return [Sample("real", frame.clip(0, 255).astype(np.uint8)) for frame in frames]


def fitted(target, device="cpu", **keys):
    source = [labelled("person", seed, np.s_[40:56, 40:46]) for seed in range(4)]
    return fit(lambda: FastMethod(FastSettings(**keys), source, target), device=device)


def graininess(images):
    return np.median(np.abs(np.diff(images, 2, axis=1))) / images.std((1, 2)).mean()


def test_the_fit_learns_each_cameras_brightness_and_noise():
    dark_and_clean, bright_and_noisy = (
        paint(labelled("widget"), translator=fitted(target, steps=30, learning_rate=0.15))
        for target in (camera(35, 0.3), camera(130, 8))
    )
    prior = paint(labelled("widget"))
    assert dark_and_clean.mean() + 10 < prior.mean() < bright_and_noisy.mean() - 10
    assert graininess(bright_and_noisy) > 2 * graininess(dark_and_clean)


def test_without_a_target_the_fit_is_the_prior():
    assert np.array_equal(paint(labelled("car"), 2, fitted([])), paint(labelled("car"), 2))


def test_the_weights_carry_the_whole_fit_and_are_too_few_for_a_patch():
    model, fresh = fitted(camera(130, 8), steps=2), Fast(FastSettings())
    assert not np.array_equal(paint(labelled("car"), 2, model), paint(labelled("car"), 2, fresh))
    fresh.load_state_dict(model.state_dict())
    assert np.array_equal(paint(labelled("car"), 2, model), paint(labelled("car"), 2, fresh))
    assert sum(tensor.numel() for tensor in model.state_dict().values()) < 100


def test_with_no_weight_on_the_target_nothing_is_learnt():
    assert not fitted(camera(130, 8), steps=2, loss=FastLoss(tone=0, texture=0)).shift.any()


def test_close_ups_in_the_source_are_passed_over():
    source = [labelled("person", region=np.s_[:, :64]), labelled("person")]
    method, rng = FastMethod(FastSettings(), source, source), np.random.default_rng(0)
    close = [scene.exposed.mean() < 0.6 for step in range(8) for scene in method.batch(step, rng)["scenes"]]
    assert np.mean(close) < 0.3


def test_blank_and_tiny_frames_do_not_break_the_fit():
    blank = [Sample("a", np.zeros((16, 16), np.uint8)), Sample("b", np.full((17, 30, 3), 255, np.uint8))]
    assert fit(lambda: FastMethod(FastSettings(steps=2), blank, blank)).shift.isfinite().all()


def test_a_huge_target_is_only_sampled():
    class Millions(list):
        reads = 0

        def __len__(self):
            return 5_000_000

        def __getitem__(self, index):
            self.reads += 1
            return Sample("real", photo(index, 16, 16))

    target = Millions()
    fitted(target, steps=1)
    assert 0 < target.reads < 1000


@pytest.mark.cuda
def test_a_gpu_fits_and_paints_like_the_cpu():
    model = fitted(camera(130, 8), "cuda", steps=2)
    on_gpu = paint(labelled("car"), 4, model)
    assert np.abs(on_gpu - paint(labelled("car"), 4, model.cpu())).mean() < 0.5
