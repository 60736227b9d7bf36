"""Checks CUDA against the CPU, and times it. Exits 1 if they disagree; a missed speed is only reported.

It needs torch, timm, pyarrow and OpenCV, with what those bring. Frames are drawn, and weights are random,
since neither agreement nor time depends on what a network has learnt.
"""

import argparse
import itertools
import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from multiprocessing.sharedctypes import Synchronized
from multiprocessing.synchronize import Barrier
from types import SimpleNamespace
from typing import NamedTuple, get_args

import cv2
import numpy as np
import torch
from torch import Tensor


def do_without_numba() -> None:
    """Only two of the CPU's fast paths need it, and the GPU's versions of those run on a CPU too."""

    def uncompiled(**options: object) -> Callable:
        return lambda function: function

    sys.modules["numba"] = SimpleNamespace(njit=uncompiled)
    from factory.metrics import fsim
    from factory.models import rearranged

    rearranged.WINOGRAD_CHANNELS = sys.maxsize
    sys.modules["numba"] = None
    fsim.CpuPhaseCongruency = lambda *size: (
        lambda image: fsim.phase_congruency(torch.from_numpy(image)[None])[0].numpy()
    )


if not find_spec("numba"):
    do_without_numba()

# ruff: noqa: E402
from benchmarks.baseline import HAS_PIQ, Baseline
from benchmarks.frames import Frame, load_frames
from factory.engine.start import WORKER_SETTINGS
from factory.imaging import encode_png
from factory.labels.model import Category
from factory.presets import build_method, load_translator
from factory.sample import Sample
from factory.settings.detector import DetectorSettings
from factory.settings.fast import FastSettings
from factory.settings.gan import CycleGanSettings, EdgeMunitSettings, UnitSettings
from factory.settings.selection import Rule, SelectSettings, StyleSettings
from factory.settings.translator import TranslatorSettings
from factory.stages.select import select
from factory.stages.translate import draw_styles, translate
from factory.threads import use_threads
from factory.training.detector import detector_method
from factory.training.loop import Update, batch_on
from factory.training.method import Method
from factory.translators.base import Translator

STYLES = StyleSettings(sample=20, keep=1)
LEAST_PSNR, SCORE_ERROR, LOSS_ERROR = 40, 2e-3, 0.05
# These depend on draws from torch's generator, which differs by device.
RANDOM_TERMS = {"edge_munit": {"adversarial", "content", "style", "cycle", "discriminator"}}
TARGET_RATE, TARGET_GAIN = 500, 5


class Row(NamedTuple):
    name: str
    result: str
    target: str
    met: bool


def translators(width: int) -> list[TranslatorSettings]:
    sizes = {"width": width, "steps": 2}
    return [FastSettings(), EdgeMunitSettings(**sizes), CycleGanSettings(**sizes), UnitSettings(**sizes)]


def build(settings: TranslatorSettings, device: str) -> Translator:
    torch.manual_seed(0)
    return load_translator(settings, device=device)


@torch.inference_mode()
def paint(translator: Translator, sample: Sample, count: int) -> Tensor:
    styles = draw_styles(0, sample.source_id, count, translator.style_size)
    return translator.encode(sample)(torch.from_numpy(styles), 1)


def psnr_row(name: str, images: Tensor, references: Sequence[np.ndarray]) -> Row:
    worst = min(map(cv2.PSNR, images.cpu().numpy(), references))
    return Row(name, f"{min(worst, 99):.1f} dB", f"{LEAST_PSNR} dB", worst >= LEAST_PSNR)


def pixel_checks(sample: Sample, width: int, device: str) -> Iterator[Row]:
    for settings in translators(width):
        translator = build(settings, device)
        made = paint(translator, sample, 2)
        yield psnr_row(f"{settings.preset}: pixels", made, paint(build(settings, "cpu"), sample, 2).numpy())
        changed = int((paint(translator, sample, 2) != made).sum())
        yield Row(f"{settings.preset}: changed by a rerun", f"{changed} pixels", "0", not changed)


def score_checks(sample: Sample, device: str) -> Iterator[Row]:
    candidates = paint(build(FastSettings(), "cpu"), sample, 4)
    for rule in (SelectSettings(method=name) for name in get_args(Rule) if name != "random"):
        here, there = (select(sample, candidates.to(place), rule, 1)[1] for place in ("cpu", device))
        error = np.abs(np.subtract(here, there)).max()
        yield Row(f"{rule.method}: scores", f"{error:.0e}", f"{SCORE_ERROR:.0e}", error <= SCORE_ERROR)


def first_losses(build_fit: Callable[[], Method], device: str) -> dict[str, float]:
    """Of one whole training step."""
    torch.manual_seed(0)
    method, rng = build_fit().to(device), np.random.default_rng(0)
    updates = [Update(phase) for phase in method.phases()]
    method.start(rng)
    batch = batch_on(device, method.batch(0, rng))
    return {name: loss.item() for update in updates for name, loss in update(batch, 0).items()}


def training_checks(samples: list[Sample], width: int, device: str) -> Iterator[Row]:
    # UNIT adds noise to its codes, so none of its terms could be compared.
    fits = {
        settings.preset: partial(build_method, settings, samples, samples)
        for settings in translators(width)
        if settings.preset != "unit"
    }
    categories = [Category(id, name, isthing=True) for id, name in samples[0].names.items()]
    segmenter = DetectorSettings(preset="segmenter", steps=2, batch=2, pretrained=False)
    fits["segmenter"] = partial(detector_method, segmenter, categories, samples)
    for name, build_fit in fits.items():
        here, there = (first_losses(build_fit, place) for place in ("cpu", device))
        terms = here.keys() - RANDOM_TERMS.get(name, set())
        error = sum(abs(here[term] - there[term]) for term in terms) / sum(abs(here[term]) for term in terms)
        is_sound = error <= LOSS_ERROR and np.isfinite(list(there.values())).all()
        yield Row(f"{name}: first losses", f"{error:.1%}", f"{LOSS_ERROR:.0%}", is_sound)


def checks(frames: list[Frame], width: int, device: str) -> Iterator[Row]:
    samples = [frame.decode() for frame in frames]
    yield from pixel_checks(samples[0], width, device)
    yield from score_checks(samples[0], device)
    yield from training_checks(samples, width, device)


def make_image(translator: Translator, rule: Rule, frame: Frame) -> bytes:
    """Decode, 20 styles, select, encode. It ends on the CPU, so no clock has to wait for the device."""
    (variant,) = translate(frame.decode(), translator, STYLES, SelectSettings(method=rule), 0)
    return encode_png(variant.image)


def per_second(work: Callable[[Frame], object], frames: list[Frame], seconds: float) -> float:
    start, done = time.perf_counter(), 0
    while not done or time.perf_counter() - start < seconds:
        work(frames[done % len(frames)])
        done += 1
    return done / (time.perf_counter() - start)


def add_fast_rate(
    options: argparse.Namespace, frames: list[Frame], ready: Barrier, total: Synchronized
) -> None:
    """One of the workers that share the device, as a run's do."""
    try:
        use_threads(1)
        work = partial(make_image, build(FastSettings(), options.device), "varied")
        per_second(work, frames, options.seconds / 5)
    except BaseException:
        ready.abort()
        raise
    ready.wait()
    rate = per_second(work, frames, options.seconds)
    with total.get_lock():
        total.value += rate


def fast_speed(options: argparse.Namespace, frames: list[Frame], workers: int) -> Row:
    os.environ.update(WORKER_SETTINGS | {"OMP_NUM_THREADS": "1"})
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["benchmarks.gpu"])
    shared = options, frames, processes.Barrier(workers), (total := processes.Value("d"))
    pool = [processes.Process(target=add_fast_rate, args=shared, daemon=True) for _ in range(workers)]
    for worker in pool:
        worker.start()
    for worker in pool:
        worker.join()
        if worker.exitcode:
            sys.exit("a worker failed; if the GPU ran out of memory, lower --workers")
    rate = total.value
    return Row(f"fast: {workers} worker(s)", f"{rate:.1f} images/s", str(TARGET_RATE), rate >= TARGET_RATE)


def munit_rows(options: argparse.Namespace, frames: list[Frame]) -> tuple[Row, Row]:
    """Its agreement with the published pipeline, and its gain over that, with one worker each."""
    translator, sample = build(EdgeMunitSettings(width=options.width), options.device), frames[0].decode()
    styles = torch.from_numpy(draw_styles(0, sample.source_id, STYLES.sample, translator.style_size))
    baseline, product = Baseline(translator.state_dict()), partial(make_image, translator, "log_fsim")
    published = baseline.run(frames[0].file, styles)[1]
    agreement = psnr_row(
        "edge_munit: pixels, as published", paint(translator, sample, len(styles)), published
    )
    product(frames[0])
    rate = per_second(product, frames, options.seconds)
    gain = rate / per_second(lambda frame: baseline.run(frame.file, styles), frames, options.seconds)
    name = f"edge_munit: {rate:.1f} images/s"
    return agreement, Row(name, f"{gain:.1f}x", f"{TARGET_GAIN}x", gain >= TARGET_GAIN)


def show(row: Row, failure: str) -> bool:
    print(f"{row.name:36}{row.result:>16}{row.target:>8}  {'ok' if row.met else failure}", flush=True)
    return bool(row.met)


def main() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--size", type=int, nargs=2, default=(640, 480), metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--width", type=int, default=64, help="the channels of the networks' first layers")
    parser.add_argument("--workers", type=int, default=min(cores, 16), help="processes that share the device")
    parser.add_argument("--seconds", type=float, default=10, help="for each timing")
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no GPU; `--device cpu --size 64 48 --width 4` tries the script without one")

    hardware = torch.cuda.get_device_name() if options.device == "cuda" else "the CPU"
    print(f"torch {torch.__version__} on {hardware}, {cores} cores, {options.size[0]}x{options.size[1]}")
    print(f"The published pipeline scores each pair with {'piq' if HAS_PIQ else 'the FSIM of this package'}.")
    frames = load_frames(None, tuple(options.size))
    agreed = [show(row, "DIFFERS") for row in checks(frames, options.width, options.device)]

    use_threads(1)
    agreement, gain = munit_rows(options, frames)
    agreed.append(show(agreement, "DIFFERS"))
    torch.cuda.empty_cache()
    rates = (fast_speed(options, frames, workers) for workers in sorted({1, options.workers}))
    for row in itertools.chain([gain], rates):
        show(row, "missed")
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
