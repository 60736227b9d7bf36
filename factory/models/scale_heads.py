"""Predictions of small targets at several scales, and their fusion."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class ScaleHeads(nn.Module):
    """`widths` are those of the decoder's levels, finest first. One head alone is not fused."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.heads = nn.ModuleList(nn.Conv2d(width, 1, 1) for width in widths)
        self.fusion = nn.Conv2d(len(widths), 1, 3, padding=1) if len(widths) > 1 else None

    def forward(self, levels: Sequence[Tensor]) -> list[Tensor]:
        """The logits to predict with, then each head's own, if those are others."""
        maps = [head(level).float() for head, level in zip(self.heads, levels, strict=False)]
        if self.fusion is None:
            return maps
        enlarged = [F.interpolate(m, maps[0].shape[-2:], mode="bilinear", align_corners=True) for m in maps]
        return [self.fusion(torch.cat(enlarged, 1)), *maps]
