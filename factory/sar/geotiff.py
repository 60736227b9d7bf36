"""A colour GeoTIFF of a whole scene, written and checked one row of a release at a time."""

import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import msgspec
import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.windows import Window

from factory.errors import FactoryError, Reject
from factory.imaging import decode_image, to_rgb
from factory.release.shards import Row
from factory.sar.georeference import Georeference
from factory.sar.scenes import GDAL, Scene
from factory.sar.tiling import GEO, TILE, VALID, Tile
from factory.settings.sar import MARGIN
from factory.storage import Location, locate

# Tiles fill whole blocks, so none is packed twice.
_BLOCKS = {"tiled": True, "blockxsize": MARGIN, "blockysize": MARGIN, "bigtiff": "if_safer"}
_PIXELS = {
    "count": 3,
    "dtype": "uint8",
    "photometric": "rgb",
    "compress": "deflate",
    "zlevel": 1,
    "predictor": 2,
}
_ENVIRONMENT = GDAL | {"GDAL_CACHEMAX": 64 << 20, "GDAL_TIFF_INTERNAL_MASK": True}


@contextmanager
def writing(file: Location, first: Row) -> Iterator[Callable[[Row], None]]:
    """Its mask marks as invalid whatever no row covers."""
    tile = Tile(**first[TILE])
    layout = {
        "width": tile.scene_width,
        "height": tile.scene_height,
        **_BLOCKS,
        **_PIXELS,
        **_placement(first),
    }

    written: list[tuple[Window, int]] = []

    def write(row: Row) -> None:
        window, colours, mask = _content(row)
        written.append((window, _checksum(colours, mask > 0)))
        with rasterio.Env(**_ENVIRONMENT):
            mosaic.write(colours, window=window)
            mosaic.write_mask(mask, window=window)

    with tempfile.TemporaryDirectory() as folder:
        draft = locate(folder) / "mosaic.tif"
        with closing(rasterio.open(str(draft), "w", "GTiff", **layout)) as mosaic:
            yield write
        if not _reads_back(draft, written):
            raise FactoryError(
                f"{file} came out incomplete in {folder}; free some space there, or set TMPDIR"
            )
        draft.copy_to(file)


def _reads_back(draft: Location, written: list[tuple[Window, int]]) -> bool:
    """GDAL writes the last blocks on closing, and rasterio raises nothing if that fails."""
    with suppress(Reject), closing(Scene(draft)) as scene:
        return all(_stored_checksum(scene, window) == checksum for window, checksum in written)
    return False


def _stored_checksum(scene: Scene, window: Window) -> int:
    colours, valid = scene.read(window.toslices(), (1, 2, 3))
    return _checksum(colours, valid[0])


def _checksum(colours: NDArray[np.uint8], valid: NDArray[np.bool_]) -> int:
    return zlib.crc32(colours.tobytes(), zlib.crc32(valid.tobytes()))


@contextmanager
def comparing(file: Location, first: Row) -> Iterator[Callable[[Row], bool]]:
    """Tells whether the file's pixels differ from a row."""

    def differs(row: Row) -> bool:
        window, colours, mask = _content(row)
        try:
            return _stored_checksum(scene, window) != _checksum(colours, mask > 0)
        except Reject, IndexError:
            return True

    try:
        scene = Scene(file)
    except Reject:
        yield lambda row: True
        return
    with closing(scene):
        yield differs


def _content(row: Row) -> tuple[Window, NDArray[np.uint8], NDArray[np.uint8]]:
    tile, image = Tile(**row[TILE]), decode_image(row["image"]["bytes"])
    colours = to_rgb(image).transpose(2, 0, 1)
    mask = decode_image(row[VALID]["bytes"]) if row[VALID] else np.full(image.shape[:2], 255, np.uint8)
    return Window.from_slices(*tile.in_scene), colours, mask


def _georeference(row: Row) -> Georeference | None:
    """The scene's, from a tile's."""
    geo = msgspec.convert(row[GEO], Georeference | None)
    return geo and geo.moved((1, 1), (row[TILE]["left"], row[TILE]["top"]))


def _placement(row: Row) -> dict[str, Any]:
    if (geo := _georeference(row)) is None:
        return {}
    if geo.transform:
        return {"crs": geo.crs, "transform": rasterio.Affine(*geo.transform)}
    return {"crs": geo.crs or CRS(), "gcps": [GroundControlPoint(**vars(point)) for point in geo.gcps]}
