"""Runs a network over a frame of any size, in overlapping tiles."""

from collections.abc import Callable
from itertools import pairwise, product

import torch
import torch.nn.functional as F
from torch import Tensor

STRIDE = 16  # tiles start on its multiples, so that all of them pool the same pixels together
PIXELS_AT_ONCE = 256 * 256


def by_tiles(network: Callable[[Tensor], Tensor], frame: Tensor, tile: int) -> Tensor:
    """Each pixel comes from the tile that it lies deepest in, an eighth of a tile or more from a cut."""
    height, width = frame.shape
    padded = F.pad(frame[None], (0, -width % STRIDE, 0, -height % STRIDE), mode="replicate")[0]
    places = [tuple(zip(*pair, strict=True)) for pair in product(*(_spans(n, tile) for n in padded.shape))]
    result = torch.empty_like(padded)
    at_once = max(1, PIXELS_AT_ONCE // tile**2)
    for first in range(0, len(places), at_once):
        batch = places[first : first + at_once]
        outputs = network(torch.stack([padded[seen] for seen, _, _ in batch])[:, None])
        for (_, kept, within), output in zip(batch, outputs, strict=True):
            result[kept] = output[0][within]
    return result[:height, :width]


def _spans(length: int, tile: int) -> list[tuple[slice, slice, slice]]:
    """For each tile along one axis: what it sees, what is kept of that, and where that lies in the tile."""
    last = max(0, length - tile)
    starts = [*range(0, last, tile * 3 // 4 // STRIDE * STRIDE), last]
    cuts = [0, *((before + tile + after) // 2 for before, after in pairwise(starts)), length]
    return [
        (slice(start, start + tile), slice(low, high), slice(low - start, high - start))
        for start, (low, high) in zip(starts, pairwise(cuts), strict=True)
    ]
