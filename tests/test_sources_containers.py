"""Parquet files and videos."""

import struct

import cv2
import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from factory.errors import InputError
from tests.source_files import encoded, opened, outcomes, photo, stripes, write


def cells(*images, names=None):
    return [
        {"bytes": encoded(image), "path": name}
        for image, name in zip(images, names or [None] * 9, strict=False)
    ]


def test_a_hugging_face_detection_set(tmp_path):
    objects = {
        "bbox": datasets.List(datasets.Value("float32")),
        "category": datasets.ClassLabel(names=["a", "car"]),
    }
    features = datasets.Features(image=datasets.Image(), objects=datasets.Sequence(objects))
    boxes = [{"bbox": [[1, 2, 3, 4]], "category": [1]}, {"bbox": [], "category": []}]
    for split, names in (("train", ["z.png", "y.png"]), ("validation", ["same.png", "same.png"])):
        columns = {"image": cells(photo(0), photo(1), names=names), "objects": boxes}
        datasets.Dataset.from_dict(columns, features).to_parquet(
            tmp_path / f"data/{split}-00000.parquet", batch_size=1
        )
    source = opened(tmp_path)
    found = outcomes(source)
    assert source.items["split"].to_pylist() == ["train", "train", "val", "val"]
    assert list(found) == ["z.png", "y.png", "validation-00000/000000", "validation-00000/000001"]
    assert [(found["z.png"].names[o.category_id], o.bbox) for o in found["z.png"].labels.objects] == [
        ("car", (1, 2, 3, 4))
    ]
    assert np.array_equal(found["y.png"].image, photo(1)) and not found["y.png"].labels.objects
    assert len(opened(tmp_path, labelled=False).items) == 4


def test_plain_parquet_with_masks(tmp_path):
    file = tmp_path / "my set.parquet"
    pq.write_table(pa.table({"Image": [encoded(photo()), None], "mask": cells(stripes(1), stripes(1))}), file)
    with pytest.raises(InputError, match=r"classes\.txt"):
        opened(file)
    sample, empty = outcomes(
        opened(write(tmp_path, {"classes.txt": "background\ncar\n"}) / file.name)
    ).values()
    assert np.array_equal(sample.labels.semantic, stripes(1)) and empty == "unreadable"
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(InputError, match="not a whole Parquet file"):
        opened(file)


@pytest.mark.parametrize(("name", "codec"), [("clip.MP4", "mp4v"), ("영상.avi", "MJPG")])
def test_a_videos_frames_come_right_in_any_order(tmp_path, name, codec):
    writer = cv2.VideoWriter(str(tmp_path / name), cv2.VideoWriter_fourcc(*codec), 25, (64, 48))
    for number in range(200):
        writer.write(
            cv2.circle(
                np.full((48, 64, 3), 90, np.uint8),
                (6 + number % 50, 10 + number // 50 * 9),
                4,
                (255,) * 3,
                -1,
            )
        )
    writer.release()
    write(tmp_path, {"broken.mov": "no video"})
    reader, expected = cv2.VideoCapture(str(tmp_path / name)), []
    while (frame := reader.read()[1]) is not None:
        expected.append(frame[..., 1])
    source = opened(tmp_path, labelled=False)
    frames = [item for item in source.items.to_pylist() if not item["reason"]]
    assert (source.format, len(frames), len(source.items)) == ("video", 200, 201)
    for number in (0, 1, 7, 199, 130, 5, 131):
        image = source.reader.read(frames[number]).image
        assert np.array_equal(np.atleast_3d(image)[..., min(1, image.ndim - 2)], expected[number])
    assert list(outcomes(opened(tmp_path / name, every=80))) == [f"{name}/{n:06d}" for n in (0, 80, 160)]


def test_a_16_bit_video_keeps_its_levels(tmp_path):
    ramp = np.tile(np.arange(7000, 7064, dtype=np.uint16), (48, 1))
    options = [cv2.VIDEOWRITER_PROP_DEPTH, cv2.CV_16U, cv2.VIDEOWRITER_PROP_IS_COLOR, 0]
    writer = cv2.VideoWriter(
        str(tmp_path / "raw.mkv"), cv2.CAP_FFMPEG, cv2.VideoWriter_fourcc(*"FFV1"), 9, (64, 48), options
    )
    writer.write(ramp)
    writer.release()
    (sample,) = outcomes(opened(tmp_path / "raw.mkv")).values()
    assert len(np.unique(sample.image)) == 64


def table(file, **columns):
    pq.write_table(
        pa.table({"image": [encoded(photo())], **{name: [cell] for name, cell in columns.items()}}), file
    )
    return file


def test_boxes_that_may_be_corners_need_a_key_and_withheld_ones_are_no_negatives(tmp_path):
    table(
        tmp_path / "train-0.parquet",
        objects={"bbox": [[2, 3, 12, 9]] * 5, "category": ["car"] * 5, "area": []},
    )
    table(tmp_path / "dev-0.parquet", objects={"bbox": [[20, 3, 30, 9]], "category": ["car"]})
    table(tmp_path / "test-0.parquet", objects={"bbox": [], "category": []})
    with pytest.raises(InputError, match=r"source\.boxes to"):
        opened(tmp_path)
    source = opened(tmp_path, boxes="xyxy")
    assert source.items["split"].to_pylist() == ["train", "val"]
    assert [sample.labels.objects[0].bbox for sample in outcomes(source).values()] == [
        (2, 3, 10, 6),
        (20, 3, 10, 6),
    ]


@pytest.mark.parametrize(
    "columns",
    [
        {"bboxes": [[1, 1, 2, 2]]},
        {"objects": "[]x"},
        {"objects": {"boxes": [[1, 1, 2, 2]], "category": ["car"]}},
        {"objects": {"bbox": [[1, 1, 2, 2]], "category": ["car", "bus"]}},
        {"objects": [{"bbox": [1, 1, 2, 2], "category": ["car"]}]},
    ],
)
def test_labels_in_another_form_are_refused_by_name(tmp_path, columns):
    with pytest.raises(InputError, match=r"mine\.parquet.*`objects`"):
        opened(table(tmp_path / "mine.parquet", **columns))


def test_files_whose_split_columns_differ_do_not_become_one_split(tmp_path):
    table(tmp_path / "part-0.parquet", split="train")
    table(tmp_path / "part-1.parquet", split="test")
    with pytest.raises(InputError, match=r"part-1\.parquet.*test and train"):
        opened(tmp_path)


def test_damage_inside_a_table_names_the_file(tmp_path):
    data = table(file := tmp_path / "mine.parquet").read_bytes()
    file.write_bytes(data[:4] + b"\xff" * 40 + data[44:])
    with pytest.raises(InputError, match=r"mine\.parquet is not a whole"):
        outcomes(opened(file))


def test_a_phones_video_is_turned_upright(tmp_path):
    writer = cv2.VideoWriter(str(file := tmp_path / "a.mp4"), cv2.VideoWriter_fourcc(*"mp4v"), 25, (64, 48))
    writer.write(photo(size=(64, 48)))
    writer.release()
    data = bytearray(file.read_bytes())
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 20] = struct.pack(">5i", 0, 1 << 16, 0, -1 << 16, 0)
    file.write_bytes(data)
    (sample,) = outcomes(opened(file)).values()
    assert sample.image.shape == (64, 48, 3)
