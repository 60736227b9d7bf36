"""Brings a network's outputs back from the scaled, padded image that it saw to the image's own pixels."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from factory.labels.model import Box, Mask
from factory.labels.prediction import Detection

Shape = tuple[int, ...]  # height, width


def restore_logits(logits: Tensor, seen: Shape, shape: Shape) -> Tensor:
    """From a padded batch of one to classes x `shape`."""
    return F.interpolate(logits[..., : seen[0], : seen[1]], shape, mode="bilinear")[0]


def restore_detections(
    found: dict[str, Tensor], seen: Shape, shape: Shape, ids: Sequence[int]
) -> tuple[Detection, ...]:
    """A network's detections in the image's own pixels, without those that fall outside it."""
    limits = np.tile(shape[::-1], 2)
    arrays = {name: tensor.cpu().numpy() for name, tensor in found.items()}
    detections = []
    for number, corners in enumerate(arrays["boxes"] * limits / np.tile(seen[::-1], 2)):
        left, top, right, bottom = corners.clip(0, limits).tolist()
        box = left, top, right - left, bottom - top
        if min(box[2:]) <= 0:
            continue
        mask = _paste(arrays["masks"][number, 0], corners, box) if "masks" in arrays else None
        if mask is None and "masks" in arrays:
            continue
        area = mask.area if mask else box[2] * box[3]
        category_id, score = ids[arrays["labels"][number]], float(arrays["scores"][number])
        detections.append(Detection(category_id, box, area, mask=mask, score=score))
    return tuple(detections)


def _paste(chances: NDArray[np.float32], corners: NDArray[np.float64], visible: Box) -> Mask | None:
    """Stretch `chances` over `corners`; torchvision's way rounds the box, which spoils small objects."""
    origin = np.floor(visible[:2]).astype(int)
    size = np.ceil(np.add(visible[:2], visible[2:]) - 1e-6).astype(int) - origin
    scale = (corners[2:] - corners[:2]) / chances.shape[::-1]
    shift = corners[:2] - origin + (scale - 1) / 2
    pixels = cv2.warpAffine(chances, np.column_stack([np.diag(scale), shift]), size.tolist()) > 0.5
    return Mask.around(pixels, *origin.tolist())
