"""The same small labelled image, many times over, in each layout that can be read."""

import json
import os
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

SIDE = 64
BOXES = [[2 + 7 * number, 4 + 5 * number, 9, 12] for number in range(7)]  # as many as COCO's mean
IMAGE = cv2.resize(np.random.default_rng(0).integers(256, size=(6, 6, 3), dtype=np.uint8), (SIDE, SIDE))
JPEG = cv2.imencode(".jpg", IMAGE)[1].tobytes()
MASK = cv2.imencode(".png", cv2.rectangle(np.zeros((SIDE, SIDE), np.uint8), BOXES[0], 1, -1))[1].tobytes()
CLASSES = "background\ncar\nperson\n"
MOST_LINKS = 50_000


def _repeat(folder: Path, suffix: str, content: bytes, count: int) -> None:
    folder.mkdir(parents=True)
    for number in range(count):
        if number % MOST_LINKS:
            os.link(f"{folder}/{number - 1}{suffix}", f"{folder}/{number}{suffix}")
        else:
            (folder / f"{number}{suffix}").write_bytes(content)


def _coco_file(folder: Path, count: int, annotations: list[dict]) -> None:
    images = [{"id": id, "file_name": f"{id}.jpg", "width": SIDE, "height": SIDE} for id in range(count)]
    categories = [{"id": 1, "name": "car", "isthing": 1}]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "instances_train.json").write_text(json.dumps(content))


def images(folder: Path, count: int) -> None:
    _repeat(folder / "images", ".jpg", JPEG, count)


def coco(folder: Path, count: int, corners: int = 0) -> None:
    images(folder, count)
    polygon = np.random.default_rng(0).uniform(0, SIDE, 2 * corners).round(2).tolist()
    shared = {"category_id": 1, "area": 108, "iscrowd": 0, "segmentation": [polygon] if corners else []}
    places = ((id, box) for id in range(count) for box in BOXES)
    _coco_file(
        folder,
        count,
        [{"id": n, "image_id": id, "bbox": box, **shared} for n, (id, box) in enumerate(places, 1)],
    )


def official_coco(folder: Path, count: int) -> None:
    """The folders of COCO's own download, which other libraries insist on."""
    coco(folder / "flat", count)
    (folder / "flat/instances_train.json").rename(_made(folder / "annotations") / "instances_train.json")
    (folder / "flat/images").rename(_made(folder / "images") / "train")


def _made(folder: Path) -> Path:
    folder.mkdir()
    return folder


def coco_panoptic(folder: Path, count: int) -> None:
    images(folder, count)
    _repeat(folder / "panoptic", ".png", MASK, count)
    segments = [{"id": 1, "category_id": 1}]
    _coco_file(
        folder,
        count,
        [{"image_id": id, "file_name": f"{id}.png", "segments_info": segments} for id in range(count)],
    )


def masks(folder: Path, count: int, name: str = "masks") -> None:
    images(folder, count)
    _repeat(folder / name, ".png", MASK, count)
    (folder / "classes.txt").write_text(CLASSES)


def voc_masks(folder: Path, count: int) -> None:
    masks(folder, count, "SegmentationClass")


def voc_boxes(folder: Path, count: int) -> None:
    images(folder, count)
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    boxes = (corners.format(x, y, x + width, y + height) for x, y, width, height in BOXES)
    objects = "".join(f"<object><name>car</name><bndbox>{box}</bndbox></object>" for box in boxes)
    _repeat(folder / "Annotations", ".xml", f"<annotation>{objects}</annotation>".encode(), count)


def yolo(folder: Path, count: int) -> None:
    images(folder, count)
    lines = (f"0 {(x + w / 2) / SIDE} {(y + h / 2) / SIDE} {w / SIDE} {h / SIDE}\n" for x, y, w, h in BOXES)
    _repeat(folder / "labels", ".txt", "".join(lines).encode(), count)
    (folder / "data.yaml").write_text("train: images\nnames: [car]\n")


def parquet(folder: Path, count: int) -> None:
    folder.mkdir(parents=True)
    objects = [{"bbox": box, "category": "car"} for box in BOXES]
    pq.write_table(
        pa.table({"image": [JPEG] * count, "objects": [objects] * count}), folder / "train.parquet", 100
    )


def video(folder: Path, count: int) -> None:
    folder.mkdir(parents=True)
    writer = cv2.VideoWriter(str(folder / "clip.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 25, (SIDE, SIDE))
    for _ in range(count):
        writer.write(IMAGE)
    writer.release()


LAYOUTS: list[Callable[[Path, int], None]] = [
    images,
    masks,
    coco,
    coco_panoptic,
    yolo,
    voc_boxes,
    voc_masks,
    parquet,
    video,
]
