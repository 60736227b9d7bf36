"""Fits the `fast` translator to unlabelled frames of the real sensor."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from factory.sample import Sample
from factory.settings.fast import FastSettings
from factory.thermal.scene import at_working_size, describe
from factory.training.method import Batch, Method, Phase
from factory.translators.fast import Fast

BATCH = 4
QUANTILES = 256


class FastMethod(Method):
    def __init__(self, settings: FastSettings, source: Sequence[Sample], target: Sequence[Sample]) -> None:
        super().__init__()
        self.settings, self.source, self.target = settings, source, target
        self.steps = settings.steps if len(target) else 0
        self.translator = Fast(settings)

    def phases(self) -> list[Phase]:
        optimiser = torch.optim.Adam(self.translator.parameters(), self.settings.learning_rate)
        return [Phase(self.translator, optimiser, self.losses, rate=lambda step: 1 - step / self.steps)]

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        frames = [
            at_working_size(self.target[int(i)].image) for i in rng.integers(len(self.target), size=BATCH)
        ]
        grays = [frame if frame.ndim == 2 else cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
        return {
            "scenes": [describe(self.source[int(i)]) for i in rng.integers(len(self.source), size=BATCH)],
            "styles": torch.from_numpy(rng.standard_normal((BATCH, 1, Fast.style_size), np.float32)),
            "real": [torch.tensor(gray) / 255 for gray in grays],
        }

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        model, weights = self.translator, self.settings.loss
        made = [
            model.render(scene, model.stack(scene), style, scene.exposed.shape)[0]
            for scene, style in zip(batch["scenes"], batch["styles"], strict=True)
        ]
        ours, theirs = (
            torch.stack([_summary(i) for i in images]).mean(0) for images in (made, batch["real"])
        )
        gaps = (ours - theirs).abs().mean(1)
        return {
            "tone": weights.tone * gaps[0],
            "texture": weights.texture * gaps[1:].sum(),
            "prior": weights.prior * 0.1 * sum(weight.square().mean() for weight in model.parameters()),
        }

    def finish(self, rng: np.random.Generator) -> Fast:
        return self.translator


def _summary(image: Tensor) -> Tensor:
    """Quantiles of the standardised image and of its steps at three scales."""
    image = (image - image.mean()) / (image.std() + 1e-3)
    layers = [image]
    for _ in range(3):
        layers.append(image.diff(dim=1))
        image = F.avg_pool2d(image[None], 2, ceil_mode=True)[0]
    ordered = [layer.flatten()[::7].sort().values for layer in layers]
    return torch.cat([F.interpolate(row[None, None], QUANTILES, mode="linear")[0] for row in ordered])
