"""Fitting a restorer to a radar's own frames. What was found to be noise is never a label."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cached_property

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from scipy.ndimage import binary_dilation
from torch import Tensor, nn

from factory.imaging import white_level
from factory.losses.inpainting import inpainting_losses
from factory.models import partial_unet
from factory.models.mixed_precision import MixedPrecision
from factory.models.perceptual import PerceptualFeatures
from factory.radar.artificial import echo_shape, holes
from factory.radar.clutter import nearby_clutter, usual_clutter
from factory.radar.frame import Flags, Floats, Frame
from factory.radar.restorers import (
    SURE,
    PartialConvRestorer,
    Restorer,
    SeaRestorer,
    as_input,
    filler_planes,
    finder_planes,
)
from factory.radar.rules import by_contrast
from factory.sample import Sample
from factory.seeds import evenly
from factory.settings.radar import PartialConvSettings, SeaSettings
from factory.training.method import Batch, Method, Phase

MOST_FRAMES, MOST_PIXELS = 32, 12_000_000  # that are studied in depth
GRID = 4  # pixels between the places that windows are drawn around
SIDE, BATCH, RATE, WARM_UP = 48, 8, 3e-3, 50
# The finder also sees frames with these shares of their pixels saturated, as at a higher gain.
SATURATED = (0.0, 0.0, 0.04, 0.1)
BRIGHTNESS = (2.5, 7.0)  # of most implants, in standard deviations
TURNED = 0.3  # the share of Cartesian windows that the finder sees at another bearing


class Windows:
    """Random squares of a frame's planes, with 0 wherever it is not clean. `clean` is the last plane."""

    def __init__(
        self, planes: list[Floats], clean: Flags, polar: bool, side: int, weights: Floats | float = 1.0
    ) -> None:
        stack = np.stack([*planes, clean], dtype=np.float32) * clean
        self.stack = np.pad(stack, [(0, 0), *((0, max(side - length, 0)) for length in clean.shape)])
        chances = (clean * weights)[::GRID, ::GRID]
        self.running_total, self.cells = chances.cumsum(dtype=np.float64), chances.shape
        self.polar, self.side = polar, side

    def draw(self, rng: np.random.Generator) -> Floats:
        cell = np.unravel_index(
            self.running_total.searchsorted(rng.random() * self.running_total[-1]), self.cells
        )
        corner = GRID * np.array(cell) + rng.integers(GRID, size=2) - self.side // 2
        top, left = corner.clip(0, np.array(self.stack.shape[1:]) - self.side)
        down, right = 1 - 2 * rng.integers(2, size=2)
        window = self.stack[:, top : top + self.side, left : left + self.side]
        return window[:, ::down, :: 1 if self.polar else right]  # range has a direction


def _any(frames: list[Windows], rng: np.random.Generator, turned: float = 0.0) -> Floats:
    frame = frames[rng.integers(len(frames))]
    window = frame.draw(rng)
    if frame.polar or rng.random() >= turned:
        return window
    turn = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), rng.uniform(0, 180), 1)
    flags, border = cv2.INTER_NEAREST, cv2.BORDER_REFLECT
    return np.stack([cv2.warpAffine(plane, turn, plane.shape, None, flags, border) for plane in window])


def _around(flags: Tensor) -> Tensor:
    return F.max_pool2d(flags.float(), 5, 1, 2) > 0


def _phase(network: nn.Module, losses: Callable[[Batch], dict[str, Tensor]], steps: range) -> Phase:
    def rate(step: int) -> float:
        return min((step - steps.start + 1) / WARM_UP, (steps.stop - step) / len(steps))

    optimiser = torch.optim.AdamW(network.parameters(), RATE, (0.9, 0.98), weight_decay=0.1, fused=True)
    return Phase(network, optimiser, losses, rate, steps, clip=1.0)


class RestorerMethod(Method):
    restorer: Restorer

    def __init__(self, source: Sequence[Sample], steps: int) -> None:
        super().__init__()
        self.source, self.steps = source, steps

    @cached_property
    def frames(self) -> list[Frame]:
        """Spread over the whole source, so that a slow ship is not taken for a fixed one."""
        count = min(len(self.source), MOST_FRAMES, max(3, MOST_PIXELS // self.source[0].image.size))
        samples = (self.source[at] for at in evenly(len(self.source), count))
        # An unreadable frame gives its neighbour again, whose ships would then seem to stay put.
        return [Frame.of(sample) for sample in {each.source_id: each for each in samples}.values()]

    @cached_property
    def noise(self) -> list[Flags]:
        return [self.restorer.find(frame).noise for frame in self.frames]

    def finish(self, rng: np.random.Generator) -> Restorer:
        self.restorer.site.learn(self.frames, self.noise)
        return self.restorer


class SeaMethod(RestorerMethod):
    """First the finder learns from implanted objects, then the filler from holes in what that leaves."""

    restorer: SeaRestorer

    def __init__(self, settings: SeaSettings, source: Sequence[Sample], target: Sequence[Sample]) -> None:
        super().__init__(source, settings.steps)
        self.restorer = SeaRestorer(settings)
        self.handover = -(-settings.steps // 5)

    def phases(self) -> list[Phase]:
        return [
            _phase(self.restorer.finder, self._finder_losses, range(self.handover)),
            _phase(self.restorer.filler, self._filler_losses, range(self.handover, self.steps)),
        ]

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        return self._implants(step, rng) if step < self.handover else self._holes(rng)

    @cached_property
    def backgrounds(self) -> list[Windows]:
        """Each frame's excess, and the excess at which it saturates, without its obvious noise."""
        backgrounds = []
        for number, whole in enumerate(self.frames * -(-2 * len(SATURATED) // len(self.frames))):
            clean = whole.sea & ~by_contrast(whole)[0].noise
            share = SATURATED[(number + number // len(self.frames)) % len(SATURATED)]
            ceiling = np.quantile(whole.echo, 1 - share, method="higher")
            frame = replace(
                whole, echo=whole.echo.clip(max=ceiling if ceiling > whole.echo.min() else np.inf)
            )
            clutter = usual_clutter(frame, clean)
            planes = [clutter.standardise(each) for each in (frame.echo, frame.echo.max(keepdims=True))]
            backgrounds.append(Windows(planes, clean, frame.polar, SIDE))
        return backgrounds

    def _implants(self, step: int, rng: np.random.Generator) -> Batch:
        excess, ceiling, clean = np.stack([_any(self.backgrounds, rng, TURNED) for _ in range(BATCH)], 1)
        objects = np.zeros_like(excess)
        for window, weights in zip(excess, objects, strict=True):
            level, spread = window.mean(), max(window.std(), 0.7)
            for _ in range(rng.integers(4)):
                shape = echo_shape(SIDE, rng)
                height = spread * (rng.uniform(*BRIGHTNESS) if rng.random() < 0.9 else rng.uniform(7, 30))
                # An object's echo adds to the sea's, or hides it.
                window += shape * (height if rng.random() < 0.7 else height + level - window)
                marked = binary_dilation(shape > 0.3)
                # Small objects matter as much as large ones, though they have few pixels.
                weights[marked] = np.clip(80 / max(marked.sum(), 1), 1, 5)
        planes = finder_planes(np.minimum(excess, ceiling) * clean, (excess >= ceiling) & (clean > 0))
        return {
            "planes": as_input(planes),
            "wanted": torch.tensor(objects > 0).float(),
            "counted": torch.tensor(clean * objects.clip(min=1)),
            "experienced": step > max(self.handover // 10, 2 * WARM_UP),
        }

    def _finder_losses(self, batch: Batch) -> dict[str, Tensor]:
        logits = self.restorer.finder(batch["planes"])
        wanted, counted = batch["wanted"], batch["counted"]
        if batch["experienced"]:
            # The frames hold real objects too. What the finder is sure of by now is not taught as sea.
            real = _around((logits > SURE) & ~_around(wanted > 0))
            counted = counted * ~(real & (wanted == 0))
        return {"objects": 10 * F.binary_cross_entropy_with_logits(logits, wanted, counted)}

    @cached_property
    def seas(self) -> list[Windows]:
        """Strong clutter is drawn more often, since that is where the error arises."""
        seas = []
        for frame, noise in zip(self.frames, self.noise, strict=True):
            clutter = nearby_clutter(frame, clean := frame.sea & ~noise)
            seas.append(Windows([clutter.standardise(frame.echo)], clean, frame.polar, SIDE, clutter.spread))
        return seas

    def _holes(self, rng: np.random.Generator) -> Batch:
        excess, clean = np.stack([_any(self.seas, rng) for _ in range(BATCH)], 1)
        cut = np.stack([holes(SIDE, 10, rng) for _ in range(BATCH)])
        planes = filler_planes(excess, (clean > 0) & ~cut)
        return {
            "planes": as_input(planes),
            "wanted": torch.tensor(excess),
            "counted": torch.tensor(clean * cut),
        }

    def _filler_losses(self, batch: Batch) -> dict[str, Tensor]:
        errors = (self.restorer.filler(batch["planes"]) - batch["wanted"].clamp(-10, 10)).square()
        return {"hole": (errors * batch["counted"]).sum() / batch["counted"].sum().clamp(min=1)}


class PartialConvMethod(RestorerMethod):
    restorer: PartialConvRestorer

    def __init__(
        self, settings: PartialConvSettings, source: Sequence[Sample], target: Sequence[Sample]
    ) -> None:
        super().__init__(source, settings.steps)
        self.settings = settings
        self.restorer = PartialConvRestorer(settings)
        self.features = MixedPrecision(PerceptualFeatures(settings.features))

    def start(self, rng: np.random.Generator) -> None:
        top = max(float(frame.echo.max()) for frame in self.frames)
        self.restorer.white.fill_(self.settings.thresholds.white or white_level(top))

    def phases(self) -> list[Phase]:
        network = self.restorer.network
        return [Phase(network, torch.optim.Adam(network.parameters(), self.settings.rate), self._losses)]

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        side = -(-self.settings.crop // partial_unet.STRIDE) * partial_unet.STRIDE
        frame = Frame.of(self.source[int(rng.integers(len(self.source)))])
        clean = frame.sea & ~self.restorer.find(frame).noise
        windows = Windows([frame.echo / np.float32(self.restorer.white.item())], clean, frame.polar, side)
        levels, known = np.stack([windows.draw(rng) for _ in range(self.settings.batch)], 1)
        cut = np.stack([holes(side, side // 8, rng) for _ in levels]) & (known > 0)
        return {
            "planes": as_input([levels, known * ~cut]),
            "known": torch.tensor(known),
            "holes": torch.tensor(cut),
        }

    def _losses(self, batch: Batch) -> dict[str, Tensor]:
        # Noise and land are blacked out on both sides, and so teach nothing.
        output = self.restorer.network(batch["planes"]) * batch["known"]
        terms = inpainting_losses(output, batch["planes"][:, 0], batch["holes"], self.features)
        return {name: weight * terms[name] for name, weight in asdict(self.settings.loss).items()}
