import numpy as np
import pytest
import torch
from scipy import ndimage

from factory.errors import InputError
from factory.losses.adversarial import discriminator_loss, generator_loss
from factory.losses.edge import edge_loss
from factory.sample import Sample
from factory.settings.gan import (
    CycleGanSettings,
    EdgeMunitLoss,
    EdgeMunitSettings,
    SsimCycleGanSettings,
    UnitSettings,
)
from factory.training.cyclegan import CycleGanMethod, History, SsimCycleGanMethod
from factory.training.loop import fit
from factory.training.munit import EdgeMunitMethod, UnitMethod
from factory.translators.gan import CycleGan, EdgeMunit, SsimCycleGan, Unit

PRESETS = {
    "edge_munit": (EdgeMunitSettings, EdgeMunitMethod, EdgeMunit),
    "unit": (UnitSettings, UnitMethod, Unit),
    "cyclegan": (CycleGanSettings, CycleGanMethod, CycleGan),
    "ssim_cyclegan": (SsimCycleGanSettings, SsimCycleGanMethod, SsimCycleGan),
}
NARROW = {"width": 4, "blocks": 1, "crop": (32, 32)}


def scenes(seed, count=16):
    """Bright colour frames and unrelated dark gray ones, both of smooth blobs."""
    rng = np.random.default_rng(seed)
    fields = ndimage.gaussian_filter(rng.normal(size=(2, count, 40, 48)), (0, 0, 3, 3))
    fields = np.tanh(fields / fields.std())
    source = [Sample("s", ((170 + 70 * f[..., None]) * [1, 0.9, 0.7]).astype(np.uint8)) for f in fields[0]]
    return source, [Sample("t", (70 + 50 * f).astype(np.uint8)) for f in fields[1]]


def paint(translator, sample):
    styles = torch.randn(4, translator.style_size, generator=torch.Generator().manual_seed(0))
    return translator.encode(sample)(styles, 1)


@pytest.mark.parametrize(
    ("preset", "terms"),
    [
        ("edge_munit", ["image", "edge", "content", "cycle"]),
        ("unit", ["image", "cycle"]),
        ("cyclegan", ["cycle"]),
    ],
)
def test_a_narrow_copy_learns(preset, terms):
    settings_type, method_type, _ = PRESETS[preset]
    settings = settings_type(**NARROW, steps=100, rate=3e-3, scales=1)
    torch.manual_seed(0)
    method = method_type(settings, *scenes(0))
    source, target = scenes(1)
    held_out = method_type(settings_type(**NARROW, batch=16), source, target).batch(
        0, np.random.default_rng(0)
    )

    def measure():
        torch.manual_seed(0)
        with torch.no_grad():
            return method.generator_losses(held_out)

    before = measure()
    translator = fit(lambda: method)
    after = measure()

    assert {name: after[name] / before[name] for name in terms if after[name] > 0.8 * before[name]} == {}
    brightness = np.mean([paint(translator, sample).float().mean() for sample in source])
    assert brightness == pytest.approx(np.mean([sample.image for sample in target]), abs=25)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("preset", PRESETS)
def test_a_fit_on_images_of_any_size_loads_into_a_fresh_translator(preset, device):
    settings_type, method_type, translator_type = PRESETS[preset]
    rng = np.random.default_rng(0)
    shapes = [(1, 1), (9, 70, 3), (75, 67), (81, 90, 3)]
    samples = [Sample("s", rng.integers(256, size=shape, dtype=np.uint8)) for shape in shapes]
    settings = settings_type(width=2, blocks=1, batch=2, steps=4, scales=3)

    fitted = fit(lambda: method_type(settings, samples, samples), device=device)
    fresh = translator_type(settings).to(device)
    fresh.load_state_dict(fitted.state_dict())

    for sample in samples:
        images = paint(fresh, sample)
        assert images.shape == (4, *sample.image.shape[:2])
        assert images.dtype == torch.uint8
        torch.testing.assert_close(images, paint(fitted, sample), atol=1, rtol=0)


@pytest.mark.parametrize("preset", PRESETS)
def test_every_weight_learns_in_exactly_one_phase(preset):
    """DDP waits for ever on a weight that gets no gradient."""
    settings_type, method_type, _ = PRESETS[preset]
    method = method_type(settings_type(**NARROW), *scenes(0, 2))
    batch = method.batch(0, np.random.default_rng(0))
    learning = []
    for phase in method.phases():
        weights = list(phase.module.parameters())
        gradients = torch.autograd.grad(sum(phase.losses(batch).values()), weights)
        assert all(gradient.isfinite().all() for gradient in gradients)
        learning += weights
    assert sorted(map(id, learning)) == sorted(map(id, method.parameters()))


def test_each_loss_weight_scales_its_own_term():
    def losses(weights):
        torch.manual_seed(0)
        method = EdgeMunitMethod(EdgeMunitSettings(**NARROW, loss=weights), *scenes(0, 2))
        return method.generator_losses(method.batch(0, np.random.default_rng(0)))

    published = {"adversarial": 1, "image": 20, "content": 10, "style": 10, "cycle": 5, "edge": 20}
    weighted, plain = losses(EdgeMunitLoss()), losses(EdgeMunitLoss(**dict.fromkeys(published, 1.0)))
    assert {name: (weighted[name] / plain[name]).item() for name in weighted} == pytest.approx(published)


def test_learning_rates_follow_the_published_schedules():
    munit = EdgeMunitMethod(EdgeMunitSettings(**NARROW), *scenes(0, 1))
    assert [munit.rate(step) for step in (0, 99_999, 100_000, 200_000)] == [1, 1, 0.5, 0.25]
    cyclegan = CycleGanMethod(CycleGanSettings(**NARROW, steps=200), *scenes(0, 1))
    assert [cyclegan.rate(step) for step in (0, 100, 150, 200)] == [1, 1, 0.5, 0]


def test_a_fit_without_target_frames_names_the_key():
    with pytest.raises(InputError, match=r"target\.path"):
        UnitMethod(UnitSettings(**NARROW), scenes(0, 1)[0], [])


def test_a_full_history_returns_an_earlier_fake_half_the_time():
    torch.manual_seed(0)
    history = History(50)
    returned = [history.exchange(torch.tensor(step)).item() for step in range(1050)]
    assert returned[:50] == list(range(50))
    assert sum(fake < step for step, fake in enumerate(returned)) == pytest.approx(500, abs=50)


def test_edge_loss_matches_scipy():
    images, references = np.random.default_rng(0).normal(size=(2, 2, 3, 9, 11))
    edges = [ndimage.laplace(batch, mode="mirror", axes=(2, 3)).mean(1) for batch in (images, references)]
    loss = edge_loss(torch.from_numpy(images), torch.from_numpy(references))
    assert loss.item() == pytest.approx(np.abs(edges[0] - edges[1]).mean())


def test_adversarial_losses_are_least_squares_summed_over_scales():
    real = [torch.full((4, 4), 0.5), torch.full((2, 2), 1.0)]
    fake = [torch.full((4, 4), 0.25), torch.full((2, 2), -1.0)]
    assert generator_loss(fake) == 0.75**2 + 2**2
    assert discriminator_loss(real, fake) == 0.5**2 + 0.25**2 + 1
