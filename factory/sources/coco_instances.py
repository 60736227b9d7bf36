"""COCO instances: boxes, with or without polygons and run-length masks."""

import math
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec

from factory.errors import InputError, Reject
from factory.labels.derive import from_boxes, from_instances
from factory.labels.geometry import clip_box
from factory.labels.model import Box, Instance, Labels, Mask, Size
from factory.labels.rle import decode_mask, rasterise
from factory.sources.coco_file import CocoFile, Flag, Id, checked_class, parse_annotations
from factory.sources.fetching import Files
from factory.sources.layout import Index, Parsed, Parser, RawLabels
from factory.storage import Location

TELLING_BOXES = 5
MOST_LEAVING = 0.05  # of the boxes that could be corners


class _RunLengths(msgspec.Struct):
    size: tuple[int, int] | None = None  # height, width
    counts: str | list[int] = ""


class Annotation(msgspec.Struct, gc=False):
    category_id: Id
    bbox: list[float] | None = None
    area: float | None = None
    iscrowd: Flag = None
    segmentation: list[list[float] | float] | _RunLengths | None = None


def index_instances(coco: CocoFile, images: Location, order: str | None, role: str) -> Index:
    grouped, shaped, total = coco.grouped()
    if order is None and _has_corners(coco, grouped):
        raise unclear_boxes(role, coco.file)
    dense = is_dense(shaped, total)
    return Index(
        fetcher=Files(images),
        rows=coco.rows(images, grouped),
        parser=parser_of_boxes(order)(dense),
        classes=coco.classes(),
        kinds=instance_kinds(dense),
        credits=coco.credits,
    )


def _has_corners(coco: CocoFile, grouped: Mapping[str, Sequence[msgspec.Raw]]) -> bool:
    """Whether all of a sample of the boxes could be corners, and several would else leave their image."""
    boxes = leaving = 0
    for key, (width, height) in coco.some_sizes().items():
        for raw in grouped.get(key, ()):
            with suppress(Reject, ValueError):  # its image will be rejected
                left, top, right, bottom = parse_annotations(bytes(raw), Annotation).bbox or []
                if right < left or bottom < top:
                    return False
                boxes += 1
                leaving += bool(width and height) and max(left + right - width, top + bottom - height) > 1
    return boxes >= TELLING_BOXES and leaving > boxes * MOST_LEAVING


def unclear_boxes(role: str, file: Location) -> InputError:
    return InputError(
        f"{file}: its boxes look like two corners, not a corner and a size; set {role}.boxes to xyxy or xywh"
    )


def is_dense(shaped: int, total: int) -> bool:
    """Maps drawn from a minority of the objects would be mostly void where it matters."""
    return 0 < total <= 2 * shaped


def parser_of_boxes(order: str | None) -> type[InstanceParser]:
    return CornerParser if order == "xyxy" else InstanceParser


def instance_kinds(dense: bool) -> frozenset[str]:
    return frozenset({"boxes"} | ({"instances", "semantic", "panoptic"} if dense else set()))


@dataclass(frozen=True)
class InstanceParser(Parser):
    # Whether semantic and panoptic maps are drawn from the objects' masks.
    dense: bool

    def canonical(self, annotations: bytes) -> bytes:
        return msgspec.json.encode(parse_annotations(annotations, list[Annotation]))

    def parse(self, raw: RawLabels, class_ids: Container[str]) -> Parsed:
        listed = parse_annotations(raw.annotations, list[Annotation])
        for each in listed:
            if (box := each.bbox) and len(box) == 4 and 0 < box[2] < 1 and 0 < box[3] < 1 and max(box) <= 1:
                raise Reject("bad_annotation", f"the bbox {box} is in fractions; give it in pixels")
        return self.parse_objects(listed, raw, class_ids)

    def parse_objects(self, listed: list[Annotation], raw: RawLabels, class_ids: Container[str]) -> Parsed:
        shapes = [each.segmentation for each in listed]
        sizes = {shape.size[::-1] for shape in shapes if type(shape) is _RunLengths and shape.size}
        size = raw.checked(raw.claimed or min(sizes, default=raw.sizes[0]))
        for other in sizes:
            replace(raw, sizes=(size,)).checked(other)
        objects = []
        for each in listed:
            class_id = checked_class(each.category_id, class_ids)
            if found := self._shape(each, size, raw):
                objects.append((class_id, found))

        def build(ids: Mapping[str, int], things: Container[int]) -> Labels:
            classed = [Instance(ids[class_id], *found) for class_id, found in objects]
            return from_instances(classed, size) if self.dense else from_boxes(classed)

        return Parsed(size, build)

    def _shape(
        self, listed: Annotation, size: Size, raw: RawLabels
    ) -> tuple[Box, float, bool, Mask | None] | None:
        """An object's fields but its class; None if nothing of it is in the image."""
        mask = _mask(listed, size) if listed.segmentation else None
        box, share = None, 1.0
        if listed.bbox:
            if len(listed.bbox) != 4 or not math.isfinite(sum(listed.bbox)):
                raise Reject("bad_annotation", f"the bbox {listed.bbox} is not x, y, width and height")
            x, y, width, height = listed.bbox
            box = clip_box(whole := (x, y, width, height), size)
            if box and box != whole:
                raw.notes["box_clipped"] += 1
                share = box[2] * box[3] / (width * height)
        box = box or (mask.bbox if mask else None)
        if box is None:
            raw.notes["empty_box"] += 1
            return None
        if self.dense and mask is None:
            raw.notes["object_without_mask"] += 1
        if listed.area and 0 < listed.area < math.inf:
            area = listed.area if mask else listed.area * share
        else:
            area = mask.area if mask else box[2] * box[3]
        return box, float(area), bool(listed.iscrowd), mask


class CornerParser(InstanceParser):
    def parse_objects(self, listed: list[Annotation], raw: RawLabels, class_ids: Container[str]) -> Parsed:
        for each in listed:
            if (box := each.bbox) and len(box) == 4:
                each.bbox = [box[0], box[1], box[2] - box[0], box[3] - box[1]]
        return super().parse_objects(listed, raw, class_ids)


def _mask(listed: Annotation, size: Size) -> Mask | None:
    shape, (width, height) = listed.segmentation, size
    try:
        if isinstance(shape, _RunLengths):
            return decode_mask(shape.counts, height, width) if shape.counts else None
        # Some tools write a single polygon without the list around it, or as a list of points.
        parts = [part if isinstance(part, list) else [part] for part in shape or ()]
        bare = [value for part in parts if len(part) <= 2 for value in part]
        return rasterise([bare, *parts], height, width)
    except (ValueError, OverflowError) as error:
        raise Reject("bad_annotation", f"a segmentation is invalid: {error}") from None
