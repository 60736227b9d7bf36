"""A small U-Net without normalisation, so that a pixel depends on its neighbourhood alone."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from factory.models.mixed_precision import quickest_precision

WIDTHS = (24, 48, 64, 96)  # at strides 2, 4, 8 and 16
STRIDE = 2 ** len(WIDTHS)
REACH = 80  # how far the padding at an image's edge affects the output


class _Residual(nn.Conv2d):
    def __init__(self, width: int) -> None:
        super().__init__(width, width, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(F.leaky_relu(features, 0.2))


class UNet(nn.Module):
    """From one channel to three, both around -1..1, at sides that are multiples of STRIDE."""

    def __init__(self) -> None:
        super().__init__()
        steps = list(pairwise(WIDTHS))
        self.stem = nn.Conv2d(1, WIDTHS[0], 6, 2, 2)
        self.down = nn.ModuleList(
            nn.Sequential(nn.LeakyReLU(0.2), nn.Conv2d(fine, coarse, 2, 2), _Residual(coarse))
            for fine, coarse in steps
        )
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in steps)
        self.up = nn.ModuleList(nn.Sequential(_Residual(fine), _Residual(fine)) for fine, _ in steps)
        self.head = nn.Sequential(
            nn.LeakyReLU(0.2), nn.Conv2d(WIDTHS[0], 3 * 4, 3, padding=1), nn.PixelShuffle(2)
        )
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d) and not isinstance(layer, _Residual):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
        self.to(memory_format=torch.channels_last)

    @torch.no_grad()
    def fade(self, colour: Tensor, share: float) -> None:
        """From now on it keeps only this share of each pixel's distance from `colour`."""
        weight, bias = self.head.parameters()
        weight.mul_(share)
        bias.lerp_(colour.repeat_interleave(4), 1 - share)

    def forward(self, radar: Tensor) -> Tensor:
        with quickest_precision(radar.device):
            return _without_checkerboard(self.head(self._features(radar)).float())

    def _features(self, radar: Tensor) -> Tensor:
        levels = [self.stem(radar)]
        for down in self.down:
            levels.append(down(levels[-1]))
        features = levels.pop()
        for narrow, up in zip(reversed(self.narrow), reversed(self.up), strict=True):
            features = up(levels.pop() + F.interpolate(narrow(features), scale_factor=2, mode="bilinear"))
        return features


def _without_checkerboard(images: Tensor) -> Tensor:
    """Sub-pixel layers leave a pattern with a period of 2, which a strided critic cannot see."""
    images = F.pad(images, (1, 1, 1, 1), mode="reflect")
    images = images[..., :-2, :] + images[..., 2:, :] + 2 * images[..., 1:-1, :]
    return (images[..., :-2] + images[..., 2:] + 2 * images[..., 1:-1]) / 16
