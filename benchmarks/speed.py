"""The product's speed against the published pipeline, side by side on the same cores, and its memory.

Each time is the wall-clock mean after a warm-up. `edge_munit` and the baseline share full-size random
weights, since their time does not depend on the values.
"""

import argparse
import itertools
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple, TypeVar

import cv2
import torch

from benchmarks.baseline import HAS_PIQ, Baseline, pair_fsim
from benchmarks.frames import Frame, load_frames
from factory.imaging import encode_png, to_gray
from factory.metrics.fsim import fsim
from factory.presets import load_translator
from factory.settings.fast import FastSettings
from factory.settings.gan import EdgeMunitSettings
from factory.settings.selection import SelectSettings, StyleSettings
from factory.stages.select import select
from factory.stages.translate import draw_styles, translate
from factory.storage import locate
from factory.threads import use_threads
from factory.translators.base import Translator
from factory.weights import read_description

Input = TypeVar("Input")

SEED = 0
STYLES = StyleSettings(sample=20, keep=1)
RULES = {"fast": SelectSettings(), "edge_munit": SelectSettings(method="log_fsim")}
LEAST_SECONDS = 2.0
FAST_TARGETS = {"256x256": 40, "640x480": 100}
MUNIT_TARGET, FSIM_TARGET, PSNR_TARGET, GIGABYTES_TARGET = 3, 6, 40, 1.5


class Row(NamedTuple):
    name: str
    result: str
    target: str
    met: bool
    detail: str = ""


def ratio_row(name: str, baseline: float, product: float, target: int) -> Row:
    ratio = baseline / product
    detail = f"{product * 1000:,.1f} ms against {baseline * 1000:,.1f} ms"
    return Row(name, f"{ratio:.1f}x", f"{target}x", ratio >= target, detail)


def seconds_each(work: Callable[[Input], object], inputs: Sequence[Input]) -> float:
    """Go through all the inputs, again and again if that is quick. `work` must wait for its device."""
    start = time.perf_counter()
    rounds = 0
    while not rounds or time.perf_counter() - start < LEAST_SECONDS:
        for item in inputs:
            work(item)
        rounds += 1
    return (time.perf_counter() - start) / (rounds * len(inputs))


def build(preset: str, options: argparse.Namespace) -> Translator:
    torch.manual_seed(SEED)
    if preset == "edge_munit":
        translator = load_translator(EdgeMunitSettings())
    elif options.weights:
        file = locate(options.weights)
        translator = load_translator(FastSettings(**read_description(file)["translator"]), file)
    else:
        translator = load_translator(FastSettings())
    return translator.to(options.device)


def make_image(translator: Translator, rule: SelectSettings, frame: Frame) -> bytes:
    """The product's work on one image: decode, 20 styles, select, encode."""
    (variant,) = translate(frame.decode(), translator, STYLES, rule, SEED)
    return encode_png(variant.image)


def speed_rows(size: str, options: argparse.Namespace) -> Iterator[Row]:
    width, height = map(int, size.split("x"))
    frames = load_frames(options.images, (width, height))
    frame, sample = frames[0], frames[0].decode()
    fast, munit = build("fast", options), build("edge_munit", options)
    styles = torch.from_numpy(draw_styles(SEED, sample.source_id, STYLES.sample, munit.style_size))

    baseline, runs = Baseline(munit.state_dict()), []
    baseline.run(frame.file, styles[:1])
    baseline_seconds = seconds_each(lambda file: runs.append(baseline.run(file, styles)), [frame.file])

    work = partial(make_image, fast, RULES["fast"])
    work(frame)
    yield ratio_row(f"fast, {size}", baseline_seconds, seconds_each(work, frames), FAST_TARGETS[size])

    painted = munit.encode(sample)(styles, 1)
    source = torch.from_numpy(to_gray(sample.image)).to(options.device)
    yield fsim_row(f"FSIM, 1 against 20, {size}", source.float(), painted.float())

    work = partial(make_image, munit, RULES["edge_munit"])
    select(sample, painted, RULES["edge_munit"], STYLES.keep)  # the rest of its warm-up
    yield ratio_row(f"edge_munit, {size}", baseline_seconds, seconds_each(work, [frame]), MUNIT_TARGET)
    psnr = min(map(cv2.PSNR, painted.cpu().numpy(), runs[0][1]))
    yield Row(
        f"edge_munit PSNR, {size}",
        f"{psnr:.1f} dB",
        f"{PSNR_TARGET} dB",
        psnr >= PSNR_TARGET,
        "the worst of 20",
    )


def fsim_row(name: str, source: torch.Tensor, candidates: torch.Tensor) -> Row:
    def by_pair(images: torch.Tensor) -> list[float]:
        return [pair_fsim(source, image) for image in images]

    def together(images: torch.Tensor) -> list[float]:
        return fsim(source, images).tolist()

    difference = max(abs(a - b) for a, b in zip(by_pair(candidates), together(candidates), strict=True))
    row = ratio_row(
        name, seconds_each(by_pair, [candidates]), seconds_each(together, [candidates]), FSIM_TARGET
    )
    return row._replace(detail=f"{row.detail}; scores within {difference:.0e}")


def peak_gigabytes(preset: str, options: argparse.Namespace) -> float:
    use_threads(options.threads)
    translator = build(preset, options)
    for frame in load_frames(options.images, (640, 480))[: None if preset == "fast" else 2]:
        make_image(translator, RULES[preset], frame)
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit / 1e9


def memory_rows(options: argparse.Namespace) -> Iterator[Row]:
    for preset in RULES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            peak = fresh.submit(peak_gigabytes, preset, options).result()
        name, met = f"{preset} memory, 640x480", peak < GIGABYTES_TARGET
        yield Row(
            name, f"{peak:.2f} GB", f"{GIGABYTES_TARGET} GB", met, "a fresh process's peak resident size"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", help="a labelled source to take frames from, instead of drawing them")
    parser.add_argument("--weights", help="a fitted `fast` translator, instead of the physical prior")
    parser.add_argument("--sizes", nargs="+", choices=FAST_TARGETS, default=list(FAST_TARGETS))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    options = parser.parse_args()
    use_threads(options.threads)

    hardware = (
        torch.cuda.get_device_name() if options.device == "cuda" else torch.backends.cpu.get_cpu_capability()
    )
    print(f"torch {torch.__version__} on {options.device} ({hardware}), {options.threads} thread(s)")
    if not HAS_PIQ:
        print("piq is not installed: the baseline uses the product's FSIM per pair, which lowers the ratios")
    # The targets are for a CPU.
    print(f"{'':28}{'measured':>10}{'target' if options.device == 'cpu' else '':>9}", flush=True)
    # Memory comes first, since a child's peak starts at its parent's.
    for row in itertools.chain(memory_rows(options), *(speed_rows(size, options) for size in options.sizes)):
        target = f"{row.target:>9}  {'met' if row.met else 'MISSED':8}" if options.device == "cpu" else "  "
        print(f"{row.name:28}{row.result:>10}{target}{row.detail}", flush=True)


if __name__ == "__main__":
    main()
