"""The `sar_fast` translator, from 8-bit pixels to 8-bit pixels, against the published generator alone."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

from benchmarks.cyclegan_baseline import plain_generator
from benchmarks.timing import Row, gain_row, print_table, race
from factory.models.cyclegan import Generator
from factory.models.pixels import to_network
from factory.sample import Sample
from factory.sar.translators import SarFast
from factory.settings.gan import MsCycleGanSettings
from factory.settings.sar import SarFastSettings
from factory.threads import use_threads


def rows() -> Iterator[Row]:
    size = MsCycleGanSettings.width, MsCycleGanSettings.blocks
    ours, theirs = SarFast(SarFastSettings()).eval(), plain_generator(Generator(*size), *size)
    for side, rounds in ((256, 8), (512, 4)):
        chip = Sample("noise", np.random.default_rng(0).integers(256, size=(side, side), dtype=np.uint8))
        baseline = partial(theirs, to_network(chip.image).contiguous())
        with torch.inference_mode():
            times = race(rounds, partial(ours.variants, chip, 1, 0), baseline)
        yield gain_row(f"{side}x{side}", *times, target=20)


if __name__ == "__main__":
    use_threads(1)
    print_table(rows())
