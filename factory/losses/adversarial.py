"""The least-squares adversarial losses, summed over a discriminator's scales."""

import torch
from torch import Tensor


def generator_loss(fake_scores: list[Tensor]) -> Tensor:
    return _distance(fake_scores, 1)


def discriminator_loss(real_scores: list[Tensor], fake_scores: list[Tensor]) -> Tensor:
    return _distance(real_scores, 1) + _distance(fake_scores, 0)


def _distance(scores: list[Tensor], goal: float) -> Tensor:
    return torch.stack([(scale - goal).square().mean() for scale in scores]).sum()
