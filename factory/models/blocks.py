"""The layers that the adversarial networks share."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from factory.models.rearranged import SmallConv, mirror, suits_winograd

EPSILON = 1e-5


class Conv(nn.Conv2d):
    """Computes in its input's dtype. Autocast would go back to float32 for each reflection padding."""

    def forward(self, features: Tensor) -> Tensor:
        form = self.kernel_size, self.stride, self.padding_mode
        if form == ((3, 3), (1, 1), "reflect") and suits_winograd(features):
            return SmallConv(self.weight, self.bias)(mirror(features, 1))
        return self._conv_forward(features, *_cast(self, features.dtype))


class DoublingConv(nn.ConvTranspose2d):
    """Twice the resolution with half the channels, in its input's dtype."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels // 2, 3)

    def forward(self, features: Tensor, output_size: list[int] | None = None) -> Tensor:
        return F.conv_transpose2d(features, *_cast(self, features.dtype), 2, 1, output_padding=1)


def _cast(conv: nn.Conv2d | nn.ConvTranspose2d, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    # 16-bit features come with channels last, and would make each pass reorder the weight again.
    layout = torch.preserve_format if dtype == conv.weight.dtype else torch.channels_last
    return conv.weight.to(dtype, memory_format=layout), conv.get_parameter("bias").to(dtype)


def mirrored_conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Conv2d:
    """A convolution with reflection padding, in which only the stride changes the size."""
    return Conv(inputs, outputs, kernel, stride, (kernel - 1) // 2, padding_mode="reflect")


def normalise(features: Tensor, scale: Tensor, shift: Tensor, *, per_channel: bool) -> Tensor:
    """Standardise each image, as a whole or by channel, then apply an (N x) C `scale` and `shift`."""
    if features.is_cpu and len(features) == 1:
        scale, shift = scale.flatten(), shift.flatten()
        if per_channel and features.requires_grad:  # see `instance_norm`
            return F.batch_norm(features, None, None, scale, shift, training=True)
        return F.group_norm(features, features.shape[1] if per_channel else 1, scale, shift, EPSILON)
    # `group_norm` takes no scale per image, and on a GPU it sums a whole group in one thread block.
    deviation, mean = torch.std_mean(
        features, (2, 3) if per_channel else (1, 2, 3), correction=0, keepdim=True
    )
    gain = scale[..., None, None] * torch.rsqrt(deviation.float().square() + EPSILON)
    offset = shift[..., None, None] - mean * gain
    return torch.addcmul(offset.to(features.dtype), features, gain.to(features.dtype))


class LayerNorm(nn.Module):
    """Over channels, height and width together, with a learnt scale and shift per channel."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, features: Tensor) -> Tensor:
        return normalise(features, self.weight, self.bias, per_channel=False)


class ResidualBlock(nn.Module):
    """Two 3x3 convolutions with instance norm, which is adaptive when given a modulation."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = mirrored_conv(channels, channels, 3)
        self.second = mirrored_conv(channels, channels, 3)

    def forward(self, features: Tensor, modulation: Tensor | None = None) -> Tensor:
        """`modulation` is 2 (convolutions) x 2 (scale, shift) x N x C."""
        first, second = (None, None) if modulation is None else modulation
        hidden = instance_norm(self.first(features), first).relu()
        return features + instance_norm(self.second(hidden), second)


def instance_norm(features: Tensor, modulation: Tensor | None) -> Tensor:
    if modulation is not None:
        return normalise(features, modulation[0], modulation[1], per_channel=True)
    if features.is_contiguous() or not features.requires_grad:
        return F.group_norm(features, features.shape[1], eps=EPSILON)
    # Batch norm of one image is the same, and 40 times quicker backwards when channels are last.
    # A float32 scale keeps its statistics in float32.
    norm = partial(F.batch_norm, weight=torch.ones(features.shape[1], device=features.device), training=True)
    if len(features) == 1:
        return norm(features, None, None)
    return torch.cat([norm(image, None, None) for image in features.split(1)])


class InstanceNorm(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return instance_norm(features, None)


def with_norm(conv: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
    """The convolution, instance norm and ReLU."""
    return [conv, InstanceNorm(), nn.ReLU()]


small_normal = partial(nn.init.normal_, std=0.02)


def initialise(network: nn.Module, draw: Callable[[Tensor], Tensor]) -> None:
    """Draw the weights of every convolution and linear layer anew, and zero their biases."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
            draw(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
