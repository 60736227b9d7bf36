"""From a recipe's input section to an index of each of its splits."""

from dataclasses import replace

from factory.errors import InputError
from factory.settings.data import InputSettings
from factory.sources.bare import index_frames
from factory.sources.coco_instances import index_instances
from factory.sources.coco_panoptic import index_panoptic
from factory.sources.detect import find_parts, panoptic_folder
from factory.sources.fetching import Files
from factory.sources.layout import Index, Part, leave_out
from factory.sources.masks import index_masks
from factory.sources.overlaps import held_apart
from factory.sources.parquet import index_parquet
from factory.sources.releases import index_release
from factory.sources.video import index_video
from factory.sources.voc import index_voc_boxes, index_voc_masks
from factory.sources.yolo import index_yolo


def index_layout(settings: InputSettings, role: str, *, labelled: bool) -> dict[str, Index]:
    """Images, in whichever layout the path holds."""
    parts = find_parts(settings, role, labelled=labelled)
    indexes = {
        part.split: replace(
            _index(part, settings, role, labelled=labelled), format=part.format, folder=part.images
        )
        for part in parts
    }
    indexes = held_apart(indexes, role)
    # A split that withholds its labels would pass for one without objects.
    if withheld := [split for split, index in indexes.items() if index.lacks_labels]:
        if len(withheld) == len(indexes):
            raise InputError(
                f"{role}.path: no image in {parts[0].images} has labels; see that their names match"
            )
        for split in withheld:
            leave_out(f"the {split} split of {role}.path")
            del indexes[split]
    return indexes


def _index(part: Part, settings: InputSettings, role: str, *, labelled: bool) -> Index:
    blobs = settings.instances == "blobs"
    if part.coco and not labelled:
        return Index(
            fetcher=Files(part.images), rows=part.coco.rows(part.images, {}), credits=part.coco.credits
        )
    if part.coco and part.coco.is_panoptic:
        return index_panoptic(part.coco, part.images, panoptic_folder(part.coco.file))
    if part.coco:
        return index_instances(part.coco, part.images, settings.boxes, role)
    match part.format, labelled:
        case "video", _:
            return index_video(part, settings.every)
        case "release", _:
            return index_release(part, labelled=labelled)
        case "parquet", _:
            return index_parquet(part, settings, role, labelled=labelled)
        case "yolo", True:
            return index_yolo(part)
        case "voc_boxes", True:
            return index_voc_boxes(part)
        case "voc_masks", True:
            return index_voc_masks(part, blobs=blobs)
        case "masks", True if part.labels and part.class_list:
            return index_masks(part.images, part.labels, part.class_list, blobs=blobs)
    return index_frames(part, settings, role)
