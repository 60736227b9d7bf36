"""MUNIT's decoder, rearranged to paint many styles of one image with 40% less arithmetic, in 16 bits."""

from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from factory.models.blocks import ResidualBlock, instance_norm
from factory.models.mixed_precision import has_bfloat16
from factory.models.munit import Decoder, Enlarge, StyleMlp
from factory.models.pixels import STRIDE


def quickest_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if has_bfloat16(device) else torch.float32


class ContentDecoder:
    """Computes `decoder(content, styles)` for one content code, exactly but for rounding to `dtype`."""

    def __init__(self, decoder: Decoder, content: Tensor, dtype: torch.dtype) -> None:
        self.mlp = cast(StyleMlp, decoder.mlp)
        # Instance norm cancels these convolutions' biases.
        blocks, steps = cast(list[ResidualBlock], decoder.blocks), cast(list[Enlarge], decoder.enlarge)
        self.blocks = [
            [_packed(conv.weight, dtype) for conv in (block.first, block.second)] for block in blocks
        ]
        self.enlarge = [(_EnlargingConv(step.conv, dtype), step.norm) for step in steps]
        self.output = _BlockwiseConv(decoder.output, dtype)
        self.content = _packed(content, dtype)
        self.shared = _convolve(self.content, self.blocks[0][0])  # no style has acted yet

    def __call__(self, styles: Tensor) -> Tensor:
        features, shared = self.content, self.shared.expand(len(styles), -1, -1, -1)
        for (first, second), modulation in zip(self.blocks, self.mlp(styles), strict=True):
            hidden = shared if features is self.content else _convolve(features, first)
            hidden = instance_norm(hidden, modulation[0]).relu_()
            features = instance_norm(_convolve(hidden, second), modulation[1]).add_(features)
        for conv, norm in self.enlarge:
            features = conv(features)
            features = norm(features).relu_()
        return self.output(features).float().tanh_()


class _EnlargingConv:
    """Repeating each pixel 2x2, then a 5x5 convolution, as four 3x3 convolutions of the small image."""

    def __init__(self, conv: nn.Conv2d, dtype: torch.dtype) -> None:
        # reads[phase, tap, pixel]: whether that tap of an even or odd output reads that small pixel.
        steps = torch.arange(5, device=conv.weight.device)
        reads = F.one_hot((steps[:2, None] + steps) // 2, 3).float()
        phases = torch.einsum("ocij,piy,qjx->pqocyx", conv.weight, reads, reads)
        self.phases = _packed(phases.flatten(0, 2), dtype)
        self.weight, self.turned_weight = _packed(conv.weight, dtype), _packed(conv.weight.mT, dtype)
        self.bias = conv.get_parameter("bias").to(dtype)

    def __call__(self, small: Tensor) -> Tensor:
        large = _interleave(F.conv2d(small, self.phases, self.bias.repeat(4), padding=1), 2)
        # The mirrored margin is not made of 2x2 blocks, so the rim is computed the long way.
        self._redo_top_and_bottom(large, small, self.weight)
        self._redo_top_and_bottom(large.mT, small.mT, self.turned_weight)
        return large

    def _redo_top_and_bottom(self, large: Tensor, small: Tensor, weight: Tensor) -> None:
        rows, columns = (_mirrored_sources(side, small.device) for side in small.shape[2:])
        reach = torch.stack([rows[:6], rows[-6:]])
        strips = small.permute(0, 2, 3, 1)[:, reach[:, :, None], columns].flatten(0, 1).permute(0, 3, 1, 2)
        rims = F.conv2d(strips, weight, self.bias)
        large[:, :, :2], large[:, :, -2:] = rims[0::2], rims[1::2]


class _BlockwiseConv:
    """A convolution to three channels, which would leave most vector lanes idle, 4x4 pixels at a time."""

    def __init__(self, conv: nn.Conv2d, dtype: torch.dtype) -> None:
        last = STRIDE - 1
        shifted = [
            F.pad(conv.weight, (x, last - x, y, last - y)) for y in range(STRIDE) for x in range(STRIDE)
        ]
        self.weight = _packed(torch.cat(shifted), dtype)
        self.bias = conv.get_parameter("bias").repeat(STRIDE**2).to(dtype)
        self.margin = conv.kernel_size[0] // 2

    def __call__(self, features: Tensor) -> Tensor:
        return _interleave(F.conv2d(_mirror(features, self.margin), self.weight, self.bias, STRIDE), STRIDE)


def _packed(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor.to(dtype, memory_format=torch.channels_last)


def _convolve(features: Tensor, weight: Tensor) -> Tensor:
    return F.conv2d(_mirror(features, 1), weight)


def _mirror(features: Tensor, margin: int) -> Tensor:
    return F.pad(features, [margin] * 4, mode="reflect")


def _mirrored_sources(side: int, device: torch.device) -> Tensor:
    """Along one axis, the small pixel behind each pixel of the doubled image and its margin of two."""
    last = 2 * side - 1
    return (last - (last - torch.arange(-2, last + 3, device=device).abs()).abs()) // 2


def _interleave(phases: Tensor, factor: int) -> Tensor:
    """A pixel shuffle from channels ordered (row, column, channel), which moves whole runs of memory."""
    blocks = phases.permute(0, 2, 3, 1).unflatten(3, (factor, factor, -1)).transpose(2, 3)
    return blocks.flatten(3, 4).flatten(1, 2).permute(0, 3, 1, 2)
