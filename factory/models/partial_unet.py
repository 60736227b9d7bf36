"""The U-Net of partial convolutions (Liu et al., 2018), which sees only the valid pixels of a gray image."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from factory.models.mixed_precision import MixedPrecision

KERNELS = (7, 5, 5, 3, 3, 3, 3)
GROWTH = (1, 2, 4, 8, 8, 8, 8)
STRIDE = 2 ** len(KERNELS)

# Features, and a mask of 1 where they are valid. All channels share the mask, and are 0 where it is.
Masked = tuple[Tensor, Tensor]


class PartialConv(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int, *, norm: bool) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        # The norm's own shift would make a bias redundant.
        self.bias = None if norm else nn.Parameter(torch.zeros(outputs, 1, 1))
        self.norm = nn.BatchNorm2d(outputs) if norm else nn.Identity()

    def rescaled(self, sums: Tensor, valid_share: Tensor) -> Masked:
        """`valid_share` is that of each input pixel's channels."""
        conv = self.conv
        share = F.avg_pool2d(valid_share, conv.kernel_size[0], conv.stride[0], conv.kernel_size[0] // 2)
        mask = (share > 0).float()
        sums = sums * (mask / share.clamp(min=1e-8)).to(sums.dtype)
        sums = self.norm(sums if self.bias is None else sums.add_(self.bias.to(sums.dtype)))
        return sums.mul_(mask.to(sums.dtype)), mask

    def encode(self, features: Tensor, mask: Tensor) -> Masked:
        return self.rescaled(self.conv(features), mask)

    def decode(self, coarse: Masked, skip: Masked) -> Masked:
        """As if `coarse` were doubled in size and joined to `skip`, without building either.

        A 3x3 kernel over doubled pixels meets just 2x2 different ones, so its taps are added up first.
        """
        widths = [coarse[0].shape[1], skip[0].shape[1]]
        for_coarse, for_skip = self.conv.weight.split(widths, 1)
        merged = F.avg_pool2d(for_coarse.flip(2, 3), 2, 1, 1, divisor_override=1).transpose(0, 1)
        sums = F.conv_transpose2d(coarse[0], merged, stride=2, padding=1)
        sums += F.conv2d(skip[0], for_skip, padding=1)
        valid = widths[0] * F.interpolate(coarse[1], scale_factor=2) + widths[1] * skip[1]
        return self.rescaled(sums, valid / sum(widths))


class PartialUNet(nn.Module):
    """Takes an image and its mask as two channels, with sides that divide by STRIDE."""

    def __init__(self, width: int) -> None:
        super().__init__()
        widths = [1, *(width * growth for growth in GROWTH)]
        self.encoder = nn.ModuleList(
            PartialConv(widths[level], widths[level + 1], kernel, 2, norm=level > 0)
            for level, kernel in enumerate(KERNELS)
        )
        self.decoder = nn.ModuleList(
            PartialConv(widths[level + 1] + widths[level], widths[level], 3, 1, norm=level > 0)
            for level in reversed(range(len(KERNELS)))
        )

    def forward(self, planes: Tensor) -> Tensor:
        image, mask = planes.split(1, 1)
        levels = [(image * mask, mask)]
        for layer in self.encoder:
            features, mask = layer.encode(*levels[-1])  # type: ignore[operator]
            levels.append((features.relu_(), mask))
        features, mask = levels.pop()
        for layer in self.decoder:
            features, mask = layer.decode((features, mask), levels.pop())  # type: ignore[operator]
            features = F.leaky_relu_(features, 0.2) if levels else features
        return features[:, 0]


def partial_unet(width: int) -> nn.Module:
    """In the precision and memory layout in which it is fastest."""
    return MixedPrecision(PartialUNet(width)).to(memory_format=torch.channels_last)
