"""Large made-up sources. Each is written once, and kept."""

import json
from pathlib import Path

import cv2
import numpy as np

from benchmarks.frames import load_frames

PER_FOLDER = 10_000


def tiny_images(folder: Path, count: int) -> Path:
    """A COCO file of distinct 64x64 images with a box each. Smaller files share the images of larger ones."""
    if (file := folder / f"{count}.json").exists():
        return file
    rng = np.random.default_rng(0)
    backdrops = [cv2.resize(rng.integers(256, size=(6, 6, 3), dtype=np.uint8), (64, 64)) for _ in range(997)]
    images, annotations = [], []
    for number in range(count):
        name = f"{number // PER_FOLDER:03d}/{number:07d}.jpg"
        box = [number % 40, number // 40 % 40, 8 + number % 13, 8 + number % 11]
        if not (path := folder / "images" / name).exists():
            image = backdrops[number % len(backdrops)].copy()
            cv2.rectangle(image, box, rng.integers(256, size=3).tolist(), cv2.FILLED)
            path.parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(path), image)
        images.append({"id": number + 1, "file_name": name, "width": 64, "height": 64})
        annotations.append({"id": number + 1, "image_id": number + 1, "category_id": 1, "bbox": box})
    categories = [{"id": 1, "name": "car"}]
    file.write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    return file


def streets(folder: Path, numbers: range | list[int], like: str | None, edition: int = 0) -> Path:
    """320x240 images with masks: the frames of the source `like`, or drawn ones, shifted and tinted."""
    frames = load_frames(like, (320, 240))
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    names = frames[0].sample.names
    (folder / "classes.txt").write_text("".join(f"{id} {name}\n" for id, name in names.items()))
    for number in numbers:
        rng, sample = np.random.default_rng([number, edition]), frames[number % len(frames)].sample
        shift = rng.integers(320)
        image = cv2.add(np.roll(sample.image, shift, 1), (*rng.integers(-12, 13, 3).tolist(), 0))
        cv2.imwrite(str(folder / f"images/{number:06d}.jpg"), image[..., ::-1])
        mask = np.roll(sample.labels.semantic, shift, 1).astype(np.uint8)
        cv2.imwrite(str(folder / f"masks/{number:06d}.png"), mask)
    return folder
