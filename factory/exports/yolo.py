"""YOLO labels, as Ultralytics reads them."""

from collections import Counter
from collections.abc import Iterator, Sequence

import yaml

from factory.exports.base import Export, File, Part
from factory.labels.outline import outline
from factory.labels.rle import decode_mask
from factory.release.shards import Row

_LINE = "%d %.6f %.6f %.6f %.6f\n"  # quicker than an f-string


def box_line(category_id: int, box: Sequence[float], width: int, height: int) -> str:
    x, y, across, down = box
    middle_x, middle_y = x + across / 2, y + down / 2
    return _LINE % (category_id - 1, middle_x / width, middle_y / height, across / width, down / height)


class YoloExport(Export):
    """A class's number is its category id less one, so it is the same in every release."""

    name = "yolo"
    needs = "boxes"

    def row_files(self, part: Part, lost: Counter[str]) -> Iterator[File]:
        split = part.shard.split
        for row in self.rows(part, "id", "image", "width", "height", "objects", "segments"):
            single = [found for found in row["objects"] if not found["iscrowd"]]
            lost["crowds"] += len(row["objects"]) - len(single)
            things = {found["category_id"] for found in row["objects"]}
            lost["stuff_regions"] += sum(
                found["category_id"] not in things for found in row["segments"] or ()
            )
            yield f"images/{split}/{row['id']}.png", row["image"]["bytes"]
            yield (
                f"labels/{split}/{row['id']}.txt",
                "".join(self._line(o, row, lost) for o in single).encode(),
            )

    def common_files(self) -> list[File]:
        manifest = self.manifest
        last = max((category.id for category in manifest.categories if category.isthing), default=0)
        known = {category.id: category.name for category in manifest.known_categories()}
        folders = {split: f"images/{split}" for split in manifest.splits()}
        # Without `path`, Ultralytics takes this file's folder. It insists on both `train` and `val`.
        stand_in = folders.get("train") or next(iter(folders.values()))
        config = {"train": None, "val": stand_in, **folders}
        names = {id - 1: known.get(id, f"unused_{id}") for id in range(1, last + 1)}
        text = yaml.safe_dump(config | {"names": names}, sort_keys=False, allow_unicode=True)
        if config["val"] == config["train"]:
            text = f"# `val` is the training split, so its scores flatter; see output.val_fraction.\n{text}"
        return [("data.yaml", text.encode())]

    def _line(self, found: Row, row: Row, lost: Counter[str]) -> str:
        lost["masks"] += found["segmentation"] is not None
        return box_line(found["category_id"], found["bbox"], row["width"], row["height"])


class YoloOutlineExport(YoloExport):
    name = "yolo_seg"
    needs = "instances"

    def _line(self, found: Row, row: Row, lost: Counter[str]) -> str:
        # Ultralytics drops an image that mixes boxes with polygons, and a box is no shape.
        if not (rle := found["segmentation"]) or not (mask := decode_mask(rle["counts"], *rle["size"])):
            lost["objects_without_masks"] += 1
            return ""
        points = outline(mask) / (row["width"], row["height"])
        return f"{found['category_id'] - 1} {' '.join(f'{value:.6f}' for value in points.ravel().tolist())}\n"
