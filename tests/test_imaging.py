import contextlib
import io
import struct
import zlib

import cv2
import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from factory.errors import Reject
from factory.imaging import decode_ids, decode_image, encode_png, to_gray
from tests.source_files import encoded, photo, stripes


def reason(decode, data):
    with pytest.raises(Reject) as caught:
        decode(data)
    return caught.value.reason


@pytest.mark.parametrize(
    ("format", "mode"),
    [
        *(("JPEG", mode) for mode in ("RGB", "L", "CMYK")),
        *(("PNG", mode) for mode in ("RGB", "L", "P", "RGBA", "LA", "1")),
        *(("TIFF", mode) for mode in ("RGB", "L", "CMYK", "RGBA")),
        ("BMP", "RGB"),
        ("WEBP", "RGB"),
    ],
)
def test_every_colour_mode_agrees_with_pillow(format, mode):
    data = encoded(Image.fromarray(photo(size=(37, 21))).convert(mode), format)
    expected = np.array(Image.open(io.BytesIO(data)).convert("L" if mode in ("L", "LA", "1") else "RGB"))
    image = decode_image(data)
    assert (image.dtype, image.shape) == (np.uint8, expected.shape)
    assert np.abs(image.astype(int) - expected).max() <= (2 if format == "JPEG" else 0)
    assert image.flags.writeable and image.flags.c_contiguous


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_agrees_with_pillow(format, orientation):
    data = encoded(photo(), format, orientation)
    expected = np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
    assert expected.shape[:2] == ((40, 24) if orientation > 4 else (24, 40))
    np.testing.assert_allclose(decode_image(data).astype(int), expected, atol=2)


@pytest.mark.parametrize(
    ("format", "dtype"), [("PNG", "<u2"), ("TIFF", "<u2"), ("TIFF", ">u2"), ("TIFF", "i4"), ("TIFF", "f4")]
)
def test_deep_frames_keep_their_contrast_despite_a_dead_and_a_hot_pixel(format, dtype):
    counts = np.tile(np.linspace(7000, 7255, 256), (32, 1)).astype(dtype)
    counts[0, :2] = 0, 65535
    np.testing.assert_allclose(decode_image(encoded(counts, format))[1], np.arange(256), atol=1)


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".ppm", ".jp2"])
def test_16_bit_colour_keeps_its_low_byte(suffix):
    image = np.tile(photo(), (3, 3, 1))  # JPEG 2000 halves it five times
    lossless = [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000] * (suffix == ".jp2")
    for pixels in (image.astype(np.uint16) + 512, image):
        data = cv2.imencode(suffix, pixels[..., ::-1], lossless)[1].tobytes()
        np.testing.assert_allclose(decode_image(data).astype(int), image, atol=1)


def test_nan_stays_out_of_the_stretch():
    values = np.tile(np.linspace(0, 1, 256, dtype=np.float32), (32, 1))
    values[:8] = np.nan
    image = decode_image(encoded(values, "TIFF"))
    assert not image[:8].any()
    np.testing.assert_allclose(image[8], np.arange(256), atol=1)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "BMP", "WEBP"])
def test_a_truncated_file_is_rejected(format):
    data = encoded(photo(size=(64, 64)), format)
    assert {reason(decode_image, data[: len(data) * tenths // 10]) for tenths in (0, 1, 5, 9)} == {
        "unreadable"
    }


def test_a_jpeg_needs_its_end_but_anything_may_follow_that():
    data = encoded(photo(size=(64, 64)), "JPEG", comment=b"as a thumbnail ends: \xff\xd9")
    assert reason(decode_image, data[: len(data) // 2] + bytes(len(data))) == "unreadable"
    assert np.array_equal(decode_image(data + b"a video \xff\xda\0\0"), decode_image(data))


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize(
    ("dtype", "nodata"),
    [("float32", -9999), ("float32", np.finfo("f4").min), ("uint16", 0), ("int16", -32768)],
)
def test_a_geotiffs_nodata_stays_out_of_the_stretch(tmp_path, dtype, nodata):
    values = np.tile(np.arange(7000, 7256, dtype=dtype), (32, 1))
    values[:8] = nodata
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 256, 32, 1, dtype=dtype, nodata=nodata) as file:
        file.write(values, 1)
    image = decode_image((tmp_path / "a.tif").read_bytes())
    assert not image[:8].any()
    np.testing.assert_allclose(image[8], np.arange(256), atol=1)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [9_000, 12_000, 100_000])
def test_a_huge_image_is_rejected_by_its_header(side):
    data = encoded(photo())
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    forged = data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]
    assert reason(decode_image, forged) == "too_large"


@pytest.mark.filterwarnings("ignore")
@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.sampled_from(["JPEG", "PNG", "TIFF"]), st.integers(0, 700), st.integers(0, 255))
def test_a_damaged_file_gives_an_image_or_a_reject(format, position, value):
    data = bytearray(encoded(photo(), format, orientation=6))
    data[position] = value
    with contextlib.suppress(Reject):
        assert decode_image(bytes(data)).dtype == np.uint8


def test_ids_come_from_indices_levels_or_equal_channels():
    ids = stripes(1, 2, 255)
    palette = Image.fromarray(ids)
    palette.putpalette(photo(size=(256, 1)).tobytes())
    for form in (ids, palette, np.dstack([ids] * 3), ids.astype(np.uint16)):
        np.testing.assert_array_equal(decode_ids(encoded(form)), ids)
    assert decode_ids(encoded(stripes(300, dtype=np.uint16))).max() == 300
    assert decode_ids(encoded(ids > 0)).max() == 1
    assert reason(decode_ids, encoded(photo())) == "colour_mask"
    assert reason(decode_ids, encoded(stripes(0.5, dtype=np.float32), "TIFF")) == "unknown_mask_id"


@pytest.mark.parametrize("is_bare", [False, True])
@pytest.mark.parametrize("depth", [np.uint8(1), np.uint16(251)])
@pytest.mark.parametrize("view", [np.s_[:], np.s_[..., 0], np.s_[::-1, ::2, 1], np.s_[:1], np.s_[:, :1]])
def test_libpng_and_pillow_read_our_pngs_exactly(view, depth, is_bare, monkeypatch):
    if is_bare:
        monkeypatch.setattr("factory.imaging._HAS_ISAL", False)
    file = encode_png(pixels := (photo() * depth)[view])
    read = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(read[..., ::-1] if read.ndim == 3 else read, pixels, strict=True)
    Image.open(io.BytesIO(file)).verify()
    if pixels.ndim == 2 or depth == 1:  # Pillow has no deep colour
        np.testing.assert_array_equal(np.array(Image.open(io.BytesIO(file))), pixels)


def test_ids_too_wide_for_a_png_are_not_clipped():
    with pytest.raises(TypeError):
        encode_png(stripes(70_000, dtype=np.int32))


def test_gray_agrees_with_pillow():
    expected = np.array(Image.fromarray(photo()).convert("L"))
    np.testing.assert_allclose(to_gray(photo()).astype(int), expected, atol=1)
    assert to_gray(expected) is expected


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("layout", [{"photometric": "rgb", "interleave": "band"}, {}])
def test_deep_bands_that_would_be_misread_are_rejected_with_a_remedy(tmp_path, layout):
    bands = np.random.default_rng(0).integers(4000, size=(3, 32, 32), dtype=np.uint16)
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 32, 32, 3, dtype="uint16", **layout) as file:
        file.write(bands)
    with pytest.raises(Reject, match="interleaved by pixel"):
        decode_image((tmp_path / "a.tif").read_bytes())
