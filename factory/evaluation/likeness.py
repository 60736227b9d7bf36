"""How far synthetic frames are from real ones, without labels."""

from collections.abc import Iterable

import torch
from torch import Tensor

from factory.detectors.frames import gray_frame
from factory.detectors.views import stack_images, standardised
from factory.labels.geometry import scale
from factory.metrics.frechet import frechet_distance, moments
from factory.models.backbone import Backbone
from factory.models.pixels import to_network
from factory.sample import Sample
from factory.settings.data import GeometrySettings
from factory.settings.detector import ResolvedSettings

SHORT_SIDE = 240


class Distance:
    """The Fréchet distance between a frozen network's features, taken at every 16th pixel of each frame.

    Local features give hundreds of vectors a frame, so that a few frames are enough.
    """

    def __init__(
        self, real: Iterable[Sample], settings: ResolvedSettings, device: str = "cpu", *, colour: bool = False
    ) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self._network = Backbone(
                settings.backbone,
                settings.pretrained,
                weights=settings.backbone_weights,
                channels=3 if colour else 1,
            )
        self._network.eval().to(device)
        self._device, self._colour = device, colour
        self._real = moments(map(self._features, real))

    def __call__(self, frames: Iterable[Sample]) -> float:
        return frechet_distance(moments(map(self._features, frames)), self._real)

    @torch.no_grad()
    def _features(self, sample: Sample) -> Tensor:
        if self._colour:  # not standardised, since a cast is then a fault
            images = 2 * to_network(
                scale(Sample("", sample.image), GeometrySettings(short_side=SHORT_SIDE)).image
            )
        else:
            frame = gray_frame(Sample("", sample.image), SHORT_SIDE)
            images = stack_images([standardised(frame, frame)])
        return self._network(images.to(self._device))[-1][0].flatten(1).T
