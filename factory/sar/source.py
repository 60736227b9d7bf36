"""SAR scenes and chips in any layout, with one item per tile."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from factory.columns import IMAGE, Column
from factory.errors import Reject
from factory.imaging import to_gray
from factory.labels.geometry import clip_box, crop
from factory.labels.model import Instance, Labels
from factory.sample import Sample
from factory.sar.backscatter import Reading, plan_reading
from factory.sar.georeference import Georeference
from factory.sar.scenes import TIFF, keeping_open, opened
from factory.sar.tiling import GEO, SURROUNDINGS, TILE, VALID, Tile, tiles_of
from factory.seeds import digest
from factory.settings.data import MIN_SIDE
from factory.settings.sar import SarSource
from factory.sources.fetching import Files, Item
from factory.sources.indexing import index_layout
from factory.sources.layout import Index, Listed
from factory.sources.listing import is_included, list_files
from factory.sources.reader import Decoder, Fetched, Reader

SLIVER = 0.25  # of an object's box
LEAST_BYTES_PER_PIXEL = 1 / 8  # speckle does not compress further
WORLD_FILES = (".pgw", ".pngw", ".jgw", ".jpgw", ".jpegw", ".wld", ".aux.xml")

_SIZES = ("scene_width", "scene_height", "left", "top", "width", "height")
_POINT = pa.struct([(name, pa.float64()) for name in ("col", "row", "x", "y", "z")])
COLUMNS = (
    Column(
        TILE,
        pa.struct([("scene", pa.string()), *((name, pa.int32()) for name in _SIZES)]),
        "the scene, and the window of it that the row was made from",
    ),
    Column(
        GEO,
        pa.struct([("crs", pa.string()), ("transform", pa.list_(pa.float64())), ("gcps", pa.list_(_POINT))]),
        "the CRS as WKT, and the row's own affine transform (in rasterio's order) or control points",
    ),
    Column(VALID, IMAGE, "a PNG that is 0 where the scene has no data; null if it has data everywhere"),
)


class _Place(msgspec.Struct):
    tile: Tile
    reading: Reading
    header: str  # a digest of what a file beside the scene may change, so that the item's stamp covers it


class _Window(msgspec.Struct):
    """A tile's surroundings, as they are fetched and hashed."""

    tile: Tile
    geo: Georeference | None
    gray: bytes
    valid: bytes


def index_source(settings: SarSource, role: str, *, labelled: bool) -> dict[str, Index]:
    indexes = index_layout(settings, role, labelled=labelled)
    return {split: _tiled(index, settings) for split, index in indexes.items()}


def _tiled(index: Index, settings: SarSource) -> Index:
    index = replace(index, decoder=ChipDecoder(settings.unit), columns=COLUMNS, kinds=index.kinds | {"tiles"})
    if not isinstance(files := index.fetcher, Files):
        return index
    rows = [row for row in index.rows if is_included(row.source_id, settings.include)]
    # One file in a home folder is no reason to walk all of that.
    beside = list_files(files.images, nested=len(rows) > 1 or any("/" in row.source_id for row in rows))
    placed = {_stem(path) for path in beside if path.lower().endswith(WORLD_FILES)}
    return replace(
        index,
        fetcher=TileFetcher(files.images, files.masks),
        rows=chain.from_iterable(files.images.each(partial(_items, files, settings, placed), rows)),
        is_sorted=False,
        decoder=TileDecoder(settings.unit),
    )


def _items(files: Files, settings: SarSource, placed: set[str], row: Listed) -> list[Listed]:
    """Pictures too small for two tiles stay unopened, as there may be millions, unless they are `placed`."""
    if row.problem or row.image is None:
        return [row]
    name, small = row.source_id.lower(), row.image.size < LEAST_BYTES_PER_PIXEL * settings.tile**2
    if not name.endswith(TIFF if small and _stem(name) not in placed else (*TIFF, ".png", ".jpg", ".jpeg")):
        return [row]
    try:
        with opened(files.images / row.source_id) as scene:
            if scene.is_turned or min(scene.size) < MIN_SIDE:
                return [row]
            reading, header = plan_reading(scene, settings), digest(scene.georeference(), scene.nodata)
            tiles = tiles_of(row.source_id, *scene.size, settings.tile)
    except Reject as reject:
        return [row._replace(problem=reject)]
    return [
        row._replace(
            source_id=tile.name,
            image=row.image._replace(size=2 * tile.width * tile.height),  # by which shards are planned
            place=msgspec.json.encode(_Place(tile, reading, header)).decode(),
        )
        for tile in tiles
    ]


def _stem(path: str) -> str:
    return path.lower().removesuffix(".aux.xml").rpartition(".")[0]


@dataclass(frozen=True)
class TileFetcher(Files):
    """Fetches a tile's window, and the whole file of an item that has no place."""

    def fetch(self, item: Item) -> tuple[bytes, bytes]:
        if not item["place"]:
            return super().fetch(item)
        place = msgspec.json.decode(item["place"], type=_Place)
        tile = place.tile
        with opened(self.images / tile.scene) as scene:
            gray, valid = place.reading(*scene.read(tile.surroundings, place.reading.bands))
            geo = scene.georeference()
        if not valid[tile.in_surroundings].any():
            raise Reject("no_data", "it holds nothing but nodata")
        window = _Window(tile, geo and geo.moved((1, 1), (-tile.left, -tile.top)), *map(bytes, (gray, valid)))
        return msgspec.msgpack.encode(window), self.mask_of(item)

    def each[Result](self, fetch: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        if not any(item["place"] for item in items):
            yield from super().each(fetch, items)
            return
        with keeping_open():
            yield from map(fetch, items)


@dataclass(frozen=True)
class ChipDecoder(Decoder):
    """An ordinary image is a scene of one tile."""

    unit: str

    def decode(self, fetched: Fetched, reader: Reader) -> Sample:
        sample = reader.decode_image(fetched, keep_depth=True)
        height, width = sample.image.shape[:2]
        facts: dict[str, object] = {TILE: Tile.whole(sample.source_id, width, height)}
        if sample.image.dtype == np.uint8:
            return replace(sample, image=to_gray(sample.image), facts=facts)
        bands = np.atleast_3d(sample.image).transpose(2, 0, 1)
        finite = np.isfinite(bands)
        reading = Reading.measure(range(1, len(bands) + 1), bands, finite, self.unit, sample.source_id)
        return _placed(replace(sample, facts=facts), *reading(bands, finite))


class TileDecoder(ChipDecoder):
    def decode(self, fetched: Fetched, reader: Reader) -> Sample:
        if not fetched.item["place"]:
            return super().decode(fetched, reader)
        window = msgspec.msgpack.decode(fetched.image, type=_Window)
        tile, notes = window.tile, Counter[str]()
        labels, scene = reader.labels(fetched, (tile.scene_width, tile.scene_height), 1, notes)
        blank = np.broadcast_to(np.uint8(0), (tile.scene_height, tile.scene_width))
        whole = Sample(
            tile.name, blank, _with_slivers_as_crowds(labels, tile), scene, reader.names, dict(+notes)
        )
        sample = crop(whole, tile.left, tile.top, tile.width, tile.height)
        shape = [span.stop - span.start for span in tile.surroundings]
        gray, valid = np.frombuffer(window.gray, np.uint8), np.frombuffer(window.valid, bool)
        sample = replace(sample, facts={TILE: tile, GEO: window.geo})
        return _placed(sample, gray.reshape(shape), valid.reshape(shape))


def _with_slivers_as_crowds(labels: Labels, tile: Tile) -> Labels:
    """A detector should neither be asked to find the stub of a ship, nor be punished for it."""

    def marked(found: Instance) -> Instance:
        x, y, width, height = found.bbox
        piece = clip_box((x - tile.left, y - tile.top, width, height), (tile.width, tile.height))
        is_sliver = piece and piece[2] * piece[3] < SLIVER * min(width * height, tile.width * tile.height)
        return replace(found, iscrowd=True) if is_sliver else found

    return replace(labels, objects=tuple(map(marked, labels.objects)))


def _placed(sample: Sample, surroundings: NDArray[np.uint8], valid: NDArray[np.bool_]) -> Sample:
    core = sample.facts[TILE].in_surroundings
    facts = {
        **sample.facts,
        SURROUNDINGS: surroundings,
        VALID: None if valid[core].all() else valid[core].copy(),
    }
    return replace(sample, image=surroundings[core] * valid[core], facts=facts)
