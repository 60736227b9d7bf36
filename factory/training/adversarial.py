"""What every fit between two unpaired domains shares: batches, discriminators and the two phases."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from factory.errors import InputError
from factory.losses.adversarial import discriminator_loss, generator_loss
from factory.models.discriminator import Discriminator
from factory.models.pixels import STRIDE, to_network
from factory.sample import Sample
from factory.settings.gan import CycleGanSettings, EdgeMunitSettings, UnitSettings
from factory.training.method import Batch, Method, Phase

SOURCE, TARGET = DOMAINS = (0, 1)


class AdversarialMethod(Method):
    """A subclass gives the losses of one direction; they are summed over both."""

    weight_decay = 0.0
    discriminator_weight = 1.0

    def __init__(
        self,
        settings: EdgeMunitSettings | UnitSettings | CycleGanSettings,
        source: Sequence[Sample],
        target: Sequence[Sample],
        generators: nn.Module,
        critic: Callable[[int], nn.Sequential],
    ) -> None:
        super().__init__()
        for name, samples in (("source", source), ("target", target)):
            if not samples:
                raise InputError(f"the {settings.preset} preset learns from images; give some in {name}.path")
        self.settings: Any = settings
        self.steps = settings.steps
        self.loss_weights = asdict(settings.loss)
        self.samples = (source, target)
        self.generators = generators
        discriminators = [Discriminator(critic, settings.width, settings.scales) for _ in DOMAINS]
        self.discriminators = nn.ModuleList(discriminators)
        self.smallest_side = discriminators[0].smallest_side

    @abstractmethod
    def translate(self, images: Tensor, home: int, away: int) -> tuple[Tensor, dict[str, Tensor]]:
        """Images of domain `home` translated to `away`, and the unweighted terms besides the adversarial."""

    @abstractmethod
    def rate(self, step: int) -> float:
        """The learning rate's factor."""

    def fakes_to_judge(self, fakes: list[Tensor]) -> list[Tensor]:
        """What each domain's discriminator trains on, given this step's translations into that domain."""
        return fakes

    def phases(self) -> list[Phase]:
        return [
            Phase(networks, self._optimiser(networks), losses, self.rate)
            for networks, losses in (
                (self.generators, self.generator_losses),
                (self.discriminators, self.discriminator_losses),
            )
        ]

    def _optimiser(self, networks: nn.Module) -> torch.optim.Adam:
        return torch.optim.Adam(
            networks.parameters(),
            self.settings.rate,
            (0.5, 0.999),
            weight_decay=self.weight_decay,
            fused=True,
        )

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        return {"real": [self._windows(samples, rng) for samples in self.samples]}

    def _windows(self, samples: Sequence[Sample], rng: np.random.Generator) -> Tensor:
        """Random windows at the images' own scale, which is the scale that they are translated at."""
        images = [
            samples[index].image for index in rng.integers(len(samples), size=self.settings.batch).tolist()
        ]
        fitting = np.min([self.settings.crop[::-1], *(image.shape[:2] for image in images)], axis=0)
        height, width = np.maximum(fitting // STRIDE * STRIDE, self.smallest_side)
        windows = []
        for image in images:
            top, left = rng.integers(np.maximum(np.subtract(image.shape[:2], (height, width)), 0) + 1)
            window = image[top : top + height, left : left + width]
            windows.append(to_network(window[:, :: rng.choice((1, -1))], self.smallest_side))
        return torch.cat(windows).contiguous()

    def generator_losses(self, batch: Batch) -> dict[str, Tensor]:
        directions, batch["fake"] = [], []
        for home, away in ((TARGET, SOURCE), (SOURCE, TARGET)):
            fake, terms = self.translate(batch["real"][home], home, away)
            directions.append({"adversarial": generator_loss(self.discriminators[away](fake)), **terms})
            batch["fake"].append(fake.detach())
        back, forth = directions
        return {name: self.loss_weights[name] * (forth[name] + back[name]) for name in forth}

    def discriminator_losses(self, batch: Batch) -> dict[str, Tensor]:
        domains = zip(self.discriminators, batch["real"], self.fakes_to_judge(batch["fake"]), strict=True)
        source, target = (discriminator_loss(judge(real), judge(fake)) for judge, real, fake in domains)
        return {"discriminator": self.discriminator_weight * (source + target)}
