"""A small network that learns to paint RGB frames so that their patches look like the target camera's."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from factory.errors import InputError
from factory.sample import Sample
from factory.translators.base import Painter, Translator

PATCH, PATCHES, DIRECTIONS = 5, 256, 32


class PatchMatch(Translator):
    def __init__(self) -> None:
        super().__init__()
        self.network = nn.Sequential(
            nn.Conv2d(3, 16, 3, padding=1, padding_mode="replicate"), nn.ReLU(), nn.Conv2d(16, 1, 1)
        )

    def encode(self, sample: Sample) -> Painter:
        image = (255 * self._paint(sample)).clamp(0, 255).round().byte()
        return lambda styles, shrink: image.repeat(len(styles), 1, 1)

    def losses(self, source: list[Sample], target: list[Sample]) -> dict[str, Tensor]:
        """The sliced Wasserstein distance: along any direction, both sets of patches should spread alike."""
        if not target:
            raise InputError("PatchMatch learns from real frames; set target.path")
        made = _patches([self._paint(sample) for sample in source])
        real = _patches([self._channels(sample)[:1] for sample in target])
        directions = F.normalize(torch.randn(PATCH**2, DIRECTIONS, device=made.device), dim=0)
        return {"patches": F.l1_loss(*((side @ directions).sort(0).values for side in (made, real)))}

    def _paint(self, sample: Sample) -> Tensor:
        return 0.5 + self.network(self._channels(sample) - 0.5)

    def _channels(self, sample: Sample) -> Tensor:
        pixels = torch.tensor(np.atleast_3d(sample.image), device=next(self.parameters()).device)
        return pixels.permute(2, 0, 1).expand(3, -1, -1) / 255


def _patches(images: list[Tensor]) -> Tensor:
    """As many from each, at random, one in a row."""
    tiles = (F.unfold(image, PATCH, stride=PATCH).T for image in images)
    return torch.cat([rows[torch.randint(len(rows), (PATCHES,))] for rows in tiles])
