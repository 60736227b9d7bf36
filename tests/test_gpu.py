"""The GPU's code paths on a pretend device, and with the mark `cuda` on a real one."""

import os
import subprocess
import sys
from dataclasses import fields
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import timm
import torch

from benchmarks import gpu as script
from benchmarks.frames import load_frames
from factory.detectors.build import DETECTORS
from factory.detectors.score import score
from factory.devices import to_device
from factory.presets import build_method, load_translator
from factory.sample import Sample
from factory.settings.detector import SMALL_TARGETS, DetectorSettings
from factory.settings.fast import FastSettings
from factory.settings.gan import EdgeMunitSettings
from factory.settings.presets import CONTROLS, PRESETS
from factory.settings.recipe import Recipe
from factory.settings.selection import SelectSettings, StyleSettings
from factory.stages.translate import translate, variants_of
from factory.storage import locate
from factory.training.detector import detector_method
from factory.training.loop import fit
from tests import test_detectors, test_radar
from tests.pretend_gpu import CUDA, pretend_gpu

ABSENT = "ray pydantic boto3 pycocotools msgspec piq numba scipy sklearn rich jinja2 tenacity"


@pytest.fixture
def gpu():
    with pretend_gpu() as pretend:
        yield pretend


@pytest.fixture(scope="module")
def frames():
    return load_frames(None, (176, 132))


def test_the_pretend_gpu_is_as_strict_as_a_real_one(gpu):
    layer = torch.nn.Linear(2, 2).to("cuda")
    for mistake in (
        lambda: layer(torch.ones(2)),
        lambda: layer.bias.detach()[:1].numpy(),
        lambda: torch.ones(2)[torch.zeros(1, dtype=torch.long, device="cuda")],
    ):
        with pytest.raises((RuntimeError, TypeError), match="device"):
            mistake()
    assert layer(to_device(np.ones(2, np.float32), CUDA)).device == CUDA


def test_the_gpus_branches_paint_score_and_learn_as_the_cpus_do(gpu, frames):
    assert [row for row in script.checks(frames, 2, "cuda") if not row.met] == []


def test_fast_waits_for_the_gpu_only_to_fetch_results(gpu, frames):
    translator = script.build(FastSettings(), "cuda")
    script.make_image(translator, "varied", frames[0])
    before = gpu.waits
    script.make_image(translator, "varied", frames[1])
    assert gpu.waits - before == 4  # the scores, which are blank, the previews, and the kept image


@pytest.mark.parametrize(
    ("settings", "memory"), [(FastSettings(), 2**21), (EdgeMunitSettings(width=16, blocks=1), 2**20)]
)
def test_a_full_gpu_gets_smaller_batches(gpu, frames, settings, memory):
    translator = script.build(settings, "cuda")
    styles, rule = StyleSettings(sample=32 if settings.preset == "fast" else 4, keep=1), SelectSettings()
    work = partial(translate, frames[0].decode(), translator, styles, rule, 0)
    (roomy,) = work()
    gpu.memory = memory
    (tight,) = work()
    assert gpu.refusals and tight.candidate == roomy.candidate
    assert np.abs(tight.image - roomy.image.astype(int)).max() <= 1
    gpu.memory = 1000
    with pytest.raises(torch.OutOfMemoryError):
        work()


@pytest.fixture
def untrained_backbones(monkeypatch):
    create = timm.create_model

    def untrained(name, pretrained=False, pretrained_cfg_overlay=None, **keys):
        return create(name, **keys)

    monkeypatch.setattr(timm, "create_model", untrained)


@pytest.mark.parametrize("preset", [name for name in PRESETS if name not in (*CONTROLS, "own")])
def test_every_translator_fits_resumes_and_runs_on_a_gpu(gpu, untrained_backbones, tmp_path, preset):
    known = {field.name for field in fields(PRESETS[preset])}
    small = {"steps": 2, "width": 2, "blocks": 1, "scales": 1, "batch": 1, "features": "resnet10t"}
    settings = PRESETS[preset](preset=preset, **{key: small[key] for key in known & small.keys()})
    if "radar" in settings.reads:
        source = test_radar.samples(tmp_path, [test_radar.with_echoes(test_radar.sweep(0), test_radar.BOAT)])
    else:
        source = [Sample(str(n), test_detectors.scene(n).image, facts={"target_id": 1}) for n in range(2)]
    if settings.learns_from == "nothing":
        translator = load_translator(settings, device="cuda")
    else:
        method = partial(build_method, settings, source, source)
        for share in (0.5, 1):
            translator = fit(method, device="cuda", folder=locate(tmp_path / "fit"), share=share)
    assert all(tensor.is_cuda for tensor in translator.state_dict().values())
    for made, _ in variants_of(source[0], translator, Recipe(styles=StyleSettings(sample=2, keep=1))):
        assert made.image.shape[:2] == source[0].image.shape[:2] and made.image.std() > 0


@pytest.mark.parametrize("preset", [name for name in DETECTORS if name != "resnet50"])
def test_every_small_detector_fits_and_predicts_on_a_gpu(gpu, preset):
    settings = DetectorSettings(preset=preset, steps=1, batch=2, short_side=64, window=64, pretrained=False)
    scenes = [test_detectors.scene(seed) for seed in range(2)]
    categories = test_detectors.CATEGORIES[: 1 if preset in SMALL_TARGETS else None]
    detector = fit(partial(detector_method, settings, categories, scenes), device="cuda")
    assert next(detector.parameters()).is_cuda
    assert np.isfinite(score(detector, scenes, categories)["score"])


def test_the_script_runs_without_the_other_libraries(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.modules |= dict.fromkeys({ABSENT.split()})")
    small = "--device cpu --size 64 48 --width 2 --seconds 0 --workers 1"
    said = subprocess.check_output(
        [sys.executable, "-m", "benchmarks.gpu", *small.split()],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        text=True,
    )
    assert "FSIM of this package" in said and "fast: 1 worker" in said


@pytest.mark.cuda
def test_a_real_gpu_paints_scores_and_learns_as_the_cpu_does(frames):
    assert [row for row in script.checks(frames, 16, "cuda") if not row.met] == []
