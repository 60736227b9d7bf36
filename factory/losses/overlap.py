"""Losses on how a map of small targets overlaps the truth. Maps are batch x 1 x height x width."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

EPSILON = 1e-8
IMAGE = (1, 2, 3)


def overlap_loss(logits: Tensor, truth: Tensor, kind: str, centroid: str = "reference") -> Tensor:
    """`iou`, `dice`, `scale` and `sls` are means over the images; `pooled` takes the batch as one."""
    chances = logits.sigmoid()
    shared, predicted, true = (chances * truth).sum(IMAGE), chances.sum(IMAGE), truth.sum(IMAGE)
    if kind == "pooled":
        # The others are constant on an image without targets, so they learn nothing from its clutter.
        entropy = F.binary_cross_entropy_with_logits(logits, truth, reduction="sum") / (true.sum() + 100)
        return 1 - shared.sum() / ((predicted + true - shared).sum() + 1) + entropy / 2
    if kind == "dice":
        return 1 - (2 * shared / (predicted + true + EPSILON)).mean()
    iou = shared / (predicted + true - shared + EPSILON)
    if kind == "iou":
        return 1 - iou.mean()
    spread = ((predicted - true) / 2) ** 2
    weight = (torch.minimum(predicted, true) + spread) / (torch.maximum(predicted, true) + spread + EPSILON)
    scale = 1 - (weight * iou).mean()
    return scale if kind == "scale" else scale + (_location(chances, truth, centroid) * (true > 0)).mean()


def _location(chances: Tensor, truth: Tensor, centroid: str) -> Tensor:
    (distance, angle), (true_distance, true_angle) = _polar(chances, centroid), _polar(truth, centroid)
    ratio = torch.minimum(distance, true_distance) / torch.maximum(distance, true_distance)
    return 1 - ratio + 4 / math.pi**2 * (angle - true_angle) ** 2


def _polar(weights: Tensor, centroid: str) -> tuple[Tensor, Tensor]:
    """The `reference` centroid divides by the number of pixels, not by the mass, so it grows with area."""
    height, width = weights.shape[-2:]
    total = weights.sum(IMAGE) + EPSILON if centroid == "mass" else height * width
    columns, rows = (torch.arange(side, device=weights.device) / side for side in (width, height))
    x = (weights * columns).sum(IMAGE) / total + EPSILON
    y = (weights * rows[:, None]).sum(IMAGE) / total + EPSILON
    return torch.hypot(x, y), torch.atan2(y, x)
