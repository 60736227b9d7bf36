"""Panoptic FPN (Kirillov et al., 2019): torchvision's Mask R-CNN heads and a semantic head on one pyramid."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.models.detection.rpn import RegionProposalNetwork, RPNHead
from torchvision.ops import FeaturePyramidNetwork, MultiScaleRoIAlign, box_iou
from torchvision.ops.feature_pyramid_network import LastLevelMaxPool

from factory.models.backbone import STRIDES, Backbone
from factory.models.mixed_precision import MixedPrecision
from factory.models.segmenter import IGNORED

SEMANTIC_WEIGHT = 0.5
MATCH_IOU = 0.5
ASPECTS = (0.5, 1.0, 2.0)


@dataclass(frozen=True)
class Size:
    levels: int  # of the backbone
    pyramid: int  # channels
    semantic: int  # channels
    box_features: int
    mask_layers: int
    anchor: int  # the side of the smallest
    anchor_iou: float  # from which an anchor learns an object
    anchor_samples: int  # per image and step
    proposals: int
    box_samples: int  # per image and step
    pooling_samples: int  # per bin and axis


PUBLISHED = Size(
    levels=4,
    pyramid=256,
    semantic=128,
    box_features=1024,
    mask_layers=4,
    anchor=32,
    anchor_iou=0.7,
    anchor_samples=256,
    proposals=1000,
    box_samples=512,
    pooling_samples=2,
)
SMALL = Size(
    levels=3,
    pyramid=48,
    semantic=32,
    box_features=256,
    mask_layers=2,
    anchor=16,
    anchor_iou=0.5,
    anchor_samples=64,
    proposals=100,
    box_samples=32,
    pooling_samples=1,
)


class PanopticFPN(nn.Module):
    """Boxes are (left, top, right, bottom), and the `things` count from 0."""

    def __init__(self, backbone: Backbone, size: Size, things: int, semantic_classes: int) -> None:
        super().__init__()
        width = size.pyramid
        self.pyramid = MixedPrecision(backbone, _Pyramid(backbone.widths, width))
        self.semantic = MixedPrecision(_SemanticHead(size, semantic_classes))
        sides = tuple((size.anchor * 2**level,) for level in range(size.levels + 1))
        self.proposer = _Proposer(
            AnchorGenerator(sides, (ASPECTS,) * len(sides)),
            MixedPrecision(RPNHead(width, len(ASPECTS))),
            fg_iou_thresh=size.anchor_iou,
            bg_iou_thresh=0.3,
            batch_size_per_image=size.anchor_samples,
            positive_fraction=0.5,
            pre_nms_top_n={"training": 2 * size.proposals, "testing": size.proposals},
            post_nms_top_n={"training": size.proposals, "testing": size.proposals},
            nms_thresh=0.7,
        )
        pooled = [str(level) for level in range(size.levels)]
        self.heads = RoIHeads(
            MultiScaleRoIAlign(pooled, 7, size.pooling_samples),
            MixedPrecision(TwoMLPHead(width * 7 * 7, size.box_features)),
            FastRCNNPredictor(size.box_features, 1 + things),
            fg_iou_thresh=MATCH_IOU,
            bg_iou_thresh=MATCH_IOU,
            batch_size_per_image=size.box_samples,
            positive_fraction=0.25,
            bbox_reg_weights=None,
            score_thresh=0.05,
            nms_thresh=0.5,
            detections_per_img=100,
            mask_roi_pool=MultiScaleRoIAlign(pooled, 14, size.pooling_samples),
            mask_head=MaskRCNNHeads(width, (width,) * size.mask_layers, 1),
            mask_predictor=MaskRCNNPredictor(width, width, 1 + things),
        )

    def losses(self, images: Tensor, targets: list[dict[str, Tensor]], classes: Tensor) -> dict[str, Tensor]:
        """Mask R-CNN's five terms and the semantic one. No box on IGNORED `classes` counts as background."""
        maps, batch = self.pyramid(images), _image_list(images)
        targets = [
            {**target, "labels": target["labels"] + 1, "ignored": ignored}
            for target, ignored in zip(targets, classes == IGNORED, strict=True)
        ]
        proposals, proposal_losses = self.proposer(batch, maps, targets)
        proposals = [_teachable(boxes, target) for boxes, target in zip(proposals, targets, strict=True)]
        _, head_losses = self.heads(maps, proposals, batch.image_sizes, targets)
        total = F.cross_entropy(self._logits(maps), classes, ignore_index=IGNORED, reduction="sum")
        terms = {name.removeprefix("loss_"): term for name, term in (proposal_losses | head_losses).items()}
        return terms | {"semantic": SEMANTIC_WEIGHT * total / (classes != IGNORED).sum().clamp(min=1)}

    def detect(self, image: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        """For a batch of one: `boxes`, `labels`, `scores` and box-sized `masks`, and the semantic logits."""
        maps, batch = self.pyramid(image), _image_list(image)
        proposals, _ = self.proposer(batch, maps)
        [found], _ = self.heads(maps, proposals, batch.image_sizes)
        return {**found, "labels": found["labels"] - 1}, self._logits(maps)

    def _logits(self, maps: dict[str, Tensor]) -> Tensor:
        return F.interpolate(self.semantic(maps).contiguous(), scale_factor=STRIDES[0], mode="bilinear")


class _Pyramid(nn.Module):
    def __init__(self, widths: list[int], width: int) -> None:
        super().__init__()
        self.layers = FeaturePyramidNetwork(widths, width, LastLevelMaxPool())

    def forward(self, maps: list[Tensor]) -> dict[str, Tensor]:
        return self.layers({str(level): features for level, features in enumerate(maps)})


class _SemanticHead(nn.Module):
    """Brings each level to stride 4, an octave at a time, and classifies their sum."""

    def __init__(self, size: Size, classes: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList()
        for level in range(size.levels):
            branch = nn.Sequential()
            for octave in range(max(level, 1)):
                inputs = size.semantic if octave else size.pyramid
                branch.append(nn.Conv2d(inputs, size.semantic, 3, padding=1, bias=False))
                branch.extend([nn.GroupNorm(size.semantic // 4, size.semantic), nn.ReLU()])
                if level:
                    branch.append(nn.Upsample(scale_factor=2, mode="bilinear"))
            self.branches.append(branch)
        self.output = nn.Conv2d(size.semantic, classes, 1)

    def forward(self, maps: dict[str, Tensor]) -> Tensor:
        return self.output(sum(branch(maps[str(level)]) for level, branch in enumerate(self.branches)))


class _Proposer(RegionProposalNetwork):
    def assign_targets_to_anchors(
        self, anchors: list[Tensor], targets: list[dict[str, Tensor]]
    ) -> tuple[list[Tensor], list[Tensor]]:
        labels, matches = super().assign_targets_to_anchors(anchors, targets)
        for label, boxes, target in zip(labels, anchors, targets, strict=True):
            label.masked_fill_((label == 0) & _mostly_ignored(boxes, target["ignored"]), -1)
        return labels, matches


def _image_list(images: Tensor) -> ImageList:
    return ImageList(images, [images.shape[-2:]] * len(images))


def _teachable(proposals: Tensor, target: dict[str, Tensor]) -> Tensor:
    matched = (box_iou(proposals, target["boxes"]) >= MATCH_IOU).any(1)
    return proposals[matched | ~_mostly_ignored(proposals, target["ignored"])]


def _mostly_ignored(boxes: Tensor, ignored: Tensor) -> Tensor:
    """Which boxes lie more than half on ignored pixels; never all, as torchvision's losses need a sample."""
    height, width = ignored.shape
    sums = F.pad(ignored.cumsum(0).cumsum(1), (1, 0, 1, 0))
    corners = boxes.round().long()
    left, right = corners[:, 0::2].clamp(0, width).T
    top, bottom = corners[:, 1::2].clamp(0, height).T
    covered = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    mostly = 2 * covered > (right - left) * (bottom - top)
    mostly[:1] &= ~torch.all(mostly)
    return mostly
