"""A fitted detector as one safetensors file, with its settings and categories."""

from dataclasses import asdict

from factory.detectors.base import Detector
from factory.detectors.build import build_detector
from factory.labels.model import Category
from factory.models.tensors import load_tensors, save_tensors
from factory.settings.detector import DetectorSettings
from factory.storage import Location
from factory.weights import read_description


def save_detector(file: Location, detector: Detector) -> None:
    categories = [asdict(category) for category in detector.categories]
    save_tensors(
        file, detector.state_dict(), {"detector": asdict(detector.settings), "categories": categories}
    )


def load_detector(file: Location) -> Detector:
    description = read_description(file)
    categories = [Category(**category) for category in description["categories"]]
    detector = build_detector(DetectorSettings(**description["detector"]), categories)
    detector.load_state_dict(load_tensors(file))
    return detector
