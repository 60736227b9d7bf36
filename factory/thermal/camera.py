"""From temperatures to gray levels: the lens, the detector's noise and the tone curve."""

import math
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

NOISE_VALUES = 2**21


def photograph(
    field: Tensor,
    frame: dict[str, Tensor],
    rngs: list[np.random.Generator],
    size: tuple[int, ...],
    noise: float,
) -> Tensor:
    """Images of `size` from 0 to 1. `frame` holds the prior's FRAME as styles x 1 x 1."""
    height, width = size
    # So that the noise is as drawn when seen at the working size.
    noise *= min(height / field.shape[1], 2)
    field = torch.lerp(field, _binomial_blur(field), frame["blur"].clamp(max=1))
    if field.shape[1:] != size:
        field = F.interpolate(field[None], size, mode="bicubic" if height > field.shape[1] else "area")[0]

    grain = _white_noise(rngs, (height + 1) * width, field.device).view(-1, height + 1, width)
    gain = torch.exp(-frame["span"])
    columns = (frame["black"].exp() + grain[:, :1] * (frame["stripes"].exp() * noise)) * gain
    level = torch.addcmul(columns, field, gain)
    level = torch.addcmul(level, grain[:, 1:], frame["noise"].exp() * noise * gain).clamp(0, 1)
    flatness = torch.exp(-frame["bend"])
    return level / torch.addcmul(flatness, level, 1 - flatness)


def _binomial_blur(field: Tensor) -> Tensor:
    sums = F.pad(field, (1, 1, 1, 1), mode="replicate")
    for _ in range(2):
        sums = sums[:, :-1] + sums[:, 1:]
        sums = sums[..., :-1] + sums[..., 1:]
    return sums / 16


def _white_noise(rngs: list[np.random.Generator], count: int, device: torch.device) -> Tensor:
    """A random stretch of one long sequence for each style; drawing afresh would double a style's cost."""
    sequence = _sequence(device)
    if 2 * count > len(sequence):
        sequence = sequence.tile(math.ceil(count / len(sequence)) + 1)
    starts = [int(rng.integers(len(sequence) - count)) for rng in rngs]
    return torch.stack([sequence[start : start + count] for start in starts])


@cache
def _sequence(device: torch.device) -> Tensor:
    return torch.from_numpy(np.random.default_rng(0).standard_normal(NOISE_VALUES, np.float32)).to(device)
