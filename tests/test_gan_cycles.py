from functools import partial

import numpy as np
import pytest
import torch

from benchmarks.cyclegan_baseline import PlainTraining
from factory.errors import InputError
from factory.imaging import decode_image
from factory.losses.ssim import ssim_loss
from factory.models import mixed_precision
from factory.models.pixels import stretch_contrast
from factory.sample import Sample
from factory.sar.ms_cyclegan import MsCycleGanMethod
from factory.settings.gan import CycleGanSettings, MsCycleGanSettings, SsimCycleGanLoss, SsimCycleGanSettings
from factory.storage import locate
from factory.training.cyclegan import CycleGanMethod, SsimCycleGanMethod
from factory.training.history import History
from factory.training.loop import fit
from factory.translators.gan import CycleGan, SsimCycleGan
from tests.test_gan_training import NARROW, paint, scenes

DIRECTIONS = ("source to target", "target to source")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def gradient(loss, networks):
    return torch.cat([part.flatten() for part in torch.autograd.grad(loss, list(networks.parameters()))])


@pytest.mark.parametrize("target_width", [32, 24])
def test_the_loss_and_its_gradient_are_the_published_ones(target_width, monkeypatch):
    monkeypatch.setattr(mixed_precision, "has_bfloat16", lambda device: False)
    method = CycleGanMethod(CycleGanSettings(**NARROW, batch=2), *scenes(0, 2))
    plain, (source, target) = PlainTraining(method), method.batch(0, np.random.default_rng(0))["real"]
    real = [source, target[..., :target_width]]
    loss, (expected, _) = sum(method.generator_losses({"real": real}).values()), plain.generator_loss(real)
    assert loss.item() == pytest.approx(expected.item(), rel=1e-5)
    published = gradient(expected, plain.into)
    assert (gradient(loss, method.generators) - published).norm() < 1e-3 * published.norm()


def test_16_bit_gradients_are_about_as_close_as_those_of_torch_autocast():
    method = CycleGanMethod(CycleGanSettings(**NARROW, batch=4), *scenes(0, 4))
    plain, batch = PlainTraining(method), method.batch(0, np.random.default_rng(0))
    exact = gradient(plain.generator_loss(batch["real"])[0], plain.into)
    with torch.autocast("cpu"):
        rounded, _ = plain.generator_loss(batch["real"])
    ours = gradient(sum(method.generator_losses(batch).values()), method.generators)
    assert (ours - exact).norm() < 1.5 * (gradient(rounded, plain.into) - exact).norm()


@pytest.mark.parametrize("colour", [0, 208, (255, 90, 30)])
def test_a_flat_window_gives_a_gradient_like_any_other(colour):
    source, target = scenes(0, 1)
    flat = Sample("bare ground", np.full((32, 32, 3), colour, np.uint8))
    sizes = []
    for frames in (source, [flat]):
        method = CycleGanMethod(CycleGanSettings(width=8, crop=(32, 32)), frames, target)
        losses = method.generator_losses(method.batch(0, np.random.default_rng(0)))
        sizes.append(gradient(sum(losses.values()), method.generators).norm())
    assert sizes[1] < 10 * sizes[0]


@pytest.mark.parametrize(("literal", "sigma"), [(False, 3.0), (True, 1.5)])
@torch.no_grad()
def test_the_ssim_term_compares_each_input_with_its_cycle(literal, sigma):
    keys = {"loss": SsimCycleGanLoss(ssim=10), "window_11": 0.6, "window_22": 0.4, "literal_sigma": literal}
    method = SsimCycleGanMethod(SsimCycleGanSettings(**NARROW, **keys), *scenes(0, 2))
    batch = method.batch(0, np.random.default_rng(0))
    losses = method.generator_losses(batch)
    for home, (direction, images) in enumerate(zip(DIRECTIONS, batch["real"], strict=True)):
        cycled = method.into[home](method.into[1 - home](images))
        expected = ssim_loss(images, cycled, {(11, 1.5): 6, (22, sigma): 4})
        assert losses[f"ssim, {direction}"].item() == pytest.approx(expected.item(), rel=1e-3)


def test_sources_are_stretched_in_training_and_in_use_and_windows_turn_every_way():
    frame = Sample("dull", np.random.default_rng(0).integers(100, 140, (32, 32), np.uint8))
    settings = SsimCycleGanSettings(**NARROW)
    method = SsimCycleGanMethod(settings, [frame], [frame])
    batches = [method.batch(step, np.random.default_rng(step))["real"] for step in range(60)]
    for windows, span in zip(zip(*batches, strict=True), (2, 39 / 127.5), strict=True):
        assert len(torch.cat(windows).unique(dim=0)) == 8
        assert np.ptp(windows[0].numpy()) == pytest.approx(span)

    stretching, plain = SsimCycleGan(settings), CycleGan(settings)
    plain.load_state_dict(stretching.state_dict())
    assert torch.equal(paint(stretching, frame), paint(plain, Sample("", stretch_contrast(frame.image, 1))))


def test_a_fit_leaves_six_curves_and_ten_snapshots_of_the_same_sources(tmp_path):
    settings = MsCycleGanSettings(**NARROW, steps=13, scales=2)
    build, folder = partial(MsCycleGanMethod, settings, *scenes(0, 3)), locate(str(tmp_path))
    fit(build, folder=folder, share=0.5)
    fit(build, folder=folder)

    names = {f"{term}, {way}" for term in ("adversarial", "discriminator", "cycle") for way in DIRECTIONS}
    assert set(History(folder).points()[-1]) == {"step", *names}
    files = sorted((tmp_path / "snapshots").iterdir())
    assert (len(files), files[-1].name) == (10, "0000013.png")
    inputs, outputs = np.split(np.array([decode_image(file.read_bytes()) for file in files]), 2, axis=1)
    assert (len(np.unique(inputs, axis=0)), len(np.unique(outputs, axis=0))) == (1, 10)
    assert inputs.mean() > 130  # the target's frames are all darker


def test_pairs_too_few_to_be_anything_but_learnt_by_heart_are_refused():
    frames = [Sample("a.png", np.ones((16, 16), np.uint8))]
    with pytest.raises(InputError, match="by heart"):
        MsCycleGanMethod(MsCycleGanSettings(**NARROW, scales=1, paired=True), frames, frames)


def test_registered_pairs_teach_what_unpaired_images_cannot():
    """Both sides have the same looks, so only the pairs tell that one is the other's negative."""
    frames = [Sample(f"{number}.png", frame.image + 58) for number, frame in enumerate(scenes(0)[1])]
    negatives = [Sample(frame.source_id, np.dstack([255 - frame.image] * 3)) for frame in reversed(frames)]
    settings = MsCycleGanSettings(**NARROW, steps=60, rate=5e-3, scales=1, paired=True)
    method = MsCycleGanMethod(settings, frames, negatives)
    source, target = method.batch(0, np.random.default_rng(0))["real"]
    torch.testing.assert_close(source, -target)

    made = fit(lambda: method).generator(source).detach()
    assert np.corrcoef(made.flatten(), target.flatten())[0, 1] > 0.8


@pytest.mark.parametrize("paired", [False, True])
def test_windows_avoid_the_black_borders_of_scenes(paired):
    ground = np.random.default_rng(0).integers(1, 256, (128, 64), np.uint8)
    sar, optical = np.pad(ground, ((0, 0), (24, 0))), np.dstack([np.pad(ground, ((0, 0), (0, 24)))] * 3)
    settings = MsCycleGanSettings(**NARROW, scales=1, paired=paired)
    method = MsCycleGanMethod(
        settings, [Sample("a.tif", sar, facts={"valid": sar > 0})], [Sample("a.png", optical)]
    )
    windows = torch.cat([torch.cat(method.batch(0, np.random.default_rng(n))["real"]) for n in range(30)])
    assert (windows == -1).float().mean((1, 2, 3)).max() < 8 / 32
