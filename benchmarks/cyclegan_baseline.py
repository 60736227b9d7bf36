"""CycleGAN as its authors run it: eager float32 in torch's own layers.

The networks are written out here, apart from the product's, so that they also check the product's output.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import l1_loss

from factory.training.cyclegan import CycleGanMethod


class _Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


def _normed(conv: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
    return [conv, nn.InstanceNorm2d(conv.out_channels)]


def _with_weights(network: nn.Module, ours: nn.Module) -> nn.Module:
    network.load_state_dict(dict(zip(network.state_dict(), ours.state_dict().values(), strict=True)))
    return network


def plain_generator(ours: nn.Module, width: int, blocks: int) -> nn.Module:
    layers = [nn.ReflectionPad2d(3), *_normed(nn.Conv2d(3, width, 7)), nn.ReLU(True)]
    for channels in (width, 2 * width):
        layers += [*_normed(nn.Conv2d(channels, 2 * channels, 3, 2, 1)), nn.ReLU(True)]
    for _ in range(blocks):
        first, second = ([nn.ReflectionPad2d(1), *_normed(nn.Conv2d(4 * width, 4 * width, 3))] for _ in "12")
        layers.append(_Residual(*first, nn.ReLU(True), *second))
    for channels in (2 * width, width):
        layers += [*_normed(nn.ConvTranspose2d(2 * channels, channels, 3, 2, 1, 1)), nn.ReLU(True)]
    layers += [nn.ReflectionPad2d(3), nn.Conv2d(width, 3, 7), nn.Tanh()]
    return _with_weights(nn.Sequential(*layers), ours)


def plain_critic(ours: nn.Module, width: int) -> nn.Module:
    layers: list[nn.Module] = [nn.Conv2d(3, width, 4, 2, 1), nn.LeakyReLU(0.2, True)]
    for channels, stride in ((width, 2), (2 * width, 2), (4 * width, 1)):
        layers += [*_normed(nn.Conv2d(channels, 2 * channels, 4, stride, 1)), nn.LeakyReLU(0.2, True)]
    return _with_weights(nn.Sequential(*layers, nn.Conv2d(8 * width, 1, 4, 1, 1)), ours)


class PlainTraining:
    """Starts from the weights of a single-scale method. Networks are listed by domain, as they are there."""

    def __init__(self, method: CycleGanMethod) -> None:
        self.settings = settings = method.settings
        self.into = nn.ModuleList(plain_generator(g, settings.width, settings.blocks) for g in method.into)
        self.critics = nn.ModuleList(plain_critic(d, settings.width) for d in method.discriminators)
        self.optimisers = [
            torch.optim.Adam(networks.parameters(), settings.rate, (0.5, 0.999))
            for networks in (self.into, self.critics)
        ]

    def generator_loss(self, real: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        weights, total = self.settings.loss, torch.zeros(())
        fakes = [self.into[0](real[1]), self.into[1](real[0])]
        for home, away in ((0, 1), (1, 0)):
            total = total + weights.adversarial * (self.critics[away](fakes[away]) - 1).square().mean()
            total = total + weights.cycle * l1_loss(self.into[home](fakes[away]), real[home])
            total = total + weights.identity * l1_loss(self.into[home](real[home]), real[home])
        return total, fakes

    def step(self, real: list[Tensor]) -> None:
        self.critics.requires_grad_(False)
        loss, fakes = self.generator_loss(real)
        loss.backward()
        self.critics.requires_grad_(True)
        for critic, images, fake in zip(self.critics, real, fakes, strict=True):
            (((critic(images) - 1).square().mean() + critic(fake.detach()).square().mean()) / 2).backward()
        for optimiser in self.optimisers:
            optimiser.step()
            optimiser.zero_grad()
