"""Fits the `sar_fast` translator, to unrelated optical images or to registered ones."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from factory.models.pixels import before_and_after
from factory.sample import Sample
from factory.sar.critic import Critic, Features
from factory.sar.network import STRIDE
from factory.sar.pairs import Pairs
from factory.sar.structure import structure_terms
from factory.sar.translators import SarFast
from factory.sar.windows import Windows
from factory.settings.sar import SarFastSettings
from factory.training.method import Batch, Method, Phase

BATCH, SIDE = 4, 128
JUDGED = SIDE - STRIDE  # the critic sees a random part, so that its grid never lines up with the network's
CALIBRATION = 48
WARM_UP = 30
LEAST_PAIRED = 2_000_000  # pixels, several times as many as the network has weights
POOL_PIXELS = 100_000_000  # frames that stay in memory; reading a large one for each window would be slow


class SarFastMethod(Method):
    def __init__(self, settings: SarFastSettings, source: Sequence[Sample], target: Sequence[Sample]) -> None:
        super().__init__()
        self.settings, self.steps = settings, settings.steps
        if settings.paired:
            pairs = Pairs(source, target)
            pairs.require_pixels(LEAST_PAIRED)
        inputs = Windows.of_pairs(pairs) if settings.paired else Windows.of_radar(source)
        self.inputs, self.optical = inputs.within(POOL_PIXELS), Windows.of_optical(target).within(POOL_PIXELS)
        self.translator = SarFast(settings)
        self.features, self.critic = Features(settings.backbone_weights), Critic()

    def start(self, rng: np.random.Generator) -> None:
        self.features.calibrate(
            self._drawn(self.optical, CALIBRATION, JUDGED, rng).to(self.translator.device)
        )
        self.translator.network.fade(self.features.mean_colour, 0)

    def phases(self) -> list[Phase]:
        rate = self.settings.learning_rate
        return [
            Phase(
                self.translator,
                torch.optim.Adam(self.translator.parameters(), rate, (0.5, 0.99)),
                self.translator_losses,
                rate=lambda step: min(1, (step + 1) / WARM_UP, 2 * (1 - step / self.steps)),
                clip=1.0,
            ),
            Phase(
                self.critic,
                torch.optim.Adam(self.critic.parameters(), 2 * rate, (0.0, 0.99)),
                self.critic_losses,
            ),
        ]

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        return {
            "inputs": self._drawn(self.inputs, BATCH, SIDE, rng),
            "real": self._drawn(self.optical, BATCH, JUDGED, rng),
            "corner": rng.integers(SIDE - JUDGED, size=2, endpoint=True).tolist(),
            "mirrored": [axis for axis in (2, 3) if rng.random() < 0.5],
        }

    def _drawn(self, windows: Windows, count: int, side: int, rng: np.random.Generator) -> Tensor:
        """Random squares on -1..1."""
        squares = []
        for _ in range(count):
            square = windows.draw((side, side), rng)
            square = np.pad(square, [*((0, side - length) for length in square.shape[:2]), (0, 0)], "reflect")
            if not self.settings.paired:  # a turn would take the radar's look direction off the rows
                square = np.rot90(square, int(rng.integers(4)))
            squares.append(square[:, ::-1] if rng.random() < 0.5 else square)
        return torch.from_numpy(np.stack(squares)).permute(0, 3, 1, 2) / 127.5 - 1

    def translator_losses(self, batch: Batch) -> dict[str, Tensor]:
        radar, registered = batch["inputs"][:, :1], batch["inputs"][:, 1:]
        colours = self.translator.network(radar)
        if self.settings.paired:
            # A logarithm per window, so that towns, which are hard to predict, do not drown out fields.
            terms = {"supervised": (100 * (colours - registered).square().mean((1, 2, 3))).log1p().mean()}
        else:
            terms = structure_terms(radar, colours)
        top, left = batch["corner"]
        fake = self.features(colours[..., top : top + JUDGED, left : left + JUDGED].flip(batch["mirrored"]))
        batch["fake"] = [features.detach() for features in fake]
        terms["adversarial"] = torch.stack(
            [F.softplus(-logits).mean() for logits in self.critic(fake)]
        ).mean()
        return {name: getattr(self.settings.loss, name) * term for name, term in terms.items()}

    def critic_losses(self, batch: Batch) -> dict[str, Tensor]:
        both = [torch.cat(maps) for maps in zip(batch["fake"], self.features(batch["real"]), strict=True)]
        errors = [
            F.softplus(each[:BATCH]).mean() + F.softplus(-each[BATCH:]).mean() for each in self.critic(both)
        ]
        return {"critic": torch.stack(errors).mean()}

    @torch.no_grad()
    def snapshot(self) -> NDArray[np.uint8]:
        radar = self._drawn(self.inputs, 2 * BATCH, SIDE, np.random.default_rng(0))[:, :1]
        colours = self.translator.network(radar.to(self.translator.device)).clamp(-1, 1).cpu()
        return before_and_after(radar.expand_as(colours), colours)

    def finish(self, rng: np.random.Generator) -> SarFast:
        if not self.settings.paired:  # a bold guess is further from the truth than a mild one
            self.translator.network.fade(self.features.mean_colour, self.settings.contrast)
        return self.translator
