import numpy as np
import pytest

from factory.errors import InputError
from tests.source_files import HEIGHT, WIDTH, encoded, full_mask, only_sample, opened, outcomes, photo, write

NAMES = "names:\n  0: car\n  1: no\n"
BOX = "1 0.5 0.5 0.25 0.5\n"


def items(source):
    return [(item["split"], item["source_id"]) for item in source.items.to_pylist() if not item["reason"]]


def labelled(tmp_path, text, config=NAMES):
    files = {"data.yaml": f"train: images\n{config}", "images/a.png": photo(), "labels/a.txt": text}
    return opened(write(tmp_path, files))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"data.yaml": "path: ../datasets/x\ntrain: images/train\nval: images/val\ntest:\n"}, "{s}/{n}"),
        ({"data.yaml": "train: ../train/images\nval: ../val/images\ntest: ../test/images\n"}, "{s}/../{n}"),
        ({"set.yml": "TRAIN: C:\\data\\images\\train\nval: /content/data/images/val/\n"}, "{s}/{n}"),
        ({"classes.txt": "car\r\nno\r\n"}, "{s}/{n}"),
        ({"classes.txt": "car\nno\n"}, "{s}/../{n}"),
    ],
)
def test_layouts_as_tools_write_them(tmp_path, files, expected):
    files = {name: text if name.endswith("txt") else text + NAMES for name, text in files.items()}
    for split, name in (("train", "a"), ("val", "b")):
        place = "{s}/{k}/{n}" if ".." in expected else "{k}/{s}/{n}"
        files[place.format(s=split, k="images", n=f"{name}.PNG")] = photo()
        files[place.format(s=split, k="labels", n=f"{name}.txt")] = BOX
    source = opened(write(tmp_path, files))
    assert (source.format, items(source)) == ("yolo", [("train", "a.PNG"), ("val", "b.PNG")])
    assert [(category.id, category.name) for category in source.categories] == [(1, "car"), (2, "no")]
    assert [sample.labels.objects[0].bbox for sample in outcomes(source).values()] == [(15, 6, 10, 12)] * 2


def test_lists_of_images_and_a_val_that_is_the_training_split(tmp_path):
    files = {f"images/{name}.png": photo() for name in "abc"} | {f"labels/{name}.txt": BOX for name in "abc"}
    files |= {"train.txt": "./images/a.png\n../../outside.png\n", "val.txt": "/old/place/images/b.png\n"}
    write(tmp_path / "set", files | {"data.yaml": f"train: train.txt\nval: val.txt\n{NAMES}"})
    write(tmp_path, {"outside.png": photo()})
    assert items(opened(tmp_path / "set/data.yaml")) == [("train", "images/a.png"), ("val", "images/b.png")]
    write(tmp_path / "set", {"data.yaml": f"train: images\nval: images\n{NAMES}"})
    assert {split for split, _ in items(opened(tmp_path / "set"))} == {"train"}
    write(tmp_path / "set", {"data.yaml": f"train: {tmp_path}\n{NAMES}"})
    with pytest.raises(InputError, match="beside the data"):
        opened(tmp_path / "set")


@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        ({"train": "ab", "val": "ab"}, {"train": "ab"}),
        ({"train": "ab", "val": "ab", "test": "c"}, {"train": "ab", "test": "c"}),
        ({"train": "ab", "val": "c", "test": "ab"}, {"train": "ab", "val": "c"}),
        ({"train": "abc", "val": "bc", "test": "c"}, {"train": "a", "val": "b", "test": "c"}),
        ({"train": "abz", "val": "ab"}, {"train": "ab"}),
        ({"train": "abz", "val": "abc"}, None),
        ({"train": "ab", "val": "abc"}, None),
        ({"train": "ab", "val": "a", "test": "b"}, None),
    ],
)
def test_overlapping_lists_neither_empty_the_training_split_nor_leak_into_it(tmp_path, lists, expected):
    files = {f"images/{name}.png": photo() for name in "abc"} | {f"labels/{name}.txt": BOX for name in "abc"}
    files |= {f"{split}.txt": "".join(f"./images/{n}.png\n" for n in names) for split, names in lists.items()}
    write(tmp_path, files | {"data.yaml": "".join(f"{split}: {split}.txt\n" for split in lists) + NAMES})
    if expected is None:
        with pytest.raises(InputError, match="also in a held-out split"):
            opened(tmp_path)
    else:
        wanted = {(split, f"images/{name}.png") for split, names in expected.items() for name in names}
        assert set(items(opened(tmp_path))) == wanted


@pytest.mark.parametrize(
    "text",
    ["\ufeff1 0.5 0.5 0.25 0.5\r\n\r\n", "1.0\t.5  5e-1 0.25 0.5 ", "# a car\n1 0.5 0.5 0.25 0.5 0.93"],
)
def test_a_line_as_people_save_it(tmp_path, text):
    (found,) = only_sample(labelled(tmp_path, text)).labels.objects
    assert (found.category_id, found.bbox, found.mask) == (2, (15, 6, 10, 12), None)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("1 20 12 10 12", "bad_annotation"),
        ("1 0,5 0,5 0,25 0,5", "bad_annotation"),
        ("1 0.5 0.5", "bad_annotation"),
        ("1 nan 0.5 0.1 0.1", "bad_annotation"),
        ("1 0 0 2e8 0 1 1", "bad_annotation"),
        ("2 0.5 0.5 0.1 0.1", "unknown_category"),
        (BOX.encode("utf-16"), "bad_annotation"),
    ],
)
def test_unclear_lines_reject_their_image(tmp_path, text, reason):
    assert outcomes(labelled(tmp_path, text)) == {"a.png": reason}


def test_polygons_are_masks_but_turned_boxes_and_keypoints_are_not(tmp_path):
    source = labelled(tmp_path, "0 0 0 0.5 0 0.5 0.5 0.25 0.5 0 0.5\n")
    expected = np.zeros((HEIGHT, WIDTH), bool)
    expected[:12, :20] = True
    assert np.array_equal(full_mask(only_sample(source).labels.objects[0].mask, expected.shape), expected)
    for text, config in (
        ("0 .5 0 1 .5 .5 1 0 .5", NAMES),
        ("0 .5 .5 1 1 .1 .1 .2 .2 .3 .3", f"{NAMES}kpt_shape: [3, 2]"),
    ):
        source = labelled(tmp_path, text, config)
        (found,) = only_sample(source).labels.objects
        assert (source.kinds, found.bbox, found.mask) == ({"boxes"}, (0, 0, WIDTH, HEIGHT), None)


def test_labels_belong_to_the_upright_image(tmp_path):
    source = labelled(tmp_path, "0 0.25 0.25 0.5 0.5")
    write(tmp_path, {"images/a.png": encoded(photo(), "JPEG", orientation=6)})
    assert only_sample(source).labels.objects[0].bbox == (0, 0, HEIGHT / 2, WIDTH / 2)


def test_the_real_sample_has_its_files_boxes(data):
    source = opened(data / "yolo")
    for item in source.items.to_pylist():
        sample = source.reader.read(item)
        lines = np.loadtxt(data / f"yolo/labels/{item['split']}/{item['source_id'][:-3]}txt", ndmin=2)
        boxes = np.array([found.bbox for found in sample.labels.objects]) / np.tile(
            sample.image.shape[1::-1], 2
        )
        assert [found.category_id - 1 for found in sample.labels.objects] == lines[:, 0].tolist()
        np.testing.assert_allclose(
            np.c_[boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:]], lines[:, 1:], atol=1e-4
        )


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (  # CVAT; the test frames have no labels
            {
                "obj.names": "car\nno",
                "Train.txt": "data/obj/a.png\ndata/obj/b.png",
                "valid.txt": "data/obj/b.png",
            }
            | {"Test.txt": "data/obj/c.png", "obj/c.png": photo(), "obj/a.txt": BOX, "obj/b.txt": BOX}
            | {"obj/a.png": photo(), "obj/b.png": photo()},
            [("train", "obj/a.png"), ("val", "obj/b.png")],
        ),
        (
            {"data.yaml": f"train: Images\n{NAMES}", "Labels/license_1.txt": BOX, "Labels/train.txt": BOX}
            | {"Images/license_1.png": photo(), "Images/train.png": photo(), "Labels/README.txt": "Hello"},
            [("train", "license_1.png"), ("train", "train.png")],
        ),
        *(
            (
                {"data.yaml": f"{lines}\n{NAMES}", "images/a.png": photo(), "labels/a.txt": BOX}
                | {"images/b/b.png": photo(), "labels/b/b.txt": BOX}
                | {"one.txt": "images/b/b.png", "all.txt": "images/a.png\nimages/b/b.png"},
                expected,
            )
            for lines, expected in (
                ("train: images\nval: one.txt", [("train", "a.png"), ("val", "images/b/b.png")]),
                ("train: all.txt\nval: images/b", [("train", "images/a.png"), ("val", "b.png")]),
                ("val: images\ntrain: images", [("train", "a.png"), ("train", "b/b.png")]),
            )
        ),
        (  # from Windows or macOS
            {"classes.txt": "car\nno", "IMG.png": photo(), "img.txt": BOX, "b.png": photo(), "b.txt": BOX}
            | {"e\u0301.png": photo(), "\u00e9.txt": BOX},
            [("train", "IMG.png"), ("train", "b.png"), ("train", "e\u0301.png")],
        ),
        (  # labelImg
            {"labels/train/classes.txt": "car\nno", "labels/train/a.txt": BOX, "images/train/a.png": photo()},
            [("train", "a.png")],
        ),
    ],
)
def test_no_label_is_lost_and_no_image_is_in_two_splits(tmp_path, files, expected):
    source = opened(write(tmp_path, files | {"camera.yaml": "names: [left]\n---\n"}))
    assert items(source) == expected
    assert [len(sample.labels.objects) for sample in outcomes(source).values()] == [1] * len(expected)


@pytest.mark.parametrize("names", [["1 euro", "2 euro", "5 cent"], ["helmet", "none"]])
def test_odd_names_are_classes_like_any_other(tmp_path, names):
    sample = only_sample(
        opened(write(tmp_path, {"classes.txt": "\n".join(names), "a.png": photo(), "a.txt": BOX}))
    )
    assert sample.names[sample.labels.objects[0].category_id] == names[1]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (
            {"data.yaml": f"train: images\nval: images/val\n{NAMES}", "images/val/a.png": photo()},
            "lies within",
        ),
        ({"classes.txt": "car", "images/train/a.png": photo(), "labels/a.txt": BOX}, "names match"),
        ({"set/data.yaml": f"train: images\n{NAMES}", "set/images/a.png": photo()}, "data set's own folder"),
        ({"data.yaml": "train: images\nnc: 2", "images/a.png": photo()}, "only counts its classes"),
        ({"data.yaml": "train: images\nnames: [vélo]".encode("cp1252")}, r"data\.yaml is not UTF-8"),
        (
            {"images/a.png": photo(), "more/b.png": photo(), "more/b.txt": BOX},
            r"more/b\.txt looks like labels",
        ),
        ({"train/_annotations.csv": "", "train/a.png": photo()}, "looks like labels"),
    ],
)
def test_what_would_lose_labels_is_refused(tmp_path, files, words):
    with pytest.raises(InputError, match=words):
        opened(write(tmp_path, files))


def test_a_broken_link_to_labels_makes_no_negative(tmp_path):
    labelled(tmp_path, BOX)
    write(tmp_path, {"images/b.png": photo()})
    (tmp_path / "labels/b.txt").symlink_to("nowhere")
    assert outcomes(opened(tmp_path))["b.png"] == "missing_mask"
