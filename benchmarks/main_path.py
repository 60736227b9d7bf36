"""The work on one image, and one training step, beside the published pipeline on the same thread.

`edge_munit` and the baseline share full-size random weights, since their time does not depend on the values.
"""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import cv2
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from benchmarks.baseline import Baseline, pair_fsim
from benchmarks.frames import Frame, load_frames
from benchmarks.munit_baseline import PlainMunitTraining
from benchmarks.timing import Row, gain_row, peak_gigabytes, race
from factory.imaging import encode_png, to_gray
from factory.metrics.fsim import fsim
from factory.presets import load_translator
from factory.settings.fast import FastSettings
from factory.settings.gan import EdgeMunitSettings
from factory.settings.selection import SelectSettings, StyleSettings
from factory.stages.translate import draw_styles, translate
from factory.threads import use_threads
from factory.training.loop import Update
from factory.training.munit import EdgeMunitMethod
from factory.translators.base import Translator

STYLES = StyleSettings(sample=20, keep=1)
PRESETS = {
    "fast": (FastSettings(), SelectSettings()),
    "edge_munit": (EdgeMunitSettings(), SelectSettings(method="log_fsim")),
}
FAST_TARGETS = {(256, 256): 75, (640, 480): 200}


def build(preset: str) -> Translator:
    torch.manual_seed(0)
    return load_translator(PRESETS[preset][0])


def make_images(preset: str, translator: Translator, frames: list[Frame]) -> None:
    """Decode, 20 styles, select, encode."""
    for frame in frames:
        (variant,) = translate(frame.decode(), translator, STYLES, PRESETS[preset][1], 0)
        encode_png(variant.image)


def generation_rows(images: str | None, size: tuple[int, int]) -> Iterator[Row]:
    frames, label = load_frames(images, size), "{}x{}".format(*size)
    sample, munit = frames[0].decode(), build("edge_munit")
    styles = torch.from_numpy(draw_styles(0, sample.source_id, STYLES.sample, munit.style_size))
    baseline, runs = Baseline(munit.state_dict()), []
    baseline.run(frames[0].file, styles[:1])
    painted = munit.encode(sample)(styles, 1)
    published, ours = race(
        1,
        lambda: runs.append(baseline.run(frames[0].file, styles)),
        partial(make_images, "edge_munit", munit, frames[:1]),
    )
    (fast,) = race(3, partial(make_images, "fast", build("fast"), frames))
    yield gain_row(f"`fast`, {label}", fast / len(frames), published, FAST_TARGETS[size])

    psnr = min(map(cv2.PSNR, painted.numpy(), runs[0][1], strict=True))
    row = gain_row(f"`edge_munit`, {label}; its worst candidate has {psnr:.0f} dB", ours, published, 4)
    yield row._replace(target="4x at 40 dB", met=row.met and psnr >= 40)

    source, candidates = torch.from_numpy(to_gray(sample.image)).float(), painted.float()
    together, by_pair = race(
        3, lambda: fsim(source, candidates), lambda: [pair_fsim(source, each) for each in candidates]
    )
    yield gain_row(f"FSIM, one against 20, {label}", together, by_pair, 10, "piq")


def training_row(images: str | None) -> Row:
    samples = [frame.decode() for frame in load_frames(images, (256, 256))]
    method = EdgeMunitMethod(EdgeMunitSettings(), samples, samples)
    plain, batch = PlainMunitTraining(method), method.batch(0, np.random.default_rng(0))
    updates = [Update(phase) for phase in method.phases()]
    times = race(2, lambda: [update(batch, 0) for update in updates], lambda: plain.step(batch["real"]))
    return gain_row("`edge_munit`, a training step at 256x256", *times)


def peak_of(preset: str, images: str | None) -> float:
    use_threads(1)
    make_images(preset, build(preset), load_frames(images, (640, 480))[: None if preset == "fast" else 1])
    return peak_gigabytes()


def rows(images: str | None, small_only: bool = False) -> Iterator[Row]:
    for preset in PRESETS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            peak = fresh.submit(peak_of, preset, images).result()
        yield Row(f"`{preset}`, peak memory at 640x480", f"{peak:.2f} GB", target="1.5 GB", met=peak < 1.5)
    use_threads(1)
    threadpool_limits(1)  # as in a worker; the spinning of idle BLAS threads would count as work
    for size in list(FAST_TARGETS)[: 1 if small_only else None]:
        yield from generation_rows(images, size)
    yield training_row(images)
