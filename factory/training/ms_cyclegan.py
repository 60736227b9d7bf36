"""The fit of MS-CycleGAN, from unpaired SAR and optical images or from registered pairs."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import l1_loss

from factory.sample import Sample
from factory.sar.pairs import Pairs
from factory.sar.translators import MsCycleGan
from factory.settings.gan import MsCycleGanSettings
from factory.training.adversarial import TARGET, Translation
from factory.training.cyclegan import CycleMethod
from factory.training.method import Batch


class MsCycleGanMethod(CycleMethod):
    steady_share = 90 / 200
    curves_by_direction = True

    def __init__(
        self, settings: MsCycleGanSettings, source: Sequence[Sample], target: Sequence[Sample]
    ) -> None:
        super().__init__(settings, source, target)
        self.pairs = Pairs(source, target) if settings.paired else None

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        if self.pairs is None:
            return super().batch(step, rng)
        indices = rng.integers(len(self.pairs), size=self.settings.batch).tolist()
        sides = zip(*(self.pairs[index] for index in indices), strict=True)
        seed = rng.integers(2**63)  # one for both sides, so that their windows stay registered
        return {"real": [self.windows(images, np.random.default_rng(seed)) for images in sides]}

    def translations(self, real: list[torch.Tensor]) -> list[Translation]:
        translations = super().translations(real)
        if self.pairs is not None:
            for (fake, terms), truth in zip(translations, real, strict=True):
                terms["supervised"] = l1_loss(fake, truth)
        return translations

    def finish(self, rng: np.random.Generator) -> MsCycleGan:
        translator = MsCycleGan(self.settings)
        translator.generator = self.into[TARGET]
        return translator
