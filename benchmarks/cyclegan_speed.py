"""CycleGAN and its SSIM loss on one thread, each beside its baseline. `--narrow`: width 16, 128 pixels."""

import sys
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pytorch_msssim
import torch
from torchmetrics.functional.image import structural_similarity_index_measure

from benchmarks.cyclegan_baseline import PlainTraining
from benchmarks.timing import Row, gain_row, print_table, race
from factory.losses.ssim import ssim_loss
from factory.sample import Sample
from factory.settings.gan import CycleGanSettings
from factory.threads import use_threads
from factory.training.cyclegan import CycleGanMethod
from factory.training.loop import Update

WINDOWS = {(11, 1.5): 0.5, (21, 3.0): 0.5}  # the libraries take no even window


def time_networks(width: int, side: int, rounds: int) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    frames = [Sample("noise", rng.integers(256, size=(side, side, 3), dtype=np.uint8))]
    method = CycleGanMethod(CycleGanSettings(width=width, crop=(side, side)), frames, frames)
    plain, batch = PlainTraining(method), method.batch(0, rng)
    ours, theirs = (partial(networks.into[0], batch["real"][1]) for networks in (method, plain))
    with torch.no_grad():
        times = race(3 * rounds, ours, theirs)
    yield gain_row("inference", *times)
    updates = [Update(phase) for phase in method.phases()]
    times = race(rounds, lambda: [update(batch, 0) for update in updates], lambda: plain.step(batch["real"]))
    yield gain_row("training step", *times)


def time_loss(side: int) -> Row:
    references = torch.rand(1, 3, side, side)
    images = (0.8 * references + 0.2 * torch.rand_like(references)).requires_grad_()

    def with_library(measure: Callable[[int, float], torch.Tensor]) -> None:
        torch.stack([weight * (1 - measure(*window)) for window, weight in WINDOWS.items()]).sum().backward()

    ours, *libraries = race(
        10,
        lambda: ssim_loss(2 * images - 1, 2 * references - 1, WINDOWS).backward(),
        lambda: with_library(
            lambda size, sigma: pytorch_msssim.ssim(images, references, 1, win_size=size, win_sigma=sigma)
        ),
        lambda: with_library(
            lambda size, sigma: torch.as_tensor(
                structural_similarity_index_measure(images, references, True, sigma, size, data_range=1.0)
            )
        ),
    )
    best, library = min(zip(libraries, ("pytorch-msssim", "torchmetrics"), strict=True))
    return gain_row("SSIM loss, forward and backward", ours, best, peer=library)


if __name__ == "__main__":
    use_threads(1)
    width, side, rounds = (16, 128, 10) if "--narrow" in sys.argv else (64, 256, 2)
    print_table([*time_networks(width, side, rounds), time_loss(side)])
