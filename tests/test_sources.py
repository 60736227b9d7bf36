import os
import pickle
import subprocess
import sys

import pytest

from factory.errors import InputError
from factory.inputs import open_source
from factory.seeds import evenly
from factory.settings.data import ClassSettings, GeometrySettings, InputSettings
from factory.settings.presets import KINDS
from factory.sources import frames
from factory.sources.frames import Frames
from factory.storage import LocalPath
from tests.source_files import coco, only_sample, opened, outcomes, photo, stripes, write

BOXES = coco([{"bbox": [1, 1, 5, 5]}])
CLASSES = "background\ncar\nperson\n"


def tree(root, listing):
    """The files named in `listing`, each with content that suits its name."""

    def content(name):
        if name.endswith(".json"):
            return BOXES
        return CLASSES if name.endswith(".txt") else stripes(1) if "masks/" in name else photo()

    return write(root, {name: content(name) for name in listing.split()})


def splits(source):
    return " ".join(source.items["split"].to_pylist())


@pytest.mark.parametrize(
    ("listing", "format", "expected"),
    [
        ("a.png", "images", "train"),
        ("train_station/a.png test_track/a.png", "images", "train train"),
        ("train/a.png Valid/a.png", "images", "train val"),
        ("classes.txt images/a.png masks/a.png", "masks", "train"),
        (
            "classes.txt images/train/a.png masks/train/a.png images/val/a.png masks/val/a.png",
            "masks",
            "train val",
        ),
        (
            "classes.txt train/images/a.png train/masks/a.png test-dev/images/a.png test-dev/masks/a.png",
            "masks",
            "test_dev train",
        ),
        ("val.json images/a.png", "coco", "train"),
        (
            "train/_annotations.coco.json train/a.png valid/_annotations.coco.json valid/a.png",
            "coco",
            "train val",
        ),
        (
            "annotations/x_train2017.json train2017/a.png annotations/x_val2017.json val2017/a.png",
            "coco",
            "train val",
        ),
        ("train.json test.json images/train/a.png images/test/a.png", "coco", "test train"),
    ],
)
def test_layouts_and_their_splits_are_found(tmp_path, listing, format, expected):
    source = opened(tree(tmp_path / "test", listing))
    assert (source.format, splits(source)) == (format, expected)
    assert all(source.reader.read(item).image.shape == (24, 40, 3) for item in source.items.to_pylist())


@pytest.mark.parametrize(
    ("listing", "message"),
    [
        ("one.json two.json images/a.png", r"several sets of labels: one\.json \(coco\), two\.json"),
        ("x.json classes.txt images/a.png masks/a.png", r"x\.json \(coco\), masks \(masks\).*source\.format"),
        ("x.json a.png images/a.png", r"several folders.*set source\.images"),
        ("x.json pictures/a.png", r"a\.png are not beside it; set source\.images"),
        ("images/a.png masks/a.png", r"no classes\.txt"),
        ("classes.txt masks/a.png", r"set source\.images"),
        ("classes.txt images/b.png masks/a.png", "no item of source.path is usable"),
        ("images/a.png labels/a.txt", "labels looks like labels"),
        ("a.png a.txt", r"a\.txt looks like labels"),
        ("city/images/a.png city/masks/a.png", "masks looks like labels"),
        ("train/a.png test/a.png more/a.png", "test looks like labels or a held-out split"),
        ("val/a.png valid/a.png", "name the same split"),
        ("notes.txt", "no images"),
    ],
)
def test_nothing_is_guessed(tmp_path, listing, message):
    with pytest.raises(InputError, match=message):
        opened(tree(tmp_path, listing))


def test_format_and_images_settle_what_is_unclear(tmp_path):
    tree(tmp_path, "x.json classes.txt images/a.png masks/a.png a.png")
    for format in ("masks", "coco", "images"):
        source = opened(tmp_path, format=format, images=str(tmp_path / "images"))
        assert (source.format, only_sample(source).source_id) == (format, "a.png")
    with pytest.raises(InputError, match="format is coco_panoptic"):
        opened(tmp_path / "x.json", format="coco_panoptic")


def test_errors_name_the_recipe_section(tmp_path):
    for settings, message in [
        (InputSettings(), r"set test\.path"),
        (InputSettings(path=str(tmp_path / "gone")), r"test\.path: .*gone does not exist"),
        (InputSettings(path=str(tree(tmp_path, "a.png")), include="*.jpg"), r"test\.include"),
    ]:
        with pytest.raises(InputError, match=message):
            open_source(settings, ClassSettings(), role="test")


def test_a_split_without_labels_is_left_out_with_a_warning(tmp_path, caplog):
    write(tree(tmp_path, "train.json train/a.png test/a.png"), {"test.json": coco([])})
    assert splits(opened(tmp_path)) == "train"
    assert "test.json holds no labels" in caplog.text


def test_splits_match_their_classes_by_name(tmp_path):
    swapped = coco([{"bbox": [1, 1, 5, 5]}], categories=[(1, "Person"), (2, "car")])
    source = opened(write(tree(tmp_path, "train.json train/a.png test/a.png"), {"test.json": swapped}))
    samples = map(source.reader.read, source.items.to_pylist())
    assert [sample.names[sample.labels.objects[0].category_id] for sample in samples] == ["person", "car"]


@pytest.mark.parametrize("path", [".", "x.json"])
def test_frames_alone_come_from_any_layout(tmp_path, path):
    source = opened(tree(tmp_path, "x.json y.json images/a.png masks/a.png") / path, labelled=False)
    assert (source.kinds, source.categories, only_sample(source).labels.objects) == (set(), (), ())


def test_the_hash_follows_content_and_the_stamp_any_write(tmp_path):
    def state():
        source = opened(tmp_path)
        (item,) = source.items.to_pylist()
        return item["stamp"], source.reader.fetch(item).hash

    tree(tmp_path, "classes.txt images/a.png masks/a.png")
    first = state()
    assert state() == first
    os.utime(tmp_path / "images/a.png", (0, 0))
    states = [first, state()]
    for change in ({"masks/a.png": stripes(0, 1, 2)}, {"images/a.png": photo(1)}, {"classes.txt": "a\nb\nc"}):
        write(tmp_path, change)
        states.append(state())
    stamps, hashes = zip(*states, strict=True)
    assert len(set(stamps)) == 5
    assert hashes[0] == hashes[1] and len(set(hashes)) == 4


def test_the_fingerprint_follows_settings_but_not_the_place(tmp_path):
    here, there = (tree(tmp_path / name, "classes.txt images/a.png masks/a.png") for name in "ab")
    assert opened(here).reader.fingerprint == opened(there).reader.fingerprint
    choices = [
        {},
        {"classes": ("car",)},
        {"classes": ("car",), "others": "void"},
        {"drop_empty": True},
        {"instances": "blobs"},
        {"label_frame": "stored"},
        {"renames": {"car": "vehicle"}},
    ]
    assert len({opened(here, **choice).reader.fingerprint for choice in choices}) == len(choices)


def test_a_vanished_file_is_a_reject_but_a_storage_fault_is_not(tmp_path):
    source = opened(tree(tmp_path, "a.png"))
    (tmp_path / "a.png").unlink()
    assert outcomes(source) == {"a.png": "missing_image"}
    (tmp_path / "a.png").symlink_to("a.png")
    with pytest.raises(OSError):
        outcomes(source)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_text_is_a_reject(tmp_path):
    write(tmp_path, {"é.png": photo(), os.fsdecode(b"\xe9.png"): photo()})
    results = outcomes(opened(tmp_path))
    assert results.pop("é.png").image.shape == (24, 40, 3)
    assert list(results.values()) == ["bad_name"]


def test_frames_skip_rejects_and_cache_within_a_budget(tmp_path, monkeypatch):
    source = opened(write(tmp_path, {"a.png": photo(), "b.png": b"?", "c.png": photo(), "d.png": b"?"}))
    monkeypatch.setattr(frames, "CACHE_BYTES", 20_000)
    samples = Frames(source.reader, source.items, GeometrySettings(short_side=48))
    assert [sample.source_id for sample in samples] == ["a.png", "c.png", "c.png", "a.png"]
    assert samples[0] is samples[0] and samples[2] is not samples[2]
    travelled = pickle.dumps(samples)
    assert len(travelled) < samples[0].image.nbytes
    assert pickle.loads(travelled)[-2].image.shape == (48, 80, 3)


def test_frames_with_nothing_readable_say_why(tmp_path):
    source = opened(write(tmp_path, {"a.png": b"?"}))
    with pytest.raises(InputError, match=r"unreadable: a\.png"):
        Frames(source.reader, source.items)[0]


@pytest.mark.parametrize(
    ("module", "heavy"),
    [("factory.inputs", "torch ray"), ("factory.labels.geometry", "torch pydantic msgspec pycocotools")],
)
def test_imports_stay_light(module, heavy):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not set(loaded.split()) & set(heavy.split())


@pytest.mark.parametrize(
    ("path", "listing", "expected"),
    [
        (".", "a.png more/b.png", ["."]),
        (".", "images/a.png notes/b.md", ["images", "notes"]),
        (".", "train/a.png val/a.png", ["train", "val"]),
        ("a.png", "a.png more/b.png", []),
    ],
)
@pytest.mark.parametrize("kind", ["images", "small_targets", "sar", "radar"])
def test_no_folder_is_listed_twice_or_needlessly(tmp_path, monkeypatch, kind, path, listing, expected):
    walked, walk = [], LocalPath.walk

    def counted(folder, *, nested=True):
        yield from walk(folder, nested=nested)
        walked.extend([os.path.relpath(folder.path, tmp_path)] * nested)

    monkeypatch.setattr(LocalPath, "walk", counted)
    open_source(KINDS[kind](path=str(tree(tmp_path, listing) / path)), ClassSettings())
    # The other kinds seek no label files among the notes.
    assert sorted(walked) == [name for name in expected if name != "notes" or kind in ("images", "sar")]


def test_an_even_sample_reaches_from_the_first_to_the_last_and_repeats_none():
    assert evenly(9, 3) == [0, 4, 8] and evenly(9, 1) == [0] and evenly(0, 3) == []
    assert all(evenly(length, 500) == list(range(length)) for length in range(500))
    assert all(len(set(evenly(length, length - 1))) == length - 1 for length in range(1, 500))
