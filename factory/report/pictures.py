"""Small pictures of images and their labels."""

from collections.abc import Sequence

import cv2
import msgspec
import numpy as np
from numpy.typing import NDArray

from factory.imaging import to_8_bits
from factory.labels.colours import colour_of
from factory.labels.idmaps import present_ids
from factory.labels.model import BACKGROUND, VOID, Labels
from factory.sample import Sample

LARGE, SMALL = 480, 128  # the longest side
ACROSS = 3  # pairs in a row of a contact sheet


class Candidate(msgspec.Struct):
    image: bytes
    score: float
    is_kept: bool


class Example(msgspec.Struct):
    """One variant. `source` is its photograph, cropped and mirrored like it."""

    source_id: str
    output: bytes
    overlay: bytes
    category_ids: list[int]
    source: bytes | None = None
    candidates: list[Candidate] = []
    score: float | None = None

    @classmethod
    def of(cls, variant: Sample) -> Example:
        overlay, shown = _overlay(variant.labels, variant.image.shape)
        return cls(variant.source_id, thumbnail(variant.image), overlay, shown)


def thumbnail(image: NDArray, side: int = LARGE) -> bytes:
    image = to_8_bits(image)
    if max(image.shape[:2]) > side:
        image = cv2.resize(image, _fitted(image.shape, side), interpolation=cv2.INTER_AREA)
    ordered = image[..., ::-1] if image.ndim == 3 else image
    return cv2.imencode(".jpg", ordered, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def contact_sheet(examples: Sequence[Example]) -> bytes:
    """Each source beside its output, as one PNG."""
    sheet = np.full((-(-len(examples) // ACROSS) * 244, ACROSS * 2 * 324, 3), 255, np.uint8)
    for number, example in enumerate(examples):
        for side, file in enumerate((example.source or example.output, example.output)):
            image = np.asarray(cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_COLOR))
            scale = min(320 / image.shape[1], 240 / image.shape[0])
            image = cv2.resize(
                image, _fitted(image.shape, scale * max(image.shape[:2])), interpolation=cv2.INTER_AREA
            )
            top, left = number // ACROSS * 244, (number % ACROSS * 2 + side) * 324
            sheet[top : top + image.shape[0], left : left + image.shape[1]] = image
    return cv2.imencode(".png", sheet)[1].tobytes()


def _fitted(shape: tuple[int, ...], side: float) -> tuple[int, int]:
    scale = side / max(shape[:2])
    return max(round(shape[1] * scale), 1), max(round(shape[0] * scale), 1)


def _overlay(labels: Labels, shape: tuple[int, ...]) -> tuple[bytes, list[int]]:
    """A transparent PNG, and the categories in it."""
    size = _fitted(shape, LARGE)
    canvas, shown = np.zeros((size[1], size[0], 4), np.uint8), set()
    if labels.semantic is not None:
        ids = cv2.resize(labels.semantic, size, interpolation=cv2.INTER_NEAREST_EXACT)
        shown = set(present_ids(labels.semantic)) - {BACKGROUND, VOID}
        for id in shown:
            canvas[ids == id] = (*colour_of(id)[::-1], 90)
    for found in labels.objects:
        box = [max(round(value * LARGE / max(shape[:2])), 1) for value in found.bbox]
        cv2.rectangle(canvas, box, (*colour_of(found.category_id)[::-1], 255))
        shown.add(found.category_id)
    return cv2.imencode(".png", canvas)[1].tobytes(), sorted(shown)
