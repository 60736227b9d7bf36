"""The generator of CycleGAN (Zhu et al., 2017), in bfloat16 where the hardware has it."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from factory.models.blocks import Conv, DoublingConv, ResidualBlock, initialise, small_normal, with_norm
from factory.models.mixed_precision import quickest_form
from factory.models.pixels import STRIDE

KERNEL = 7  # of the first and the last layer
MARGIN = KERNEL // 2


class Generator(nn.Sequential):
    """From three channels on -1..1, with sides that are multiples of `STRIDE`, to the same in float32."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__(
            *with_norm(_FromImage(3, width, KERNEL)),
            *with_norm(Conv(width, 2 * width, 3, 2, 1)),
            *with_norm(Conv(2 * width, 4 * width, 3, 2, 1)),
            *(ResidualBlock(4 * width) for _ in range(blocks)),
            *with_norm(DoublingConv(4 * width)),
            *with_norm(DoublingConv(2 * width)),
            _ToImage(width, 3, KERNEL),
            nn.Tanh(),
        )
        initialise(self, small_normal)


class _FromImage(nn.Conv2d):
    """Leaves out the image's mean and the bias, which the norm after it cancels.

    In 16 bits they would round away the detail of a dark, flat frame.
    """

    def forward(self, images: Tensor) -> Tensor:
        centred = quickest_form(_mirror(images - images.detach().mean((2, 3), keepdim=True)))
        bias = 0 * self.get_parameter("bias")  # DDP waits for a gradient of every weight
        return F.conv2d(centred, self.weight.to(centred.dtype), bias.to(centred.dtype))


class _ToImage(nn.Conv2d):
    """Three outputs would leave most vector lanes idle, so each run of four pixels is made as twelve."""

    def forward(self, features: Tensor) -> Tensor:
        shifted = torch.cat([F.pad(self.weight, (x, STRIDE - 1 - x)) for x in range(STRIDE)])
        runs = F.conv2d(_mirror(features), shifted.to(features.dtype), stride=(1, STRIDE))
        pixels = runs.permute(0, 2, 3, 1).reshape(len(features), *features.shape[2:], -1)
        return (pixels.float() + self.get_parameter("bias")).permute(0, 3, 1, 2)


def _mirror(images: Tensor) -> Tensor:
    return F.pad(images, [MARGIN] * 4, mode="reflect")
