"""A training step of edge-guided MUNIT in eager float32, written out apart from the product's.

Its discriminators reuse the generators' translations, which the authors' code makes a second time.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.baseline import Baseline
from factory.training.munit import EdgeMunitMethod

LAPLACIAN = torch.tensor([[0.0, -1, 0], [-1, 4, -1], [0, -1, 0]])[None, None]


class _Domain(Baseline):
    def __init__(self, **networks: nn.Module) -> None:
        weights = nn.ModuleDict(networks).state_dict()
        super().__init__({name: weight.clone().requires_grad_() for name, weight in weights.items()})

    def style(self, x: Tensor) -> Tensor:
        x = self._conv(x, "style.0", 3).relu_()
        for layer in (2, 4, 6, 8):
            x = self._conv(x, f"style.{layer}", 1, 2).relu_()
        return F.linear(x.mean((2, 3)), *self._layer("style.12"))

    def error(self, images: Tensor, goal: float) -> Tensor:
        """Of the discriminator's scores, over its three scales."""
        total = torch.zeros(())
        for scale in range(3):
            x = images
            for layer in (0, 2, 4, 6):
                x = F.leaky_relu(self._conv(x, f"judge.critics.{scale}.{layer}", 1, 2), 0.2, inplace=True)
            total = total + (F.conv2d(x, *self._layer(f"judge.critics.{scale}.8")) - goal).square().mean()
            images = F.avg_pool2d(images, 3, 2, 1, count_include_pad=False)
        return total


def _edges(images: Tensor) -> Tensor:
    return F.conv2d(F.pad(images.mean(1, keepdim=True), [1] * 4, mode="reflect"), LAPLACIAN)


class PlainMunitTraining:
    """Starts from a method's weights, and takes one image of each domain."""

    def __init__(self, method: EdgeMunitMethod) -> None:
        self.domains = [
            _Domain(encoder=own.content, decoder=own.decode, style=own.style, judge=judge)
            for own, judge in zip(method.autoencoders, method.discriminators, strict=True)
        ]
        named = [pair for domain in self.domains for pair in domain.weights.items()]
        self.generators, self.judges = (
            [weight for name, weight in named if name.startswith("judge") == judging]
            for judging in (False, True)
        )
        self.optimisers = [
            torch.optim.Adam(weights, 1e-4, (0.5, 0.999), weight_decay=1e-4)
            for weights in (self.generators, self.judges)
        ]

    def generator_loss(self, real: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        total, fakes = torch.zeros(()), []
        for home, away in ((1, 0), (0, 1)):
            own, other, images = self.domains[home], self.domains[away], real[home]
            content, style = own._encode(images), own.style(images)
            rebuilt, drawn = own._decode(content, style), torch.randn_like(style)
            fakes.append(fake := other._decode(content, drawn))
            fake_content = other._encode(fake)
            total = total + other.error(fake, 1) + 5 * F.l1_loss(own._decode(fake_content, style), images)
            total = total + 20 * (F.l1_loss(rebuilt, images) + F.l1_loss(_edges(rebuilt), _edges(images)))
            total = total + 10 * (F.l1_loss(fake_content, content) + F.l1_loss(other.style(fake), drawn))
        return total, fakes

    def step(self, real: list[Tensor]) -> None:
        loss, fakes = self.generator_loss(real)
        loss.backward(inputs=self.generators)
        for domain, images, fake in zip(self.domains, real, fakes, strict=True):
            (domain.error(images, 1) + domain.error(fake.detach(), 0)).backward()
        for optimiser in self.optimisers:
            optimiser.step()
            optimiser.zero_grad()
