"""Fits the `sar_fast` translator, to unrelated optical images or to registered ones."""

from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from factory.errors import InputError
from factory.imaging import to_rgb
from factory.models.pixels import before_and_after
from factory.sample import Sample
from factory.sar.critic import Critic, Features
from factory.sar.network import STRIDE
from factory.sar.pairs import Pairs
from factory.sar.structure import structure_terms
from factory.sar.tiling import VALID
from factory.sar.translators import SarFast
from factory.seeds import evenly
from factory.settings.sar import SarFastSettings
from factory.training.method import Batch, Method, Phase

BATCH, SIDE = 4, 128
JUDGED = SIDE - STRIDE  # the critic sees a random part, so that its grid never lines up with the network's
CALIBRATION = 48
WARM_UP = 30
LEAST_PAIRED = 2_000_000  # pixels, several times as many as the network has weights
DRAWS = 8  # for a window without nodata
POOL_PIXELS = 100_000_000  # frames that stay in memory; reading a large one for each window would be slow

# An image with a channel axis, and where it has data, if not everywhere.
Frame = tuple[NDArray[np.uint8], NDArray[np.bool_] | None]


class SarFastMethod(Method):
    def __init__(self, settings: SarFastSettings, source: Sequence[Sample], target: Sequence[Sample]) -> None:
        super().__init__()
        self.settings, self.steps = settings, settings.steps
        if settings.paired:
            pairs = Pairs(source, target)
            totals = accumulate(pairs[index][0].size for index in range(len(pairs)))
            if not any(total >= LEAST_PAIRED for total in totals):
                raise InputError(
                    f"translator.paired: the fit would learn fewer than {LEAST_PAIRED:,} pixels by heart, "
                    "and copy `target` into the release; add pairs, or set translator.paired=false"
                )
            # Mirroring keeps the radar's look direction along the rows, which turning would not.
            self.inputs = _Windows(lambda index: _stacked(*pairs[index]), len(pairs), turns=False)
        else:
            self.inputs = _Windows(lambda index: _radar(source[index]), len(source))
        self.optical = _Windows(
            lambda index: (to_rgb(target[index].image), None), len(target), not settings.paired
        )
        self.translator = SarFast(settings)
        self.features, self.critic = Features(settings.backbone_weights), Critic()

    def start(self, rng: np.random.Generator) -> None:
        self.features.calibrate(self.optical(CALIBRATION, JUDGED, rng).to(self.translator.device))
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
            "inputs": self.inputs(BATCH, SIDE, rng),
            "real": self.optical(BATCH, JUDGED, rng),
            "corner": rng.integers(SIDE - JUDGED, size=2, endpoint=True).tolist(),
            "mirrored": [axis for axis in (2, 3) if rng.random() < 0.5],
        }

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
        radar = self.inputs(2 * BATCH, SIDE, np.random.default_rng(0))[:, :1]
        colours = self.translator.network(radar.to(self.translator.device)).clamp(-1, 1).cpu()
        return before_and_after(radar.expand_as(colours), colours)

    def finish(self, rng: np.random.Generator) -> SarFast:
        if not self.settings.paired:  # a bold guess is further from the truth than a mild one
            self.translator.network.fade(self.features.mean_colour, self.settings.contrast)
        return self.translator


class _Windows:
    """Random squares on -1..1, from as many evenly spaced frames as fit into the pool."""

    def __init__(self, frame: Callable[[int], Frame], count: int, turns: bool = True) -> None:
        self._frame, self._turns = frame, turns
        height, width = frame(0)[0].shape[:2]
        self._pool = np.array(evenly(count, POOL_PIXELS // (height * width) + 1))

    def __call__(self, count: int, side: int, rng: np.random.Generator) -> Tensor:
        windows = np.stack([self._window(side, rng) for _ in range(count)])
        return torch.from_numpy(windows).permute(0, 3, 1, 2) / 127.5 - 1

    def _window(self, side: int, rng: np.random.Generator) -> NDArray[np.uint8]:
        for _ in range(DRAWS):
            image, valid = self._frame(int(rng.choice(self._pool)))
            top, left = (int(rng.integers(max(length - side, 0) + 1)) for length in image.shape[:2])
            area = slice(top, top + side), slice(left, left + side)
            window = image[area]
            is_black = window.shape[2] >= 3 and window[::4, ::4, -3:].any(axis=2).mean() < 0.95
            if not is_black and (valid is None or valid[area].all()):
                break
        window = np.pad(window, [(0, side - window.shape[0]), (0, side - window.shape[1]), (0, 0)], "reflect")
        window = np.rot90(window, int(rng.integers(4))) if self._turns else window
        return window[:, ::-1] if rng.random() < 0.5 else window


def _radar(sample: Sample) -> Frame:
    return sample.image[..., None], sample.facts.get(VALID)


def _stacked(radar: NDArray[np.uint8], optical: NDArray[np.uint8]) -> Frame:
    return np.dstack([radar, to_rgb(optical)]), None
