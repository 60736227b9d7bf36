"""What a detector trains on. Tones change only mildly and never invert, so its score reflects the data."""

import math
from dataclasses import replace

import numpy as np

from factory.detectors.views import View, standardised
from factory.labels.geometry import crop, flip, resize
from factory.labels.idmaps import present_ids
from factory.labels.model import BACKGROUND, VOID, Labels
from factory.sample import Sample

MAX_ZOOM = 1.4  # in or out
MAX_GAIN = 1.25  # up or down
MAX_OFFSET = 0.25  # in deviations
AIMED = 0.7  # the share of windows that are put on a labelled class


def whole_view(frame: Sample, rng: np.random.Generator) -> View:
    """The frame, mirrored half of the time."""
    return standardised(flip(frame) if rng.random() < 0.5 else frame, frame)


def window_view(frame: Sample, side: int, rng: np.random.Generator) -> View:
    """A zoomed square of the frame. Most hold an object, since a short fit has no time for empty ones."""
    zoom = MAX_ZOOM ** rng.uniform(-1, 1)
    size = np.array(frame.image.shape[::-1])
    window = np.minimum(math.floor(side / zoom), size)
    aim = _labelled_point(frame.labels, rng) if rng.random() < AIMED else None
    centre = rng.uniform(0, size) if aim is None else aim + window * rng.uniform(-0.35, 0.35, 2)
    corner = (centre - window / 2).clip(0, size - window).astype(int)
    part = crop(frame, *corner.tolist(), *window.tolist())
    part = resize(part, tuple(np.ceil(window * zoom).clip(max=side).astype(int).tolist()))
    view = standardised(flip(part) if rng.random() < 0.5 else part, frame)
    gain, offset = MAX_GAIN ** rng.uniform(-1, 1), rng.uniform(-MAX_OFFSET, MAX_OFFSET)
    return replace(view, image=view.image * gain + offset)


def _labelled_point(labels: Labels, rng: np.random.Generator) -> tuple[float, float] | None:
    """A point on one of the frame's classes, each as likely as the others."""
    objects = [instance for instance in labels.objects if not instance.iscrowd]
    if objects:
        chosen = rng.choice(sorted({instance.category_id for instance in objects}))
        boxes = [instance.bbox for instance in objects if instance.category_id == chosen]
        x, y, width, height = boxes[rng.integers(len(boxes))]
        return x + width / 2, y + height / 2
    if labels.semantic is None:
        return None
    classes = [id for id in present_ids(labels.semantic) if id not in (BACKGROUND, VOID)]
    if not classes:
        return None
    pixel = rng.choice(np.flatnonzero(labels.semantic == classes[rng.integers(len(classes))]))
    y, x = divmod(int(pixel), labels.semantic.shape[1])
    return x, y
