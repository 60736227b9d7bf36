"""The default translator: maps of the scene are made once, and each style only mixes them."""

import torch
from torch import Tensor, nn

from factory.devices import in_batches, to_device
from factory.sample import Sample
from factory.settings.fast import FastSettings
from factory.thermal.camera import photograph
from factory.thermal.heat import temperatures
from factory.thermal.prior import FRAME, SURFACES, Surface
from factory.thermal.scene import Scene, describe, seeded_by
from factory.translators.base import Painter, Translator

# What each entry of a style vector is a draw from.
PRIOR = (*FRAME.values(), *(field for surface in SURFACES.values() for field in surface))
# At a time: as many as stay in a CPU's cache, or as keep a GPU busy.
CPU_PIXELS, GPU_PIXELS = 320_000, 8_000_000


class Fast(Translator):
    style_size = len(PRIOR)
    previews = True
    prior: Tensor

    def __init__(self, settings: FastSettings) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("prior", torch.tensor(PRIOR).T, persistent=False)
        # How far the fit has moved each distribution, in its own spreads.
        self.shift = nn.Parameter(torch.zeros(self.style_size))

    def encode(self, sample: Sample) -> Painter:
        scene = describe(sample, self.shift.device)
        height, width = sample.image.shape[:2]
        pixels = CPU_PIXELS if self.shift.is_cpu else GPU_PIXELS

        @torch.inference_mode()
        def paint(styles: Tensor, shrink: int) -> Tensor:
            size = height // shrink, width // shrink
            batch = pixels // max(size[0] * size[1], scene.edges.numel())
            return in_batches(
                lambda part: self.render(scene, part, size).mul_(255).round_().byte(), styles, batch
            )

        return paint

    def render(self, scene: Scene, styles: Tensor, size: tuple[int, ...]) -> Tensor:
        """One image from 0 to 1 per style. What a style's entries leave open is seeded by its bits."""
        rngs = [seeded_by(style) for style in styles.cpu().numpy()]
        mean, spread = self.prior
        drawn = mean + spread * (self.shift + to_device(styles, mean.device))
        frame = dict(zip(FRAME, drawn.T[: len(FRAME), :, None, None], strict=True))
        mix = drawn[:, len(FRAME) :].unflatten(1, (len(SURFACES), len(Surface._fields))).mT
        field = temperatures(scene, mix, frame, rngs, self.settings)
        return photograph(field, frame, rngs, size, self.settings.noise)
