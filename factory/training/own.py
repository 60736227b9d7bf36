"""Fitting a user's model, which states its own losses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import nn
from torch.optim import Adam

from factory.sample import Sample
from factory.settings.translator import OwnSettings
from factory.training.method import Batch, Method, Phase


class OwnMethod(Method):
    def __init__(
        self, model: Any, settings: OwnSettings, source: Sequence[Sample], target: Sequence[Sample]
    ) -> None:
        super().__init__()
        self.model, self.settings, self.steps = model, settings, settings.steps
        self.sides = {"source": source, "target": target}

    def phases(self) -> list[Phase]:
        optimiser = Adam(self.model.parameters(), self.settings.learning_rate)
        return [
            Phase(self.model, optimiser, lambda batch: self.model.losses(batch["source"], batch["target"]))
        ]

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        return {
            role: [frames[int(rng.integers(len(frames)))] for _ in range(self.settings.batch)]
            if frames
            else []
            for role, frames in self.sides.items()
        }

    def finish(self, rng: np.random.Generator) -> nn.Module:
        return self.model
