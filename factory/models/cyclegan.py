"""The generator of CycleGAN (Zhu et al., 2017)."""

from torch import nn

from factory.models.blocks import ResidualBlock, initialise, mirrored_conv, small_normal, with_norm


class Generator(nn.Sequential):
    def __init__(self, width: int, blocks: int) -> None:
        super().__init__(
            *with_norm(mirrored_conv(3, width, 7)),
            *with_norm(nn.Conv2d(width, 2 * width, 3, 2, 1)),
            *with_norm(nn.Conv2d(2 * width, 4 * width, 3, 2, 1)),
            *(ResidualBlock(4 * width) for _ in range(blocks)),
            *with_norm(nn.ConvTranspose2d(4 * width, 2 * width, 3, 2, 1, output_padding=1)),
            *with_norm(nn.ConvTranspose2d(2 * width, width, 3, 2, 1, output_padding=1)),
            mirrored_conv(width, 3, 7),
            nn.Tanh(),
        )
        initialise(self, small_normal)
