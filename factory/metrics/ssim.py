"""The structural similarity index (Wang et al., 2004)."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

Window = tuple[int, float]  # the side and the sigma of a Gaussian
BAND_ROWS = 32  # of the output per matrix product; more would multiply mostly zeros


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
    maps = total, difference, total * total, difference * difference
    scores = []
    for window in windows:
        mean, gap, total_power, difference_power = (_LocalMean.apply(values, window) for values in maps)
        gap_squared, brightness = gap * gap, mean + 1
        spread = difference_power - gap_squared
        energy = torch.addcmul(gap_squared, brightness, brightness).add_(2 * 0.01**2)
        variance = torch.addcmul(total_power, mean, mean, value=-1).add_(spread).add_(2 * 0.03**2)
        scores.append(4 * ((gap_squared / energy).sub_(0.5) * (spread / variance).sub_(0.5)).mean((-2, -1)))
    return scores


class _LocalMean(torch.autograd.Function):
    """Products with banded matrices. Convolutions would be slower, and lose precision to TF32 on a GPU."""

    @staticmethod
    def forward(context: Any, images: Tensor, window: Window) -> Tensor:
        side, sigma = window
        context.bands = [_band(min(side, length), sigma, images.device) for length in images.shape[-2:]]
        return _filter(images, context.bands, grow=False)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _filter(gradient, context.bands, grow=True), None


@cache
def _band(side: int, sigma: float, device: torch.device) -> Tensor:
    """Each row holds the Gaussian, one column further along."""
    weights = F.softmax(-((torch.arange(side) - (side - 1) / 2) / sigma).square() / 2, 0)
    return torch.stack([F.pad(weights, (row, BAND_ROWS - 1 - row)) for row in range(BAND_ROWS)]).to(device)


def _filter(images: Tensor, bands: list[Tensor], *, grow: bool) -> Tensor:
    """Where the window lies inside the images or, with `grow`, wherever it touches them."""
    planes = images.reshape(-1, *images.shape[-2:])
    with torch.autocast(images.device.type, enabled=False):
        for band in bands:
            reach, length = band.shape[1] - BAND_ROWS, planes.shape[1]
            first, end = (-reach, length) if grow else (0, length - reach)
            strips = []
            for row in range(first, end, BAND_ROWS):
                low, high = max(row, 0), min(row + BAND_ROWS + reach, length)
                part = band[: end - row, low - row : high - row]
                strips.append(torch.bmm(part.expand(len(planes), -1, -1), planes[:, low:high]))
            planes = torch.cat(strips, 1).mT
    return planes.reshape(*images.shape[:-2], *planes.shape[1:])
