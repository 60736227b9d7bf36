"""This recipe's translator, and the method that fits it."""

from collections.abc import Sequence

import numpy as np
import torch

from factory.levels import gray_levels
from factory.sample import Sample
from factory.settings.small_targets import ImplantSettings
from factory.small_targets.implant import Implanter
from factory.small_targets.measure import look_of
from factory.training.method import Batch, Method, Methods, Phase
from factory.translators.base import Translators


class ImplantMethod(Method):
    """Measures the labelled targets of evenly spaced training frames. It has no weights to optimise."""

    def __init__(self, settings: ImplantSettings, source: Sequence[Sample], target: Sequence[Sample]) -> None:
        super().__init__()
        self.source, self.steps = source, min(settings.steps, len(source))
        self.implanter = Implanter(settings)

    def phases(self) -> list[Phase]:
        return []

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        frame = self.source[step * len(self.source) // self.steps]
        levels = gray_levels(frame.image)[0]
        looks = (look_of(levels, found.mask) for found in frame.labels.objects if found.mask)
        free = (row for row in self.implanter.looks if not row[0])
        for look, row in zip((look for look in looks if look.contrast > 0), free, strict=False):
            row.copy_(torch.tensor(look))
        return {}

    def finish(self, rng: np.random.Generator) -> Implanter:
        return self.implanter


TRANSLATORS: Translators = {"implant": Implanter}
METHODS: Methods = {"implant": ImplantMethod}
