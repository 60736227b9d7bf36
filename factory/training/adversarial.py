"""What every fit between two unpaired domains shares: batches, discriminators and the two phases."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from factory.errors import InputError
from factory.losses.adversarial import discriminator_loss, generator_loss
from factory.models.discriminator import Discriminator
from factory.models.pixels import STRIDE, to_network
from factory.sample import Sample
from factory.settings.gan import CycleGanSettings, EdgeMunitSettings, MsCycleGanSettings, UnitSettings
from factory.training.method import Batch, Method, Phase
from factory.training.windows import random_area

SOURCE, TARGET = DOMAINS = (0, 1)
Terms = dict[str, Tensor]
Translation = tuple[Tensor, Terms]


class AdversarialMethod(Method):
    weight_decay = 0.0
    curves_by_direction = False  # whether each term is logged for each direction, or as their sum

    def __init__(
        self,
        settings: EdgeMunitSettings | UnitSettings | CycleGanSettings | MsCycleGanSettings,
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
        self.loss_weights = {**asdict(settings.loss), "discriminator": 1.0}
        self.samples = (source, target)
        self.generators = generators
        discriminators = [Discriminator(critic, settings.width, settings.scales) for _ in DOMAINS]
        self.discriminators = nn.ModuleList(discriminators)
        self.smallest_side = discriminators[0].smallest_side

    @abstractmethod
    def translations(self, real: list[Tensor]) -> list[Translation]:
        """By domain: the other's images translated into it, and their unweighted further terms."""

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
        return {"real": [self.drawn(domain, rng) for domain in DOMAINS]}

    def image(self, domain: int, index: int) -> NDArray[np.uint8]:
        """A frame as the networks get it."""
        return self.samples[domain][index].image

    def drawn(self, domain: int, rng: np.random.Generator) -> Tensor:
        indices = rng.integers(len(self.samples[domain]), size=self.settings.batch).tolist()
        return self.windows([self.image(domain, index) for index in indices], rng)

    def windows(self, images: Sequence[NDArray[np.uint8]], rng: np.random.Generator) -> Tensor:
        """Random windows at the images' own scale, which is the scale that they are translated at."""
        fitting = np.min([self.settings.crop[::-1], *(image.shape[:2] for image in images)], axis=0)
        height, width = np.maximum(fitting // STRIDE * STRIDE, self.smallest_side)
        windows = []
        for image in images:
            window = image[random_area(image.shape, (height, width), rng)]
            pixels = to_network(window[:, :: rng.choice((1, -1))], self.smallest_side)
            windows.append(_dithered(pixels) if (window == window[0, 0]).all() else pixels)
        return torch.cat(windows).contiguous()

    def generator_losses(self, batch: Batch) -> Terms:
        fakes, terms = zip(*self.translations(batch["real"]), strict=True)
        batch["fake"] = [fake.detach() for fake in fakes]
        directions = [
            {"adversarial": generator_loss(judge(fake)), **others}
            for judge, fake, others in zip(self.discriminators, fakes, terms, strict=True)
        ]
        return self._weighted(directions)

    def discriminator_losses(self, batch: Batch) -> Terms:
        domains = zip(self.discriminators, batch["real"], self.fakes_to_judge(batch["fake"]), strict=True)
        return self._weighted(
            [{"discriminator": discriminator_loss(judge(real), judge(fake))} for judge, real, fake in domains]
        )

    def _weighted(self, directions: list[Terms]) -> Terms:
        back, forth = directions
        if not self.curves_by_direction:
            return {name: self.loss_weights[name] * (forth[name] + back[name]) for name in forth}
        return {
            f"{name}, {direction}": self.loss_weights[name] * terms[name]
            for name in forth
            for direction, terms in (("source to target", forth), ("target to source", back))
        }


def _dithered(pixels: Tensor) -> Tensor:
    """By half a level, since on a flat window each instance norm would multiply the gradient by 300."""
    noise = torch.rand(pixels.shape, generator=torch.Generator().manual_seed(0))
    return (pixels + (noise - 0.5) / 127.5).clamp(-1, 1)
