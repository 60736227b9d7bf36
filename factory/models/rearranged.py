"""Convolutions with mirrored margins, computed in a cheaper order. Gradients reach the plain weights."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from factory.models.pixels import STRIDE

# With fewer, Winograd's transforms cost more than they save.
WINOGRAD_CHANNELS, WINOGRAD_PIXELS = 128, 1000
# A transformed weight is seven times as large. From here on, making it again takes under a tenth of the time.
KEEPING_PIXELS = 18_000


def suits_winograd(features: Tensor) -> bool:
    """A GPU's and bfloat16's convolutions are quicker as they are."""
    channels, height, width = features.shape[1:]
    is_large = channels >= WINOGRAD_CHANNELS and height * width >= WINOGRAD_PIXELS
    return is_large and features.is_cpu and features.dtype == torch.float32


class SmallConv:
    """A 3x3 convolution with a margin of zeros, for a weight that does not change."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None, margin: int = 0) -> None:
        self.weight, self.bias, self.margin = weight, bias, margin
        self._points: Tensor | None = None

    def __call__(self, features: Tensor) -> Tensor:
        if not suits_winograd(features):
            return F.conv2d(features, self.weight, self.bias, padding=self.margin)
        from factory.models import winograd  # and Numba, which takes a second

        points = winograd.transformed(self.weight) if self._points is None else self._points
        self._points = points if features[0, 0].numel() < KEEPING_PIXELS else None
        result = winograd.Convolution.apply(features, self.weight, points, self.margin)
        return result if self.bias is None else result.add_(self.bias[:, None, None])


class EnlargingConv:
    """Repeating each pixel 2x2, then a 5x5 convolution, as four 3x3 convolutions of the small image."""

    def __init__(self, conv: nn.Conv2d, dtype: torch.dtype) -> None:
        # reads[phase, tap, pixel]: whether that tap of an even or odd output reads that small pixel.
        steps = torch.arange(5, device=conv.weight.device)
        reads = F.one_hot((steps[:2, None] + steps) // 2, 3).float()
        phases = torch.einsum("ocij,piy,qjx->pqocyx", conv.weight, reads, reads)
        self.weight, self.turned = packed(conv.weight, dtype), packed(conv.weight.mT, dtype)
        self.bias = conv.get_parameter("bias").to(dtype)
        self.phases = SmallConv(packed(phases.flatten(0, 2), dtype), self.bias.repeat(4), 1)

    def __call__(self, small: Tensor) -> Tensor:
        large = _interleave(self.phases(small), 2)
        # The mirrored margin is not made of 2x2 blocks, so the rim is computed the long way.
        rows, columns = (_mirrored_sources(side, small.device) for side in small.shape[2:])
        large[:, :, :2], large[:, :, -2:] = self._rims(small, self.weight, rows, columns)
        # Turned, since a convolution is slow on strips that stand upright.
        large.mT[:, :, :2], large.mT[:, :, -2:] = self._rims(small.mT, self.turned, columns, rows)
        return large

    def _rims(self, small: Tensor, weight: Tensor, rows: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
        """The top two rows of the result, and the bottom two."""
        ends = torch.stack([rows[:6], rows[-6:]])[:, :, None]
        strips = small.permute(0, 2, 3, 1)[:, ends, columns].flatten(0, 1).permute(0, 3, 1, 2)
        rims = F.conv2d(strips, weight, self.bias)
        return rims[0::2], rims[1::2]


class BlockwiseConv:
    """A convolution to three channels, which would leave most vector lanes idle, 4x4 pixels at a time."""

    def __init__(self, conv: nn.Conv2d, dtype: torch.dtype) -> None:
        last = STRIDE - 1
        shifted = [
            F.pad(conv.weight, (x, last - x, y, last - y)) for y in range(STRIDE) for x in range(STRIDE)
        ]
        self.weight = packed(torch.cat(shifted), dtype)
        self.bias = conv.get_parameter("bias").repeat(STRIDE**2).to(dtype)
        self.margin = conv.kernel_size[0] // 2

    def __call__(self, features: Tensor) -> Tensor:
        return _interleave(F.conv2d(mirror(features, self.margin), self.weight, self.bias, STRIDE), STRIDE)


def packed(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor.to(dtype, memory_format=torch.channels_last)


def mirror(features: Tensor, margin: int) -> Tensor:
    if features.is_cpu:
        return F.pad(features, [margin] * 4, mode="reflect")
    # CUDA's padding would put the channels first, and the next convolution would put them last again.
    return F.pad(features.permute(0, 2, 3, 1), [0, 0, *[margin] * 4], mode="reflect").permute(0, 3, 1, 2)


def _mirrored_sources(side: int, device: torch.device) -> Tensor:
    """Along one axis, the small pixel behind each pixel of the doubled image and its margin of two."""
    last = 2 * side - 1
    return (last - (last - torch.arange(-2, last + 3, device=device).abs()).abs()) // 2


def _interleave(phases: Tensor, factor: int) -> Tensor:
    """A pixel shuffle from channels ordered (row, column, channel), which moves whole runs of memory."""
    blocks = phases.permute(0, 2, 3, 1).unflatten(3, (factor, factor, -1)).transpose(2, 3)
    return blocks.flatten(3, 4).flatten(1, 2).permute(0, 3, 1, 2)
