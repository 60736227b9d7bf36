"""A U-Net light enough to run over a whole radar frame on one core."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from factory.models.mixed_precision import MixedPrecision

STRIDE = 8


class SmallUNet(nn.Module):
    """Gives one map at the input's size, whose sides must divide by STRIDE. It works at half that size."""

    def __init__(self, inputs: int, widths: tuple[int, int, int]) -> None:
        super().__init__()
        self.first = nn.Conv2d(inputs, widths[0], 6, stride=2, padding=2)
        self.down = nn.ModuleList(nn.Conv2d(fine, coarse, 2, stride=2) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.encode = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for width in widths)
        self.decode = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for width in widths)
        self.last = nn.Conv2d(widths[0], 4, 3, padding=1)

    def forward(self, images: Tensor) -> Tensor:
        return F.pixel_shuffle(self.last(self._level(self.first(images), 0)), 2)[:, 0]

    def _level(self, maps: Tensor, level: int) -> Tensor:
        maps = maps + self.encode[level](maps.relu())
        if level < len(self.down):
            coarse = self._level(self.down[level](maps), level + 1)
            maps = maps + F.interpolate(self.up[level](coarse), scale_factor=2)
        return maps + self.decode[level](maps.relu())


def small_unet(inputs: int, widths: tuple[int, int, int]) -> nn.Module:
    """In the precision and memory layout in which it is fastest."""
    return MixedPrecision(SmallUNet(inputs, widths)).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
