"""Optical GeoTIFFs as the `target`, whatever their depth, bands and interleaving."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from factory.errors import Reject
from factory.imaging import MAX_PIXELS, encode_png
from factory.sar.levels import PERCENTILES, stretched
from factory.sar.nodata import outside_fills
from factory.sar.scenes import TIFF, Scene, opened
from factory.settings.data import InputSettings
from factory.sources.fetching import Files, Item
from factory.sources.indexing import index_layout
from factory.sources.layout import Index
from factory.sources.listing import is_included

SURVEYED_FILES = 32
_RGB_NAMES = (
    ("red", "green", "blue"),
    ("b4", "b3", "b2"),
    ("b04", "b03", "b02"),
)  # the last are Sentinel-2's


def index_optical(settings: InputSettings, role: str) -> dict[str, Index]:
    indexes = index_layout(settings, role, labelled=False)
    for split, index in indexes.items():
        if isinstance(files := index.fetcher, Files):
            rows = [row for row in index.rows if is_included(row.source_id, settings.include)]
            tiffs = sorted(row.source_id for row in rows if not row.problem and _is_tiff(row.source_id))
            ranges = _ranges(files, tiffs[:: len(tiffs) // SURVEYED_FILES + 1])
            indexes[split] = replace(index, rows=rows, fetcher=OpticalFiles(files.images, ranges=ranges))
    return indexes


@dataclass(frozen=True)
class OpticalFiles(Files):
    """`ranges` stretch all files of a data type alike, so that a field has one colour in each of them."""

    ranges: Mapping[str, Sequence[float]] = field(default_factory=dict)

    def fetch(self, item: Item) -> tuple[bytes, bytes]:
        if not _is_tiff(item["source_id"]):
            return super().fetch(item)
        with opened(self.images / item["source_id"]) as scene:
            width, height = scene.size
            if width * height > MAX_PIXELS:
                raise Reject(
                    "too_large", f"it is {width}x{height}, and the limit is {MAX_PIXELS:,} pixels; tile it"
                )
            values, valid = scene.read((slice(0, height), slice(0, width)), _rgb_bands(scene))
        if values.dtype != np.uint8:
            if values.dtype.name not in self.ranges:
                raise Reject("odd_type", f"it holds {values.dtype}, unlike the others; save them all alike")
            values = np.stack([stretched(band, *self.ranges[values.dtype.name]) for band in values])
        return encode_png(np.dstack(list(values * valid.all(axis=0)))), b""


def _ranges(files: Files, names: Sequence[str]) -> dict[str, list[float]]:
    found: dict[str, list[np.ndarray]] = {}
    for name in names:
        with suppress(Reject), opened(files.images / name) as scene:
            values, valid = scene.survey(_rgb_bands(scene))
            if (data := values[:, valid.all(axis=0) & outside_fills(values, (0,))]).any():
                found.setdefault(values.dtype.name, []).append(data[:, ::7].ravel())
    return {kind: np.percentile(np.concatenate(each), PERCENTILES).tolist() for kind, each in found.items()}


def _rgb_bands(scene: Scene) -> list[int]:
    bands = list(scene.band_names())
    named = {name.lower(): band for band, name in scene.band_names().items()}
    for names in _RGB_NAMES:
        if named.keys() >= set(names):
            return [named[name] for name in names]
    # Four bands come as blue, green, red and infrared as often as with red first.
    if len(bands) not in (1, 3) and not scene.is_rgb:
        raise Reject(
            "unknown_bands",
            f"none of its {len(bands)} bands is named red; pick red, green and blue with gdal_translate -b",
        )
    return (bands * 3)[:3]


def _is_tiff(name: str) -> bool:
    return name.lower().endswith(TIFF)
