"""The fit of MS-CycleGAN, from unpaired SAR and optical images or from registered pairs."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import l1_loss, max_pool2d

from factory.sample import Sample
from factory.sar.pairs import Pairs
from factory.sar.translators import MsCycleGan
from factory.settings.gan import MsCycleGanSettings
from factory.training.adversarial import DOMAINS, Translation
from factory.training.cyclegan import CycleGanMethod
from factory.training.method import Batch

DRAWS = 20  # tries at windows that have data everywhere
BLOCK = 8  # the side of a square that, if all black, is not just dark speckle
BLACK = -0.995  # between the two lowest levels


class MsCycleGanMethod(CycleGanMethod):
    translator_type = MsCycleGan
    steady_share = 90 / 200
    curves_by_direction = True

    def __init__(
        self, settings: MsCycleGanSettings, source: Sequence[Sample], target: Sequence[Sample]
    ) -> None:
        super().__init__(settings, source, target)
        self.pairs = Pairs(source, target) if settings.paired else None

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        if self.pairs is None:
            return {"real": [_with_most_data(partial(self.drawn, domain, rng)) for domain in DOMAINS]}
        return {"real": list(_with_most_data(partial(self._registered, self.pairs, rng)).chunk(2))}

    def _registered(self, pairs: Pairs, rng: np.random.Generator) -> Tensor:
        """Windows of SAR images, followed by the same windows of their optical images."""
        indices = rng.integers(len(pairs), size=self.settings.batch).tolist()
        sides = zip(*(pairs[index] for index in indices), strict=True)
        seed = rng.integers(2**63)
        return torch.cat([self.windows(images, np.random.default_rng(seed)) for images in sides])

    def translations(self, real: list[Tensor]) -> list[Translation]:
        translations = super().translations(real)
        if self.pairs is not None:
            for (fake, terms), truth in zip(translations, real, strict=True):
                terms["supervised"] = l1_loss(fake, truth)
        return translations


def _with_most_data(draw: Callable[[], Tensor]) -> Tensor:
    """Scenes are black where they have no data, which a discriminator must not take for ground."""
    tries = []
    for _ in range(DRAWS):
        windows = draw()
        black_blocks = int((max_pool2d(windows, BLOCK).amax(1) < BLACK).sum())
        if not black_blocks:
            return windows
        tries.append((black_blocks, windows))
    return min(tries, key=itemgetter(0))[1]
