"""A small anchor-free detector: each cell at stride 4 scores the classes and places a box."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import batched_nms, generalized_box_iou_loss

from factory.models.backbone import STRIDES, Backbone, LightPyramid
from factory.models.mixed_precision import MixedPrecision

STRIDE = STRIDES[0]
FIRST_LOGIT = -4.0  # nearly every cell is empty
FIRST_REACH = 8.0  # pixels from a cell to its box's sides, before training
SPREAD = 0.15  # the deviation of an object's bell, as a share of its box
MIN_SPREAD = 0.5  # in cells, so that the tiniest object has some
MIN_HEAT = 0.1  # a cell further out on the bell is background
CLASS_WEIGHT, BOX_WEIGHT = 4.0, 2.0
MIN_SCORE, CANDIDATES, MAX_OVERLAP, MAX_DETECTIONS = 0.02, 1000, 0.4, 100


class BoxNetwork(nn.Module):
    """Boxes are (left, top, right, bottom), and classes count from 0."""

    def __init__(self, backbone: Backbone, classes: int) -> None:
        super().__init__()
        pyramid = LightPyramid(backbone.widths, 4 + classes)
        nn.init.constant_(pyramid.output.bias[4:], FIRST_LOGIT)  # type: ignore[index]
        self.layers = MixedPrecision(backbone, pyramid)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each cell's centre (cells x 2), box (images x cells x 4) and logits (images x cells x classes)."""
        maps = self.layers(images)
        rows, columns = (torch.arange(side, device=maps.device) for side in maps.shape[-2:])
        centres = (torch.cartesian_prod(rows, columns).flip(1) + 0.5) * STRIDE
        cells = maps.flatten(2).transpose(1, 2)
        reach = FIRST_REACH * cells[..., :4].clamp(max=6).exp()
        return centres, torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1), cells[..., 4:]

    def losses(self, images: Tensor, targets: list[dict[str, Tensor]], ignored: Tensor) -> dict[str, Tensor]:
        """Scores learn a bell on each object, and the cells under it learn its box."""
        centres, boxes, logits = self(images)
        true_boxes = torch.cat([target["boxes"] for target in targets])
        labels = torch.cat([target["labels"] for target in targets])
        owners = torch.cat([torch.full_like(target["labels"], n) for n, target in enumerate(targets)])
        bells = _bells(centres, true_boxes)
        objects, cells = (bells > MIN_HEAT).nonzero(as_tuple=True)
        heat, pictures = bells[objects, cells], owners[objects]

        _, cell_count, classes = logits.shape
        places = (pictures * cell_count + cells) * classes + labels[objects]
        wanted = logits.new_zeros(logits.numel()).scatter_reduce(0, places, heat, "amax").view(logits.shape)
        known = (wanted > 0) | (F.max_pool2d(ignored.float(), STRIDE) == 0).flatten(1)[..., None]
        focal = F.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
        focal = focal * (logits.sigmoid() - wanted).square()

        # The root keeps large objects, which have many cells, from drowning out small ones.
        weights = heat / bells.sum(1)[objects].sqrt()
        misfit = generalized_box_iou_loss(boxes[pictures, cells], true_boxes[objects])
        return {
            "class": CLASS_WEIGHT * (focal * known).sum() / heat.sum().clamp(min=1),
            "box": BOX_WEIGHT * (misfit * weights).sum() / weights.sum().clamp(min=1),
        }

    def detect(self, image: Tensor) -> dict[str, Tensor]:
        """The `boxes`, `labels` and `scores` in a batch of one, best first."""
        _, [boxes], [logits] = self(image)
        scores, places = logits.sigmoid().flatten().topk(min(CANDIDATES, logits.numel()))
        scores, places = scores[scores > MIN_SCORE], places[scores > MIN_SCORE]
        boxes, labels = boxes[places // logits.shape[1]], places % logits.shape[1]
        kept = batched_nms(boxes, scores, labels, MAX_OVERLAP)[:MAX_DETECTIONS]
        return {"boxes": boxes[kept], "labels": labels[kept], "scores": scores[kept]}


def _bells(centres: Tensor, boxes: Tensor) -> Tensor:
    """A Gaussian over the cells for each box, which is 1 at the cell nearest to its middle."""
    middles = (boxes[:, :2] + boxes[:, 2:]) / 2
    spreads = (SPREAD * (boxes[:, 2:] - boxes[:, :2])).clamp(min=MIN_SPREAD * STRIDE)
    distances = ((centres - middles[:, None]) / spreads[:, None]).square().sum(-1)
    return ((distances.amin(1, keepdim=True) - distances) / 2).exp()
