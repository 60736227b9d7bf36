"""Patch discriminators, at one resolution or several."""

from collections.abc import Callable
from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn

from factory.models.blocks import Conv, InstanceNorm, initialise, mirrored_conv, small_normal
from factory.models.mixed_precision import quickest_form

SLOPE = 0.2


class _MixedCritic(nn.Sequential):
    def forward(self, images: Tensor) -> Tensor:
        return super().forward(quickest_form(images)).float()


def patchgan_critic(width: int) -> nn.Sequential:
    """CycleGAN's: each score sees 70x70 pixels."""
    layers = _MixedCritic(Conv(3, width, 4, 2, 1), nn.LeakyReLU(SLOPE))
    for channels, stride in ((2 * width, 2), (4 * width, 2), (8 * width, 1)):
        layers.extend([Conv(channels // 2, channels, 4, stride, 1), InstanceNorm(), nn.LeakyReLU(SLOPE)])
    return layers.append(Conv(8 * width, 1, 4, 1, 1))


def munit_critic(width: int) -> nn.Sequential:
    layers = _MixedCritic()
    for inputs, outputs in pairwise((3, width, 2 * width, 4 * width, 8 * width)):
        layers.extend([mirrored_conv(inputs, outputs, 4, 2), nn.LeakyReLU(SLOPE)])
    return layers.append(Conv(8 * width, 1, 1))


# The shortest image side that leaves each critic a score.
SMALLEST_SIDES: dict[Callable[[int], nn.Sequential], int] = {patchgan_critic: 24, munit_critic: 16}


class Discriminator(nn.Module):
    """Independent critics at full, half, quarter... resolution; it returns a map of scores from each."""

    def __init__(self, critic: Callable[[int], nn.Sequential], width: int, scales: int) -> None:
        super().__init__()
        self.critics = nn.ModuleList(critic(width) for _ in range(scales))
        self.smallest_side = SMALLEST_SIDES[critic] * 2 ** (scales - 1)
        initialise(self, small_normal)

    def forward(self, images: Tensor) -> list[Tensor]:
        scores: list[Tensor] = []
        for critic in self.critics:
            if scores:
                images = F.avg_pool2d(images, 3, 2, 1, count_include_pad=False)
            scores.append(critic(images))
        return scores
