"""The structural similarity index (Wang et al., 2004)."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor

Window = tuple[int, float]  # the side and the sigma of a Gaussian


def ssim(
    source: Tensor, candidates: Tensor, *, data_range: float = 255.0, window: int = 11, sigma: float = 1.5
) -> Tensor:
    """The mean SSIM over the last two axes; the others broadcast, so H x W against N x H x W gives N.

    Differentiable. Only windows that lie inside the image count, and a smaller image is one window.
    """
    return ssim_by_window(source.float() / data_range, candidates.float() / data_range, [(window, sigma)])[0]


def ssim_by_window(x: Tensor, y: Tensor, windows: Iterable[Window]) -> list[Tensor]:
    """`ssim` of float32 images on 0..1, for each window."""
    # In terms of the images' sum and difference, each of SSIM's factors is one minus a ratio.
    # Variances are differences of squares, which keep more digits around mid-gray.
    total, difference = x + y - 1, x - y
    maps = torch.stack([total, difference, total * total, difference * difference])
    scores = []
    for window in windows:
        mean, gap, total_power, difference_power = _local_mean(maps, window)
        gap_squared, brightness = gap * gap, mean + 1
        spread = difference_power - gap_squared
        energy = torch.addcmul(gap_squared, brightness, brightness).add_(2 * 0.01**2)
        variance = torch.addcmul(total_power, mean, mean, value=-1).add_(spread).add_(2 * 0.03**2)
        scores.append(4 * ((gap_squared / energy).sub_(0.5) * (spread / variance).sub_(0.5)).mean((-2, -1)))
    return scores


def _local_mean(images: Tensor, window: Window) -> Tensor:
    """Transposed, which a mean over the image does not mind."""
    # A GPU may round a float32 convolution to TF32, in which the variances would vanish.
    planes = images.reshape(-1, *images.shape[-2:]).to(torch.float32 if images.is_cpu else torch.float64)
    with torch.autocast("cpu", enabled=False):
        planes = _blur_columns(_blur_columns(planes, *window).mT, *window)
    return planes.float().reshape(*images.shape[:-2], *planes.shape[1:])


def _blur_columns(planes: Tensor, side: int, sigma: float) -> Tensor:
    """Each column is a channel of a depthwise convolution, which fills the vector lanes without a copy."""
    height, width = planes.shape[1:]
    side = min(side, height)
    weights = F.softmax(-((torch.arange(side) - (side - 1) / 2) / sigma).square() / 2, 0).to(planes)
    columns = planes.contiguous()[:, None].permute(0, 3, 1, 2)
    return F.conv2d(columns, weights.repeat(width, 1, 1, 1), groups=width).permute(0, 2, 3, 1).squeeze(1)
