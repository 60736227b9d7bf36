"""A prediction for other tools and for the eye."""

from collections.abc import Iterable, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from factory.labels.colours import colour_of
from factory.labels.idmaps import present_ids
from factory.labels.model import Category, Mask
from factory.labels.prediction import Detection, Prediction
from factory.labels.rle import encode_mask

MIN_DRAWN_SCORE = 0.3


def coco_results(
    prediction: Prediction, image_id: int, categories: Sequence[Category]
) -> list[dict[str, Any]]:
    """Entries of a COCO results file: one per object, and one per other class in the semantic map."""
    entries = []
    for found in (*prediction.objects, *_regions(prediction, categories)):
        entry = {
            "image_id": image_id,
            "category_id": found.category_id,
            "bbox": [round(float(value), 2) for value in found.bbox],
            "score": round(found.score, 4),
        }
        if found.mask is not None and prediction.semantic is not None:
            height, width = prediction.semantic.shape
            entry["segmentation"] = {
                "size": [height, width],
                "counts": encode_mask(found.mask, height, width),
            }
        entries.append(entry)
    return entries


def mask_results(entries: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """Without their boxes, whose area pycocotools would take for the masks' when it scores by size."""
    masked = (entry for entry in entries if "segmentation" in entry)
    return [{key: value for key, value in entry.items() if key != "bbox"} for entry in masked]


def overlay(
    image: NDArray[np.uint8], prediction: Prediction, categories: Sequence[Category]
) -> NDArray[np.uint8]:
    """An RGB copy of the image with tinted classes, and the confident objects boxed and named."""
    canvas = np.dstack([image] * 3) if image.ndim == 2 else image.copy()
    names = {category.id: category.name for category in categories}
    for found in reversed((*prediction.objects, *_regions(prediction, categories))):
        if found.score < MIN_DRAWN_SCORE:
            continue
        colour = colour_of(found.category_id)
        x, y, width, height = map(round, found.bbox)
        if found.mask is not None:
            window = canvas[found.mask.window]
            window[found.mask.pixels] = window[found.mask.pixels] // 2 + np.array(colour, np.uint8) // 2
        if found in prediction.objects:
            cv2.rectangle(canvas, (x, y, width, height), colour)
        caption = f"{names[found.category_id]} {found.score:.2f}"
        cv2.putText(
            canvas, caption, (x, max(y - 2, 8)), cv2.FONT_HERSHEY_SIMPLEX, 0.33, colour, 1, cv2.LINE_AA
        )
    return canvas


def _regions(prediction: Prediction, categories: Sequence[Category]) -> list[Detection]:
    """All pixels of each class that has no objects, scored by their mean probability if that is known."""
    if prediction.semantic is None:
        return []
    present = set(present_ids(prediction.semantic)) - {found.category_id for found in prediction.objects}
    regions = []
    for number, category in enumerate(categories, 1):
        if category.id in present and (mask := Mask.around(pixels := prediction.semantic == category.id)):
            chances = prediction.probabilities
            score = 1.0 if chances is None else float(chances[number][pixels].mean())
            regions.append(Detection(category.id, mask.bbox, mask.area, mask=mask, score=score))
    return regions
