"""The presets: each finds a frame's noise in its own way, and fills it in its own way."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn

from factory.labels.derive import blobs_of
from factory.labels.model import BACKGROUND, VOID, Instance, Labels
from factory.models import partial_unet, small_unet
from factory.radar.fill import fill_with_sea
from factory.radar.frame import CATEGORY_IDS, CONFIDENCE, Flags, Floats, Frame, Noise
from factory.radar.rules import Found, by_contrast, by_thresholds
from factory.radar.site import SiteMap
from factory.sample import Sample
from factory.seeds import generator
from factory.settings.radar import OpenCvSettings, PartialConvSettings, SeaSettings
from factory.translators.base import Maker

UNLIKELY, SURE = -2.0, 1.0  # logits of the finder, between which its threshold lies
WRAP = 32  # pulses from the other end of the turn that a network or OpenCV gets to see


class Restorer(Maker):
    def __init__(self) -> None:
        super().__init__()
        self.site = SiteMap()

    @abstractmethod
    def find(self, frame: Frame) -> Found: ...

    @abstractmethod
    def fill(self, frame: Frame, holes: Flags, rng: np.random.Generator) -> Floats:
        """A whole frame, of which only the holes are used."""

    def variants(self, sample: Sample, count: int, seed: int) -> Iterator[Sample]:
        frame = Frame.of(sample)
        found = self.find(frame)
        fixed = self.site.fixed_among(frame, found.objects)
        by_kind = {
            Noise.MOVING_OBJECT: found.objects & ~fixed,
            Noise.FIXED_OBJECT: fixed,
            Noise.FAILED_RECEPTION: found.failed,
        }
        semantic = np.where(frame.sea, np.uint16(BACKGROUND), np.uint16(VOID))
        holes = np.zeros_like(fixed)
        objects: list[Instance] = []
        for kind, flags in by_kind.items():
            # A kind that the recipe filters out stays in the frame.
            semantic[flags] = category = sample.facts[CATEGORY_IDS][kind]
            if category not in (BACKGROUND, VOID) and flags.any():
                holes |= flags
                objects += _objects(flags, category, found.logits)

        image = sample.image.copy()
        if holes.any():
            echo = self.fill(frame, found.noise, generator(seed, sample.source_id, "fill"))
            image[holes] = np.rint(echo[holes]).clip(image.min(), image.max())
        labels = Labels(semantic, tuple(objects))
        yield replace(sample, image=image, labels=labels, scene=labels)


def _objects(flags: Flags, category: int, logits: Floats | None) -> Iterator[Instance]:
    """One that straddles the first pulse is listed as two, since a box cannot wrap."""
    for mask in blobs_of(flags):
        facts = {} if logits is None else {CONFIDENCE: float(expit(logits[mask.window][mask.pixels].max()))}
        yield Instance(category, mask.bbox, mask.area, mask=mask, facts=facts)


class SeaRestorer(Restorer):
    def __init__(self, settings: SeaSettings) -> None:
        super().__init__()
        self.smooth, self.false_alarms = settings.smooth, settings.false_alarms
        self.finder = small_unet.small_unet(2, depth=2)
        self.filler = small_unet.small_unet(2, depth=3)

    def find(self, frame: Frame) -> Found:
        obvious, excess = by_contrast(frame)
        # A streak is one pulse wide, and the finder would take its clean neighbours along.
        streaks = obvious.objects & ~frame.grown(frame.shrunk(obvious.objects, 1), 1)
        seen = frame.sea & ~obvious.failed & ~streaks
        planes = finder_planes(excess * seen, (frame.echo == frame.echo.max()) & seen)
        logits = _over_frame(self.finder, frame, planes, small_unet.STRIDE)
        logits[obvious.noise] = np.inf
        # The threshold is set on this frame's sea alone, so that many ships do not hide one another.
        doubtful = logits[seen & ~frame.grown(logits > SURE, 3)]
        threshold = (
            max(float(np.quantile(doubtful, 1 - self.false_alarms)), UNLIKELY) if doubtful.size else SURE
        )
        likely = (logits > threshold) & seen & ~obvious.objects
        solid = frame.grown(frame.shrunk(likely | obvious.objects, 1), 1)  # a speck is no object
        return Found(obvious.objects | (solid & seen), obvious.failed, logits)

    def fill(self, frame: Frame, holes: Flags, rng: np.random.Generator) -> Floats:
        def predict(excess: Floats, known: Flags) -> Floats:
            # Averaging over mirror images lowers the error a little, which texture would drown.
            mirrors = [(), (1,), (2,), (1, 2)][: (2 if frame.polar else 4) if self.smooth else 1]
            views = (filler_planes(np.flip(excess, axes), np.flip(known, axes)) for axes in mirrors)
            return np.mean(
                [np.flip(_run(self.filler, v), axes) for v, axes in zip(views, mirrors, strict=True)], 0
            )

        return fill_with_sea(frame, holes, predict, None if self.smooth else rng)


def finder_planes(excess: Floats, saturated: Flags) -> list[Floats]:
    return [excess.clip(-5, 25) / 2, saturated.astype(np.float32)]


def filler_planes(excess: Floats, known: Flags) -> list[Floats]:
    return [excess.clip(-10, 10) * known, (~known).astype(np.float32)]


class PartialConvRestorer(Restorer):
    white: Tensor  # the raw level that counts as 255

    def __init__(self, settings: PartialConvSettings) -> None:
        super().__init__()
        self.thresholds = settings.thresholds
        self.network = partial_unet.partial_unet(settings.width)
        self.register_buffer("white", torch.tensor(255.0))

    def find(self, frame: Frame) -> Found:
        return by_thresholds(frame, self.thresholds, self.white.item())

    def fill(self, frame: Frame, holes: Flags, rng: np.random.Generator) -> Floats:
        white = np.float32(self.white.item())
        planes = [frame.echo / white, (frame.sea & ~holes).astype(np.float32)]
        return _over_frame(self.network, frame, planes, partial_unet.STRIDE) * white


class OpenCvRestorer(Restorer):
    def __init__(self, settings: OpenCvSettings) -> None:
        super().__init__()
        self.radius = settings.radius
        self.method = cv2.INPAINT_TELEA if settings.preset == "telea" else cv2.INPAINT_NS

    def find(self, frame: Frame) -> Found:
        return by_contrast(frame)[0]

    def fill(self, frame: Frame, holes: Flags, rng: np.random.Generator) -> Floats:
        # Land next to a hole is painted over too, or it would spread into the hole.
        unknown = holes | (frame.grown(holes, int(self.radius) + 1) & ~frame.sea)
        wrap = WRAP * frame.polar
        levels, unknown = (frame.padded(each, wrap, 0) for each in (frame.echo.astype(np.uint16), unknown))
        filled = cv2.inpaint(levels, unknown.view(np.uint8), self.radius, self.method)
        return filled[wrap:][: len(holes)].astype(np.float32)


def _over_frame(network: nn.Module, frame: Frame, planes: list[Floats], stride: int) -> Floats:
    (height, width), wrap = frame.echo.shape, WRAP * frame.polar
    rest = (0, -(height + 2 * wrap) % stride), (0, -width % stride)
    padded = [np.pad(frame.padded(plane, wrap, 0), rest)[None] for plane in planes]
    return _run(network, padded)[0, wrap : wrap + height, :width]


def as_input(planes: list[Floats]) -> Tensor:
    """Stacks of windows as channels, which lie last in memory."""
    return torch.from_numpy(np.stack(planes, -1)).permute(0, 3, 1, 2)


@torch.no_grad()
def _run(network: nn.Module, planes: list[Floats]) -> Floats:
    return network(as_input(planes).to(next(network.parameters()).device)).cpu().numpy()
