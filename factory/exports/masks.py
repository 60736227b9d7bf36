"""Folders of images and of masks, with a list of the classes."""

from collections import Counter
from collections.abc import Iterator

from factory.exports.base import Export, File, Part


class MasksExport(Export):
    name = "masks"
    needs = "semantic"

    def row_files(self, part: Part, lost: Counter[str]) -> Iterator[File]:
        for row in self.rows(part, "image", "semantic", "objects.list.element.iscrowd"):
            lost["objects"] += len(row["objects"])
            for folder, cell in (("images", row["image"]), ("masks", row["semantic"])):
                yield f"{part.shard.split}/{folder}/{cell['path']}", cell["bytes"]

    def common_files(self) -> list[File]:
        names = {category.id: " ".join(category.name.split()) for category in self.manifest.categories}
        names = {0: "background", **names, self.manifest.ignore_id: "void"}
        return [("classes.txt", "".join(f"{id} {name}\n" for id, name in names.items()).encode())]
