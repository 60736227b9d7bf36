"""The fit of MS-CycleGAN, from unpaired SAR and optical images or from registered pairs."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor
from torch.nn.functional import l1_loss

from factory.sample import Sample
from factory.sar.pairs import Pairs
from factory.sar.translators import MsCycleGan
from factory.sar.windows import Windows
from factory.settings.gan import MsCycleGanSettings
from factory.training.adversarial import TARGET, Translation
from factory.training.cyclegan import CycleGanMethod
from factory.training.method import Batch


class MsCycleGanMethod(CycleGanMethod):
    translator_type = MsCycleGan
    steady_share = 90 / 200
    curves_by_direction = True

    def __init__(
        self, settings: MsCycleGanSettings, source: Sequence[Sample], target: Sequence[Sample]
    ) -> None:
        super().__init__(settings, source, target)
        if settings.paired:
            pairs = Pairs(source, target)
            pairs.require_pixels(sum(weights.numel() for weights in self.into[TARGET].parameters()))
            self.sides = [Windows.of_pairs(pairs)]
        else:
            self.sides = [Windows.of_radar(source), Windows.of_optical(target)]

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        shape, count = self.settings.crop[::-1], self.settings.batch
        drawn = [[side.draw(shape, rng) for _ in range(count)] for side in self.sides]
        if not self.settings.paired:
            return {"real": [self.windows(images, rng) for images in drawn]}
        seed = rng.integers(2**63)  # so that both images of a pair are cut and mirrored alike
        halves = ([pair[..., channels] for pair in drawn[0]] for channels in np.s_[:1, 1:])
        return {"real": [self.windows(images, np.random.default_rng(seed)) for images in halves]}

    def translations(self, real: list[Tensor]) -> list[Translation]:
        translations = super().translations(real)
        if self.settings.paired:
            for (fake, terms), truth in zip(translations, real, strict=True):
                terms["supervised"] = l1_loss(fake, truth)
        return translations
