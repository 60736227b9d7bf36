"""From settings to a detector."""

from collections.abc import Sequence
from dataclasses import replace
from pkgutil import resolve_name

import torch

from factory.detectors.base import Detector
from factory.labels.model import Category
from factory.settings.detector import SMALL_TARGETS, DetectorSettings, with_defaults

# By name, since some load torchvision, which takes seconds.
DETECTORS = {
    "segmenter": "semantic:SemanticDetector",
    "boxes": "boxes:BoxDetector",
    "panoptic_small": "panoptic:PanopticDetector",
    "resnet50": "panoptic:PanopticDetector",
} | dict.fromkeys(SMALL_TARGETS, "small_targets:SmallTargetDetector")


def build_detector(
    settings: DetectorSettings, categories: Sequence[Category], *, pretrained: bool = False
) -> Detector:
    """An unfitted detector in evaluation mode. Unless `pretrained`, it downloads nothing."""
    kind = resolve_name(f"{__package__}.{DETECTORS[settings.preset]}")
    detector: Detector = kind(replace(with_defaults(settings), pretrained=pretrained), categories)
    return detector.to(memory_format=torch.channels_last).eval()
