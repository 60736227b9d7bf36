"""The layout `images/` + `masks/` + a class list. A mask holds class ids, or the classes' colours."""

from collections.abc import Container, Mapping
from dataclasses import dataclass

import numpy as np

from factory.errors import InputError, Reject
from factory.imaging import decode_ids, decode_image, is_lossy
from factory.labels.derive import from_blobs, from_semantic
from factory.labels.idmaps import IdMap, present_ids, replace_ids
from factory.labels.model import BACKGROUND, VOID, Labels
from factory.labels.panoptic import rgb_to_ids
from factory.sources.class_list import HOW_TO_LIST, read_names
from factory.sources.classes import SourceClass, meaning_of
from factory.sources.colour_table import read_colour_table
from factory.sources.fetching import Files
from factory.sources.layout import Index, Parsed, Parser, RawLabels, blaming
from factory.sources.listing import list_images
from factory.sources.pairing import pair_up
from factory.storage import Location
from factory.text import read_lines

VOC_VOID = 224 + (224 << 8) + (192 << 16)
MOST_STRAY = 0.02  # of a mask's pixels; soft edges and slips of the brush stay below it
_LOSSY = "lossy_mask", "its mask is a JPEG or a lossy WebP, which alters class ids; export it again as PNG"


def index_masks(images: Location, masks: Location, class_list: Location, *, blobs: bool) -> Index:
    parser, classes = read_legend(class_list, blobs=blobs)
    return Index(
        fetcher=Files(images, masks),
        rows=pair_up(list_images(images), list_images(masks), masks, ".png"),
        parser=parser,
        classes=classes,
        kinds=mask_kinds(blobs),
    )


def mask_kinds(has_objects: bool) -> frozenset[str]:
    return frozenset({"semantic", "panoptic"} | ({"boxes", "instances"} if has_objects else set()))


def read_legend(file: Location, *, blobs: bool) -> tuple[MaskParser, list[SourceClass]]:
    """How to read the masks that this list or colour table describes, and their classes."""
    parser: MaskParser
    if table := read_colour_table(file, read_lines(file)):
        names = {id: entry.name for id, entry in enumerate(table)}
        parser = ColourParser(blobs, binary=False, colours=tuple(entry.colour for entry in table))
    else:
        names = {0: "background"} | read_names(file, from_zero=False)
        parser = MaskParser(blobs, binary=list(names) == [0, 1])
    classes = mask_classes(names, blobs=blobs)
    if all(found.means is not None for found in classes):
        raise InputError(f"{file} names no class; {HOW_TO_LIST}")
    return parser, classes


def mask_classes(names: Mapping[int, str], *, blobs: bool) -> list[SourceClass]:
    return [SourceClass(id, name, blobs, _meaning(id, name)) for id, name in names.items()]


@dataclass(frozen=True)
class MaskParser(Parser):
    blobs: bool
    # With only the ids 0 and 1, a mask may be white on black instead.
    binary: bool

    def parse(self, raw: RawLabels, class_ids: Container[str]) -> Parsed:
        mask, meant = self._read(raw, class_ids)

        def build(ids: Mapping[str, int], things: Container[int]) -> Labels:
            known = {**ids, "background": BACKGROUND}
            semantic = replace_ids(
                mask, {value: known.get(id, VOID) for value, id in meant.items()}, np.uint16
            )
            return from_blobs(semantic) if self.blobs else from_semantic(semantic)

        return Parsed((mask.shape[1], mask.shape[0]), build)

    def _read(self, raw: RawLabels, class_ids: Container[str]) -> tuple[IdMap, dict[int, str]]:
        """The mask, and the class id that each of its values stands for."""
        with blaming("its mask"):
            mask = decode_ids(raw.mask, lambda level: level == 255 or str(level) in class_ids)
        raw.checked((mask.shape[1], mask.shape[0]))
        values = present_ids(mask)
        white = 255 if values[-1] <= 255 else 65535
        if self.binary and _is_white_on_black(values, white):
            raw.notes["mask_thresholded"] += not set(values) <= {0, white}
            meant = {value: str(int(value > white // 2)) for value in values}
        elif is_lossy(raw.mask):
            raise Reject(*_LOSSY)
        else:
            meant = {value: str(value) for value in values}
        unknown = [value for value in values if meant[value] not in class_ids and value not in (255, white)]
        if unknown:
            remedy = "list every id there, that of id 0 on the first line"
            raise Reject(
                "unknown_mask_id", f"its mask holds {unknown[:5]}, which the class list lacks; {remedy}"
            )
        return mask, meant


@dataclass(frozen=True)
class ColourParser(MaskParser):
    colours: tuple[int, ...]  # by class id

    def _read(self, raw: RawLabels, class_ids: Container[str]) -> tuple[IdMap, dict[int, str]]:
        if is_lossy(raw.mask):
            raise Reject(*_LOSSY)
        with blaming("its mask"):
            pixels = decode_image(raw.mask)
        raw.checked((pixels.shape[1], pixels.shape[0]))
        mask = rgb_to_ids(pixels if pixels.ndim == 3 else np.dstack([pixels] * 3))
        known = {0: "background", VOC_VOID: "void"} | {
            colour: str(id) for id, colour in enumerate(self.colours)
        }
        values = present_ids(mask)
        if strays := [value for value in values if value not in known]:
            is_stray = np.isin(mask, strays)
            if _has_inside(np.where(is_stray, mask, 0)) or is_stray.mean() > MOST_STRAY:
                commonest = int(np.bincount(np.searchsorted(strays, mask[is_stray])).argmax())
                colour = tuple(strays[commonest].to_bytes(3, "little"))
                remedy = (
                    "add that to the table" if pixels.ndim == 3 else "for ids, list only names in classes.txt"
                )
                raise Reject("unknown_mask_id", f"its mask holds the colour {colour}; {remedy}")
            raw.notes["stray_colours"] += 1
        return mask, {value: known.get(value, "void") for value in values}


def _has_inside(strays: IdMap) -> bool:
    """A patch of one colour is a class that the table lacks, however small; an edge is only a line."""
    corner, others = strays[2:, 2:], (strays[:-2, 2:], strays[2:, :-2], strays[:-2, :-2])
    return bool(np.all([corner > 0, *(corner == other for other in others)], axis=0).any())


def _is_white_on_black(values: list[int], white: int) -> bool:
    """Small ids beside pure white are classes beside void; grays come from soft edges or compression."""
    has_grays = any(white // 16 < value < white for value in values)
    return set(values) <= {0, white} or (has_grays and values[-1] > white // 2)


def _meaning(id: int, name: str) -> int | None:
    meaning = meaning_of(name)
    return BACKGROUND if id == 0 and meaning is not None else meaning
