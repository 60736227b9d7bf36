"""How a detector is fitted."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.distributed as dist

from factory.detectors.base import BackboneDetector
from factory.detectors.build import build_detector
from factory.detectors.frames import gray_frame
from factory.detectors.views import stack_images
from factory.labels.model import Category
from factory.sample import Sample
from factory.settings.detector import RESNET50_EPOCHS, SMALL_TARGETS, DetectorSettings
from factory.training.augmentation import whole_view, window_view
from factory.training.detector_base import DetectorFit
from factory.training.method import Batch, Method, Phase
from factory.training.small_targets import SmallTargetMethod

WINDOW = 128 / 240  # the side of a training window, as a share of the image's short side


def detector_method(
    settings: DetectorSettings, categories: Sequence[Category], frames: Sequence[Sample]
) -> Method:
    method = SmallTargetMethod if settings.preset in SMALL_TARGETS else DetectorMethod
    return method(settings, categories, frames)


class DetectorMethod(DetectorFit):
    """Fits the detectors that have a backbone."""

    detector: BackboneDetector

    def __init__(
        self, settings: DetectorSettings, categories: Sequence[Category], frames: Sequence[Sample]
    ) -> None:
        super().__init__(settings, frames)
        self.published = settings.preset == "resnet50"
        detector = build_detector(settings, categories, pretrained=self.settings.pretrained).train()
        assert isinstance(detector, BackboneDetector)
        self.detector = detector

    def phases(self) -> list[Phase]:
        network, rate = self.detector.network, self.settings.rate
        if self.published:
            workers = dist.get_world_size() if dist.is_initialized() else 1
            rate *= self.settings.batch * workers / 16
            sgd = torch.optim.SGD(network.parameters(), rate, momentum=0.9, weight_decay=1e-4)
            return [Phase(network, sgd, lambda batch: network.losses(**batch), self._stepped_rate)]
        adam = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.01, fused=True)
        return [Phase(network, adam, lambda batch: network.losses(**batch), self.warm_cosine)]

    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        short_side = self.settings.short_side
        drawn = (self.frames[int(rng.integers(len(self.frames)))] for _ in range(self.settings.batch))
        if self.published:
            views = [whole_view(gray_frame(frame, short_side), rng) for frame in drawn]
        else:
            window = self.settings.window or 32 * max(2, round(WINDOW * (short_side or 0) / 32))
            views = [window_view(gray_frame(frame, short_side), window, rng) for frame in drawn]
        return {"images": stack_images(views), **self.detector.targets(views)}

    def _stepped_rate(self, step: int) -> float:
        """500 steps of warm-up, and a tenth after the 8th and the 11th of 12 epochs."""
        epoch = RESNET50_EPOCHS * step / self.steps
        return min(1, (step + 1) / min(500, self.steps / 4)) * 0.1 ** ((epoch >= 8) + (epoch >= 11))
