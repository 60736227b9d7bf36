"""A U-Net light enough to run over a whole radar frame on one core."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from factory.models.mixed_precision import MixedPrecision

WIDTH, LEVELS = 32, 3
STRIDE = 2**LEVELS


class Residual(nn.Conv2d):
    def __init__(self) -> None:
        super().__init__(WIDTH, WIDTH, 3, padding=1)

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps.relu()).add_(maps)


class Level(nn.Module):
    """`depth` layers before and after the coarser levels."""

    def __init__(self, depth: int, coarser: int) -> None:
        super().__init__()
        self.before, self.after = (nn.Sequential(*(Residual() for _ in range(depth))) for _ in range(2))
        self.coarser = None
        if coarser:
            down, up = nn.Conv2d(WIDTH, WIDTH, 2, stride=2), nn.Conv2d(WIDTH, WIDTH, 1)
            self.coarser = nn.Sequential(down, Level(1, coarser - 1), up)

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.before(maps)
        if self.coarser is not None:
            maps = F.interpolate(self.coarser(maps), scale_factor=2).add_(maps)
        return self.after(maps)


def small_unet(inputs: int, depth: int) -> nn.Module:
    """From planes whose sides divide by STRIDE to one map of their size. It works at half that size."""
    network = MixedPrecision(
        nn.Conv2d(inputs, WIDTH, 6, stride=2, padding=2),
        Level(depth, LEVELS - 1),
        nn.Conv2d(WIDTH, 4, 3, padding=1),
        nn.PixelShuffle(2),
        nn.Flatten(0, 1),
    )
    return network.to(memory_format=torch.channels_last)
