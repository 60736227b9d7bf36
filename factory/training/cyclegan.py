"""The fit of CycleGAN, plain and with a multi-window SSIM loss."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import l1_loss

from factory.losses.ssim import ssim_loss
from factory.models.cyclegan import Generator
from factory.models.discriminator import patchgan_critic
from factory.models.pixels import before_and_after, stretch_contrast
from factory.sample import Sample
from factory.settings.gan import CycleGanSettings, MsCycleGanSettings, SsimCycleGanSettings
from factory.training.adversarial import DOMAINS, SOURCE, TARGET, AdversarialMethod, Terms, Translation
from factory.training.method import Batch
from factory.translators.gan import CycleGan, SsimCycleGan

HISTORY_IMAGES = 50
SNAPSHOT_IMAGES = 4
SIGMA = 1.5  # of the 11x11 window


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
    """Two generators that undo each other."""

    translator_type: type[Any] = CycleGan  # it has a `generator`
    steady_share = 0.5  # of the steps, after which the learning rate falls linearly to zero

    def __init__(
        self,
        settings: CycleGanSettings | MsCycleGanSettings,
        source: Sequence[Sample],
        target: Sequence[Sample],
    ) -> None:
        self.into = [Generator(settings.width, settings.blocks) for _ in DOMAINS]
        super().__init__(settings, source, target, nn.ModuleList(self.into), patchgan_critic)
        self.histories = [History(math.ceil(HISTORY_IMAGES / settings.batch)) for _ in DOMAINS]
        # CycleGAN averages over the discriminator's scales, where MUNIT sums.
        self.loss_weights["adversarial"] /= settings.scales
        self.loss_weights["discriminator"] = 0.5 / settings.scales

    def translations(self, real: list[Tensor]) -> list[Translation]:
        source, target = real
        own_source, own_target = ([source], [target]) if self.loss_weights.get("identity") else ([], [])
        fake_source, *same_source = _in_one_pass(self.into[SOURCE], target, *own_source)
        fake_target, cycled_target, *same_target = _in_one_pass(
            self.into[TARGET], source, fake_source, *own_target
        )
        cycled_source = self.into[SOURCE](fake_target)
        return [
            (fake_source, self.terms(target, cycled_target, *same_target)),
            (fake_target, self.terms(source, cycled_source, *same_source)),
        ]

    def terms(self, images: Tensor, cycled: Tensor, same: Tensor | None = None) -> Terms:
        """`cycled` went there and back; `same` went through the generator into the images' own domain."""
        terms = {"cycle": l1_loss(cycled, images)}
        return terms if same is None else terms | {"identity": l1_loss(same, images)}

    def fakes_to_judge(self, fakes: list[Tensor]) -> list[Tensor]:
        return [history.exchange(batch) for history, batch in zip(self.histories, fakes, strict=True)]

    def rate(self, step: int) -> float:
        return min(1.0, (1 - step / self.steps) / (1 - self.steady_share))

    def snapshot(self) -> NDArray[np.uint8]:
        """A row of source windows above their translations."""
        count = len(self.samples[SOURCE])
        indices = np.linspace(0, count - 1, min(count, SNAPSHOT_IMAGES), dtype=int).tolist()
        inputs = self.windows([self.image(SOURCE, index) for index in indices], np.random.default_rng(0))
        outputs = self.into[TARGET](inputs.to(next(self.parameters()).device)).cpu()
        return before_and_after(inputs, outputs)

    def finish(self, rng: np.random.Generator) -> Any:
        translator = self.translator_type(self.settings)
        translator.generator = self.into[TARGET]
        return translator


def _in_one_pass(generator: Generator, *batches: Tensor) -> Sequence[Tensor]:
    """The same as a pass each, since every norm is per image, but in fewer and larger calls."""
    if len({batch.shape for batch in batches}) > 1:
        return [generator(batch) for batch in batches]
    return generator(torch.cat(batches)).chunk(len(batches))


class SsimCycleGanMethod(CycleGanMethod):
    translator_type = SsimCycleGan
    curves_by_direction = True

    def __init__(
        self, settings: SsimCycleGanSettings, source: Sequence[Sample], target: Sequence[Sample]
    ) -> None:
        super().__init__(settings, source, target)
        wide_sigma = SIGMA if settings.literal_sigma else 2 * SIGMA
        weights = {(11, SIGMA): settings.window_11, (22, wide_sigma): settings.window_22}
        self.ssim_weights = {window: weight for window, weight in weights.items() if weight}

    def image(self, domain: int, index: int) -> NDArray[np.uint8]:
        image = super().image(domain, index)
        return stretch_contrast(image, self.settings.stretch) if domain == SOURCE else image

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        real = super().batch(step, rng)["real"]
        return {"real": [windows.rot90(int(rng.integers(4)), (2, 3)) for windows in real]}

    def terms(self, images: Tensor, cycled: Tensor, same: Tensor | None = None) -> Terms:
        terms = super().terms(images, cycled, same)
        if self.loss_weights["ssim"] and self.ssim_weights:
            terms["ssim"] = ssim_loss(cycled, images, self.ssim_weights)
        return terms
