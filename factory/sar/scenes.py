"""Reading a scene by window, from any store."""

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from factory.errors import InputError, Reject
from factory.imaging import to_gray
from factory.sar.georeference import ControlPoint, Georeference
from factory.sar.levels import Levels, holds_data
from factory.sources.fetching import gone
from factory.storage import Location

# By a file's first bytes. No other driver gets a try, since some follow links to further files and hosts.
DRIVERS = {b"II": "GTiff", b"MM": "GTiff", b"\x89P": "PNG", b"\xff\xd8": "JPEG"}
# The cache holds a row of tiles of a wide scene in strips. By default it grows to 5% of the memory.
GDAL = {"GDAL_CACHEMAX": 384 << 20, "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE"}
PATCH, PATCHES = 64, 16  # a scene's levels come from a grid of this many patches a side
READ_BYTES = 1 << 20
_POLARISATION = re.compile(r"(?<![a-z])[hv]{2}(?![a-z])", re.I)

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

    def close(self) -> None:
        self._data.close()

    @property
    def is_picture(self) -> bool:
        """Whether it has a palette or an EXIF turn, which only the ordinary decoder applies."""
        turned = self._data.tags().get("EXIF_Orientation", "1") != "1"
        return turned or ColorInterp.palette in self._data.colorinterp

    def georeference(self) -> Georeference | None:
        data = self._data
        points, their_crs = data.gcps
        transform = None if data.transform.is_identity else tuple(data.transform)[:6]
        if transform is None and not points:
            return None
        crs = data.crs if transform else their_crs
        gcps = () if transform else tuple(ControlPoint(p.col, p.row, p.x, p.y, p.z or 0.0) for p in points)
        return Georeference(crs.to_wkt() if crs else None, transform, gcps)

    def bands(self, asked: tuple[int, ...] | None) -> tuple[int, ...]:
        data = self._data
        if asked:
            if max(asked) > data.count:
                raise InputError(f"source.bands: {self.file} has only {data.count}; they count from 1")
            return asked
        shown = [band for band in data.indexes if data.colorinterp[band - 1] != ColorInterp.alpha]
        if named := [band for band in shown if _POLARISATION.search(data.descriptions[band - 1] or "")]:
            return tuple(named)
        if len(shown) > (3 if ColorInterp.red in data.colorinterp or data.dtypes[0] == "uint8" else 2):
            raise InputError(
                f"source.bands: {self.file} has {len(shown)} bands, and names none as a polarisation; "
                "list those that hold backscatter, such as [1, 2]"
            )
        return tuple(shown)

    def levels(self, bands: tuple[int, ...], unit: str) -> Levels | None:
        """None for 8 bits, which are stretched already."""
        if self._data.dtypes[0] == "uint8":
            return None
        if unit == "auto" and (self._data.units[bands[0] - 1] or "").lower() in ("db", "decibel", "decibels"):
            unit = "db"
        values = self._survey(bands, PATCHES)
        if not values.size:  # the data may be a sliver between the patches
            values = self._survey(bands, PATCHES**2)
        return Levels.measure(values, unit, str(self.file))

    def read(
        self, window: tuple[slice, slice], bands: tuple[int, ...], levels: Levels | None
    ) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
        """Gray levels, and which of them are valid."""
        values, valid = self._values(window, bands)
        if levels:
            return levels(values), valid
        if len(bands) == 3:
            return to_gray(np.dstack(list(values))), valid
        return values.mean(axis=0, dtype=np.float32).astype(np.uint8), valid

    def stored(self, window: Window) -> tuple[NDArray[Any], NDArray[np.uint8]]:
        """All bands as they are, and the file's own mask."""
        with self._reading():
            return self._data.read(window=window), self._data.read_masks(1, window=window)

    def _survey(self, bands: tuple[int, ...], count: int) -> NDArray[Any]:
        def patches(length: int) -> list[slice]:
            if length <= PATCH * PATCHES:
                return [slice(0, length)]
            starts = np.linspace(0, length - PATCH, min(count, length // PATCH), dtype=int).tolist()
            return [slice(start, start + PATCH) for start in starts]

        found = (self._values((y, x), bands) for y in patches(self.size[1]) for x in patches(self.size[0]))
        return np.concatenate([values[:, valid] for values, valid in found], axis=1)

    def _values(
        self, window: tuple[slice, slice], bands: tuple[int, ...]
    ) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        data, area = self._data, Window.from_slices(*window)
        with self._reading():
            values = data.read(bands, window=area)
            # In a picture without a place on the ground, black is calm water rather than a border.
            is_placed = not data.transform.is_identity or data.gcps[0]
            valid = (
                holds_data(values) if is_placed or values.itemsize > 1 else np.ones(values.shape[1:], bool)
            )
            if MaskFlags.all_valid not in data.mask_flag_enums[bands[0] - 1]:
                valid &= data.read_masks(bands, window=area).all(axis=0)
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
