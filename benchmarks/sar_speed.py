"""The `sar_fast` translator, from 8-bit pixels to 8-bit pixels, against the published generator alone."""

from functools import partial

import numpy as np
import torch

from benchmarks.cyclegan_baseline import plain_generator
from benchmarks.cyclegan_speed import compare
from factory.models.cyclegan import Generator
from factory.models.pixels import to_network
from factory.sample import Sample
from factory.sar.translators import SarFast
from factory.settings.gan import MsCycleGanSettings
from factory.settings.sar import SarFastSettings
from factory.threads import use_threads


def main() -> None:
    use_threads(1)
    size = MsCycleGanSettings.width, MsCycleGanSettings.blocks
    ours, theirs = SarFast(SarFastSettings()).eval(), plain_generator(Generator(*size), *size)
    for side, rounds in ((256, 8), (512, 4)):
        chip = Sample("noise", np.random.default_rng(0).integers(256, size=(side, side), dtype=np.uint8))
        baseline = partial(theirs, to_network(chip.image).contiguous())
        with torch.inference_mode():
            compare(f"{side}x{side}", rounds, partial(ours.variants, chip, 1, 0), float32=baseline)


if __name__ == "__main__":
    main()
