"""Fits the `fast` translator to unlabelled frames of the real sensor, by matching their statistics."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from factory.imaging import to_gray
from factory.sample import Sample
from factory.settings.fast import FastSettings
from factory.thermal.scene import Scene, at_working_size, describe
from factory.training.method import Batch, Method, Phase
from factory.translators.fast import Fast

BATCH = 6
MEASURED_FRAMES = 256
LEVELS = (-1.5, -1, -0.5, 0, 0.5, 1, 2, 3, 5, 8)  # in standard deviations from an image's mean
BANDS, OCTAVES = 4, 4
TONES = 2 + len(LEVELS) + BANDS
TEXTURES = 8 * OCTAVES
LEAST_BACKGROUND = 0.85
LEAST_SPREAD = 0.05  # of a statistic, since frames of one video may all be alike


class FastMethod(Method):
    """Only the mean and spread of `statistics` are taken from `target`, so none of its pixels can leak."""

    real_mean: Tensor
    real_spread: Tensor

    def __init__(self, settings: FastSettings, source: Sequence[Sample], target: Sequence[Sample]) -> None:
        super().__init__()
        self.settings, self.source, self.target = settings, source, target
        self.steps = settings.steps if len(target) else 0
        self.translator = Fast(settings)
        self.register_buffer("real_mean", torch.zeros(TONES + TEXTURES))
        self.register_buffer("real_spread", torch.ones(TONES + TEXTURES))

    def start(self, rng: np.random.Generator) -> None:
        if not self.steps:
            return
        chosen = rng.choice(len(self.target), min(len(self.target), MEASURED_FRAMES), replace=False)
        frames = (to_gray(at_working_size(self.target[index].image)) for index in chosen.tolist())
        measured = torch.stack([statistics(torch.tensor(frame) / 255) for frame in frames])
        self.real_mean.copy_(measured.mean(0))
        self.real_spread.copy_(measured.std(0, correction=0) + LEAST_SPREAD)

    def phases(self) -> list[Phase]:
        optimiser = torch.optim.Adam(self.translator.parameters(), self.settings.learning_rate)
        return [Phase(self.translator, optimiser, self.losses, rate=lambda step: 1 - step / self.steps)]

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        return {
            "scenes": [self._wide_view(rng) for _ in range(BATCH)],
            "styles": torch.from_numpy(rng.standard_normal((BATCH, 1, Fast.style_size), np.float32)),
        }

    def _wide_view(self, rng: np.random.Generator) -> Scene:
        """Close-ups are passed over, or the fit would cool people down to make up for their size."""
        for index in rng.integers(len(self.source), size=3).tolist():
            scene = describe(self.source[index], self.real_mean.device)
            if scene.exposed.mean() > LEAST_BACKGROUND:
                break
        return scene

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        images = [
            self.translator.render(scene, style, scene.edges.shape)[0]
            for scene, style in zip(batch["scenes"], batch["styles"], strict=True)
        ]
        gaps = (torch.stack([statistics(image) for image in images]) - self.real_mean) / self.real_spread
        # The squared gap of the means, without bias: an image's product with itself would punish variety.
        squared = (gaps.sum(0).square() - gaps.square().sum(0)) / (BATCH * (BATCH - 1))
        weights = self.settings.loss
        return {
            "tone": weights.tone * squared[:TONES].mean(),
            "texture": weights.texture * squared[TONES:].mean(),
            "prior": weights.prior * self.translator.shift.square().mean() / 4,
        }

    def finish(self, rng: np.random.Generator) -> Fast:
        return self.translator


def statistics(image: Tensor) -> Tensor:
    """TONES figures on an image's gray levels, then TEXTURES on its edges and noise. It runs from 0 to 1."""
    mean = image.mean()
    deviation = ((image - mean).square().mean() + 1e-5).sqrt()
    image = ((image - mean) / deviation)[None]
    above = torch.sigmoid(4 * (image[0, ::3, ::3].flatten() - image.new_tensor(LEVELS)[:, None])).mean(1)
    figures = [
        torch.stack([mean + 0.01, deviation]).log(),
        3 * (above + 1e-3).sqrt(),
        F.adaptive_avg_pool2d(image, (BANDS, 1)).flatten(),
    ]
    for _ in range(OCTAVES):
        padded = F.pad(image, (1, 1, 1, 1), mode="replicate")
        for axis in (1, 2):
            slope = padded.diff(dim=axis)
            for change in (slope, slope.diff(dim=axis)):
                # The geometric mean follows the noise in flat areas, the arithmetic mean the edges.
                strength = change.abs() + 0.02
                figures.append(torch.stack([strength.log().mean(), strength.mean().log()]))
        image = F.avg_pool2d(image, 2, ceil_mode=True)
    return torch.cat(figures)
