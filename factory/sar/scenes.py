"""Reading a scene by window, from any store."""

import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.transform import RPCTransformer
from rasterio.windows import Window

from factory.errors import Reject
from factory.sar.georeference import ControlPoint, Georeference
from factory.sources.fetching import gone
from factory.storage import Location

# By a file's first bytes. No other driver gets a try, since some follow links to further files and hosts.
DRIVERS = {b"II": "GTiff", b"MM": "GTiff", b"\x89P": "PNG", b"\xff\xd8": "JPEG"}
# The cache holds a row of tiles of a wide scene in strips. By default it grows to 5% of the memory.
GDAL = {"GDAL_CACHEMAX": 384 << 20, "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE"}
PATCH, PATCHES = 64, 16  # a scene's levels come from a grid of this many patches a side
RPC_GRID = 11
READ_BYTES = 1 << 20
TIFF = (".tif", ".tiff")
Area = tuple[slice, slice]  # rows and columns

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


class Scene:
    """A damaged file raises Reject, and a failing store its own error."""

    def __init__(self, file: Location) -> None:
        self.file = file
        self._failures: list[Exception] = []
        try:
            with file.open() as stream:
                driver = DRIVERS.get(stream.read(2))
        except FileNotFoundError:
            raise gone(file) from None
        if driver is None:
            raise Reject("unreadable", "it is no TIFF, PNG or JPEG")
        with self._reading():
            opener = self._open_remote if file.is_remote else None
            self._data = rasterio.open(file.name if opener else str(file), driver=driver, opener=opener)
        self.size: tuple[int, int] = self._data.width, self._data.height
        self.nodata: float | None = self._data.nodata

    def close(self) -> None:
        self._data.close()

    @property
    def is_turned(self) -> bool:
        """By an EXIF tag, which only the ordinary decoder applies."""
        return self._data.tags().get("EXIF_Orientation", "1") != "1"

    def georeference(self) -> Georeference | None:
        data = self._data
        points, their_crs = data.gcps
        transform = None if data.transform.is_identity else tuple(data.transform)[:6]
        if transform is None and not points and data.rpcs:
            points, their_crs = self._points_from_rpcs(), CRS.from_epsg(4326)
        if transform is None and not points:
            return None
        crs = data.crs if transform else their_crs
        gcps = () if transform else tuple(ControlPoint(p.col, p.row, p.x, p.y, p.z or 0.0) for p in points)
        return Georeference(crs.to_wkt() if crs else None, transform, gcps)

    def _points_from_rpcs(self) -> list[GroundControlPoint]:
        """A grid at the scene's mean height. Unlike the polynomials, points can follow a flip or a resize."""
        rpcs = self._data.rpcs
        columns, rows = (
            each.ravel() for each in np.meshgrid(*(np.linspace(0, n, RPC_GRID) for n in self.size))
        )
        with RPCTransformer(rpcs, RPC_PIXEL_ERROR_THRESHOLD=0.001) as model:
            xs, ys = model.xy(rows, columns, zs=rpcs.height_off, offset="ul")
        points = np.transpose([rows, columns, xs, ys]).tolist()
        return [GroundControlPoint(*point, rpcs.height_off) for point in points if np.isfinite(point).all()]

    def band_names(self) -> dict[int, str]:
        """Each band's description, or else its colour. An alpha band is left out."""
        bands = zip(self._data.indexes, self._data.descriptions, self._data.colorinterp, strict=True)
        return {band: text or colour.name for band, text, colour in bands if colour != ColorInterp.alpha}

    @property
    def is_rgb(self) -> bool:
        return [colour.name for colour in self._data.colorinterp[:3]] == ["red", "green", "blue"]

    def unit(self, band: int) -> str:
        return (self._data.units[band - 1] or "").lower()

    def read(self, window: Area, bands: Sequence[int]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """What the values stand for, bands x H x W, and which of them are finite and not declared nodata."""
        data, area = self._data, Window.from_slices(*window)
        with self._reading():
            values = data.read(bands, window=area)
            values = np.abs(values) if np.iscomplexobj(values) else values
            valid = np.abs(values) < 1e30 if values.dtype.kind == "f" else np.ones(values.shape, bool)
            if MaskFlags.all_valid not in data.mask_flag_enums[bands[0] - 1]:
                valid &= data.read_masks(bands, window=area) > 0
        if data.colorinterp[bands[0] - 1] == ColorInterp.palette:
            palette = np.array(list(data.colormap(bands[0]).values()), np.uint8)[:, :3]
            return np.moveaxis(palette[values[0]], 2, 0), valid.repeat(3, axis=0)
        scales, offsets = (
            np.array(each, np.float32)[np.subtract(bands, 1), None, None]
            for each in (data.scales, data.offsets)
        )
        if values.dtype != np.uint8 and ((scales != 1).any() or offsets.any()):
            values = np.where(values == 0, np.float32(0), values * scales + offsets)  # a border stays one
        return values, valid

    def survey(self, bands: Sequence[int]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Like `read`, for a grid of patches from edge to edge, put side by side."""
        for count in (PATCHES, 4 * PATCHES):  # the data may be a sliver between the first patches
            columns, rows = (_patches(length, count) for length in self.size)
            found = [[self.read((y, x), bands) for x in columns] for y in rows]
            values, valid = (np.block([[patch[part] for patch in row] for row in found]) for part in (0, 1))
            if values[valid].any():
                break
        return values, valid

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with rasterio.Env(**GDAL):
                yield
        except RasterioError as error:
            if not self._failures:
                raise Reject(
                    "unreadable", f"it is damaged or cut short ({error.__cause__ or error})"
                ) from None
        if self._failures:
            raise self._failures[0]

    def _open_remote(self, name: str, mode: str = "rb") -> BinaryIO:
        """GDAL also asks for the files beside it, such as a world file."""
        if not name.startswith(self.file.name.rpartition(".")[0]):
            raise FileNotFoundError(name)
        try:
            return io.BufferedReader(_Watched((self.file.parent / name).open(), self._failures), READ_BYTES)
        except FileNotFoundError:
            raise
        except Exception as error:
            self._failures.append(error)
            raise FileNotFoundError(name) from error


def _patches(length: int, count: int) -> list[slice]:
    if length <= PATCH * count:
        return [slice(0, length)]
    return [
        slice(start, start + PATCH) for start in np.linspace(0, length - PATCH, count, dtype=int).tolist()
    ]


class _Watched(io.RawIOBase):
    """Keeps a store's errors, which cannot pass through GDAL."""

    def __init__(self, stream: BinaryIO, failures: list[Exception]) -> None:
        self._stream, self._failures = stream, failures

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._stream.read(len(buffer))
        except Exception as error:
            self._failures.append(error)
            return 0
        buffer[: len(data)] = data
        return len(data)


class _Kept(threading.local):
    is_keeping = False
    scene: Scene | None = None

    def drop(self) -> None:
        if self.scene:
            self.scene.close()
        self.scene = None


_kept = _Kept()


@contextmanager
def opened(file: Location) -> Iterator[Scene]:
    if _kept.scene is None or str(_kept.scene.file) != str(file):
        _kept.drop()
        _kept.scene = Scene(file)
    try:
        yield _kept.scene
    finally:
        if not _kept.is_keeping:
            _kept.drop()


@contextmanager
def keeping_open() -> Iterator[None]:
    """Neighbouring tiles share strips, which would be fetched and unpacked again for each."""
    _kept.is_keeping = True
    try:
        yield
    finally:
        _kept.is_keeping = False
        _kept.drop()
