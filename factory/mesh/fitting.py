"""Fits the sensor of `shaded` to unlabelled real frames, by matching the means of their statistics."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from factory.imaging import to_gray
from factory.mesh.sensor import LOOK
from factory.mesh.shaded import Shaded, expose
from factory.models.backbone import Backbone
from factory.models.mixed_precision import MixedPrecision
from factory.sample import Sample
from factory.seeds import generator
from factory.settings.mesh import ShadedSettings
from factory.training.method import Batch, Method, Phase
from factory.training.windows import random_area

SIDE, BATCH = 256, 4
VIEWS, WINDOWS = 64, 4  # of the source that are learnt from, and in each of them
MEASURED_FRAMES = 128
BANDS = 12
TONES = 4
MEMORY = 0.9  # of the running gap between the means
CHANGE = 0.01  # of full scale; what the network may add for the price of one unit of any other shift
REFINER_RATE = 0.05  # as a share of the learning rate


class ShadedMethod(Method):
    """Only the mean and spread of `statistics` are taken from `target`, so none of its pixels can leak."""

    real_mean: Tensor
    real_spread: Tensor
    gap: Tensor

    def __init__(self, settings: ShadedSettings, source: Sequence[Sample], target: Sequence[Sample]) -> None:
        super().__init__()
        self.settings, self.source, self.target = settings, source, target
        self.steps = settings.steps
        self.translator = Shaded(settings)
        backbone = Backbone("resnet18.a1_in1k", pretrained=True, weights=settings.backbone_weights)
        self.features = MixedPrecision(backbone).eval().requires_grad_(False)
        self.sizes = {"tone": TONES, "spectrum": 2 * BANDS, "features": sum(backbone.widths)}
        for name in ("real_mean", "real_spread", "gap"):
            self.register_buffer(name, torch.zeros(sum(self.sizes.values())))
        self.exposures = cache(self._exposures)

    @torch.no_grad()
    def start(self, rng: np.random.Generator) -> None:
        measured = []
        for index in rng.permutation(len(self.target))[:MEASURED_FRAMES].tolist():
            frame = (to_gray(self.target[index].image)[None] / 255).astype(np.float32)
            windows = np.stack([_window(frame, rng) for _ in range(WINDOWS)])
            measured.append(self.statistics(torch.from_numpy(windows).to(self.gap.device)))
        figures = torch.cat(measured)
        self.real_mean.copy_(figures.mean(0))
        self.real_spread.copy_(figures.std(0) + 0.02)

    def phases(self) -> list[Phase]:
        sensor, rate = self.translator.sensor, self.settings.learning_rate
        groups: list[dict[str, Any]] = [
            {"params": [sensor.shift]},
            {"params": sensor.refiner.parameters(), "lr": rate * REFINER_RATE},
        ]
        optimiser = torch.optim.Adam(groups, rate, betas=(0.5, 0.99))
        return [Phase(self.translator, optimiser, self.losses, rate=lambda step: 1 - step / self.steps)]

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        exposed = [self.exposures(int(rng.integers(VIEWS)))[rng.integers(WINDOWS)] for _ in range(BATCH)]
        return {
            "exposed": torch.from_numpy(np.stack(exposed)).float(),
            "styles": torch.from_numpy(rng.standard_normal((BATCH, len(LOOK)), np.float32)),
            "noise": torch.from_numpy(rng.standard_normal((BATCH, 1, SIDE, SIDE), np.float32)),
        }

    def _exposures(self, number: int) -> list[NDArray[np.float16]]:
        sample = self.source[number * len(self.source) // VIEWS]
        rng = generator("windows", number)
        styles = (expose(sample, (number, n), self.settings.unevenness) for n in range(WINDOWS))
        return [_window(layers, rng).astype(np.float16) for layers in styles]

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        sensor = self.translator.sensor
        images, change = sensor(**batch)
        gap = (self.statistics(images).mean(0) - self.real_mean) / self.real_spread
        # The squared gap, with one factor from earlier batches: a batch's own would punish variety.
        products = (self.gap * gap).split(list(self.sizes.values()))
        self.gap = torch.lerp(gap.detach(), self.gap, MEMORY)
        weights = self.settings.loss
        losses = {
            name: getattr(weights, name) * part.mean()
            for name, part in zip(self.sizes, products, strict=True)
        }
        return losses | {
            "prior": weights.prior * (sensor.shift.square().mean() + (change / CHANGE).square().mean())
        }

    def statistics(self, images: Tensor) -> Tensor:
        """Of each window: its mean, deviation and noise, its spectrum, and a network's features."""
        mean = images.mean((1, 2, 3), keepdim=True)
        deviation = ((images - mean).square().mean((1, 2, 3)) + 1e-5).sqrt()
        power = _band_power((images - mean)[:, 0])
        seen = F.avg_pool2d(images - mean, 2) * 5
        features = [(maps.mean((2, 3)) + 1e-3).sqrt() for maps in self.features(seen)]
        # Geometric means follow the noise in flat areas, which the edges drown out in a spectrum.
        slopes = ((seen.diff(dim=axis).square() + 1e-5).log().mean((1, 2, 3)) for axis in (2, 3))
        tones = torch.stack([10 * mean.flatten(), 10 * deviation, *slopes], dim=1)
        return torch.cat([tones, power.log(), 3 * power.sqrt(), *features], dim=1)

    def finish(self, rng: np.random.Generator) -> Shaded:
        return self.translator


def _window(layers: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.float32]:
    """A random square of SIDE. A smaller image is mirrored outwards."""
    if min(layers.shape[1:]) < SIDE:
        layers = np.pad(layers, [(0, 0), *((0, max(0, SIDE - n)) for n in layers.shape[1:])], "reflect")
    return layers[:, *random_area(layers.shape[1:], (SIDE, SIDE), rng)]


def _band_power(images: Tensor) -> Tensor:
    """In BANDS rings of frequency, scaled so that a natural scene has about 1 in each."""
    window, rings = (each.to(images.device) for each in _window_and_rings())
    return torch.view_as_real(torch.fft.rfft2(images * window)).square().sum(-1).flatten(1) @ rings + 1e-5


@cache
def _window_and_rings() -> tuple[Tensor, Tensor]:
    cycles = torch.hypot(torch.fft.fftfreq(SIDE)[:, None], torch.fft.rfftfreq(SIDE)).flatten() * SIDE
    edges = 1 + (SIDE / 2 - 1) * torch.linspace(0, 1, BANDS + 1) ** 1.7
    inside = ((cycles[:, None] >= edges[:-1]) & (cycles[:, None] < edges[1:])).float()
    hann = torch.hann_window(SIDE)
    return torch.outer(hann, hann), inside / inside.sum(0) * cycles[:, None] ** 2 / SIDE**4 * 1e5
