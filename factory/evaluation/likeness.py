"""How far synthetic frames are from real ones, without labels."""

from collections.abc import Iterable

import torch
from torch import Tensor

from factory.detectors.frames import gray_frame
from factory.detectors.views import stack_images, standardised
from factory.metrics.frechet import frechet_distance, moments
from factory.models.backbone import Backbone
from factory.sample import Sample
from factory.settings.detector import ResolvedSettings

SHORT_SIDE = 240


class Distance:
    """The Fréchet distance between a frozen network's features, taken at every 16th pixel of each frame.

    Local features give hundreds of vectors a frame, so that a few frames are enough.
    """

    def __init__(self, real: Iterable[Sample], settings: ResolvedSettings, device: str = "cpu") -> None:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self._network = Backbone.of(settings).eval().to(device)
        self._device = device
        self._real = moments(map(self._features, real))

    def __call__(self, frames: Iterable[Sample]) -> float:
        return frechet_distance(moments(map(self._features, frames)), self._real)

    @torch.no_grad()
    def _features(self, sample: Sample) -> Tensor:
        frame = gray_frame(Sample("", sample.image), SHORT_SIDE)
        images = stack_images([standardised(frame, frame)]).to(self._device)
        return self._network(images)[-1][0].flatten(1).T
