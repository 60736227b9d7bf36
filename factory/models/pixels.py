"""Between 8-bit images and what the adversarial networks see: three channels on -1..1."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from factory.devices import CPU, to_device

STRIDE = 4  # the generators halve an image twice
SMALLEST_SIDE = 2 * STRIDE  # reflection needs two pixels at the lowest resolution


def to_network(image: NDArray[np.uint8], smallest: int = SMALLEST_SIDE, device: torch.device = CPU) -> Tensor:
    """A gray or RGB image as 1 x 3 x H x W, mirrored at its right and bottom to a size that fits."""
    margins = [(0, max(smallest - side, -side % STRIDE)) for side in image.shape[:2]]
    pixels = to_device(np.pad(np.atleast_3d(image), [*margins, (0, 0)], mode="reflect"), device)
    return pixels[None].permute(0, 3, 1, 2).expand(-1, 3, -1, -1) / 127.5 - 1


def to_colour(images: Tensor) -> Tensor:
    """N x 3 x H x W as 8-bit N x H x W x 3."""
    return ((images.permute(0, 2, 3, 1) + 1) * 127.5).round().to(torch.uint8)


def before_and_after(inputs: Tensor, outputs: Tensor) -> NDArray[np.uint8]:
    """One picture, with a row of inputs above their outputs."""
    return np.vstack([np.hstack(list(to_colour(row).numpy())) for row in (inputs, outputs)])


def stretch_contrast(image: NDArray[np.uint8], percent: float) -> NDArray[np.uint8]:
    """To the full range, clipping `percent` of the values at each end. A flat image stays as it is."""
    levels = np.arange(256)
    shares = np.bincount(image.ravel(), minlength=256).cumsum() / image.size
    low, high = np.searchsorted(shares, percent / 100, "right"), np.searchsorted(shares, 1 - percent / 100)
    if high <= low:
        return image
    return np.interp(levels, (low, high), (0, 255)).round().astype(np.uint8)[image]


def to_gray(images: Tensor) -> Tensor:
    """N x 3 x H x W as 8-bit luminance."""
    red, green, blue = images.unbind(1)
    return ((0.299 * red + 0.587 * green + 0.114 * blue + 1) * 127.5).round().to(torch.uint8)
