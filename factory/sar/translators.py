"""From SAR to colour, such that the tiles of a scene fit together."""

from abc import abstractmethod
from dataclasses import replace
from itertools import product

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from factory.imaging import to_gray
from factory.models.cyclegan import Generator
from factory.models.pixels import to_colour, to_network
from factory.sample import Sample
from factory.sar.network import REACH, STRIDE, UNet
from factory.sar.tiling import SURROUNDINGS, TILE, VALID, spans, widened
from factory.settings.gan import MsCycleGanSettings
from factory.settings.sar import MARGIN, SarFastSettings
from factory.translators.base import Maker

BLOCK = 1024  # the most that is translated at once, which bounds the memory


class Colouriser(Maker):
    def variants(self, sample: Sample, count: int, seed: int) -> list[Sample]:
        """There is only one, since speckle is all the noise that the networks get."""
        height, width = sample.image.shape[:2]
        tile, radar = sample.facts.get(TILE), sample.facts.get(SURROUNDINGS)
        if tile and radar is not None and (tile.width, tile.height) == (width, height):
            rows, columns = tile.in_surroundings
        else:  # a chip, or a tile that has been resized
            radar, rows, columns = to_gray(sample.image), slice(0, height), slice(0, width)
        image = (
            to_colour(self.translate(radar, rows, columns).clamp(-1, 1)[None])[0].contiguous().cpu().numpy()
        )
        if (valid := sample.facts.get(VALID)) is not None:
            image[~valid] = 0
        return [replace(sample, image=image)]

    @abstractmethod
    def translate(self, radar: NDArray[np.uint8], rows: slice, columns: slice) -> Tensor:
        """This window of `radar` as 3 x H x W on -1..1. It starts at 0 or at MARGIN."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


class SarFast(Colouriser):
    """Sees no further than the margin, so a tile is what translating the whole scene would give."""

    def __init__(self, settings: SarFastSettings) -> None:
        super().__init__()
        self.network = UNet()

    def translate(self, radar: NDArray[np.uint8], rows: slice, columns: slice) -> Tensor:
        strips = [[self._block(radar, y, x) for x in spans(columns, BLOCK)] for y in spans(rows, BLOCK)]
        return torch.cat([torch.cat(blocks, dim=2) for blocks in strips], dim=1)

    def _block(self, radar: NDArray[np.uint8], rows: slice, columns: slice) -> Tensor:
        y, x = widened(rows, REACH, radar.shape[0]), widened(columns, REACH, radar.shape[1])
        # A mirrored rim keeps the layers' zero padding from drawing a line along the scene's edge.
        rim = [(STRIDE, STRIDE + -side % STRIDE) for side in radar[y, x].shape]
        padded = torch.from_numpy(np.pad(radar[y, x], rim, mode="reflect")).to(self.device)
        colours = self.network(padded[None, None] / 127.5 - 1)[0]
        top, left = STRIDE + rows.start - y.start, STRIDE + columns.start - x.start
        return colours[:, top : top + rows.stop - rows.start, left : left + columns.stop - columns.start]


class MsCycleGan(Colouriser):
    """Instance norm ties colours to the window, so windows overlap by half and fade into each other.

    They lie on one lattice for the whole scene, so neighbouring tiles share those across their border.
    """

    def __init__(self, settings: MsCycleGanSettings) -> None:
        super().__init__()
        self.generator = Generator(settings.width, settings.blocks)

    def translate(self, radar: NDArray[np.uint8], rows: slice, columns: slice) -> Tensor:
        fade = torch.hann_window(2 * MARGIN + 2, periodic=False, device=self.device)[1:-1]
        total = torch.zeros(3, *radar.shape, device=self.device)
        weights = torch.zeros_like(total[0])
        for top, left in product(*(range(0, max(side - MARGIN, 1), MARGIN) for side in radar.shape)):
            y, x = slice(top, top + 2 * MARGIN), slice(left, left + 2 * MARGIN)
            height, width = radar[y, x].shape
            weight = fade[:height, None] * fade[:width]
            colours = self.generator(to_network(radar[y, x], device=self.device))
            total[:, y, x] += weight * colours[0, :, :height, :width]
            weights[y, x] += weight
        return (total / weights)[:, rows, columns]
