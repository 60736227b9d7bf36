"""A small semantic segmenter."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from factory.models.backbone import Backbone, LightPyramid
from factory.models.mixed_precision import MixedPrecision

IGNORED = -1  # the class of pixels that teach nothing
BACKGROUND_PRIOR = 3.0  # its first logit, which saves a short fit from learning that most pixels are empty


class Segmenter(nn.Module):
    """Class 0 is the background."""

    def __init__(self, backbone: Backbone, classes: int) -> None:
        super().__init__()
        pyramid = LightPyramid(backbone.widths, classes)
        nn.init.constant_(pyramid.output.bias[:1], BACKGROUND_PRIOR)  # type: ignore[index]
        self.layers = MixedPrecision(backbone, pyramid)

    def forward(self, images: Tensor) -> Tensor:
        """The logits of every pixel."""
        return F.interpolate(self.layers(images).contiguous(), size=images.shape[-2:], mode="bilinear")

    def losses(self, images: Tensor, classes: Tensor) -> dict[str, Tensor]:
        """Cross-entropy, and a Dice term that weighs a rare class as mIoU does."""
        log_chances = self(images).log_softmax(1)
        known = (classes != IGNORED)[:, None]
        index = classes.clamp(min=0)[:, None]
        log_right = log_chances.gather(1, index)

        def per_class(values: Tensor) -> Tensor:
            totals = values.new_zeros(log_chances.shape[1])
            return totals.scatter_add(0, index.flatten(), (values * known).flatten())[1:]

        hits, true = per_class(log_right.exp()), per_class(torch.ones_like(log_right))
        predicted = (log_chances.exp() * known).sum((0, 2, 3))[1:]
        present = true > 0
        dice = 2 * hits / (true + predicted + 1)
        return {
            "cross_entropy": -(log_right * known).sum() / known.sum().clamp(min=1),
            "dice": ((1 - dice) * present).sum() / present.sum().clamp(min=1),
        }
