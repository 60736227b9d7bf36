"""Infrared frames, perhaps with masks of their targets and lists of their splits."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from factory.columns import Column
from factory.errors import InputError, Reject
from factory.imaging import decode_drawing
from factory.labels.derive import from_blobs
from factory.labels.model import BACKGROUND, Labels
from factory.sample import Sample
from factory.settings.small_targets import SmallTargetsSource
from factory.small_targets.folders import MASK_FILE, MASKS, find_frames, home_of
from factory.small_targets.splits import divide, find_lists
from factory.sources.bare import index_frames
from factory.sources.classes import SourceClass
from factory.sources.fetching import Files
from factory.sources.layout import Index, Listed, Parsed, Parser, Part, RawLabels, blaming, leave_out
from factory.sources.listing import is_image, list_images
from factory.sources.masks import mask_kinds
from factory.sources.pairing import pair_up
from factory.sources.reader import Decoder, Fetched, Reader
from factory.sources.video import index_video
from factory.storage import locate

TARGET = SourceClass(1, "target", isthing=True)
MOST_IDS = 32  # a mask that stays below this gray holds ids, all of which are targets
LUMA = (0.299, 0.587, 0.114)
COLUMNS = (
    Column("erased", pa.int32(), "how many unlabelled spots were erased from the frame"),
    *(
        Column(name, type, description, per_object=True)
        for name, type, description in (
            ("implanted", pa.bool_(), "whether the target is made up; only then are the next five set"),
            (
                "centre",
                pa.struct({"x": pa.float32(), "y": pa.float32()}),
                "from the image's corner, in pixels",
            ),
            ("size", pa.float32(), "the diameter of a disc with its mask's area, in pixels"),
            ("psf", pa.float32(), "the deviation of the Gaussian point-spread function, in pixels"),
            ("contrast", pa.float32(), "what its peak adds to the background, in gray levels out of 255"),
            ("scr", pa.float32(), "that over the background's deviation, 2 to 10 pixels around it"),
        )
    ),
)


def index_source(settings: SmallTargetsSource, role: str, *, labelled: bool) -> dict[str, Index]:
    parts = find_frames(settings, role)
    labelled = labelled or settings.format == "images"  # no choice of format may undo the splits
    indexes: dict[str, Index] = {}
    for part in parts:
        if part.format == "video":
            indexes[part.split] = index_video(part, settings.every)
        elif labelled:
            indexes |= _index_splits(part, settings, role, alone=len(parts) == 1)
        else:
            indexes[part.split] = index_frames(part, settings, role)
    if labelled and role == "source" and "train" not in indexes:
        raise InputError(f"source.path: every frame in {settings.path} is held out; list some in train.txt")
    if not indexes or (role != "source" and parts[0].format == "video"):
        raise InputError(f"{role}.path: {settings.path} has no masks; put them in masks/, beside images/")
    shared: dict[str, Any] = {
        "parser": TargetMasks(settings.mask_threshold),
        "decoder": GrayFrames(),
        "classes": (TARGET,),
        "kinds": mask_kinds(has_objects=True),
        "columns": COLUMNS,
        "folder": parts[0].images,
    }
    return {split: replace(index, **shared) for split, index in indexes.items()}


def _index_splits(part: Part, settings: SmallTargetsSource, role: str, *, alone: bool) -> dict[str, Index]:
    masks, images = part.labels, [file for path, file in part.files().items() if is_image(path)]
    places = part.images, home_of(part.images, settings), locate(str(settings.path))
    lists = find_lists(dict.fromkeys(places), role) if alone and part.members is None else {}
    if masks:
        drawn = list_images(masks)
    else:
        drawn = [file for file in images if MASK_FILE.fullmatch(file.path)]
        images = [file for file in images if not MASK_FILE.fullmatch(file.path)]
        masks = part.images if drawn else None
    if stray := next((file for file in images if any(map(MASKS.fullmatch, file.path.split("/")[:-1]))), None):
        raise InputError(
            f"{role}.path: {part.images / stray.path} looks like a mask among the frames; "
            "put the frames in images/ and their masks in masks/"
        )
    rows = list(index_frames(part, settings, role).rows)
    if masks:
        rows = list(pair_up(images, drawn, masks, ".png", required=False))
        if settings.labels == "use" and not _has_masks(rows):
            raise InputError(
                f"{role}.path: no mask in {masks} is named like an image; rename them, or remove the folder"
            )
        rows = [row for row in rows if part.members is None or row.source_id in part.members]
    indexes = {}
    for split, members in (divide(rows, lists) if lists else {part.split: rows}).items():
        if role == "source" and split == "train":
            if settings.labels == "ignore":
                members = [Listed(row.source_id, row.image) for row in members if row.image]
        elif _has_masks(members):  # a frame without one would pass for one without targets
            problem = Reject(
                "missing_mask", f"no mask of this name in {masks}; an empty one says `no target`"
            )
            members = [row if row.mask or row.problem else row._replace(problem=problem) for row in members]
        else:
            leave_out(f"the {split} split of {role}.path")
            continue
        indexes[split] = Index(
            fetcher=Files(part.images, masks), rows=members, format="masks" if masks else "images"
        )
    return indexes


def _has_masks(rows: Sequence[Listed]) -> bool:
    return any(row.image and row.mask for row in rows)


@dataclass(frozen=True)
class TargetMasks(Parser):
    """Bright pixels are targets: 255 is no void here. A frame without a mask has no semantic map."""

    threshold: float

    def parse(self, raw: RawLabels, class_ids: Container[str]) -> Parsed:
        if not raw.mask:
            return super().parse(raw, class_ids)
        with blaming("its mask"):
            grays = decode_drawing(raw.mask).astype(np.float32)
        # Soft edges have to be cut somewhere, but every region of one flat value was drawn on purpose.
        is_flat = (cv2.dilate(grays, np.ones((3, 3))) == grays)[grays > 0].all()
        targets = grays > (0 if is_flat or 1 < grays.max() < MOST_IDS else self.threshold * grays.max())
        if targets.mean() > 0.5:
            raise Reject("inverted_mask", "most of its mask is bright; draw white targets on black")

        def build(ids: Mapping[str, int], things: Container[int]) -> Labels:
            return from_blobs(targets * np.uint16(ids.get(str(TARGET.id), BACKGROUND)))

        return Parsed(raw.checked((grays.shape[1], grays.shape[0])), build)


@dataclass(frozen=True)
class GrayFrames(Decoder):
    def decode(self, fetched: Fetched, reader: Reader) -> Sample:
        sample = reader.decode_image(fetched, keep_depth=True)
        target_id = reader.splits[fetched.item["split"]].published_ids[str(TARGET.id)]
        return replace(sample, image=_gray(sample.image), facts={"target_id": target_id})


def _gray(image: NDArray[Any]) -> NDArray[Any]:
    """Of 8 or 16 bits. Floats and other integers are spread over half of 16, which leaves room above."""
    if image.dtype == np.uint16 and not (image % 257).any():  # an editor has saved 8 bits as 16
        image = (image // 257).astype(np.uint8)
    gray = image @ np.array(LUMA) if image.ndim == 3 else image
    if image.dtype in (np.uint8, np.uint16):
        return np.rint(gray).astype(image.dtype) if image.ndim == 3 else image
    finite = np.isfinite(gray)
    values = gray[finite].astype(np.float64)
    if not values.size or not np.ptp(values):
        raise Reject("blank", "it has no two different numbers")
    spread = (np.where(finite, gray, np.median(values)) - values.min()) / np.ptp(values)
    return np.rint(spread * 32767).astype(np.uint16)
