"""The `spotter` and `mshnet` presets."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from factory.detectors.base import Detector
from factory.detectors.mirrors import mirrored_mean
from factory.detectors.tiles import by_tiles
from factory.errors import InputError
from factory.labels.derive import from_blobs
from factory.labels.model import Category
from factory.labels.prediction import Detection, Prediction
from factory.levels import gray_levels
from factory.losses.overlap import overlap_loss
from factory.metrics.small_targets import SmallTargetMetric, confident_regions
from factory.models.mixed_precision import MixedPrecision
from factory.models.mshnet import MSHNet
from factory.models.spotter import Spotter
from factory.settings.detector import ResolvedSettings

SPOTTER_TILE = 512


class SmallTargetDetector(Detector):
    """Sees frames at their own resolution, since a few pixels do not survive scaling."""

    def __init__(self, settings: ResolvedSettings, categories: Sequence[Category]) -> None:
        super().__init__(settings, categories)
        if len(categories) != 1:
            raise InputError(
                f"the `{settings.preset}` detector finds one class, not {len(categories)}; "
                "merge them with classes.map"
            )
        self.published = settings.preset == "mshnet"
        self.network = MixedPrecision((MSHNet if self.published else Spotter)(settings.heads or 1))
        self.window = settings.window or SPOTTER_TILE
        self.to(memory_format=torch.channels_last)

    def metric(self, categories: Sequence[Category]) -> SmallTargetMetric:
        return SmallTargetMetric(categories)

    def losses(self, images: Tensor, truth: Tensor, warm_up: bool = False) -> dict[str, Tensor]:
        """`truth` is 1 on targets and -1 on void. The mean is over all of the network's outputs."""
        outputs = self.network(images)
        kind = "iou" if warm_up else str(self.settings.loss)
        terms = []
        for logits in outputs:
            factor = truth.shape[-1] // logits.shape[-1]
            pooled = F.max_pool2d(truth, factor) if factor > 1 else truth
            known = logits.masked_fill(pooled < 0, -30)
            terms.append(overlap_loss(known, pooled.clamp(min=0), kind, str(self.settings.centroid)))
        mean = torch.stack(terms).mean()
        # Only the finest head learns in the warm-up, but DDP waits for a gradient of every weight.
        return {"overlap": terms[len(terms) > 1] + 0 * mean if warm_up else mean}

    @torch.inference_mode()
    def predict(self, image: NDArray[np.uint8], zoom: float = 1.0) -> Prediction:
        seen = gray_levels(self._seen(image, zoom).image)[0].clip(0, 255)
        frame = torch.tensor(seen, dtype=torch.float32, device=next(self.parameters()).device)
        if self.published:  # its gates pool over all that it sees, so tiles are as large as it trained on
            found = by_tiles(self.chances, frame, self.window)
        else:
            found = mirrored_mean(partial(by_tiles, self.chances, tile=SPOTTER_TILE), frame)
        chances = np.asarray(cv2.resize(found.cpu().numpy(), image.shape[1::-1]), np.float32)
        semantic = confident_regions(chances, self.settings.threshold or 0.5) * np.uint16(
            self.categories[0].id
        )
        objects = [
            Detection(
                blob.category_id,
                blob.bbox,
                blob.area,
                mask=mask,
                score=float(chances[mask.window][mask.pixels].max()),
            )
            for blob in from_blobs(semantic).objects
            if (mask := blob.mask)
        ]
        objects.sort(key=lambda found: -found.score)
        return Prediction(semantic, np.stack([1 - chances, chances]), tuple(objects))

    def chances(self, tiles: Tensor) -> Tensor:
        return torch.sigmoid(self.network(tiles)[0])
