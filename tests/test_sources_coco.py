import codecs
import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from factory.errors import InputError
from factory.labels.model import VOID, Category
from factory.labels.panoptic import ids_to_rgb
from tests.source_files import coco, encoded, full_mask, only_sample, opened, outcomes, photo, stripes, write


def rectangle(x, y, width, height, **fields):
    outline = [x, y, x + width, y, x + width, y + height, x, y + height]
    return {"bbox": [x, y, width, height], "segmentation": [outline]} | fields


def opened_coco(root, document, **settings):
    return opened(write(root, {"images/a.png": photo(), "labels.json": document}), **settings)


def panoptic(root, ids, segments):
    info = [{"id": id, "category_id": category, "iscrowd": crowd} for id, category, crowd in segments]
    document = coco(
        [{"file_name": "a.png", "segments_info": info}], categories=enumerate(["car", "sky", "fog"], 1)
    )
    for category in document["categories"]:
        category["isthing"] = int(category["name"] == "car")
    colours = ids_to_rgb(stripes(*ids, dtype=np.int32))
    return write(root, {"images/a.png": photo(), "panoptic.json": document, "panoptic/a.png": colours})


def test_every_form_of_segmentation_gives_the_same_mask(tmp_path):
    pixels = stripes(0, 1) > 0
    compressed = coco_mask.encode(np.asfortranarray(pixels))["counts"].decode()
    outline = [4, 0, 8, 0, 8, 24, 4, 24]
    points = np.reshape(outline, (4, 2)).tolist()
    forms = [
        [outline],
        outline,
        points,
        *({"size": [24, 40], "counts": c} for c in (compressed, [96, 96, 768])),
    ]
    source = opened_coco(tmp_path, coco({"segmentation": form} for form in forms))
    objects = only_sample(source).labels.objects
    assert source.kinds == {"boxes", "instances", "semantic", "panoptic"}
    assert [(found.bbox, found.area) for found in objects] == [((4, 0, 4, 24), 96)] * 5
    assert all((full_mask(found.mask, pixels.shape) == pixels).all() for found in objects)


def test_small_objects_lie_over_large_ones_and_all_over_crowds(tmp_path):
    person, car = rectangle(4, 0, 4, 24, category_id=2), rectangle(0, 0, 16, 24)
    document = coco([person, car, rectangle(12, 0, 8, 24, category_id=2, iscrowd=1)])
    labels = only_sample(opened_coco(tmp_path, document)).labels
    np.testing.assert_array_equal(labels.semantic, stripes(1, 2, 1, 1, VOID, dtype=np.uint16))
    np.testing.assert_array_equal(labels.panoptic.ids, stripes(2, 1, 2, 2, 3))
    assert [each.iscrowd for each in (*labels.objects, *labels.panoptic.segments)] == [False, False, True] * 2

    for others, crowd in (("background", 0), ("void", VOID)):
        sample = only_sample(opened(tmp_path, classes=("car",), others=others))
        np.testing.assert_array_equal(sample.labels.semantic, stripes(1, 1, 1, 1, crowd, dtype=np.uint16))
        assert (len(sample.labels.objects), len(sample.scene.objects)) == (1, 3)


def test_boxes_stay_exact_or_are_clipped_or_dropped_and_counted(tmp_path):
    boxes = [[0.1, 0.2, 39.9, 7.3], [-10, 20, 20, 8], [50, 0, 5, 5], [3, 3, 0, 5], [9, 9, -4, 4]]
    source = opened_coco(tmp_path, coco({"bbox": box, "area": 100, "segmentation": []} for box in boxes))
    sample = only_sample(source)
    assert source.kinds == {"boxes"}
    assert (sample.labels.semantic, sample.labels.panoptic) == (None, None)
    found = [(each.bbox, each.area, each.mask) for each in sample.labels.objects]
    assert found == [((0.1, 0.2, 39.9, 7.3), 100, None), ((0, 20, 10, 4), 25, None)]
    assert sample.notes == {"box_clipped": 1, "empty_box": 3}


def test_an_object_without_a_mask_is_void_rather_than_background(tmp_path):
    shaped, plain = rectangle(0, 0, 8, 24), {"bbox": [4, 0, 8, 24]}
    sample = only_sample(opened_coco(tmp_path, coco([shaped, plain])))
    np.testing.assert_array_equal(sample.labels.semantic, stripes(1, 1, VOID, dtype=np.uint16))
    assert sample.notes == {"object_without_mask": 1}
    assert opened_coco(tmp_path, coco([shaped, plain, plain])).kinds == {"boxes"}


def test_loose_ids_and_windows_habits(tmp_path):
    document = {
        "images": [{"id": "7", "file_name": ".\\day\\A.PNG"}, {"id": "none", "file_name": "a.png"}],
        "annotations": [
            {"id": 0, "image_id": 7.0, "category_id": "0", "bbox": ["1", 2, 3, 4], "iscrowd": 0.0}
        ],
        "categories": [{"id": 90, "name": "bus"}, {"id": 0, "name": "car"}],
    }
    write(tmp_path, {"images/day/a.png": photo()})
    source = opened_coco(tmp_path, codecs.BOM_UTF8 + json.dumps(document, indent=1).encode())
    assert source.categories == (Category(1, "car", True, (0,)), Category(2, "bus", True, (90,)))
    boxes = {name: [each.bbox for each in sample.labels.objects] for name, sample in outcomes(source).items()}
    assert boxes == {"a.png": [], "day/a.png": [(1, 2, 3, 4)]}


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"category_id": 9}, "unknown_category"),
        ({"bbox": [1, 2, 3]}, "bad_annotation"),
        ({"bbox": "1,2,3,4"}, "bad_annotation"),
        ({"bbox": [0.1, 0.2, 0.5, 0.5]}, "bad_annotation"),
        ({"segmentation": [[0, 0, 1e12, 0, 5, 5]]}, "bad_annotation"),
        ({"segmentation": {"size": [24, 40], "counts": [5, 5]}}, "bad_annotation"),
        ({"segmentation": {"size": [40, 24], "counts": [0, 960]}}, "size_differs"),
    ],
)
def test_a_bad_annotation_rejects_its_image(tmp_path, fields, reason):
    assert outcomes(opened_coco(tmp_path, coco([rectangle(1, 1, 5, 5) | fields]))) == {"a.png": reason}


def test_broken_images_are_rows(tmp_path):
    outside = write(tmp_path, {"outside.png": photo()}) / "outside.png"
    names = ["a.png", "gone.png", "../../outside.png", str(outside), "twice.png", "twice.png", "large.png"]
    root = write(tmp_path / "set", {"images/twice.png": photo(), "images/large.png": photo(size=(80, 48))})
    results = outcomes(opened_coco(root, coco([rectangle(1, 1, 5, 5, image_id=99)], names)))
    assert results.pop("a.png").labels.objects == ()
    assert results == {
        "gone.png": "missing_image",
        "image_id=99": "missing_image",
        "../../outside.png": "unsafe_path",
        str(outside): "unsafe_path",
        "twice.png": "duplicate_image",
        "large.png": "size_differs",
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"images": [', "not JSON"),
        (b"[]", "not in COCO's format"),
        ({"images": []}, "needs images, annotations and categories"),
        (coco([]) | {"images": [{"id": 1}]}, "file_name"),
        (coco([]) | {"annotations": [{}]}, "image_id"),
        (coco([], categories=[(1, "car"), (1, "bus")]), "both 'car' and 'bus'"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, content, message):
    with pytest.raises(InputError, match=f"x.json.*{message}"):
        opened(write(tmp_path, {"x.json": content, "images/a.png": photo()}) / "x.json")


def test_the_listed_size_tells_that_boxes_were_drawn_before_the_rotation(tmp_path):
    stored = np.zeros((24, 40), np.uint8)
    stored[2:5, 10:30] = 255
    write(
        tmp_path, {"images/a.png": encoded(stored, orientation=6), "x.json": coco([{"bbox": [10, 2, 20, 3]}])}
    )
    sample = only_sample(opened(tmp_path))
    left, top, right, bottom = Image.fromarray(sample.image).getbbox()
    assert sample.labels.objects[0].bbox == (left, top, right - left, bottom - top) == (19, 10, 3, 20)


def test_renumbering_keeps_the_hash_and_a_moved_box_changes_it(tmp_path):
    def state(document):
        source = opened_coco(tmp_path, document)
        (item,) = source.items.to_pylist()
        return source.reader.fetch(item).hash

    renumbered = coco([rectangle(1.0, 1.0, 5, 5, id=44, image_id=8)])
    renumbered["images"][0]["id"] = 8
    assert state(coco([rectangle(1, 1, 5, 5)])) == state(renumbered) != state(coco([rectangle(2, 1, 5, 5)]))


def test_a_stamp_follows_only_its_own_annotations(tmp_path):
    write(tmp_path, {"images/a.png": photo(), "images/b.png": photo()})
    before, after = (
        opened(write(tmp_path, {"x.json": coco([rectangle(x, 1, 5, 5)], ["a.png", "b.png"])})).items["stamp"]
        for x in (1, 2)
    )
    assert before[0] != after[0] and before[1] == after[1]


def test_panoptic_things_become_objects_and_merged_stuff_one_segment(tmp_path):
    segments = [(70_000, 1, 0), (5, 1, 1), (300, 2, 0), (9, 3, 0), (11, 1, 0)]
    source = opened(panoptic(tmp_path, [70_000, 5, 300, 9], segments), {"fog": "sky"})
    sample = only_sample(source)
    assert [(category.name, category.isthing) for category in source.categories] == [
        ("car", True),
        ("sky", False),
    ]
    assert sample.labels.semantic[0, :20:4].tolist() == [1, VOID, 2, 2, VOID]
    assert sample.labels.panoptic.ids[0, :20:4].tolist() == [70_000, 5, 300, 300, 0]
    assert [segment.id for segment in sample.labels.panoptic.segments] == [70_000, 5, 300]
    found = [(each.bbox, each.area, each.iscrowd) for each in sample.labels.objects]
    assert found == [((0, 0, 4, 24), 96, False), ((4, 0, 4, 24), 96, True)]
    assert sample.notes == {"empty_segment": 1}

    sky = only_sample(opened(tmp_path, classes=("sky",))).labels
    assert (sky.semantic[0, :20:4].tolist(), sky.objects) == ([0, 0, 1, 0, VOID], ())


def test_a_panoptic_map_must_exist_and_agree_with_its_json(tmp_path):
    assert outcomes(opened(panoptic(tmp_path, [5, 6], [(5, 1, 0)]))) == {"a.png": "unknown_mask_id"}
    (tmp_path / "panoptic/a.png").unlink()
    with pytest.raises(InputError, match=r"no a\.png in .*panoptic"):
        opened(tmp_path)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_real_instances_agree_with_pycocotools(data):
    reference = COCO(data / "coco/instances.json")
    samples = outcomes(opened(data / "coco/instances.json"))
    assert len(samples) == len(reference.imgs)
    for id, image in reference.imgs.items():
        sample = samples[image["file_name"]]
        for found, listed in zip(sample.labels.objects, reference.imgToAnns[id], strict=True):
            assert (list(found.bbox), found.area) == (listed["bbox"], listed["area"])
            assert sample.names[found.category_id] == reference.cats[listed["category_id"]]["name"]
            assert (full_mask(found.mask, sample.image.shape[:2]) == reference.annToMask(listed)).all()


def test_real_panoptic_maps_agree_with_their_json(data):
    source = opened(data / "coco/panoptic.json")
    things = {category.source_ids[0] for category in source.categories if category.isthing}
    annotations = {
        a["file_name"]: a for a in json.loads((data / "coco/panoptic.json").read_text())["annotations"]
    }
    for item in source.items.to_pylist():
        labels = source.reader.read(item).labels
        listed = annotations[item["mask"]]["segments_info"]
        assert [np.count_nonzero(labels.panoptic.ids == s["id"]) for s in listed] == [
            s["area"] for s in listed
        ]
        assert [list(o.bbox) for o in labels.objects] == [
            s["bbox"] for s in listed if s["category_id"] in things
        ]


def test_boxes_that_leave_their_image_unless_they_are_corners_need_a_key(tmp_path):
    document = coco({"bbox": box} for box in [[2, 3, 12, 9]] * 4 + [[20, 3, 30, 9]])
    with pytest.raises(InputError, match=r"labels\.json.*two corners.*source\.boxes"):
        opened_coco(tmp_path, document)
    for order, last in (("xyxy", (20, 3, 10, 6)), ("xywh", (20, 3, 20, 9))):
        assert only_sample(opened(tmp_path, boxes=order)).labels.objects[-1].bbox == last
    large = only_sample(opened_coco(tmp_path, coco([{"bbox": [2, 3, 38, 21]}] * 5)))
    assert large.labels.objects[0].bbox == (2, 3, 38, 21)


def test_an_image_in_two_files_stays_out_of_training(tmp_path):
    boxes = [{"bbox": [1, 1, 5, 5]}]
    files = {"train.json": coco(boxes, ["a.png", "b.png"]), "val.json": coco(boxes, ["b.png"])}
    items = opened(write(tmp_path, files | {"images/a.png": photo(), "images/b.png": photo()})).items
    assert items.select(["split", "source_id"]).to_pydict() == {
        "split": ["train", "val"],
        "source_id": ["a.png", "b.png"],
    }


def test_links_into_a_cache_of_blobs_keep_their_names(tmp_path):
    write(tmp_path, {"blobs/1f": coco([{"bbox": [1, 1, 5, 5]}]), "set/a.png": photo()})
    (tmp_path / "set/x.json").symlink_to("../blobs/1f")
    assert only_sample(opened(tmp_path / "set/x.json")).labels.objects[0].bbox == (1, 1, 5, 5)
