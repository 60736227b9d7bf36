"""How far each stage of the main path is from one core's limit, at 640x480: python -m benchmarks.limits

A stage's floor is the longer of its arithmetic at the rate of a large convolution, and of reading its input
and writing its output once at the rate of a large copy. Only matrix products, convolutions and Fourier
transforms count as arithmetic, so no program could reach the floor of a stage that mostly does other work.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import torch
from threadpoolctl import threadpool_limits
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.frames import load_frames
from benchmarks.main_path import STYLES, build
from benchmarks.timing import race
from factory.commands.result import columns
from factory.imaging import encode_png
from factory.metrics.log_gabor import ORIENTATIONS, WAVELENGTHS
from factory.models.munit_inference import quickest_dtype
from factory.models.rearranged import packed
from factory.settings.selection import SelectSettings
from factory.stages.select import select
from factory.thermal.scene import describe
from factory.threads import use_threads

CPU = torch.device("cpu")


class Stage(NamedTuple):
    name: str
    work: Callable[[], object]
    traffic: int  # bytes
    operations: float = 0
    dtype: torch.dtype = torch.float32


def counted(work: Callable[[], object]) -> int:
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


def stages() -> Iterator[Stage]:
    frame = load_frames(None, (640, 480))[0]
    sample = frame.decode()
    yield Stage("decode", frame.decode, len(frame.file) + sample.image.nbytes)
    maps = describe(sample, CPU).surfaces.nbytes
    yield Stage("describe the scene", partial(describe, sample, CPU), sample.image.nbytes + maps)

    fast = build("fast")
    paint, styles = fast.encode(sample), torch.randn(STYLES.sample, fast.style_size)
    many, one = partial(paint, styles, 2), partial(paint, styles[:1], 1)
    previews, image = many(), one()[0].numpy()
    yield Stage("paint 20 previews", many, maps + previews.nbytes, counted(many))
    pixels, transforms = previews[0].numel(), (1 + len(previews)) * (1 + ORIENTATIONS * len(WAVELENGTHS))
    choose = partial(select, sample, previews, SelectSettings(), 1)
    yield Stage("score and select", choose, previews.nbytes, transforms * 5 * pixels * math.log2(pixels))
    yield Stage("paint the kept one", one, maps + image.nbytes, counted(one))
    yield Stage("encode", partial(encode_png, image), image.nbytes + len(encode_png(image)))

    munit = build("edge_munit")
    encode = partial(munit.encode, sample)
    yield Stage("edge_munit: encode", encode, sample.image.nbytes, counted(encode))
    decode = partial(encode(), torch.randn(1, munit.style_size), 1)
    yield Stage("edge_munit: one style", decode, image.nbytes, counted(decode), quickest_dtype(CPU))


def seconds(work: Callable[[], object]) -> float:
    work()
    return race(5, work)[0]


@torch.inference_mode()
def main() -> None:
    use_threads(1)
    threadpool_limits(1)
    large, copy = torch.ones(2, 2**26)
    bandwidth = 2 * large.nbytes / seconds(partial(copy.copy_, large))
    rates = {}
    for dtype in {torch.float32, quickest_dtype(CPU)}:
        shapes = (1, 256, 128, 128), (256, 256, 3, 3)
        convolve = partial(torch.conv2d, *(packed(torch.randn(shape), dtype) for shape in shapes))
        rates[dtype] = counted(convolve) / seconds(convolve)
        print(f"{dtype}: {rates[dtype] / 1e9:.0f} GFLOP/s")
    print(f"memory: {bandwidth / 1e9:.0f} GB/s")

    table = [("stage", "ms", "floor", "set by", "times the floor")]
    for stage in stages():
        taken = seconds(stage.work)
        floors = {"arithmetic": stage.operations / rates[stage.dtype], "memory": stage.traffic / bandwidth}
        bound, floor = max(floors.items(), key=lambda pair: pair[1])
        table.append((stage.name, f"{taken * 1e3:.1f}", f"{floor * 1e3:.2f}", bound, f"{taken / floor:.1f}"))
    print(columns(table))


if __name__ == "__main__":
    main()
