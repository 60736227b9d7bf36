"""Pascal VOC: an XML file of boxes for each image, or palette masks of classes and objects."""

import logging
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, replace
from xml.etree import ElementTree

import msgspec
import numpy as np

from factory.errors import InputError, Reject
from factory.imaging import decode_image
from factory.labels.derive import NO_CLASS, from_segments
from factory.labels.idmaps import present_ids
from factory.labels.model import Labels, Segment
from factory.sources.class_list import HOW_TO_LIST, class_list_in
from factory.sources.classes import SourceClass, name_key
from factory.sources.coco_instances import Annotation, InstanceParser, instance_kinds
from factory.sources.coco_panoptic import segment_ids
from factory.sources.fetching import Files, Item, read_listed
from factory.sources.layout import Index, Listed, Parsed, Parser, Part, RawLabels, blaming, paired_parts
from factory.sources.listing import (
    child_named,
    is_split,
    list_files,
    list_images,
    sidecars,
    split_of,
    visible_children,
)
from factory.sources.masks import MaskParser, mask_classes, mask_kinds, read_legend
from factory.sources.pairing import pair_up, stem_of
from factory.storage import Entry, Location
from factory.text import read_lines

log = logging.getLogger(__name__)
PROBED = 32
STANDARD = """background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse
motorbike person pottedplant sheep sofa train tvmonitor"""
CORNERS = ("xmin", "ymin", "xmax", "ymax")


def voc_layouts(folder: Location, format: str | None) -> list[list[Part]]:
    images = child_named(folder, "JPEGImages") or child_named(folder, "images") or folder
    apart = child_named(folder, "annotations") or child_named(folder, "labels")
    files = list_files(boxes := apart or images)
    annotated = sorted(filter(_is_xml, files) if apart else sidecars(files, (".xml",)))
    probed = annotated[:: len(annotated) // PROBED + 1]
    layouts = []
    if masks := child_named(folder, "SegmentationClass"):
        whole = Part("voc_masks", images, masks, class_list_in(folder))
        layouts.append(_split(whole, folder, "Segmentation"))
        if (
            format is None
            and child_named(folder, "SegmentationObject")
            and _says_it_all(whole, boxes, probed)
        ):
            return layouts
    if any(b"<annotation" in (boxes / name).read().replace(b"\0", b"").lower() for name in probed):
        layouts.append(_split(Part("voc_boxes", images, boxes), folder, "Main"))
    return layouts


def _says_it_all(masks: Part, boxes: Location, names: list[str]) -> bool:
    """Whether these images' masks show every class that their boxes name."""
    parser, classes = _legend(masks, blobs=False)
    ids = {name_key(found.name): int(found.id) + 1 for found in classes}
    by_id = {str(found.id): ids[name_key(found.name)] for found in classes}
    for name in names:
        try:
            objects = _parse_xml((boxes / name).read())[0]
            mask = ((masks.labels or boxes) / f"{stem_of(name)}.png").read()
            raw = RawLabels(mask, b"", None, (decode_image(mask).shape[1::-1],), Counter())
            shown = present_ids(np.asarray(parser.parse(raw, by_id).build(by_id, ()).semantic))
        except Reject, FileNotFoundError:
            return False
        if not {ids.get(name_key(str(found.category_id))) for found in objects} <= set(shown):
            return False
    return True


def _legend(part: Part, *, blobs: bool) -> tuple[MaskParser, list[SourceClass]]:
    if part.class_list:
        return read_legend(part.class_list, blobs=blobs)
    if not (folder := (part.labels or part.images).parent).name.upper().startswith("VOC20"):
        raise InputError(f"{folder} has no classes.txt; {HOW_TO_LIST}")
    return MaskParser(blobs, False), mask_classes(dict(enumerate(STANDARD.split())), blobs=blobs)


def _split(part: Part, folder: Location, task: str) -> list[Part]:
    sets = child_named(folder, "ImageSets")
    places = [child_named(sets, name) for name in (task, "Main")] if sets else []
    if (place := next(filter(None, places), None)) is None:
        return paired_parts(part)
    members: dict[str, set[str]] = defaultdict(set)
    for name in visible_children(place):
        if (stem := stem_of(name).lower()) == "trainval" or is_split(stem):
            members[split_of(stem) or "train"].update(filter(None, read_lines(place / name)))
    listed = frozenset().union(*members.values())
    labelled = {stem_of(path) for path in list_files(part.labels or folder)}
    if listed and (unlisted := labelled - listed - {*map(stem_of, listed)}):
        log.warning(
            "%s lists no split for %d images, such as %s; they are left out",
            place,
            len(unlisted),
            min(unlisted),
        )
    parts = [
        replace(part, split=split, members=frozenset(stems)) for split, stems in members.items() if stems
    ]
    return parts or [part]


def _is_xml(name: str) -> bool:
    return name.lower().endswith(".xml")


def _rows(part: Part, labels: list[Entry], suffix: str) -> Iterator[Listed]:
    absent = set(part.members or ())
    for row in pair_up(list_images(part.images), labels, part.labels or part.images, suffix):
        names = {row.source_id, stem_of(row.source_id)}
        absent -= names
        if part.members is None or names & part.members:
            yield row
    for name in absent:
        yield Listed(name, problem=Reject("missing_image", f"it is listed, but not in {part.images}"))


def index_voc_boxes(part: Part) -> Index:
    """Every file is read here, since only they name the classes."""
    folder = part.labels or part.images
    names: set[str] = set()

    def annotated(row: Listed) -> Listed:
        if row.problem or row.mask is None:
            return row
        try:
            objects, width, height = _parse_xml(read_listed(folder / row.mask.path, "missing_mask"))
        except Reject as reject:
            return row._replace(problem=Reject(reject.reason, f"{row.mask.path}: {reject.detail}"))
        names.update(str(found.category_id) for found in objects)
        annotations = [msgspec.Raw(msgspec.json.encode(found)) for found in objects]
        return Listed(row.source_id, row.image, None, annotations, width, height)

    files = [entry for path, entry in list_files(folder).items() if _is_xml(path)]
    rows = list(folder.each(annotated, _rows(part, files, ".xml")))
    return Index(
        fetcher=Files(part.images),
        rows=rows,
        parser=InstanceParser(dense=False),
        classes=[
            SourceClass(name, name, True) for name in sorted(names, key=lambda name: (name_key(name), name))
        ],
        kinds=instance_kinds(dense=False),
    )


def _parse_xml(text: bytes) -> tuple[list[Annotation], int, int]:
    def fields(element: ElementTree.Element | None) -> dict[str, ElementTree.Element]:
        return {} if element is None else {_tag(child): child for child in element}

    def number(element: ElementTree.Element | None) -> float:
        return float((element.text if element is not None else None) or "nan")

    try:
        root = ElementTree.fromstring(text.lstrip())
        objects = []
        for found in (fields(child) for child in root if _tag(child) == "object"):
            left, top, right, bottom = (number(fields(found.get("bndbox")).get(corner)) for corner in CORNERS)
            name = (found["name"].text or "").strip() if "name" in found else ""
            if not name or not np.isfinite(left + top + right + bottom):
                raise ValueError(f"an <object> needs a <name>, and a <bndbox> with {', '.join(CORNERS)}")
            box = [min(left, right), min(top, bottom), abs(right - left), abs(bottom - top)]
            objects.append(Annotation(name, box))
        size = fields(fields(root).get("size"))
        width, height = (int(np.nan_to_num(number(size.get(side)))) for side in ("width", "height"))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise Reject("bad_annotation", f"it is not a Pascal VOC annotation in UTF-8 ({error})") from None
    return objects, *((width, height) if 0 < min(width, height) <= max(width, height) < 2**31 else (0, 0))


def _tag(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2].lower()


def index_voc_masks(part: Part, *, blobs: bool) -> Index:
    masks = part.labels or part.images
    objects = child_named(masks.parent, "SegmentationObject")
    things = blobs or objects is not None
    parser, classes = _legend(part, blobs=things)
    rows = _rows(part, list_images(masks), ".png")
    if objects is None:
        return Index(
            fetcher=Files(part.images, masks),
            rows=rows,
            parser=parser,
            classes=classes,
            kinds=mask_kinds(things),
        )
    files = list_files(objects)

    def with_objects(row: Listed) -> Listed:
        if row.problem or row.mask is None:
            return row
        if (own := files.get(row.mask.path)) is None:
            return row._replace(problem=Reject("missing_mask", f"no {row.mask.path} in {objects}"))
        return row._replace(mask=row.mask._replace(stamp=f"{row.mask.stamp} {own.stamp}"))

    return Index(
        fetcher=_TwoMasks(part.images, masks, objects),
        rows=map(with_objects, rows),
        parser=ObjectMaskParser(replace(parser, blobs=False, binary=False)),
        classes=classes,
        kinds=mask_kinds(things),
    )


@dataclass(frozen=True)
class _TwoMasks(Files):
    objects: Location | None = None

    def fetch(self, item: Item) -> tuple[bytes, bytes]:
        image, classes = super().fetch(item)
        objects = read_listed((self.objects or self.images) / item["mask"], "missing_mask")
        return image, msgspec.msgpack.encode((classes, objects))


@dataclass(frozen=True)
class ObjectMaskParser(Parser):
    classes: MaskParser

    def parse(self, raw: RawLabels, class_ids: Container[str]) -> Parsed:
        class_mask, object_mask = msgspec.msgpack.decode(raw.mask)
        parsed = self.classes.parse(replace(raw, mask=class_mask), class_ids)
        with blaming("its object mask"):
            objects = segment_ids(object_mask)
        replace(raw, sizes=(parsed.size,)).checked((objects.shape[1], objects.shape[0]))

        def build(ids: Mapping[str, int], things: Container[int]) -> Labels:
            semantic = np.asarray(parsed.build(ids, things).semantic)
            pixels = np.where(np.isin(semantic, NO_CLASS), 0, objects)
            shown = (id for id in present_ids(pixels) if id)
            segments = [Segment(id, int(np.bincount(semantic[pixels == id]).argmax())) for id in shown]
            return replace(from_segments(pixels, segments, things), semantic=semantic)

        return Parsed(parsed.size, build)
