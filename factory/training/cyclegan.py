"""The fit of CycleGAN."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import l1_loss

from factory.models.cyclegan import Generator
from factory.models.discriminator import patchgan_critic
from factory.sample import Sample
from factory.settings.gan import CycleGanSettings
from factory.training.adversarial import DOMAINS, TARGET, AdversarialMethod
from factory.translators.gan import CycleGan

HISTORY_IMAGES = 50


class History:
    """Earlier fakes, which keep a discriminator from forgetting. A resumed fit collects them anew."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.batches: list[Tensor] = []

    def exchange(self, fakes: Tensor) -> Tensor:
        if len(self.batches) < self.capacity:
            self.batches.append(fakes)
        elif torch.rand(()) < 0.5:
            slot = int(torch.randint(self.capacity, ()))
            fakes, self.batches[slot] = self.batches[slot], fakes
        return fakes


class CycleGanMethod(AdversarialMethod):
    def __init__(
        self, settings: CycleGanSettings, source: Sequence[Sample], target: Sequence[Sample]
    ) -> None:
        self.into = [Generator(settings.width, settings.blocks) for _ in DOMAINS]
        super().__init__(settings, source, target, nn.ModuleList(self.into), patchgan_critic)
        self.histories = [History(math.ceil(HISTORY_IMAGES / settings.batch)) for _ in DOMAINS]
        # CycleGAN averages over the discriminator's scales, where MUNIT sums.
        self.loss_weights["adversarial"] /= settings.scales
        self.discriminator_weight = 0.5 / settings.scales

    def translate(self, images: Tensor, home: int, away: int) -> tuple[Tensor, dict[str, Tensor]]:
        fake = self.into[away](images)
        terms = {"cycle": l1_loss(self.into[home](fake), images)}
        if self.loss_weights["identity"]:
            terms["identity"] = l1_loss(self.into[home](images), images)
        return fake, terms

    def fakes_to_judge(self, fakes: list[Tensor]) -> list[Tensor]:
        return [history.exchange(batch) for history, batch in zip(self.histories, fakes, strict=True)]

    def rate(self, step: int) -> float:
        return min(1.0, 2 * (1 - step / self.steps))

    def finish(self, rng: np.random.Generator) -> CycleGan:
        translator = CycleGan(self.settings)
        translator.generator = self.into[TARGET]
        return translator
