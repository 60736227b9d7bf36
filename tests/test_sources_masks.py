import numpy as np
import pytest
from PIL import Image

from factory.errors import InputError
from factory.labels.model import VOID, Category
from tests.source_files import encoded, only_sample, opened, outcomes, photo, stripes, write

STREET = "background\ncar\ntruck\nperson\n"


def folder(root, mask, classes=STREET, image=None):
    return write(root, {"images/a.png": image or photo(), "masks/a.png": mask, "classes.txt": classes})


def assert_stripes(labels, *ids):
    np.testing.assert_array_equal(labels.semantic, stripes(*ids, dtype=np.uint16))


def names(source):
    return {category.id: category.name for category in source.categories}


def test_masks_give_stuff_and_no_objects(tmp_path):
    source = opened(folder(tmp_path, stripes(1, 0, 1, 3, 255)))
    sample = only_sample(source)
    assert (source.format, source.kinds) == ("masks", {"semantic", "panoptic"})
    assert source.categories[0] == Category(1, "car", False, (1,))
    assert_stripes(sample.labels, 1, 0, 1, 3, VOID)
    assert [segment.category_id for segment in sample.labels.panoptic.segments] == [1, 3]
    assert sample.labels.objects == ()
    assert sample.scene is sample.labels


def test_blobs_become_objects_on_request(tmp_path):
    source = opened(folder(tmp_path, stripes(1, 2, 0, 1)), instances="blobs", renames={"truck": "car"})
    assert [found.bbox for found in only_sample(source).labels.objects] == [(0, 0, 8, 24), (12, 0, 4, 24)]
    assert all(category.isthing for category in source.categories)


def test_line_0_is_a_class_unless_its_name_says_otherwise(tmp_path):
    source = opened(folder(tmp_path, stripes(1, 2, 255), "road\ncar\nvoid\n"))
    assert source.categories == (Category(1, "road", False, (0,)), Category(2, "car", False, (1,)))
    assert only_sample(source).labels.semantic[0, :16:4].tolist() == [2, VOID, VOID, 1]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffBackground\r\ncar \r\ntraffic light\r\n\r\n",
        "unlabeled\ncar\ntraffic light",
        "# street\n__ignore__\n_background_\ncar\ntraffic light\n",
        "0 background\n1 car\n2 traffic light\n",
        "2: traffic light\n\n1: car\n",
    ],
)
def test_class_lists_as_people_write_them(tmp_path, text):
    source = opened(folder(tmp_path, stripes(1, 2), text))
    assert names(source) == {1: "car", 2: "traffic light"}
    assert_stripes(only_sample(source).labels, 1, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "names no class"),
        ("background\n\ncar\n", "line 2 is empty"),
        ("1 car\n1 bus\n", "twice"),
        ("background\nvélo\n".encode("cp1252"), "UTF-8"),
        ("name\nbackground\ncar\n", "heading"),
        ("background,car,person\n", "one name"),
        ("background 0\ncar 1\n", "one name"),
        ("car:128,0,0::\nbus:128,0,0::\n", "share a colour"),
    ],
)
def test_unclear_class_lists_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=f"classes.txt.*{message}"):
        opened(folder(tmp_path, stripes(1), text))


@pytest.mark.parametrize("classes", ["target", "background\ntarget", "1 target"])
@pytest.mark.parametrize(
    ("mask", "expected"),
    [
        (stripes(255), [1]),
        (stripes(65535, dtype=np.uint16), [1]),
        (stripes(1), [1]),
        (stripes(1, 255), [1, VOID]),
        (stripes(255, 128, 127, 1), [1, 1, 0, 0]),
        (encoded(stripes(255), "JPEG"), [1]),
    ],
    ids=["white", "deep white", "one", "one and void", "grays", "jpeg"],
)
def test_binary_masks(tmp_path, classes, mask, expected):
    assert_stripes(only_sample(opened(folder(tmp_path, mask, classes))).labels, *expected)


def test_255_is_a_class_where_it_is_listed(tmp_path):
    classes = "\n".join(["background", *(f"class {id}" for id in range(1, 301))])
    source = opened(folder(tmp_path, stripes(255, 300, 65535, dtype=np.uint16), classes))
    assert_stripes(only_sample(source).labels, 255, 300, VOID)


@pytest.mark.parametrize(("others", "rest"), [("background", 0), ("void", VOID)])
def test_filtered_classes_stay_in_the_scene(tmp_path, others, rest):
    source = opened(folder(tmp_path, stripes(1, 2, 3)), {"Truck": "car"}, classes=("CAR",), others=others)
    sample = only_sample(source)
    assert source.categories == (Category(1, "car", False, (1, 2)),)
    assert_stripes(sample.labels, 1, 1, rest)
    assert len(sample.labels.panoptic.segments) == 1
    assert [sample.names[id] for id in sample.scene.semantic[0, :12:4]] == ["car", "car", "person"]


def test_a_class_is_kept_by_its_own_name_too(tmp_path):
    source = opened(folder(tmp_path, stripes(1, 2, 3)), {"truck": "vehicle"}, classes=("truck",))
    assert names(source) == {1: "vehicle"}
    assert_stripes(only_sample(source).labels, 0, 1, 0)


def test_classes_can_be_mapped_to_background_and_void(tmp_path):
    source = opened(folder(tmp_path, stripes(1, 2, 3)), {"truck": "void", "person": "background"})
    sample = only_sample(source)
    assert names(source) == {1: "car"}
    assert_stripes(sample.labels, 1, VOID, 0)
    assert sample.names[sample.scene.semantic[0, 8]] == "person"


def test_a_misspelt_class_names_the_nearest(tmp_path):
    with pytest.raises(InputError, match=r"source\.classes.*'persn'.*nearest are 'person'"):
        opened(folder(tmp_path, stripes(1)), classes=("persn",))


def test_known_ids_stay_and_are_never_reused(tmp_path):
    known = [Category(1, "Person", False), Category(5, "bike", False)]
    source = opened(folder(tmp_path, stripes(1, 2, 3)), known=known, classes=("car", "person"))
    assert names(source) == {1: "person", 6: "car"}
    assert_stripes(only_sample(source).labels, 6, 0, 1)
    again = opened(tmp_path, known=[*known, *source.categories], classes=("car", "person"))
    assert again.reader.fingerprint == source.reader.fingerprint


def test_every_bad_item_is_a_row_with_its_reason(tmp_path):
    good, frame = stripes(1), photo()
    items = {
        "unreadable": (encoded(frame, "JPEG")[:900], good),
        "blank": (np.full_like(frame, (9, 90, 200)), good),
        "too_small": (frame[:8], good[:8]),
        "size_differs": (frame, good[:20]),
        "unknown_mask_id": (frame, stripes(4)),
        "colour_mask": (frame, frame),
        "lossy_mask": (frame, encoded(good, "JPEG")),
        "empty": (frame, stripes(255)),
        "missing_mask": (frame, None),
        "missing_image": (None, good),
        "ambiguous_pair": (frame, good),
    }
    for name, pair in items.items():
        files = zip((f"images/{name}.png", f"masks/{name}.png"), pair, strict=True)
        write(tmp_path, {path: content for path, content in files if content is not None})
    write(folder(tmp_path, good), {"masks/ambiguous_pair.tif": good})
    results = outcomes(opened(tmp_path, drop_empty=True))
    assert_stripes(results.pop("a.png").labels, 1)
    assert results == {f"{name}.png": name for name in items}


def test_files_pair_by_relative_path_and_clutter_is_ignored(tmp_path):
    files = {"images/x/1.JPG": photo(), "images/y/1.jpg": photo(), "classes.txt": STREET}
    files |= {"masks/x/1.png": stripes(1), "masks/y/1_mask.PNG": stripes(2)}
    files |= {f"images/{name}": b"?" for name in ("x/._1.JPG", "__MACOSX/1.jpg", "Thumbs.db", ".cache/1.jpg")}
    results = outcomes(opened(write(tmp_path, files)))
    assert {name: each.labels.semantic.max() for name, each in results.items()} == {
        "x/1.JPG": 1,
        "y/1.jpg": 2,
    }
    assert list(outcomes(opened(tmp_path, include="y/*.jpg"))) == ["y/1.jpg"]


def test_another_image_folder_replaces_the_layouts_own(tmp_path):
    write(folder(tmp_path, stripes(1)), {"thermal/a.tif": photo()[..., 0]})
    sample = only_sample(opened(tmp_path, images=str(tmp_path / "thermal")))
    assert (sample.source_id, sample.image.ndim) == ("a.tif", 2)


@pytest.mark.parametrize(
    ("orientation", "drawn_upright", "label_frame"),
    [
        (6, True, "upright"),
        (6, False, "upright"),
        (8, True, "stored"),
        (3, True, "upright"),
        (3, False, "stored"),
    ],
)
def test_masks_stay_on_rotated_images(tmp_path, orientation, drawn_upright, label_frame):
    stored = stripes(1, 0, 2)
    upright = np.rot90(stored, {3: 2, 6: -1, 8: 1}[orientation])
    folder(tmp_path, upright if drawn_upright else stored, image=encoded(stored, orientation=orientation))
    sample = only_sample(opened(tmp_path, label_frame=label_frame))
    np.testing.assert_array_equal(sample.image, upright)
    np.testing.assert_array_equal(sample.labels.semantic, upright)
    assert sample.notes == ({"label_frame_assumed": 1} if orientation == 3 else {})


def test_a_mask_keeps_its_ids_however_it_is_saved_or_is_rejected(tmp_path):
    def with_palette(indices, *grays):
        image = Image.fromarray(stripes(*indices))
        image.putpalette([level for gray in grays for level in [gray] * 3])
        return encoded(image)

    ids = stripes(3, 2)
    same = {
        "gif": encoded(ids, "GIF"),
        "optimised": with_palette((1, 2), 0, 3, 2),
        "shown in grays": with_palette((3, 2), 0, 85, 170, 255),
        "lossless": encoded(ids, "WEBP", lossless=True),
    }
    bad = {"lossy": encoded(ids, "WEBP"), "layer": np.dstack([0 * ids] * 3 + [ids * 80])}
    files = {f"masks/{name}.png": mask for name, mask in (same | bad).items()}
    files |= {f"images/{name}.png": photo() for name in same | bad}
    found = outcomes(opened(write(tmp_path, files | {"classes.txt": "background\ncar\nbus\nvan"})))
    assert (found.pop("lossy.png"), found.pop("layer.png")) == ("lossy_mask", "colour_mask")
    for name, sample in found.items():
        assert np.array_equal(sample.labels.semantic, ids), name
