import cv2
import numpy as np
import pytest
import torch
from torch import nn

from benchmarks.baseline import Baseline
from benchmarks.cyclegan_baseline import plain_generator
from benchmarks.munit_baseline import PlainMunitTraining
from factory.imaging import decode_image, encode_png
from factory.models import mixed_precision
from factory.models.blocks import normalise
from factory.models.cyclegan import Generator
from factory.models.discriminator import Discriminator, munit_critic, patchgan_critic
from factory.models.munit import ContentEncoder, Decoder, StyleEncoder
from factory.models.munit_inference import ContentDecoder
from factory.models.pixels import stretch_contrast, to_colour, to_network
from factory.sample import Sample
from factory.settings.gan import EdgeMunitSettings
from factory.settings.selection import SelectSettings, StyleSettings
from factory.stages.translate import draw_styles, translate
from factory.training.munit import EdgeMunitMethod
from factory.translators.gan import EdgeMunit

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


def size(network):
    return sum(weight.numel() for weight in network.parameters())


def convs(*layers):
    """The parameters of (kernel, inputs, outputs) layers with biases."""
    return sum((kernel**2 * inputs + 1) * outputs for kernel, inputs, outputs in layers)


def photograph(height, width):
    coarse = np.random.default_rng(0).integers(256, size=(6, 7, 3), dtype=np.uint8)
    image = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
    image[height // 3 : height // 2, width // 4 : width // 2] = 240
    return image


def perturbed(network):
    """A new network's biases are zero and its scales one, which would hide mistakes in their use."""
    with torch.no_grad():
        for weight in network.parameters():
            if weight.ndim == 1:
                weight += 0.1 * torch.randn_like(weight)
    return network


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_munit_has_the_published_layers():
    stem, residual = [(7, 3, 64), (4, 64, 128), (4, 128, 256)], [(3, 256, 256)] * 8
    mlp = [(1, 8, 256), (1, 256, 256), (1, 256, 4096)]
    tail = [(5, 256, 128), (5, 128, 64), (7, 64, 3)]
    critic = [(4, 3, 64), (4, 64, 128), (4, 128, 256), (4, 256, 512), (1, 512, 1)]
    with torch.device("meta"):
        translator, style = EdgeMunit(EdgeMunitSettings()), StyleEncoder(64, 8)
        discriminator = Discriminator(munit_critic, 64, 3)
        images = torch.empty(2, 3, 400, 640)
    assert size(translator.encoder) == convs(*stem, *residual)
    assert size(translator.decoder) == convs(*mlp, *residual, *tail) + 2 * (128 + 64)
    assert size(style) == convs(*stem, (4, 256, 256), (4, 256, 256), (1, 256, 8))
    assert size(discriminator) == 3 * convs(*critic)
    content = translator.encoder(images)
    assert content.shape == (2, 256, 100, 160)
    assert translator.decoder(content, style(images)).shape == images.shape
    assert [scores.shape[1:] for scores in discriminator(images)] == [(1, 25, 40), (1, 12, 20), (1, 6, 10)]


def test_cyclegan_has_the_published_sizes():
    with torch.device("meta"):
        generator, discriminator = Generator(64, 9), Discriminator(patchgan_critic, 64, 1)
        images = torch.empty(1, 3, 256, 256)
    assert (size(generator), size(discriminator)) == (11_378_179, 2_764_737)
    assert discriminator(generator(images))[0].shape == (1, 1, 30, 30)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("darkening", [1, 32])
@torch.no_grad()
def test_cyclegan_paints_what_the_published_network_does(device, darkening):
    generator, image = perturbed(Generator(16, 9)), to_network(photograph(48, 68) // darkening)
    published = to_colour(plain_generator(generator, 16, 9)(image))
    painted = to_colour(generator.to(device)(image.to(device))).cpu()
    assert cv2.PSNR(painted[0].numpy(), published[0].numpy()) >= 40


@pytest.mark.parametrize("shape", [(1, 3, 8, 8), (3, 3, 20, 36)])
def test_cyclegan_is_exact_without_bfloat16(shape, monkeypatch):
    monkeypatch.setattr(mixed_precision, "has_bfloat16", lambda device: False)
    generator, images = perturbed(Generator(4, 2)), torch.rand(shape)
    torch.testing.assert_close(generator(images), plain_generator(generator, 4, 2)(images), atol=1e-4, rtol=0)


def test_a_contrast_stretch_maps_its_percentiles_to_the_ends():
    rng = np.random.default_rng(0)
    for percent in (0, 1, 10):
        image = rng.normal(rng.uniform(80, 170), rng.uniform(3, 20), (61, 47, 3)).astype(np.uint8)
        low, high = np.percentile(image, (percent, 100 - percent), method="inverted_cdf")
        expected = np.clip((image - float(low)) / (high - low), 0, 1) * 255
        np.testing.assert_allclose(stretch_contrast(image, percent), expected, atol=0.501)
    assert (stretch_contrast(np.full((4, 4), 90, np.uint8), 1) == 90).all()


@pytest.mark.parametrize("per_channel", [True, False])
@pytest.mark.parametrize("batch", [1, 3])
def test_normalise_matches_torch(per_channel, batch):
    features, (scale, shift) = 3 * torch.randn(batch, 4, 5, 6) + 2, torch.randn(2, batch, 4)
    norm = nn.InstanceNorm2d(4) if per_channel else nn.LayerNorm((4, 5, 6))
    expected = norm(features) * scale[..., None, None] + shift[..., None, None]
    torch.testing.assert_close(normalise(features, scale, shift, per_channel=per_channel), expected)


@pytest.mark.parametrize(("styles", "height", "width"), [(1, 8, 8), (1, 20, 36), (3, 36, 12)])
@torch.no_grad()
def test_the_rearranged_decoder_is_exact_up_to_the_rim(styles, height, width):
    decoder, vectors = perturbed(Decoder(4, 4, 8)), torch.randn(styles, 8)
    content = ContentEncoder(4, 1)(torch.randn(1, 3, height, width))
    images = ContentDecoder(decoder, content, torch.float32)(vectors)
    plain = Baseline(nn.ModuleDict({"encoder": ContentEncoder(4, 1), "decoder": decoder}).state_dict())
    expected = torch.cat([plain._decode(content, vector) for vector in vectors])
    torch.testing.assert_close(images, expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(decoder(content.repeat(styles, 1, 1, 1), vectors), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 1e-3), (True, 0.3)])
def test_edge_munit_has_the_loss_and_gradients_of_the_published_step(bfloat16, tolerance, monkeypatch):
    monkeypatch.setattr(mixed_precision, "has_bfloat16", lambda device: bfloat16)
    frames = [Sample("scene", photograph(64, 80))]

    def loss_and_gradient(measure, weights):
        torch.manual_seed(0)
        loss = measure()
        return loss.item(), torch.cat([each.flatten() for each in torch.autograd.grad(loss, weights)])

    def error(seed):
        torch.manual_seed(seed)
        method = perturbed(EdgeMunitMethod(EdgeMunitSettings(width=8), frames, frames))
        plain, batch = PlainMunitTraining(method), method.batch(0, np.random.default_rng(0))
        loss, gradient = loss_and_gradient(
            lambda: sum(method.generator_losses(batch).values()), list(method.generators.parameters())
        )
        expected, reference = loss_and_gradient(
            lambda: plain.generator_loss(batch["real"])[0], plain.generators
        )
        assert loss == pytest.approx(expected, rel=tolerance / 100)
        return (gradient - reference).norm() / reference.norm()

    # At most seeds, an input's last bit flips some ReLU and moves even the published gradient by 0.3%.
    # A wrong formula would be wrong at all of them.
    assert any(error(seed) < tolerance for seed in range(30))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("darkening", [1, 16])
def test_edge_munit_paints_what_the_published_network_does(device, darkening):
    translator = perturbed(EdgeMunit(EdgeMunitSettings())).to(device)
    image, styles = photograph(48, 64) // darkening, torch.randn(5, 8)
    painted = translator.encode(Sample("scene", image))(styles, 1).cpu().numpy()
    published = Baseline(translator.state_dict()).candidates(image, styles)
    assert min(map(cv2.PSNR, painted, published, strict=True)) >= 40
    assert cv2.PSNR(painted[0], painted[1]) < 30


@pytest.mark.parametrize("device", DEVICES)
def test_an_image_depends_on_its_own_style_alone(device):
    translator = EdgeMunit(EdgeMunitSettings(width=8)).to(device)
    paint, styles = translator.encode(Sample("scene", photograph(37, 50))), torch.randn(6, 8)
    assert torch.equal(paint(styles, 1), torch.cat([paint(style[None], 1) for style in styles]))


def test_an_odd_size_stays_aligned_with_its_labels():
    translator, styles = EdgeMunit(EdgeMunitSettings(width=8)), torch.randn(1, 8)
    image = photograph(37, 50)
    extended = cv2.copyMakeBorder(image, 0, 3, 0, 2, cv2.BORDER_REFLECT_101)
    odd, whole = (translator.encode(Sample("scene", pixels))(styles, 1) for pixels in (image, extended))
    assert torch.equal(odd, whole[:, :37, :50])


@pytest.mark.parametrize("device", DEVICES)
def test_the_published_pipeline_keeps_the_same_candidate(device):
    translator, image = EdgeMunit(EdgeMunitSettings(width=8)).to(device), photograph(64, 80)
    styles = torch.from_numpy(draw_styles(0, "scene", 5, translator.style_size))
    published, _ = Baseline(translator.state_dict()).run(encode_png(image), styles)
    rule = SelectSettings(method="log_fsim")
    (kept,) = translate(Sample("scene", image), translator, StyleSettings(sample=5, keep=1), rule, 0)
    assert cv2.PSNR(kept.image, decode_image(published)) >= 40
