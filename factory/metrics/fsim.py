"""The feature similarity index (Zhang et al., 2011) of one image against many."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from factory.metrics.phase_congruency import CpuPhaseCongruency, phase_congruency

PHASE_CONSTANT = 0.85
GRADIENT_CONSTANT = 160.0
LEAST_WEIGHT = 1e-12  # two flat images have no feature to weigh by


class _Features(NamedTuple):
    phase: Tensor
    gradient: Tensor


def shrink_factor(height: int, width: int) -> int:
    """The side of the blocks that FSIM averages first. An image pooled by it has a factor of 1."""
    return max(1, round(min(height, width) / 256))


def fsim(source: Tensor, candidates: Tensor) -> Tensor:
    """Score N x H x W candidates against an H x W source, all gray on 0..255. Not differentiable."""
    if source.is_cpu:
        features = _one_by_one([source, *candidates])
        reference = next(features)
        return torch.stack([_score(reference, other) for other in features])
    phase, gradient = _batched(torch.cat([source[None], candidates]))
    return _score(_Features(phase[0], gradient[0]), _Features(phase[1:], gradient[1:]))


def _score(a: _Features, b: _Features) -> Tensor:
    weight = torch.maximum(a.phase, b.phase).add_(LEAST_WEIGHT)
    score = _similarity(a.phase, b.phase, PHASE_CONSTANT)
    score *= _similarity(a.gradient, b.gradient, GRADIENT_CONSTANT)
    return score.mul_(weight).sum((-2, -1)) / weight.sum((-2, -1))


def _similarity(a: Tensor, b: Tensor, constant: float) -> Tensor:
    """(2ab + constant) / (a² + b² + constant), with few temporaries."""
    shared, gap = (a * b).add_(constant / 2), a - b
    return shared.div_(torch.addcmul(shared, gap, gap, value=0.5, out=gap))


def _one_by_one(images: list[Tensor]) -> Iterator[_Features]:
    shrink = shrink_factor(*images[0].shape)
    height, width = (side // shrink for side in images[0].shape)
    congruency = CpuPhaseCongruency(height, width)
    for image in images:
        whole_blocks = image[: height * shrink, : width * shrink].float().numpy()
        pooled = np.asarray(
            cv2.resize(whole_blocks, (width, height), interpolation=cv2.INTER_AREA), np.float32
        )
        across = cv2.Scharr(pooled, -1, 1, 0, scale=1 / 16, borderType=cv2.BORDER_CONSTANT)
        down = cv2.Scharr(pooled, -1, 0, 1, scale=1 / 16, borderType=cv2.BORDER_CONSTANT)
        gradient = np.sqrt(across * across + down * down)  # cv2.magnitude's last bit depends on alignment
        yield _Features(torch.from_numpy(congruency(pooled)), torch.from_numpy(gradient))


def _batched(images: Tensor) -> _Features:
    pooled = F.avg_pool2d(images.float(), shrink_factor(*images.shape[1:]))
    padded = F.pad(pooled, (1, 1, 1, 1))
    return _Features(phase_congruency(pooled), torch.hypot(_scharr(padded), _scharr(padded.mT).mT))


def _scharr(padded: Tensor) -> Tensor:
    slope = padded[..., 2:] - padded[..., :-2]
    return torch.lerp((slope[:, 2:] + slope[:, :-2]).div_(2), slope[:, 1:-1], 10 / 16)
