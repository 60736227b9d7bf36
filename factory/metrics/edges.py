"""The edge image on which candidates are compared with their source."""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from factory.devices import to_device

BINOMIAL = np.array([1, 4, 6, 4, 1], np.float32) / 16
LAPLACIAN = np.array([[-1, -1, -1], [-1, 8, -1], [-1, -1, -1]], np.float32)
_BOTH = cv2.filter2D(np.pad(np.outer(BINOMIAL, BINOMIAL), 1), -1, LAPLACIAN, borderType=cv2.BORDER_CONSTANT)


def laplacian_of_gaussian(images: Tensor, both_signs: bool = False) -> Tensor:
    """A 5x5 Gaussian, then the eight-neighbour Laplacian, clipped to 0..255, on ... x H x W gray images.

    The result is float32. Borders are mirrored, so that a bright frame does not gain an outline.
    """
    planes = images.reshape(-1, *images.shape[-2:])
    edges = _with_opencv(planes) if images.is_cpu else _with_torch(planes)
    return (edges.abs_() if both_signs else edges).clamp_(0, 255).view(images.shape)


def _with_opencv(planes: Tensor) -> Tensor:
    edges = torch.empty(planes.shape)
    for plane, edge in zip(planes, edges.numpy(), strict=True):
        blurred = cv2.sepFilter2D(plane.float().numpy(), -1, BINOMIAL, BINOMIAL)
        cv2.filter2D(blurred, -1, LAPLACIAN, edge)
    return edges


def _with_torch(planes: Tensor) -> Tensor:
    """Both filters as one. Its weights and whole gray levels fit TF32, so a GPU rounds nothing."""
    weight = to_device(_BOTH, planes.device).expand(len(planes), 1, -1, -1)
    return F.conv2d(F.pad(planes.float(), [len(_BOTH) // 2] * 4, mode="reflect"), weight, groups=len(planes))
