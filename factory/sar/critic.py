"""A critic on the features of a frozen ResNet-18, after Projected GANs (Sauer et al., 2021).

It has no features of its own to learn first, so a few thousand steps are enough.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import spectral_norm

from factory.errors import InputError
from factory.models.mixed_precision import quickest_precision

BACKBONE = "resnet18.tv_in1k"
WIDTHS = (3, 64, 128, 256)  # of the pixels, then of its first three stages
HEAD_WIDTH = 64
GAIN, OFFSET = 2.2, 0.2  # from -1..1 to the range that it was trained on


class Features(nn.Module):
    """An image on -1..1 and its feature maps, each standardised by channel once `calibrate` has run."""

    def __init__(self, weights: str | None) -> None:
        # These take seconds to import, and translating needs neither.
        from torch.fx.experimental.optimization import fuse

        from factory.models.backbone import Backbone

        super().__init__()
        try:
            net: Any = Backbone(BACKBONE, True, weights=weights, channels=3).body.model.eval()
        except InputError as error:
            raise InputError(
                f"the critic's network, timm/{BACKBONE}, cannot be loaded ({error.__cause__}); if the "
                "Hugging Face hub is out of reach, set translator.backbone_weights to its model.safetensors"
            ) from error
        first = nn.Sequential(net.conv1, net.bn1, net.act1, net.maxpool, net.layer1)
        self.stages = nn.ModuleList(fuse(stage) for stage in (first, net.layer2, net.layer3))
        self.means = nn.ParameterList(torch.zeros(width, 1, 1) for width in WIDTHS)
        self.gains = nn.ParameterList(torch.ones(width, 1, 1) for width in WIDTHS)
        self.requires_grad_(False).to(memory_format=torch.channels_last)

    @property
    def mean_colour(self) -> Tensor:
        return (self.means[0].flatten() - OFFSET) / GAIN

    @torch.no_grad()
    def calibrate(self, real: Tensor) -> None:
        for features, mean, gain in zip(self(real), self.means, self.gains, strict=True):
            deviation, centre = torch.std_mean(features.float(), (0, 2, 3), keepdim=True)
            mean.copy_(centre[0])
            gain.copy_(1 / (deviation[0] + 0.1 * deviation.mean() + 1e-3))  # some channels never fire

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = [(GAIN * images + OFFSET).contiguous(memory_format=torch.channels_last)]
        with quickest_precision(images.device):
            for stage in self.stages:
                maps.append(stage(maps[-1]))
        return [
            (features - mean.to(features.dtype)) * gain.to(features.dtype)
            for features, mean, gain in zip(maps, self.means, self.gains, strict=True)
        ]


class Critic(nn.ModuleList):
    """One small head per map, each giving a logit per patch."""

    def __init__(self) -> None:
        super().__init__(
            nn.Sequential(
                spectral_norm(nn.Conv2d(width, HEAD_WIDTH, patch, patch)),
                nn.LeakyReLU(0.2),
                spectral_norm(nn.Conv2d(HEAD_WIDTH, HEAD_WIDTH, 2, 2)),
                nn.LeakyReLU(0.2),
                nn.Conv2d(HEAD_WIDTH, 1, 1),
            )
            for width, patch in zip(WIDTHS, (4, 1, 1, 1), strict=True)
        )

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        with quickest_precision(maps[0].device):
            return [head(features).float() for head, features in zip(self, maps, strict=True)]
