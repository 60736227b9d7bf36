"""The other forms of a label, derived from the one that a source holds.

In every input here, a category id may also be BACKGROUND or VOID: a region that is no object.
"""

import math
from collections.abc import Container, Iterable, Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from factory.labels.idmaps import IdMap, extents, present_ids, replace_ids
from factory.labels.model import BACKGROUND, VOID, Instance, Labels, Mask, Panoptic, Segment, Size

NO_CLASS = (BACKGROUND, VOID)


def from_semantic(semantic: NDArray[np.uint16]) -> Labels:
    """One stuff segment per class and no objects, since a blob may be several of them."""
    ids = semantic.astype(np.int32)
    ids[semantic == VOID] = 0
    segments = tuple(Segment(id, id) for id in present_ids(semantic) if id not in NO_CLASS)
    return Labels(semantic, (), Panoptic(ids, segments))


def from_blobs(semantic: NDArray[np.uint16]) -> Labels:
    """One object and one segment for each 8-connected region of a class."""
    ids = np.zeros(semantic.shape, np.int32)
    segments: list[Segment] = []
    for category_id in present_ids(semantic):
        if category_id not in NO_CLASS:
            region = semantic == category_id
            count, blobs = cv2.connectedComponents(region.view(np.uint8), connectivity=8)
            ids[region] = blobs[region] + len(segments)
            segments += [Segment(len(segments) + blob, category_id) for blob in range(1, count)]
    return Labels(semantic, _objects(ids, segments), Panoptic(ids, tuple(segments)))


def blobs_of(pixels: NDArray[np.bool_]) -> Iterator[Mask]:
    """Labelling is slow, so it skips the empty margins: in pairs of pixels, which keeps the blobs' order."""
    x, y, across, down = cv2.boundingRect(pixels.view(np.uint8))
    if not across:
        return
    rows, columns = slice(y - y % 2, y + down), slice(x - x % 2, x + across)
    _, blobs, stats, _ = cv2.connectedComponentsWithStats(pixels[rows, columns].view(np.uint8))
    for blob, (left, top, width, height, _) in enumerate(stats[1:].tolist(), 1):
        inside = blobs[top : top + height, left : left + width] == blob
        yield Mask(columns.start + left, rows.start + top, inside)


def from_segments(ids: IdMap, segments: Iterable[Segment], things: Container[int]) -> Labels:
    """Things become objects, and the stuff of one class one segment. `segments` are those in `ids`."""
    classes, merged = {0: VOID}, {0: 0}
    kept: dict[int, Segment] = {}
    stuff: dict[tuple[int, bool], int] = {}
    for segment in segments:
        classes[segment.id] = segment.category_id
        if segment.category_id in NO_CLASS:
            merged[segment.id] = 0
            continue
        if segment.iscrowd:
            classes[segment.id] = VOID
        if segment.category_id in things:
            merged[segment.id] = segment.id
        else:
            merged[segment.id] = stuff.setdefault((segment.category_id, segment.iscrowd), segment.id)
        kept.setdefault(merged[segment.id], segment)
    panoptic = Panoptic(replace_ids(ids, merged, np.int32), tuple(kept.values()))
    objects = _objects(panoptic.ids, [s for s in panoptic.segments if s.category_id in things])
    return Labels(replace_ids(ids, classes, np.uint16), objects, panoptic)


def from_boxes(objects: Iterable[Instance]) -> Labels:
    return Labels(objects=tuple([found for found in objects if found.category_id not in NO_CLASS]))


def from_instances(objects: Sequence[Instance], size: Size) -> Labels:
    """Small objects lie over large ones, and all of them over crowds.

    Crowds are VOID, and so is the box of an object without a mask, since its shape is unknown.
    """
    semantic = np.full(size[::-1], BACKGROUND, np.uint16)
    ids = np.zeros(size[::-1], np.int32)
    for found in objects:
        if found.category_id != BACKGROUND and (found.category_id == VOID or found.mask is None):
            mask = found.mask or _filled_box(found)
            semantic[mask.window][mask.pixels] = VOID
    kept = from_boxes(objects).objects
    layers = [(id, found, found.mask) for id, found in enumerate(kept, 1) if found.mask]
    for id, found, mask in sorted(layers, key=lambda layer: (not layer[1].iscrowd, -layer[2].area)):
        np.copyto(semantic[mask.window], VOID if found.iscrowd else found.category_id, where=mask.pixels)
        np.copyto(ids[mask.window], id, where=mask.pixels)
    segments = (Segment(id, kept[id - 1].category_id, kept[id - 1].iscrowd) for id in present_ids(ids) if id)
    return Labels(semantic, kept, Panoptic(ids, tuple(segments)))


def _filled_box(found: Instance) -> Mask:
    x, y, width, height = found.bbox
    left, top = math.floor(x), math.floor(y)
    # Rounding keeps the error of the sum from reaching past the image's edge.
    right, bottom = math.ceil(round(x + width, 6)), math.ceil(round(y + height, 6))
    return Mask(left, top, np.ones((bottom - top, right - left), bool))


def _objects(ids: IdMap, segments: Iterable[Segment]) -> tuple[Instance, ...]:
    measured = extents(ids)
    objects = []
    for segment in segments:
        box, area = measured[segment.id]
        left, top, width, height = map(int, box)
        mask = Mask(left, top, ids[top : top + height, left : left + width] == segment.id)
        objects.append(Instance(segment.category_id, mask.bbox, float(area), segment.iscrowd, mask))
    return tuple(objects)
