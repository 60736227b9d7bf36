"""The five losses of partial-convolution inpainting (Liu et al., 2018), on gray images from 0 to 1."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor


def inpainting_losses(
    output: Tensor, target: Tensor, holes: Tensor, features: Callable[[Tensor], list[Tensor]]
) -> dict[str, Tensor]:
    """All three are batch x height x width, and `holes` is boolean. The terms are not yet weighted."""
    composite = torch.where(holes, output, target)
    error = (output - target).abs()
    with torch.no_grad():
        wanted = features(target)
    pairs = [pair for image in (output, composite) for pair in zip(features(image), wanted, strict=True)]
    near = F.max_pool2d(holes.float(), 3, 1, 1)
    down = composite.diff(dim=1).abs() * near[:, 1:] * near[:, :-1]
    across = composite.diff(dim=2).abs() * near[:, :, 1:] * near[:, :, :-1]
    return {
        "valid": (error * ~holes).mean(),
        "hole": (error * holes).mean(),
        "perceptual": torch.stack([F.l1_loss(made, real) for made, real in pairs]).sum(),
        "style": torch.stack([F.l1_loss(_gram(made), _gram(real)) for made, real in pairs]).sum(),
        "variation": (down.sum() + across.sum()) / composite.numel(),
    }


def _gram(maps: Tensor) -> Tensor:
    flat = maps.flatten(2)
    return flat @ flat.mT / maps[0].numel()
