"""From settings to a detector."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from factory.detectors.base import Detector
from factory.detectors.boxes import BoxDetector
from factory.detectors.panoptic import PanopticDetector
from factory.detectors.semantic import SemanticDetector
from factory.detectors.small_targets import SmallTargetDetector
from factory.labels.model import Category
from factory.settings.detector import DetectorSettings, ResolvedSettings, with_defaults

DETECTORS: dict[str, Callable[[ResolvedSettings, Sequence[Category]], Detector]] = {
    "segmenter": SemanticDetector,
    "boxes": BoxDetector,
    "panoptic_small": PanopticDetector,
    "resnet50": PanopticDetector,
    "spotter": SmallTargetDetector,
    "deep_spotter": SmallTargetDetector,
    "mshnet": SmallTargetDetector,
}


def build_detector(
    settings: DetectorSettings, categories: Sequence[Category], *, pretrained: bool = False
) -> Detector:
    """An unfitted detector in evaluation mode. Unless `pretrained`, it downloads nothing."""
    detector = DETECTORS[settings.preset](replace(with_defaults(settings), pretrained=pretrained), categories)
    return detector.to(memory_format=torch.channels_last).eval()
