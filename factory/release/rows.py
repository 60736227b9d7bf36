"""Between a sample and a row of a shard."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, is_dataclass
from typing import Any

import numpy as np

from factory.columns import Column
from factory.imaging import decode_ids, decode_image, encode_png, encode_tiff
from factory.labels.idmaps import extents
from factory.labels.model import VOID, Category, Instance, Labels, Panoptic, Segment
from factory.labels.panoptic import ids_to_rgb, rgb_to_ids
from factory.labels.rle import decode_mask, encode_mask
from factory.release.shards import Row
from factory.sample import Sample


def ignore_id_for(categories: tuple[Category, ...]) -> int:
    """Semantic maps have 8 bits while the ids allow it."""
    return 255 if all(category.id < 255 for category in categories) else VOID


@dataclass
class RowEncoder:
    ignore_id: int
    further: tuple[Column, ...] = ()
    # An image's variants mostly share their labels, which are then encoded once.
    _last: tuple[Labels, Row] | None = None

    def __call__(self, id: str, sample: Sample) -> Row:
        height, width = sample.image.shape[:2]
        if self._last is None or self._last[0] is not sample.labels:
            self._last = sample.labels, self._labels(sample.labels, height, width)
        row = {"id": id, "source_id": sample.source_id, "width": width, "height": height, **self._last[1]}
        row["image"] = encode_png(sample.image)
        for column in ("image", "semantic", "panoptic"):
            row[column] = row[column] and {"bytes": row[column], "path": f"{id}.png"}
        return row | self._facts(sample.facts, per_object=False, id=id)

    def _facts(self, facts: Mapping[str, Any], *, per_object: bool, id: str = "") -> Row:
        return {c.name: _stored(facts.get(c.name), id) for c in self.further if c.per_object == per_object}

    def _labels(self, labels: Labels, height: int, width: int) -> Row:
        row: Row = {"semantic": None, "panoptic": None, "segments": None}
        row["objects"] = [
            _object(found, height, width) | self._facts(found.facts, per_object=True)
            for found in labels.objects
        ]
        if labels.semantic is not None:
            narrow = self.ignore_id < VOID
            row["semantic"] = encode_png(
                np.minimum(labels.semantic, self.ignore_id).astype(np.uint8) if narrow else labels.semantic
            )
        if labels.panoptic is not None:
            measured = extents(labels.panoptic.ids)
            row["panoptic"] = encode_png(ids_to_rgb(labels.panoptic.ids))
            row["segments"] = [
                {"id": segment.id, **_region(segment, *measured[segment.id])}
                for segment in labels.panoptic.segments
            ]
        return row


def _stored(fact: Any, id: str) -> Any:
    if not isinstance(fact, np.ndarray):
        return asdict(fact) if is_dataclass(fact) and not isinstance(fact, type) else fact
    if fact.dtype.kind == "f":
        return {"bytes": encode_tiff(fact), "path": f"{id}.tif"}
    return {"bytes": encode_png(fact * np.uint8(255) if fact.dtype == bool else fact), "path": f"{id}.png"}


def _region(region: Instance | Segment, bbox: tuple[float, ...], area: float) -> dict[str, Any]:
    return {"category_id": region.category_id, "bbox": bbox, "area": area, "iscrowd": int(region.iscrowd)}


def _object(instance: Instance, height: int, width: int) -> dict[str, Any]:
    mask = instance.mask and {"size": [height, width], "counts": encode_mask(instance.mask, height, width)}
    return {**_region(instance, instance.bbox, instance.area), "segmentation": mask}


def decode_row(row: Row, ignore_id: int) -> Sample:
    return Sample(row["source_id"], decode_image(row["image"]["bytes"]), decode_labels(row, ignore_id))


def decode_labels(row: Row, ignore_id: int) -> Labels:
    semantic = panoptic = None
    if row["semantic"] is not None:
        semantic = decode_ids(row["semantic"]["bytes"]).astype(np.uint16)
        semantic[semantic == ignore_id] = VOID
    if row["panoptic"] is not None:
        segments = (Segment(s["id"], s["category_id"], bool(s["iscrowd"])) for s in row["segments"])
        panoptic = Panoptic(rgb_to_ids(decode_image(row["panoptic"]["bytes"])), tuple(segments))
    objects = tuple(
        Instance(
            entry["category_id"],
            tuple(entry["bbox"]),
            entry["area"],
            bool(entry["iscrowd"]),
            (rle := entry["segmentation"]) and decode_mask(rle["counts"], *rle["size"]),
        )
        for entry in row["objects"]
    )
    return Labels(semantic, objects, panoptic)
