"""The layout `images/` + `masks/` + `classes.txt`."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from factory.errors import InputError, Reject
from factory.imaging import decode_ids
from factory.labels.derive import from_blobs, from_semantic
from factory.labels.idmaps import present_ids, replace_ids
from factory.labels.model import BACKGROUND, VOID, Labels
from factory.sources.class_list import HOW_TO_LIST, read_class_list
from factory.sources.classes import SourceClass, meaning_of
from factory.sources.layout import Index, Listed, Parsed, Parser, RawLabels, blaming
from factory.sources.listing import list_images
from factory.storage import Entry, Location

_MASK_ENDING = re.compile(r"([_-]mask|\.jpe?g|\.png)$", re.I)


def index_masks(images: Location, masks: Location, class_list: Location, *, blobs: bool) -> Index:
    names = read_class_list(class_list)
    classes = [SourceClass(id, name, blobs, _meaning(id, name)) for id, name in names.items()]
    if all(found.means is not None for found in classes):
        raise InputError(f"{class_list} names no class; {HOW_TO_LIST}")
    return Index(
        images=images,
        masks=masks,
        rows=_pairs(images, masks),
        parser=MaskParser(blobs, binary=list(names) == [0, 1]),
        classes=classes,
        kinds=frozenset({"semantic", "panoptic"} | ({"boxes", "instances"} if blobs else set())),
    )


@dataclass(frozen=True)
class MaskParser(Parser):
    blobs: bool
    # With only the ids 0 and 1, a mask may be white on black instead.
    binary: bool

    def parse(self, raw: RawLabels, class_ids: Container[str]) -> Parsed:
        with blaming("its mask"):
            mask = decode_ids(raw.mask)
        size = raw.checked((mask.shape[1], mask.shape[0]))
        values = present_ids(mask)
        white = 255 if values[-1] <= 255 else 65535
        if self.binary and _is_white_on_black(values, white):
            raw.notes["mask_thresholded"] += not set(values) <= {0, white}
            meant = {value: str(int(value > white // 2)) for value in values}
        elif raw.mask.startswith(b"\xff\xd8"):
            raise Reject("lossy_mask", "its mask is a JPEG, which alters class ids; export it again as PNG")
        else:
            meant = {value: str(value) for value in values}
        unknown = [value for value in values if meant[value] not in class_ids and value not in (255, white)]
        if unknown:
            remedy = "list every id there, that of id 0 on the first line"
            raise Reject(
                "unknown_mask_id", f"its mask holds {unknown[:5]}, which classes.txt lacks; {remedy}"
            )

        def build(ids: Mapping[str, int], things: Container[int]) -> Labels:
            semantic = replace_ids(mask, {value: ids.get(meant[value], VOID) for value in values}, np.uint16)
            return from_blobs(semantic) if self.blobs else from_semantic(semantic)

        return Parsed(size, build)


def _is_white_on_black(values: list[int], white: int) -> bool:
    """Small ids beside pure white are classes beside void; grays come from soft edges or compression."""
    has_grays = any(white // 16 < value < white for value in values)
    return set(values) <= {0, white} or (has_grays and values[-1] > white // 2)


def _meaning(id: int, name: str) -> int | None:
    meaning = meaning_of(name)
    return BACKGROUND if id == 0 and meaning is not None else meaning


def _pairs(images: Location, masks: Location) -> Iterator[Listed]:
    frames: dict[str, list[Entry]] = defaultdict(list)
    for entry in list_images(images):
        frames[_stem(entry)].append(entry)
    drawn: dict[str, list[Entry]] = defaultdict(list)
    for entry in list_images(masks):
        stem = _stem(entry)
        drawn[stem if stem in frames else _MASK_ENDING.sub("", stem)].append(entry)

    for stem, sharing in frames.items():
        found = drawn.pop(stem, [])
        for image in sharing:
            if not found:
                yield Listed(image.path, image, problem=Reject("missing_mask", f"no {stem}.png in {masks}"))
            elif len(found) > 1 or len(sharing) > 1:
                files = ", ".join(sorted(entry.path for entry in (*sharing, *found)))
                problem = Reject("ambiguous_pair", f"{files} share a name; leave one image and one mask")
                yield Listed(image.path, image, problem=problem)
            else:
                yield Listed(image.path, image, found[0])
    for orphans in drawn.values():
        for mask in orphans:
            yield Listed(mask.path, mask=mask, problem=Reject("missing_image", f"only {masks} has this name"))


def _stem(entry: Entry) -> str:
    return entry.path.rpartition(".")[0]
