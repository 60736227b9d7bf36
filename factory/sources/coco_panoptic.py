"""COCO panoptic: a PNG of segment ids per image, and a JSON file that says what they are."""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass

import msgspec

from factory.errors import Reject
from factory.imaging import decode_ids, decode_image
from factory.labels.derive import from_segments
from factory.labels.idmaps import IdMap, present_ids
from factory.labels.model import Labels, Segment
from factory.labels.panoptic import rgb_to_ids
from factory.sources.coco_file import CocoFile, FileFinder, Flag, Id, checked_class, parse_annotations
from factory.sources.fetching import Files
from factory.sources.layout import Index, Listed, Parsed, Parser, RawLabels, blaming
from factory.storage import Location


class _Named(msgspec.Struct):
    file_name: str


class _Segment(msgspec.Struct):
    id: int
    category_id: Id
    iscrowd: Flag = None


class _Annotation(msgspec.Struct):
    segments_info: list[_Segment]


def index_panoptic(coco: CocoFile, images: Location, masks: Location) -> Index:
    classes = coco.classes()
    has_things = any(found.isthing for found in classes)
    return Index(
        fetcher=Files(images, masks),
        rows=_with_masks(coco.rows(images, coco.grouped().by_image), masks),
        parser=PanopticParser(),
        classes=classes,
        kinds=frozenset({"semantic", "panoptic"} | ({"boxes", "instances"} if has_things else set())),
        credits=coco.credits,
    )


@dataclass(frozen=True)
class PanopticParser(Parser):
    def canonical(self, annotations: bytes) -> bytes:
        return msgspec.json.encode(parse_annotations(annotations, list[_Annotation]))

    def parse(self, raw: RawLabels, class_ids: Container[str]) -> Parsed:
        (annotation,) = parse_annotations(raw.annotations, list[_Annotation])
        with blaming("its panoptic map"):
            pixels = segment_ids(raw.mask)
        size = raw.checked((pixels.shape[1], pixels.shape[0]))
        listed = {segment.id: segment for segment in annotation.segments_info}
        if len(listed) < len(annotation.segments_info):
            raise Reject("bad_annotation", "its segments_info lists an id twice")
        present = set(present_ids(pixels)) - {0}
        if unknown := sorted(present - listed.keys()):
            raise Reject(
                "unknown_mask_id", f"its panoptic map holds {unknown[:5]}, which segments_info lacks"
            )
        raw.notes["empty_segment"] += len(listed) - len(present)
        shown = [(each, checked_class(each.category_id, class_ids)) for each in listed.values()]

        def build(ids: Mapping[str, int], things: Container[int]) -> Labels:
            segments = (Segment(s.id, ids[key], bool(s.iscrowd)) for s, key in shown if s.id in present)
            return from_segments(pixels, segments, things)

        return Parsed(size, build)


def segment_ids(png: bytes) -> IdMap:
    colours = decode_image(png)
    return rgb_to_ids(colours) if colours.ndim == 3 else decode_ids(png)


def _with_masks(rows: Iterable[Listed], masks: Location) -> Iterator[Listed]:
    files = FileFinder(masks)
    for row in rows:
        try:
            if row.problem is None:
                named = parse_annotations(row.annotations_json(), list[_Named])
                if len(named) != 1:
                    reason = "bad_annotation" if named else "missing_mask"
                    raise Reject(reason, f"it has {len(named)} panoptic annotations, and needs one")
                row = row._replace(mask=files.find(named[0].file_name))
                if row.mask is None:
                    raise files.why_missing(named[0].file_name, "missing_mask")
        except Reject as problem:
            row = row._replace(problem=problem)
        yield row
