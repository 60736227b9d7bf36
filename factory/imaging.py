"""The one image decoder and encoder.

Pillow reads every header, so that limits hold before any pixel is decoded. It also decodes all but JPEG,
at which OpenCV is faster, and 16-bit colour, of which Pillow keeps only the high byte.
ISA-L compresses a PNG in under a third of OpenCV's time, to about the same size.
"""

import io
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from factory.errors import Reject

MAX_PIXELS = 64_000_000
# Deep images are stretched between these percentiles, so that a few dead pixels do not flatten them.
STRETCH_PERCENTILES = (0.1, 99.9)

COLOUR = 3.0  # the mean spread of a pixel's channels; gray saved as a colour JPEG stays below it

# For each EXIF orientation: (transpose, then mirror the rows, then mirror the columns) makes it upright.
TURNS = {
    1: (False, False, False),
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}

_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "PPM", "GIF", "JPEG2000")
_HAS_ISAL = find_spec("isal") is not None  # a bare GPU machine lacks it
_PNG_MARK = b"\x89PNG\r\n\x1a\n"
_PNG_FROM_LEFT = 1  # the filter that stores each byte less that of the pixel before it
_PNG_BIT_DEPTH = 24  # its offset in the file
_TIFF_MARKS, _BY_BAND = (b"II*\0", b"MM\0*", b"II+\0"), 2
_GDAL_NODATA = 42113  # a TIFF tag
_J2K_SIZES, _J2K_TOP_BIT = b"\xff\x4f\xff\x51", 42  # a marker, and an offset from it
_JPEG_END = b"\xff\xd9"
_AS_RGB = "save it as gray of at most 32 bits, or as RGB of at most 16, interleaved by pixel"
_DEEP_GRAY = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")


def decode_image(data: bytes) -> NDArray[np.uint8]:
    """Upright 8-bit pixels: height x width x 3 in RGB order, or height x width if the file is gray.

    Alpha is dropped. Deeper images are stretched linearly between `STRETCH_PERCENTILES`.
    """
    return decode_turned(data)[0]


def decode_turned(data: bytes, *, keep_depth: bool = False) -> tuple[NDArray[Any], int]:
    """The same, and the key of `TURNS` that made it upright."""
    with _opened(data) as image:
        orientation = _orientation(image)
        pixels = _colours(image, data)
        if pixels.dtype.kind == "f" or (pixels.dtype != np.uint8 and not keep_depth):
            pixels = _without_nodata(pixels, image)
    return turn_upright(pixels if keep_depth else to_8_bits(pixels), orientation), orientation


def decode_drawing(data: bytes) -> NDArray[Any]:
    """How strongly a mask is painted: its brightest channel, or a transparent layer's opacity."""
    with _opened(data) as image:
        orientation, opacity = _orientation(image), _opacity(image)
        pixels = _colours(image, data) if opacity is None else opacity
    return turn_upright(pixels.max(axis=2) if pixels.ndim == 3 else pixels, orientation)


def decode_ids(data: bytes, is_id: Callable[[int], bool] = lambda level: False) -> NDArray[np.integer[Any]]:
    """An upright map of ids, from palette indices, gray levels, or colours with three equal channels.

    GIF writers and PNG optimisers give a gray map a palette, and number its levels anew. So a palette
    of grays stands for its levels if `is_id` takes them all.
    """
    with _opened(data) as image:
        orientation = _orientation(image)
        is_indexed = image.mode == "1" or (image.mode == "P" and not _has_levels(image, is_id))
        ids = np.array(image, np.uint8) if is_indexed else _colours(image, data)
        if image.mode in ("LA", "RGBA") and not np.ptp(ids) and _opacity(image) is not None:
            raise Reject("colour_mask", "its shapes are only in its transparency; save it as a gray PNG")
    if ids.ndim == 3:
        if (ids[..., 1:] != ids[..., :1]).any():
            raise Reject("colour_mask", "it holds colours, not class ids; save it as a gray or palette PNG")
        ids = ids[..., 0]
    if ids.dtype.kind == "f":
        if not (np.isfinite(ids) & (ids == np.rint(ids))).all():
            raise Reject("unknown_mask_id", "it holds fractions, not class ids; save it as a gray PNG")
        ids = ids.astype(np.int64)
    return turn_upright(ids, orientation)


def is_lossy(data: bytes) -> bool:
    return data.startswith(b"\xff\xd8") or (data[8:12] == b"WEBP" and b"VP8L" not in data)


def turn_upright(pixels: NDArray[Any], orientation: int) -> NDArray[Any]:
    transpose, mirror_rows, mirror_columns = TURNS[orientation]
    if transpose:
        pixels = pixels.swapaxes(0, 1)
    return np.ascontiguousarray(pixels[:: -1 if mirror_rows else 1, :: -1 if mirror_columns else 1])


def encode_png(pixels: NDArray[np.uint8] | NDArray[np.uint16]) -> bytes:
    """A gray PNG of 8 or 16 bits, or an RGB one."""
    if pixels.dtype not in (np.uint8, np.uint16):  # OpenCV would clip them to 8 bits
        raise TypeError(f"a PNG holds uint8 or uint16, not {pixels.dtype}")
    if not _HAS_ISAL:
        ordered = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
        return cv2.imencode(".png", ordered)[1].tobytes()
    from isal import isal_zlib

    (height, width), colour_type = pixels.shape[:2], {(): 0, (3,): 2}[pixels.shape[2:]]
    lines = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).view(np.uint8).reshape(height, -1)
    step, filtered = lines.shape[1] // width, np.empty((height, 1 + lines.shape[1]), np.uint8)
    filtered[:, 0], filtered[:, 1 : 1 + step] = _PNG_FROM_LEFT, lines[:, :step]
    np.subtract(lines[:, step:], lines[:, :-step], out=filtered[:, 1 + step :])
    header = struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, colour_type)
    parts = [_PNG_MARK]
    for chunk in (b"IHDR" + header, b"IDAT" + isal_zlib.compress(filtered.data, 1), b"IEND"):
        parts += (len(chunk) - 4).to_bytes(4), chunk, isal_zlib.crc32(chunk).to_bytes(4)
    return b"".join(parts)


def encode_tiff(pixels: NDArray[np.floating[Any]]) -> bytes:
    """One channel of 32-bit floats, without loss."""
    options = [cv2.IMWRITE_TIFF_COMPRESSION, cv2.IMWRITE_TIFF_COMPRESSION_ADOBE_DEFLATE]
    return cv2.imencode(".tiff", pixels.astype(np.float32), options)[1].tobytes()


def to_8_bits(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    return pixels if pixels.dtype == np.uint8 else _stretch(pixels)


def white_level(highest: float) -> int:
    """Full scale in the fewest of the usual bit depths that hold this level."""
    return next(2**bits - 1 for bits in (8, 10, 12, 14, 16) if highest < 2**bits)


def is_colour(image: NDArray[np.uint8]) -> bool:
    return image.ndim == 3 and bool(np.ptp(image[::4, ::4], axis=2).mean() > COLOUR)


def to_gray(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Rec. 601 luma; a gray image is returned as it is."""
    return image if image.ndim == 2 else np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), np.uint8)


def to_rgb(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A read-only view with three channels."""
    return np.broadcast_to(np.atleast_3d(image), (*image.shape[:2], 3))


@contextmanager
def _opened(data: bytes) -> Iterator[ImageFile.ImageFile]:
    limit = f"the limit is {MAX_PIXELS:,} pixels; scale or tile it"
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Reject("too_large", f"it is {image.width}x{image.height}, and {limit}")
            yield image
    except (Reject, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise Reject("too_large", limit) from None
    except UnidentifiedImageError:
        if data.startswith(_TIFF_MARKS):
            raise Reject(
                "unreadable", f"it is a damaged TIFF, or its bands are no picture; {_AS_RGB}"
            ) from None
        raise Reject("unreadable", f"it is not an image in one of {', '.join(_FORMATS)}") from None
    except Exception as error:  # damaged files raise a dozen types, and no storage is involved here
        raise Reject("unreadable", f"it is damaged or cut short ({error})") from error


def _orientation(image: Image.Image) -> int:
    # Both libraries turn a TIFF themselves, and Pillow decodes a whole PNG in search of a missing tag.
    if "exif" not in image.info or image.format == "TIFF":
        return 1
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    return int(orientation) if orientation in TURNS else 1


def _colours(image: ImageFile.ImageFile, data: bytes) -> NDArray[Any]:
    """Gray or RGB pixels at the file's own depth."""
    is_jpeg = image.format in ("JPEG", "MPO")
    # The header has been read. Decoders paint the rest gray where a download stopped in a file of zeros.
    if is_jpeg and image.fp and data.rfind(_JPEG_END) < image.fp.tell():
        raise ValueError("its end is missing")
    if (is_jpeg and image.mode != "CMYK") or _is_deep_colour(image, data):
        if image.format == "TIFF" and image.getexif().get(ExifTags.Base.PlanarConfiguration) == _BY_BAND:
            # OpenCV mixes such bands up.
            raise Reject("unreadable", f"it holds deep colour band by band; {_AS_RGB}")
        channels = cv2.IMREAD_GRAYSCALE if image.mode == "L" else cv2.IMREAD_COLOR_RGB
        flags = channels | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
        if pixels is None:
            raise ValueError("its pixels cannot be decoded")
        return pixels
    if image.mode in _DEEP_GRAY:
        pixels = np.asarray(image)
        return pixels.astype(pixels.dtype.newbyteorder("="))
    image.info.pop("transparency", None)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return np.array(image if image.mode == mode else image.convert(mode))  # which would copy it


def _opacity(image: Image.Image) -> NDArray[np.uint8] | None:
    """None unless it varies."""
    if not image.has_transparency_data or image.mode in ("1", "L", *_DEEP_GRAY):
        return None
    opacity = np.asarray(image.convert("RGBA").getchannel("A"))
    return opacity if np.ptp(opacity) else None


def _has_levels(image: Image.Image, is_id: Callable[[int], bool]) -> bool:
    palette = np.array(image.getpalette(), int).reshape(-1, 3)
    if np.ptp(palette, axis=1).any() or not all(map(is_id, palette[:, 0].tolist())):
        return False
    return len(image.convert("L").getcolors() or ()) == len(image.getcolors() or ())


def _without_nodata(pixels: NDArray[Any], image: Image.Image) -> NDArray[Any]:
    """A GeoTIFF marks its gaps by a number such as -9999, which would flatten the stretch."""
    if image.format != "TIFF" or (nodata := image.getexif().get(_GDAL_NODATA)) is None:
        return pixels
    return np.where(pixels == float(nodata), np.float32("nan"), pixels)


def _is_deep_colour(image: ImageFile.ImageFile, data: bytes) -> bool:
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "TIFF":
        return bool(np.max(image.getexif().get(ExifTags.Base.BitsPerSample, 8)) > 8)
    if image.format == "PPM":  # Pillow passes the highest level to its decoder, unless that is 255
        return isinstance(given := image.tile[0].args, tuple) and given[-1] > 255
    if image.format == "JPEG2000":
        return 8 <= data[data.index(_J2K_SIZES) + _J2K_TOP_BIT] < 128  # OpenCV takes no signed levels
    return image.format == "PNG" and data[_PNG_BIT_DEPTH] > 8


def _stretch(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    """Pixels that are not finite stay out of the statistics and become 0."""
    finite = np.isfinite(pixels)
    if not finite.any():
        return np.zeros(pixels.shape, np.uint8)
    values = pixels[finite]
    low, high = (float(value) for value in np.percentile(values, STRETCH_PERCENTILES))
    if low == high:
        low, high = float(values.min()), float(values.max())
    scaled = pixels.astype(np.result_type(pixels, np.float32))
    scaled[~finite] = low
    scaled.clip(low, high, out=scaled)
    scaled -= low
    scaled *= 255 / (high - low or 1)
    return np.rint(scaled, out=scaled).astype(np.uint8)
