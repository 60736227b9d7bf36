"""The multi-window SSIM loss (Lee and Lee, 2022)."""

from collections.abc import Mapping

import torch
from torch import Tensor

from factory.metrics.ssim import Window, ssim_by_window


def ssim_loss(images: Tensor, references: Tensor, weights: Mapping[Window, float]) -> Tensor:
    """The weighted sum over windows of one minus the mean SSIM, for images on -1..1."""
    x, y = ((values.float().contiguous() + 1) / 2 for values in (images, references))
    scores = zip(weights.values(), ssim_by_window(x, y, weights), strict=True)
    return torch.stack([weight * (1 - score.mean()) for weight, score in scores]).sum()
