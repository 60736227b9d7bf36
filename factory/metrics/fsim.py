"""The feature similarity index (Zhang et al., 2011) of one image against many."""

from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from factory.metrics.log_gabor import filter_bank

EPSILON = 1e-4
_bank = lru_cache(4)(filter_bank)


def shrink_factor(height: int, width: int) -> int:
    """The side of the blocks that FSIM averages first. An image pooled by it has a factor of 1."""
    return max(1, round(min(height, width) / 256))


def fsim(source: Tensor, candidates: Tensor) -> Tensor:
    """Score N x H x W candidates against an H x W source, all gray on 0..255."""
    images = F.avg_pool2d(torch.cat([source[None].float(), candidates.float()]), shrink_factor(*source.shape))
    phase, gradient = _features(images[0])
    scores = []
    for image in images[1:]:
        other_phase, other_gradient = _features(image)
        weight = torch.maximum(phase, other_phase) + 1e-12
        similar = _similarity(phase, other_phase, 0.85) * _similarity(gradient, other_gradient, 160)
        scores.append((similar * weight).sum() / weight.sum())
    return torch.stack(scores)


def _similarity(a: Tensor, b: Tensor, constant: float) -> Tensor:
    return (2 * a * b + constant) / (a * a + b * b + constant)


def _features(image: Tensor) -> tuple[Tensor, Tensor]:
    filters, gains = (part.to(image.device) for part in _bank(*image.shape))
    responses = torch.fft.ifft2(torch.fft.fft2(image) * filters)
    amplitudes = responses.abs()
    total = responses.sum(1, keepdim=True)
    aligned = responses * (total / (total.abs() + 1e-12)).conj()
    energy = (aligned.real - aligned.imag.abs()).sum(1)
    threshold = amplitudes[:, 0].flatten(1).median(1).values * gains
    phase = (energy - threshold[:, None, None]).relu().sum(0) / (amplitudes.sum((0, 1)) + EPSILON)
    scharr = torch.outer(image.new_tensor([3, 10, 3]), image.new_tensor([-1, 0, 1])) / 16
    slopes = F.conv2d(image[None], torch.stack([scharr, scharr.T])[:, None], padding=1)
    return phase, torch.hypot(*slopes)
