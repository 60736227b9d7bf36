"""MSHNet: a U-Net of gated residual blocks with a head at each scale (Liu et al., CVPR 2024)."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from factory.models.scale_heads import ScaleHeads

WIDTHS = (16, 32, 64, 128, 256)
BLOCKS = (1, 2, 2, 2, 2)
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class MSHNet(nn.Module):
    """Takes gray levels from 0 to 255."""

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, WIDTHS[0], 1)
        self.encoder = nn.ModuleList(map(_stage, (WIDTHS[0], *WIDTHS), WIDTHS, BLOCKS))
        self.decoder = nn.ModuleList(map(_stage, map(sum, pairwise(WIDTHS)), WIDTHS, BLOCKS))
        self.heads = ScaleHeads(WIDTHS[:heads])

    def forward(self, images: Tensor) -> list[Tensor]:
        mean, deviation = images.new_tensor([IMAGENET_MEAN, IMAGENET_DEVIATION])
        colours = ((images[:, 0, ..., None] / 255 - mean) / deviation).permute(0, 3, 1, 2)
        features = self.stem(colours)
        levels: list[Tensor] = []
        for stage in self.encoder:
            features = stage(F.max_pool2d(features, 2) if levels else features)
            levels.append(features)
        for level in reversed(range(len(self.decoder))):
            below = F.interpolate(levels[level + 1], scale_factor=2, mode="bilinear", align_corners=True)
            levels[level] = self.decoder[level](torch.cat([levels[level], below], 1))
        return self.heads(levels)


class GatedBlock(nn.Module):
    def __init__(self, before: int, width: int) -> None:
        super().__init__()
        self.first, self.second = _normalised(before, width, 3), _normalised(width, width, 3)
        self.shortcut = _normalised(before, width, 1) if before != width else nn.Identity()
        self.channel_gate = nn.Sequential(
            nn.Linear(width, width // 16, bias=False), nn.ReLU(), nn.Linear(width // 16, width, bias=False)
        )
        self.spatial_gate = nn.Conv2d(2, 1, 7, padding=3, bias=False)

    def forward(self, inputs: Tensor) -> Tensor:
        features = self.second(self.first(inputs).relu_())
        batch, width, rows, columns = features.shape
        # With so few channels, broadcasts and reductions are slow on a CPU, and matrix products are not.
        pixels = features.permute(0, 2, 3, 1).reshape(batch, -1, width)
        pooled = torch.stack([F.avg_pool2d(features, (rows, columns)), F.adaptive_max_pool2d(features, 1)])
        by_channel = self.channel_gate(pooled.flatten(2)).sum(0).sigmoid()[:, None]
        pooled = torch.cat([pixels @ (by_channel.mT / width), _largest(pixels, by_channel)], 2)
        by_pixel = self.spatial_gate(pooled.view(batch, rows, columns, 2).permute(0, 3, 1, 2)).sigmoid()
        gate = (by_pixel.reshape(batch, -1, 1) @ by_channel).view(batch, rows, columns, width)
        return torch.addcmul(self.shortcut(inputs), features, gate.permute(0, 3, 1, 2)).relu_()


def _largest(pixels: Tensor, by_channel: Tensor) -> Tensor:
    """Each pixel's largest gated channel, as batch x pixels x 1."""
    with torch.no_grad():
        planes = torch.diag_embed(by_channel[:, 0]) @ pixels.mT
    if not pixels.requires_grad:
        return planes.amax(1)[..., None]
    # Pooling is the quickest way to an argmax: it takes the pixels for channels.
    chosen = F.adaptive_max_pool2d(planes[:, None].permute(0, 3, 1, 2), 1, return_indices=True)[1][..., 0]
    return pixels.gather(2, chosen) * by_channel.mT.gather(1, chosen)


def _stage(before: int, width: int, blocks: int) -> nn.Module:
    return nn.Sequential(GatedBlock(before, width), *(GatedBlock(width, width) for _ in range(blocks - 1)))


def _normalised(before: int, width: int, kernel: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(before, width, kernel, padding="same", bias=False), nn.BatchNorm2d(width))
