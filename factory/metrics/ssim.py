"""The structural similarity index (Wang et al., 2004)."""

import torch
import torch.nn.functional as F
from torch import Tensor


def ssim(
    source: Tensor, candidates: Tensor, *, data_range: float = 255.0, window: int = 11, sigma: float = 1.5
) -> Tensor:
    """The mean SSIM over the last two axes; the others broadcast, so H x W against N x H x W gives N.

    Differentiable. Only windows that lie inside the image count, and a smaller image is one window.
    """
    # Variances are differences of squares, which keep more digits around mid-gray.
    x, y = source.float() / data_range - 0.5, candidates.float() / data_range - 0.5
    mean_x, mean_y = _local_mean(x, window, sigma), _local_mean(y, window, sigma)
    variances = _local_mean(x * x + y * y, window, sigma) - mean_x.square() - mean_y.square()
    covariance = _local_mean(x * y, window, sigma) - mean_x * mean_y
    mean_x, mean_y = mean_x + 0.5, mean_y + 0.5
    luminance = (2 * mean_x * mean_y + 0.01**2) / (mean_x.square() + mean_y.square() + 0.01**2)
    structure = (2 * covariance + 0.03**2) / (variances + 0.03**2)
    return (luminance * structure).mean((-2, -1))


def _local_mean(images: Tensor, window: int, sigma: float) -> Tensor:
    # Shifted sums, not convolutions: those lose precision to TF32 and autocast on a GPU.
    for axis in (-2, -1):
        size = min(window, images.shape[axis])
        weights = F.softmax(-((torch.arange(size) - (size - 1) / 2) / sigma).square() / 2, 0).tolist()
        length = images.shape[axis] - size + 1
        total = images.narrow(axis, 0, length) * weights[0]
        for shift in range(1, size):
            total.add_(images.narrow(axis, shift, length), alpha=weights[shift])
        images = total
    return images
