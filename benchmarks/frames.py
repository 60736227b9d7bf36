"""The labelled frames that the speed benchmark runs on."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from factory.imaging import decode_image
from factory.labels.derive import from_semantic
from factory.labels.geometry import resize
from factory.labels.model import Size
from factory.sample import Sample
from factory.settings.data import ClassSettings, InputSettings

COUNT = 12
# Each drawn frame has about as many objects as a busy street: (name, count, half width, half height).
OBJECTS = (("car", 3, 70, 35), ("bicycle", 1, 30, 25), ("person", 4, 14, 45))


@dataclass(frozen=True)
class Frame:
    """A JPEG file, with its labels already in memory."""

    file: bytes
    sample: Sample

    def decode(self) -> Sample:
        return replace(self.sample, image=decode_image(self.file))


def load_frames(source: str | None, size: Size) -> list[Frame]:
    """Frames spread over a source, or drawn ones without it."""
    samples = _read(source) if source else [_draw(seed) for seed in range(COUNT)]
    scaled = [resize(sample, size) for sample in samples]
    files = (cv2.imencode(".jpg", cv2.cvtColor(sample.image, cv2.COLOR_RGB2BGR))[1] for sample in scaled)
    return [Frame(file.tobytes(), sample) for file, sample in zip(files, scaled, strict=True)]


def _read(path: str) -> list[Sample]:
    # Only sources need msgspec and pycocotools, which a bare GPU machine lacks.
    from factory.inputs.source import open_source

    source = open_source(InputSettings(path=path), ClassSettings())
    rows = np.unique(np.linspace(0, len(source.items) - 1, COUNT, dtype=int))
    return [source.reader.read(item) for item in source.items.take(rows).to_pylist()]


def _draw(seed: int) -> Sample:
    rng = np.random.default_rng(seed)
    octaves = [cv2.resize(rng.normal(0, 20, (3 * n, 4 * n, 3)), (640, 480)) for n in (1, 4, 16, 64)]
    image, semantic = 120 + np.sum(octaves, axis=0), np.zeros((480, 640), np.uint16)
    rows, columns = np.ogrid[:480, :640]
    names = {}
    for category, (name, count, half_width, half_height) in enumerate(OBJECTS, 1):
        names[category] = name
        for x, y in rng.integers((0, 200), (640, 440), (count, 2)):
            inside = ((columns - x) / half_width) ** 2 + ((rows - y) / half_height) ** 2 < 1
            image[inside] += rng.normal(0, 50, 3)
            semantic[inside] = category
    labels = from_semantic(semantic)
    return Sample(f"drawn-{seed}", image.clip(0, 255).astype(np.uint8), labels, labels, names)
