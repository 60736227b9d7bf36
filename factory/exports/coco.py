"""COCO instances and panoptic."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from factory.exports.base import Export, File, Part, parts_of
from factory.release.manifest import Release
from factory.storage import Location

# Above this, a split has one JSON file per shard, and loose images only on request.
MAX_ROWS_IN_ONE_FILE = 100_000
IMAGE_FACTS = ("sequence", "frame", "camera", "tile")  # the further columns that an image's entry takes
Document = dict[str, Any]


def has_loose_images(requested: bool | None, rows: float) -> bool:
    return rows <= MAX_ROWS_IN_ONE_FILE if requested is None else requested


class CocoExport(Export):
    name = "coco"

    def __init__(self, release: Release, folder: Location | None = None) -> None:
        super().__init__(release, folder)
        rows, requested = self.manifest.counts.rows, self.manifest.recipe["output"]["image_files"]
        self.sharded = rows > MAX_ROWS_IN_ONE_FILE
        self.loose_images = folder is not None or has_loose_images(requested, rows)
        self.kinds = ("instances", "panoptic") if "panoptic" in self.manifest.labels else ("instances",)

    def file(self, part: Part, kind: str) -> str:
        """The finished export's file that holds this part."""
        return _own_file(part, kind) if self.sharded else f"{part.shard.split}/{kind}.json"

    def main_paths(self) -> list[str]:
        return list(
            dict.fromkeys(self.file(part, kind) for part in parts_of(self.release) for kind in self.kinds)
        )

    def row_files(self, part: Part, lost: Counter[str]) -> Iterator[File]:
        for row in self.rows(part, "image", "panoptic") if self.loose_images else ():
            for folder, cell in (("images", row["image"]), ("panoptic", row["panoptic"])):
                if cell is not None:
                    yield f"{part.shard.split}/{folder}/{cell['path']}", cell["bytes"]

    def write(self, part: Part) -> Counter[str]:
        for kind, document in self._documents(part).items():
            (self.folder / _own_file(part, kind)).write(_encode(self._header(kind) | document))
        return super().write(part)

    def finish(self) -> None:
        """Join each split's parts into one file, holding one part in memory at a time."""
        for parts in self._joined():
            for kind in self.kinds:
                files = [self.folder / _own_file(part, kind) for part in parts]
                with (self.folder / self.file(parts[0], kind)).writer() as stream:
                    stream.write(_encode(self._header(kind))[:-1])
                    for name in ("images", "annotations"):
                        stream.write(f',"{name}":['.encode())
                        for number, entries in enumerate(filter(None, (_entries(f, name) for f in files))):
                            stream.write(b"," + entries if number else entries)
                        stream.write(b"]")
                    stream.write(b"}")
                self.folder.for_each(lambda file: file.delete(), files)

    def problems(self, part: Part | None) -> Iterator[str]:
        yield from super().problems(part)
        for parts in self._joined() if part is None else [[part]] * self.sharded:
            documents = [self._documents(each) for each in parts]
            for kind in self.kinds:
                path, expected = self.file(parts[0], kind), self._header(kind)
                for name in ("images", "annotations"):
                    expected[name] = [entry for document in documents for entry in document[kind][name]]
                try:
                    if json.loads((self.folder / path).read()) != expected:
                        yield f"coco/{path}: differs from the shards"
                except FileNotFoundError, ValueError:
                    yield f"coco/{path}: missing or damaged"

    def _joined(self) -> list[list[Part]]:
        """The parts of each file that has several."""
        splits = [] if self.sharded else self.manifest.splits()
        return [[part for part in parts_of(self.release) if part.shard.split == split] for split in splits]

    def _documents(self, part: Part) -> dict[str, Document]:
        images: list[Document] = []
        annotations: dict[str, list[Document]] = {"instances": [], "panoptic": []}
        further = (name for name in IMAGE_FACTS if name in self.manifest.columns)
        rows = self.rows(
            part, "id", "source_id", "width", "height", "origin", *further, "objects", "segments"
        )
        for image_id, row in enumerate(rows, part.first_image):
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

    def _header(self, kind: str) -> Document:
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


def _own_file(part: Part, kind: str) -> str:
    number = part.shard.path.removesuffix(".parquet").rpartition("-")[2]
    return f"{part.shard.split}/{kind}-{number}.json"


def _encode(document: Document) -> bytes:
    # ASCII only, as pycocotools opens files in the locale's encoding.
    return json.dumps(document, separators=(",", ":")).encode()


def _entries(file: Location, name: str) -> bytes:
    return bytes(msgspec.json.decode(file.read(), type=dict[str, msgspec.Raw])[name])[1:-1]
