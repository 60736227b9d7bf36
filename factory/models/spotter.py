"""A light U-Net for small targets. All that it computes is local, so it can learn from small windows."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from factory.models.backbone import ConvNormRelu
from factory.models.scale_heads import ScaleHeads

WIDTHS = (16, 32, 48, 64)
SURROUNDINGS = 15  # the side of the square that a pixel is compared with
BACKGROUND_PRIOR = -5.0  # the first logit, which saves a short fit from learning that targets are rare


class Spotter(nn.Module):
    """Takes gray levels from 0 to 255."""

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(
            nn.Sequential(ConvNormRelu(before, width, 3), ConvNormRelu(width, width, 3))
            for before, width in pairwise((4, *WIDTHS))
        )
        self.narrow = nn.ModuleList(nn.Conv2d(below, width, 1) for width, below in pairwise(WIDTHS))
        self.decoder = nn.ModuleList(ConvNormRelu(width, width, 3) for width in WIDTHS[:-1])
        self.heads = ScaleHeads(WIDTHS[:heads])
        for head in self.heads.heads:
            nn.init.constant_(head.bias, BACKGROUND_PRIOR)  # type: ignore[arg-type]
        if fusion := self.heads.fusion:  # it starts as a mean, which keeps that prior
            nn.init.constant_(fusion.weight, 1 / fusion.weight.numel())

    def forward(self, images: Tensor) -> list[Tensor]:
        features = _contrasts(images)
        levels: list[Tensor] = []
        for stage in self.encoder:
            features = stage(F.max_pool2d(features, 2) if levels else features)
            levels.append(features)
        for level in reversed(range(len(self.decoder))):
            below = F.interpolate(self.narrow[level](levels[level + 1]), scale_factor=2)
            levels[level] = self.decoder[level](levels[level] + below)
        return self.heads(levels)


def _contrasts(images: Tensor) -> Tensor:
    """Differences are taken in float32: in bfloat16, a dim target on a bright cloud would round away."""
    detail = images - _local_mean(images)
    clutter = _local_mean(detail.abs()) + 1
    channels = images / 128 - 1, detail / 32, (detail / 4).asinh(), detail / clutter / 2
    return torch.stack(channels, -1)[:, 0].permute(0, 3, 1, 2)


def _local_mean(images: Tensor) -> Tensor:
    """Over the part of the square that lies in the image. `avg_pool2d` takes several times as long."""
    return _local_sum(images) / _local_sum(torch.ones_like(images[:1]))


def _local_sum(images: Tensor) -> Tensor:
    sums = F.pad(images, [SURROUNDINGS // 2] * 4)
    for _ in range(2):
        sums = sums.unfold(2, SURROUNDINGS, 1).sum(-1).mT.contiguous()
    return sums
