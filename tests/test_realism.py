import cv2
import numpy as np
import pytest
import scipy.linalg
import torch
from sklearn.manifold import TSNE, trustworthiness
from torchmetrics.image.kid import poly_mmd

from factory.metrics.embedding import embed
from factory.metrics.frechet import frechet_distance, moments
from factory.metrics.kid import kid
from factory.metrics.spectrum import mean_spectrum, slope, spectrum_distance
from factory.scenes import write_scenes
from factory.storage import locate


def test_kid_is_that_of_torchmetrics():
    torch.manual_seed(0)
    first, second = torch.randn(40, 16).double(), torch.randn(40, 16).double() + 0.5
    assert kid(first, second) == pytest.approx(float(poly_mmd(first, second)))


def test_frechet_distance_matches_its_definition():
    rng = np.random.default_rng(0)
    first, second = (rng.normal(size=(200, 6)) @ rng.normal(size=(6, 6)) + shift for shift in (0, 1))
    ours = frechet_distance(*(moments(torch.tensor(side).split(64)) for side in (first, second)))
    one, two = np.cov(first.T), np.cov(second.T)
    gap = np.square(first.mean(0) - second.mean(0)).sum()
    assert ours == pytest.approx(gap + np.trace(one + two - 2 * scipy.linalg.sqrtm(one @ two).real))


def test_t_sne_keeps_neighbours_as_well_as_scikit_learns():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(90, 60)) * np.geomspace(3, 0.1, 60) + rng.normal(size=(3, 60)).repeat(30, 0)
    ours = np.concatenate(list(embed({"one": vectors[:30], "other": vectors[30:]}).values()))
    theirs = TSNE(perplexity=89 / 3, method="exact", random_state=0).fit_transform(vectors)
    assert trustworthiness(vectors, ours) > trustworthiness(vectors, theirs) - 0.01
    assert np.isfinite(embed({"alike": np.ones((5, 3))})["alike"]).all()


@pytest.mark.parametrize("exponent", [0, -2])
def test_the_spectrum_finds_a_known_slope_and_measures_contrast_but_not_gain(exponent):
    radii = np.maximum(np.hypot(*np.meshgrid(np.fft.fftfreq(128), np.fft.fftfreq(128))), 1 / 128)
    noise = np.random.default_rng(0).normal(size=(16, 128, 128))
    fields = np.fft.ifft2(np.fft.fft2(noise) * radii ** (exponent / 2)).real
    fields /= fields.std()
    spectrum = mean_spectrum(1000 + fields, 128)
    assert slope(spectrum)[0] == pytest.approx(exponent, abs=0.1)
    assert spectrum_distance(spectrum, mean_spectrum(3 * (1000 + fields), 128)) < 1e-6
    assert spectrum_distance(spectrum, mean_spectrum(1000 + 10 * fields, 128)) == pytest.approx(2, abs=0.01)


def test_the_command_ranks_sets_by_their_likeness_and_names_its_extractor(factory, extractor, tmp_path):
    for name, seed in (("real", 0), ("near", 1)):
        write_scenes(locate(tmp_path / name), 8, seed=seed, size=(96, 72), thermal=True)
    (far := tmp_path / "<script>").mkdir()
    for number, noise in enumerate(np.random.default_rng(0).integers(256, size=(5, 64, 80, 3))):
        cv2.imwrite(str(far / f"{number}.png"), noise.astype(np.uint8))
    (far / "broken.png").write_text("no image")
    page, model = tmp_path / "page.html", f"realism.extractor={extractor}"

    found = factory("realism", tmp_path / "near", tmp_path / "real", model, "--beside", far, "--page", page)
    assert found["extractor"] == str(extractor)
    assert all(found[name] < found["beside"][str(far)][name] / 2 for name in ("fid", "kid", "spectrum"))
    text = page.read_text()
    assert text.count("<circle") == 21 and "&lt;script&gt;" in text and "base64," not in text

    assert "does not exist" in factory("realism", far, tmp_path / "nothing", model, status=2)["error"]
    assert "realism.extractor" in factory("realism", far, far, f"realism.extractor={far}", status=2)["error"]
