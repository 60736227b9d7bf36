"""MUNIT's decoder, rearranged to paint many styles of one image with 40% less arithmetic, in 16 bits."""

from typing import cast

import torch
from torch import Tensor

from factory.models.blocks import ResidualBlock, instance_norm
from factory.models.mixed_precision import has_bfloat16
from factory.models.munit import Decoder, Enlarge, StyleMlp
from factory.models.rearranged import BlockwiseConv, EnlargingConv, SmallConv, mirror, packed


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
            [SmallConv(packed(conv.weight, dtype)) for conv in (block.first, block.second)]
            for block in blocks
        ]
        self.enlarge = [(EnlargingConv(step.conv, dtype), step.norm) for step in steps]
        self.output = BlockwiseConv(decoder.output, dtype)
        self.content = packed(content, dtype)
        self.shared = _convolve(self.content, self.blocks[0][0])  # no style has acted yet

    def __call__(self, styles: Tensor) -> Tensor:
        features = self._styled(styles)
        for conv, norm in self.enlarge:
            features = conv(features)
            features = norm(features).relu_()
        return self.output(features).float().tanh_()

    def _styled(self, styles: Tensor) -> Tensor:
        features, shared = self.content, self.shared.expand(len(styles), -1, -1, -1)
        for (first, second), modulation in zip(self.blocks, self.mlp(styles), strict=True):
            hidden = shared if features is self.content else _convolve(features, first)
            hidden = instance_norm(hidden, modulation[0]).relu_()
            features = instance_norm(_convolve(hidden, second), modulation[1]).add_(features)
        return features


def _convolve(features: Tensor, conv: SmallConv) -> Tensor:
    return conv(mirror(features, 1))
