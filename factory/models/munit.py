"""The encoders and decoder of MUNIT (Huang et al., 2018). Without a style they are UNIT's."""

from itertools import pairwise

from torch import Tensor, nn

from factory.models.blocks import LayerNorm, ResidualBlock, initialise, mirrored_conv, with_norm
from factory.models.mixed_precision import quickest_form
from factory.models.rearranged import BlockwiseConv, EnlargingConv


class ContentEncoder(nn.Sequential):
    def __init__(self, width: int, blocks: int) -> None:
        super().__init__(
            *with_norm(mirrored_conv(3, width, 7)),
            *with_norm(mirrored_conv(width, 2 * width, 4, 2)),
            *with_norm(mirrored_conv(2 * width, 4 * width, 4, 2)),
            *(ResidualBlock(4 * width) for _ in range(blocks)),
        )
        initialise(self, nn.init.kaiming_normal_)


class StyleEncoder(nn.Sequential):
    def __init__(self, width: int, style_size: int) -> None:
        super().__init__(mirrored_conv(3, width, 7), nn.ReLU())
        for inputs, outputs in pairwise((1, 2, 4, 4, 4)):
            self.extend([mirrored_conv(inputs * width, outputs * width, 4, 2), nn.ReLU()])
        self.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4 * width, style_size)])
        initialise(self, nn.init.kaiming_normal_)

    def forward(self, images: Tensor) -> Tensor:
        *layers, linear = self
        features = quickest_form(images)
        for layer in layers:
            features = layer(features)
        return linear(features.float())


class StyleMlp(nn.Sequential):
    """From N styles to the modulation of each residual block: blocks x 2 x 2 x N x C."""

    def __init__(self, style_size: int, channels: int, blocks: int) -> None:
        super().__init__(
            nn.Linear(style_size, channels),
            nn.ReLU(),
            nn.Linear(channels, channels),
            nn.ReLU(),
            nn.Linear(channels, blocks * 4 * channels),
            nn.Unflatten(1, (blocks, 2, 2, channels)),
        )

    def forward(self, styles: Tensor) -> Tensor:
        return super().forward(styles).movedim(0, -2)


class Enlarge(nn.Module):
    """Twice the resolution with half the channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = mirrored_conv(channels, channels // 2, 5)
        self.norm = LayerNorm(channels // 2)

    def forward(self, features: Tensor) -> Tensor:
        return self.norm(EnlargingConv(self.conv, features.dtype)(features)).relu_()


class Decoder(nn.Module):
    def __init__(self, width: int, blocks: int, style_size: int = 0) -> None:
        super().__init__()
        self.mlp = StyleMlp(style_size, 4 * width, blocks) if style_size else None
        self.blocks = nn.ModuleList(ResidualBlock(4 * width) for _ in range(blocks))
        self.enlarge = nn.Sequential(Enlarge(4 * width), Enlarge(2 * width))
        self.output = mirrored_conv(width, 3, 7)
        initialise(self, nn.init.kaiming_normal_)

    def modulations(self, styles: Tensor | None) -> list[Tensor | None]:
        return [None] * len(self.blocks) if self.mlp is None else list(self.mlp(styles))

    def forward(self, content: Tensor, styles: Tensor | None = None) -> Tensor:
        for block, modulation in zip(self.blocks, self.modulations(styles), strict=True):
            content = block(content, modulation)
        return BlockwiseConv(self.output, content.dtype)(self.enlarge(content)).float().tanh()
