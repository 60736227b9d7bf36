"""The log-Gabor filter bank behind FSIM's phase congruency."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

WAVELENGTHS = (6, 12, 24, 48)
ORIENTATIONS = 4
BANDWIDTH = 0.55
ANGULAR_SPREAD = math.pi / 4.8
# Noise energy follows a Rayleigh law. This is its mean plus two deviations, over Kovesi's empirical 1.7.
NOISE_MARGIN = (math.sqrt(math.pi / 2) + 2 * math.sqrt(2 - math.pi / 2)) / 1.7


class FilterBank(NamedTuple):
    filters: Tensor  # orientations x scales x height x width, in the FFT's order, finest scale first
    noise_gains: Tensor  # per orientation: the noise threshold over the finest scale's median amplitude


def filter_bank(height: int, width: int, device: torch.device) -> FilterBank:
    down, across = _frequencies(height)[:, None], _frequencies(width)
    radius = torch.hypot(down, across)
    wavelengths = torch.tensor(WAVELENGTHS)[:, None, None]
    radial = torch.exp(-torch.log(radius * wavelengths).square() / (2 * math.log(BANDWIDTH) ** 2))
    radial /= 1 + (radius / 0.45) ** 30

    directions = torch.arange(ORIENTATIONS)[:, None, None] * math.pi / ORIENTATIONS
    turn = (torch.atan2(-across, down) - directions + math.pi) % (2 * math.pi) - math.pi
    filters = torch.exp(-turn.square() / (2 * ANGULAR_SPREAD**2))[:, None] * radial

    even_power = torch.fft.ifft2(filters.sum(1), norm="ortho").real.square().sum((1, 2))
    finest_power = filters[:, 0].square().sum((1, 2)).clamp_min(1e-30)
    noise_gains = NOISE_MARGIN * (even_power / (math.log(2) * finest_power)).sqrt()
    return FilterBank(filters.to(device), noise_gains.to(device))


def _frequencies(length: int) -> Tensor:
    """The reference implementations stretch an odd axis so that it too ends at half a cycle per pixel."""
    return torch.fft.fftfreq(length) * (length / max(1, length - length % 2))
