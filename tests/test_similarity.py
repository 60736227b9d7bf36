import cv2
import numpy as np
import pytest
import torch
from scipy import ndimage, signal

from factory.losses.ssim import ssim_loss
from factory.metrics import fsim as fsim_module
from factory.metrics.edges import laplacian_of_gaussian
from factory.metrics.fsim import fsim, shrink_factor
from factory.metrics.ssim import ssim


def scene_and_variants(height, width):
    """Shapes on a gradient, then a noisy, an inverted, a blurred and a shifted copy."""
    rng = np.random.default_rng(height)
    scene = np.add.outer(np.linspace(30, 90, height), np.linspace(0, 60, width))
    scene += 80 * (ndimage.gaussian_filter(rng.normal(size=(height, width)), 4) > 0.02)
    variants = [
        scene + rng.normal(0, 12, scene.shape),
        255 - scene,
        ndimage.gaussian_filter(scene, 2),
        np.roll(scene, 7, 1),
    ]
    images = torch.from_numpy(np.clip([scene, *variants], 0, 255).astype(np.uint8))
    return images[0], images[1:]


def piq_fsim(source, candidates):
    piq = pytest.importorskip("piq")
    pairs = source.expand_as(candidates)[:, None].float(), candidates[:, None].float()
    return piq.fsim(*pairs, data_range=255, chromatic=False, reduction="none")


@pytest.mark.parametrize("size", [(64, 96), (75, 53), (385, 391), (640, 641)])
def test_fsim_matches_piq(size):
    source, candidates = scene_and_variants(*size)
    torch.testing.assert_close(fsim(source, candidates), piq_fsim(source, candidates), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("visible", "thermal"),
    [("msrs/train/images", "msrs/train_thermal"), ("roadscene/visible", "roadscene/thermal")],
)
def test_fsim_matches_piq_on_real_pairs(data, visible, thermal):
    files = zip(*(sorted((data / folder).iterdir())[::20][:4] for folder in (visible, thermal)), strict=True)
    for paths in files:
        pair = torch.stack([torch.from_numpy(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)) for path in paths])
        for images in (pair, laplacian_of_gaussian(pair)):
            assert (fsim(images[0], images[1:]) - piq_fsim(images[0], images[1:])).abs() < 1e-4


@pytest.mark.parametrize("size", [(75, 53), (385, 391)])
def test_the_gpu_path_of_fsim_agrees_when_run_on_a_cpu(size):
    source, candidates = scene_and_variants(*size)
    scores = fsim_module._score(fsim_module._batched(source[None]), fsim_module._batched(candidates))
    torch.testing.assert_close(scores, fsim(source, candidates))


@pytest.mark.parametrize("measure", [fsim, ssim])
def test_a_score_does_not_depend_on_the_batch(measure):
    source, candidates = scene_and_variants(75, 53)
    alone = torch.cat([measure(source, candidate[None]) for candidate in candidates])
    assert torch.equal(measure(source, candidates), alone)


@pytest.mark.parametrize("measure", [fsim, ssim])
def test_scores_are_symmetric_and_best_for_a_copy_at_any_size(measure):
    rng = np.random.default_rng(0)
    for size in [(1, 1), (1, 9), (9, 1), (2, 2), *rng.integers(3, 40, (20, 2))]:
        pair = laplacian_of_gaussian(torch.from_numpy(rng.integers(256, size=(2, *size), dtype=np.uint8)))
        (same, forth), (back, _) = (measure(image, pair).tolist() for image in pair)
        assert same == pytest.approx(1, abs=1e-5)
        assert forth == pytest.approx(back, abs=1e-5)
        assert forth <= same


@pytest.mark.parametrize("level", [0, 131, 255])
def test_a_flat_candidate_loses_and_a_flat_source_stays_finite(level):
    source, candidates = scene_and_variants(75, 53)
    flat = torch.full_like(source, level)
    assert fsim(source, flat[None]) < fsim(source, candidates[:3]).min()
    assert fsim(flat, torch.stack([flat, source])).isfinite().all()


def test_a_pooled_image_is_not_pooled_again():
    assert [shrink_factor(side, 5000) for side in (100, 383, 384, 640, 641)] == [1, 1, 2, 2, 3]
    assert {shrink_factor(side // shrink_factor(side, side), side) for side in range(1, 9000)} == {1}


def test_ssim_matches_scikit_image():
    reference = pytest.importorskip("skimage.metrics").structural_similarity
    source, candidates = scene_and_variants(75, 53)
    expected = [
        reference(source.numpy(), candidate, gaussian_weights=True, use_sample_covariance=False)
        for candidate in candidates.numpy()
    ]
    assert ssim(source, candidates).tolist() == pytest.approx(expected, abs=1e-4)


def test_ssim_with_an_even_window_can_be_climbed():
    source, candidates = scene_and_variants(48, 48)
    image = (candidates[0] / 255).requires_grad_()
    before = ssim(source / 255, image, data_range=1, window=22, sigma=3)
    before.backward()
    assert ssim(source / 255, image + image.grad, data_range=1, window=22, sigma=3) > before


@pytest.mark.parametrize("windows", [{(11, 1.5): 1.0}, {(11, 1.5): 0.6, (21, 3.0): 0.4}])
def test_the_ssim_loss_and_its_gradient_match_pytorch_msssim(windows):
    reference = pytest.importorskip("pytorch_msssim").ssim
    source, candidates = scene_and_variants(75, 53)
    images = (candidates.view(2, 2, 75, 53) / 255).requires_grad_()
    originals = source.expand_as(images) / 255
    expected = sum(
        weight * (1 - reference(images, originals, 1, win_size=side, win_sigma=sigma))
        for (side, sigma), weight in windows.items()
    )
    with torch.autocast("cpu"):
        loss = ssim_loss(2 * images - 1, 2 * originals - 1, windows)
    assert loss.item() == pytest.approx(expected.item(), abs=1e-5)
    gradients = (torch.autograd.grad(value, images)[0] for value in (loss, expected))
    torch.testing.assert_close(*gradients, atol=1e-6, rtol=1e-3)


def test_an_even_window_is_centred_between_pixels():
    source, candidates = scene_and_variants(48, 40)
    x, y = source.numpy() / 255, candidates[0].numpy() / 255
    bell = signal.windows.gaussian(22, 3)
    weights = np.outer(bell, bell) / bell.sum() ** 2
    mx, my, xx, yy, xy = (signal.convolve2d(v, weights, "valid") for v in (x, y, x * x, y * y, x * y))
    luminance = (2 * mx * my + 1e-4) / (mx**2 + my**2 + 1e-4)
    structure = (2 * (xy - mx * my) + 9e-4) / (xx + yy - mx**2 - my**2 + 9e-4)
    score = ssim(source, candidates[0], window=22, sigma=3)
    assert score.item() == pytest.approx((luminance * structure).mean(), abs=1e-5)


def test_laplacian_of_gaussian_matches_scipy():
    images = scene_and_variants(75, 53)[1].view(2, 2, 75, 53)
    blurred = images.double().numpy()
    for axis in (2, 3):
        blurred = ndimage.convolve1d(blurred, np.array([1, 4, 6, 4, 1]) / 16, axis, mode="mirror")
    expected = 9 * (blurred - ndimage.uniform_filter(blurred, 3, mode="mirror", axes=(2, 3)))
    np.testing.assert_allclose(laplacian_of_gaussian(images), expected.clip(0, 255), atol=1e-3)


@pytest.mark.cuda
@pytest.mark.parametrize("size", [(75, 53), (480, 640)])
def test_a_gpu_gives_the_same_edges_and_scores(size):
    source, candidates = scene_and_variants(*size)
    images = torch.cat([source[None], candidates])
    edges = laplacian_of_gaussian(images)
    torch.testing.assert_close(laplacian_of_gaussian(images.cuda()).cpu(), edges, atol=1e-3, rtol=0)
    for measure in (fsim, ssim):
        for batch in (images, edges):
            scores = measure(batch[0].cuda(), batch[1:].cuda())
            torch.testing.assert_close(scores.cpu(), measure(batch[0], batch[1:]), atol=1e-4, rtol=0)
