"""The COCO form of a release, made from its Parquet shards."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from factory.release.manifest import Manifest, Shard
from factory.release.shards import read_rows
from factory.storage import Location

# Above this, a split has one JSON file per shard, and loose images only on request.
MAX_ROWS_IN_ONE_FILE = 100_000
Document = dict[str, Any]


@dataclass(frozen=True)
class Part:
    """One shard's share of the export. Its ids start where the shard before it stopped."""

    shard: Shard
    first_image: int
    first_annotation: int

    def file(self, kind: str) -> str:
        number = self.shard.path.removesuffix(".parquet").rpartition("-")[2]
        return f"coco/{self.shard.split}/{kind}-{number}.json"


def has_loose_images(requested: bool | None, rows: float) -> bool:
    return rows <= MAX_ROWS_IN_ONE_FILE if requested is None else requested


class CocoExport:
    def __init__(self, folder: Location, manifest: Manifest) -> None:
        self.folder = folder
        self.manifest = manifest
        self.sharded = manifest.counts.rows > MAX_ROWS_IN_ONE_FILE
        self.loose_images = has_loose_images(manifest.recipe["output"]["image_files"], manifest.counts.rows)
        self.kinds = ("instances", "panoptic") if "semantic" in manifest.labels else ("instances",)

    def parts(self) -> list[Part]:
        # From 1: pycocotools takes an annotation id of 0 for "unmatched".
        parts, image, annotation = [], 1, 1
        for shard in self.manifest.shards:
            parts.append(Part(shard, image, annotation))
            image, annotation = image + shard.rows, annotation + shard.objects
        return parts

    def file(self, part: Part, kind: str) -> str:
        """The finished release's file that holds this part."""
        return part.file(kind) if self.sharded else f"coco/{part.shard.split}/{kind}.json"

    def write(self, part: Part) -> None:
        if self.loose_images:
            self.folder.for_each(lambda file: (self.folder / file[0]).write(file[1]), self.images(part))
        for kind, document in self.documents(part).items():
            (self.folder / part.file(kind)).write(_encode(self.header(kind) | document))

    def merge(self) -> None:
        """Join each split's parts into one file, holding one part in memory at a time."""
        for split in [] if self.sharded else self.manifest.splits():
            parts = [part for part in self.parts() if part.shard.split == split]
            for kind in self.kinds:
                files = [self.folder / part.file(kind) for part in parts]
                with (self.folder / self.file(parts[0], kind)).writer() as stream:
                    stream.write(_encode(self.header(kind))[:-1])
                    for name in ("images", "annotations"):
                        stream.write(f',"{name}":['.encode())
                        for number, entries in enumerate(filter(None, (_entries(f, name) for f in files))):
                            stream.write(b"," + entries if number else entries)
                        stream.write(b"]")
                    stream.write(b"}")
                for file in files:
                    file.delete()

    def images(self, part: Part) -> Iterator[tuple[str, bytes]]:
        for row in read_rows(self.folder / part.shard.path, ["image", "panoptic"]):
            for folder, cell in (("images", row["image"]), ("panoptic", row["panoptic"])):
                if cell is not None:
                    yield f"coco/{part.shard.split}/{folder}/{cell['path']}", cell["bytes"]

    def documents(self, part: Part) -> dict[str, Document]:
        images: list[Document] = []
        annotations: dict[str, list[Document]] = {"instances": [], "panoptic": []}
        columns = ["id", "source_id", "width", "height", "origin", "objects", "segments"]
        for image_id, row in enumerate(read_rows(self.folder / part.shard.path, columns), part.first_image):
            objects, segments, file_name = row.pop("objects"), row.pop("segments"), f"{row.pop('id')}.png"
            images.append({"id": image_id, "file_name": file_name, **row})
            for instance in objects:
                if instance["segmentation"] is None:
                    del instance["segmentation"]
                number = part.first_annotation + len(annotations["instances"])
                annotations["instances"].append({"id": number, "image_id": image_id, **instance})
            if segments is not None:
                entry = {"image_id": image_id, "file_name": file_name, "segments_info": segments}
                annotations["panoptic"].append(entry)
        return {kind: {"images": images, "annotations": annotations[kind]} for kind in self.kinds}

    def header(self, kind: str) -> Document:
        categories = self.manifest.categories
        things = [category for category in categories if category.isthing]
        return {
            "info": {"description": "A synthetic data set", "date_created": self.manifest.created},
            "licenses": self.manifest.credits.get("licenses", []),
            "categories": [
                {"id": category.id, "name": category.name, "isthing": int(category.isthing)}
                for category in (things if kind == "instances" and things else categories)
            ],
        }


def _encode(document: Document) -> bytes:
    # ASCII only, as pycocotools opens files in the locale's encoding.
    return json.dumps(document, separators=(",", ":")).encode()


def _entries(file: Location, name: str) -> bytes:
    return bytes(msgspec.json.decode(file.read(), type=dict[str, msgspec.Raw])[name])[1:-1]
