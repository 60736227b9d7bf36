"""Turns labels into what the networks' losses take."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from factory.detectors.views import View
from factory.errors import InputError
from factory.labels.model import VOID, Box, Category, Instance
from factory.models.segmenter import IGNORED


def thing_ids(categories: Sequence[Category]) -> list[int]:
    ids = [category.id for category in categories if category.isthing]
    if not ids:
        raise InputError(
            "no class is a countable thing, so there is nothing to box; use the `segmenter` preset"
        )
    return ids


def class_lookup(classes: Mapping[int, int]) -> NDArray[np.int64]:
    """A table from category ids to a network's classes, in which any other id is class 0."""
    lookup = np.zeros(VOID + 1, np.int64)
    lookup[list(classes)] = list(classes.values())
    return lookup


def class_map(view: View, lookup: NDArray[np.int64], without_semantic: int) -> NDArray[np.int64]:
    semantic = view.labels.semantic
    return np.where(ignored_pixels(view), IGNORED, without_semantic if semantic is None else lookup[semantic])


def ignored_pixels(view: View) -> NDArray[np.bool_]:
    """Void and crowds, which must not be taught as background."""
    semantic = view.labels.semantic
    ignored = np.zeros(view.image.shape, np.bool_) if semantic is None else semantic == VOID
    for crowd in (instance for instance in view.labels.objects if instance.iscrowd):
        if crowd.mask is None:
            ignored[box_window(crowd.bbox)] = True
        else:
            ignored[crowd.mask.window] |= crowd.mask.pixels
    return ignored


def box_window(box: Box) -> tuple[slice, slice]:
    x, y, width, height = box
    return slice(max(int(y), 0), math.ceil(y + height)), slice(max(int(x), 0), math.ceil(x + width))


def taught_objects(view: View, things: Sequence[int]) -> list[Instance]:
    """Leaves out crowds, and the slivers that a crop has left."""
    return [
        instance
        for instance in view.labels.objects
        if instance.category_id in things and not instance.iscrowd and min(instance.bbox[2:]) >= 1
    ]


def box_targets(objects: Sequence[Instance], things: Sequence[int]) -> dict[str, Tensor]:
    boxes = torch.tensor([instance.bbox for instance in objects], dtype=torch.float32).view(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    labels = [things.index(instance.category_id) for instance in objects]
    return {"boxes": boxes, "labels": torch.tensor(labels, dtype=torch.int64)}
