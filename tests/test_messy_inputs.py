"""What users really bring, through the command line."""

import json
from pathlib import Path

import cv2
import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

from tests.releases import manifest, pixels, rows
from tests.source_files import HEIGHT, WIDTH, coco, encoded, photo, stripes, write

GRAY = "translator.preset=gray"
PHOTO = cv2.resize(photo(size=(5, 3)), (WIDTH, HEIGHT))
LUMA = np.asarray(Image.fromarray(PHOTO).convert("L"))


def outcome(result):
    rejects = pq.read_table(Path(result["release"], "rejects.parquet")).to_pylist()
    assert all(reject["source_id"] in reject["detail"] for reject in rejects)
    return {row["source_id"]: row for row in rows(result["release"])}, {
        r["source_id"]: r["reason"] for r in rejects
    }


def test_images_and_masks(run, factory, tmp_path):
    soft, palette = stripes(255, 140, 100), Image.fromarray(stripes(1, 1))
    palette.putpalette([9, 9, 9, 200, 0, 50])
    holed = LUMA.astype(np.float32) / 1000
    holed[0, 0] = np.nan
    usable = {
        "deep.png": encoded(LUMA.astype(np.uint16) * 20 + 5000),
        "float.tiff": encoded(holed, "TIFF"),
        "alpha.png": np.dstack([PHOTO, np.zeros_like(LUMA)]),
        "cmyk.jpg": encoded(Image.fromarray(PHOTO).convert("CMYK"), "JPEG", quality=98),
        "gray.png": LUMA,
        "LOUD.JPG": encoded(PHOTO, "JPEG", quality=98),
        "turned.jpg": encoded(np.rot90(PHOTO), "JPEG", orientation=6, quality=98),
        "a/same.png": PHOTO,
        "b é/사진/same.png": PHOTO,
    }
    bad = {
        "cut.jpg": (encoded(photo(), "JPEG")[:900], "unreadable"),
        "white.png": (np.full_like(PHOTO, 255), "blank"),
        "tiny.png": (PHOTO[:8, :8], "too_small"),
        "huge.png": (encoded(Image.new("1", (8001, 8000))), "too_large"),
        "other size.png": (PHOTO[:20], "size_differs"),
    }
    images = usable | {name: content for name, (content, _) in bad.items()} | {"odd.png": PHOTO[:17, :19]}
    masks = {f"{name.rpartition('.')[0]}.png": encoded(palette) for name in images}
    masks |= {"gray.png": soft, "odd.png": stripes(1)[:17, :19], "no image.png": soft}
    images |= {"no mask.png": PHOTO, "._gray.png": b"\0\5", "__MACOSX/gray.png": b"\0\5"}
    files = {f"images/{name}": content for name, content in images.items()}
    files |= {f"masks/{name}": content for name, content in masks.items()}
    source = write(
        tmp_path / "my données 데이터", files | {"classes.txt": "\ufeffbackground\r\n보행자 é\r\n\r\n"}
    )

    result = run(f"source.path={source}", GRAY)
    written, rejected = outcome(result)
    expected = {name: reason for name, (_, reason) in bad.items()}
    assert rejected == expected | {"no mask.png": "missing_mask", "no image.png": "missing_image"}
    assert pixels(written.pop("odd.png")["image"]).shape == (17, 19)
    assert written.keys() == usable.keys()
    for name, row in written.items():
        assert np.corrcoef(pixels(row["image"]).ravel()[1:], LUMA.ravel()[1:])[0, 1] > 0.99, name
        assert np.array_equal(pixels(row["semantic"]), stripes(1, 1)), name
    assert [category["name"] for category in manifest(result["release"])["categories"]] == ["보행자 é"]
    found = factory("inspect", source)
    assert found["rejects"].keys() == set(rejected.values()) and "source.path=" in found["next"]


def test_coco_annotations(run, tmp_path):
    rle = coco_mask.encode(np.asfortranarray(stripes(1)))
    shapes = {
        "string": {"segmentation": {"size": rle["size"], "counts": rle["counts"].decode()}, "iscrowd": 1},
        "list": {"segmentation": {"size": rle["size"], "counts": [0, 4 * HEIGHT, (WIDTH - 4) * HEIGHT]}},
        "two points": {"segmentation": [[1, 1, 5, 5]], "bbox": [8, 8, 4, 4], "category_id": "7"},
        "far vertex": {"segmentation": [[0, 0, 2e8, 0, 5, 5]], "bbox": [0, 0, 5, 5]},
        "overhang": {"bbox": ["-5", -5, 500, 500], "category_id": 90},
        "outside": {"bbox": [50, 50, 5, 5]},
    }
    names = [f"{name}.png" for name in (*shapes, "negative")]
    content = coco(
        [{"image_id": name, "category_id": 0} | fields for name, fields in shapes.items()],
        [*names, "../secret.png"],
        [(0, "Person"), (7, "person"), (90, "pedestrian")],
    )
    for image in content["images"]:
        image["id"] = image["file_name"].removesuffix(".png")
    text = "\ufeff" + json.dumps(content, indent=1).replace("\n", "\r\n")
    write(tmp_path, {"secret.png": PHOTO, "set/x.json": text} | {f"set/{name}": PHOTO for name in names})

    result = run(
        f"source.path={tmp_path}/set",
        "geometry.crop=[40, 16]",
        "classes.map={pedestrian: person}",
        "styles.sample=1",
    )
    written, rejected = outcome(result)
    assert rejected == {"far vertex.png": "bad_annotation", "../secret.png": "unsafe_path"}
    assert not result["said"].count("does not know")
    (category,) = manifest(result["release"])["categories"]
    assert (category["id"], category["source_ids"]) == (1, [0, 7, 90])
    objects = {
        name[:-4]: [(o["bbox"][::2], o["iscrowd"]) for o in row["objects"]] for name, row in written.items()
    }
    assert objects == {
        "string": [([0, 4], 1)],
        "list": [([0, 4], 0)],
        "two points": [([8, 4], 0)],
        "overhang": [([0, WIDTH], 0)],
        "outside": [],
        "negative": [],
    }
    assert written["overhang.png"]["objects"][0]["bbox"] == [0, 0, WIDTH, 16]
    assert manifest(result["release"])["repairs"].items() >= {"box_clipped": 1, "empty_box": 1}.items()


def test_yolo_labels_and_a_fit_past_an_all_white_frame(run, tmp_path):
    files = {
        "data.yaml": "train: images\nnames: [car]",
        "labels/edge.txt": "0 1.037 0.5 0.2 0.5",
        "labels/lone.txt": "",
    }
    files |= {
        "images/edge.png": PHOTO,
        "images/negative.png": PHOTO,
        "images/white.png": np.full_like(PHOTO, 255),
    }
    write(tmp_path / "thermal", {"a.png": LUMA, "white.png": np.full_like(LUMA, 255)})
    keys = f"target.path={tmp_path}/thermal", "translator.steps=3", "compute.workers=1", "styles.sample=1"
    written, rejected = outcome(run(f"source.path={write(tmp_path / 'set', files)}", *keys))
    assert rejected == {"lone.txt": "missing_image", "white.png": "blank"}
    assert written["edge.png"]["objects"][0]["bbox"] == pytest.approx([37.48, 6, 2.52, 12])
    assert written["negative.png"]["objects"] == [] and pixels(written["edge.png"]["image"]).std() > 1


def test_false_colour_frames_are_refused_by_name(run, tmp_path):
    write(tmp_path / "thermal", {"ironbow.png": cv2.applyColorMap(LUMA, cv2.COLORMAP_INFERNO)})
    error = run(f"target.path={tmp_path}/thermal", status=2)["error"]
    assert error.startswith("target.path: ironbow.png") and "gray" in error


@pytest.mark.parametrize("depth", [150, 5_000_000])
@pytest.mark.parametrize("place", ["info", "annotations"])
def test_deep_nesting_gets_a_clear_answer(factory, tmp_path, depth, place):
    content = coco([{"bbox": [1, 1, 5, 5], "more": "HERE" if place == "annotations" else 0}]) | {
        "info": place == "info" and "HERE"
    }
    write(
        tmp_path, {"a.png": PHOTO, "x.json": json.dumps(content).replace('"HERE"', "[" * depth + "]" * depth)}
    )
    if (place, depth) == ("annotations", 150):  # what is never read does no harm
        assert factory("inspect", tmp_path)["counts"]["usable"] == 1
    else:
        assert "100 levels" in factory("inspect", tmp_path, status=2)["error"]
