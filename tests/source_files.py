"""Small source folders and files, written as users' tools would write them."""

import io
import json

import numpy as np
from PIL import ExifTags, Image

from factory.errors import Reject
from factory.inputs import open_source
from factory.settings.data import ClassSettings, SourceSettings

WIDTH, HEIGHT = 40, 24


def photo(seed=0, size=(WIDTH, HEIGHT)):
    return np.random.default_rng(seed).integers(256, size=(size[1], size[0], 3), dtype=np.uint8)


def encoded(pixels, format="PNG", orientation=None, **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][ExifTags.Base.Orientation] = orientation
    stream = io.BytesIO()
    image.save(stream, format, **options)
    return stream.getvalue()


def write(root, files):
    """Arrays become PNG data, and dicts JSON."""
    for name, content in files.items():
        if isinstance(content, np.ndarray):
            content = encoded(content)
        elif isinstance(content, dict):
            content = json.dumps(content)
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def stripes(*ids, dtype=np.uint8):
    """A mask with a stripe of 4 columns for each id, on 0."""
    mask = np.zeros((HEIGHT, WIDTH), dtype)
    for place, id in enumerate(ids):
        mask[:, 4 * place : 4 * place + 4] = id
    return mask


def coco(annotations, names=("a.png",), categories=((1, "car"), (2, "person"))):
    return {
        "images": [
            {"id": id, "file_name": name, "width": WIDTH, "height": HEIGHT}
            for id, name in enumerate(names, 1)
        ],
        "annotations": [
            {"id": id, "image_id": 1, "category_id": 1} | fields for id, fields in enumerate(annotations)
        ],
        "categories": [{"id": id, "name": name} for id, name in categories],
    }


def opened(path, renames=None, known=(), labelled=True, **settings):
    settings = SourceSettings(path=str(path), **settings)
    return open_source(settings, ClassSettings(map=renames or {}), known=known, labelled=labelled)


def outcomes(source):
    """Each item's sample, or the reason for its reject."""
    results = {}
    for item in source.items.to_pylist():
        try:
            results[item["source_id"]] = source.reader.read(item)
        except Reject as reject:
            assert item["source_id"] in reject.detail
            results[item["source_id"]] = reject.reason
    return results


def only_sample(source):
    (item,) = source.items.to_pylist()
    return source.reader.read(item)


def full_mask(mask, shape):
    canvas = np.zeros(shape, bool)
    canvas[mask.window] = mask.pixels
    return canvas
