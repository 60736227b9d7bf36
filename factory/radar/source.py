"""A folder of radar frames, read at their own depth, with the parts that are not sea marked."""

import logging
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from factory.columns import Column
from factory.errors import InputError, Reject
from factory.imaging import COLOUR, decode_drawing, decode_turned
from factory.radar.frame import CATEGORY_IDS, CONFIDENCE, POLAR, PREVIOUS, SEA, Flags, Floats, Noise
from factory.radar.layout import looks_polar, observed, starts_at_antenna
from factory.sample import Sample
from factory.settings.radar import RadarSource
from factory.sources.classes import SourceClass
from factory.sources.fetching import Files, Item
from factory.sources.indexing import index_layout
from factory.sources.layout import Index, Listed, Parser
from factory.sources.listing import is_included
from factory.sources.reader import Decoder, Fetched, Reader, digest
from factory.storage import locate

log = logging.getLogger(__name__)

MAX_PIXELS = 20_000_000  # restoring takes about 150 bytes for each
PULSE_DRIFT = 0.1  # by which a land mask's rows may differ from a frame's, as the number of pulses varies
CLASSES = tuple(SourceClass(int(kind), kind.name.lower(), isthing=True) for kind in Noise)
COLUMNS = (
    Column(POLAR, pa.bool_(), "whether the frame's rows are pulses around the turn"),
    Column(CONFIDENCE, pa.float32(), "from 0 to 1, that it is no wave; `sea` preset only", per_object=True),
)


def index_source(settings: RadarSource, role: str, *, labelled: bool) -> dict[str, Index]:
    land = None if settings.land is None else _read_land(settings.land)
    land_hash = land if land is None else digest(repr(land.shape).encode(), land.tobytes())
    decoder = RadarDecoder(settings.grid, settings.blanked, land_hash, land)
    indexes = index_layout(settings, role, labelled=False)
    if land is None:  # nothing in the frames tells a coast from reception that fails in one place
        log.warning("All that is in view is taken for sea; land is removed too unless source.land masks it")
    return {
        split: replace(
            _with_previous(replace(index, rows=_without(index, settings.land)), settings.include),
            parser=Parser(),
            classes=CLASSES,
            kinds=frozenset({"semantic", "boxes", "instances"}),
            decoder=decoder,
            columns=COLUMNS,
        )
        for split, index in indexes.items()
    }


@dataclass(frozen=True, eq=False)
class RadarDecoder(Decoder):
    grid: str
    blanked: tuple[tuple[float, float], ...] | None
    land_hash: str | None
    land: Flags | None = field(repr=False)

    def decode(self, fetched: Fetched, reader: Reader) -> Sample:
        sample = reader.decode_image(fetched, keep_depth=True)
        image = _levels(sample.image)
        echo = image.astype(np.float32)
        land = np.zeros(echo.shape, bool) if self.land is None else _fitted(self.land, image.shape)
        polar = _is_polar(echo, land) if self.grid == "auto" else self.grid == "polar"
        sea = observed(echo, polar, self.blanked) & ~land
        if not sea.any():
            raise Reject(
                "no_sea", "source.land and source.blanked leave none of it; land must be black at sea"
            )
        ids = reader.splits[fetched.item["split"]].published_ids
        facts = {POLAR: polar, SEA: sea, CATEGORY_IDS: {kind: ids[str(int(kind))] for kind in Noise}}
        return replace(sample, image=image, facts=facts | {PREVIOUS: _previous(fetched.mask, image.shape)})


def _with_previous(index: Index, include: str | None) -> Index:
    """The file before each frame takes the place of its mask, so that its stamp and hash cover both."""
    if type(files := index.fetcher) is not Files:
        return index
    rows = sorted((row for row in index.rows if is_included(row.source_id, include)), key=_by_number)
    earlier = [None, *(row.image for row in rows)]
    rows = [row._replace(mask=before) for row, before in zip(rows, earlier, strict=False)]
    return replace(index, rows=rows, is_sorted=False, fetcher=_Turns(files.images, files.images))


def _by_number(row: Listed) -> str:
    """So that 10.png follows 9.png."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), row.source_id)


class _Turns(Files):
    def mask_of(self, item: Item) -> bytes:
        """A frame can do without the one before it."""
        with suppress(Reject):
            return super().mask_of(item)
        return b""


def _previous(data: bytes, shape: tuple[int, ...]) -> Floats | None:
    with suppress(Reject):
        if data and (levels := _levels(decode_turned(data, keep_depth=True)[0])).shape[1] == shape[1]:
            return np.asarray(cv2.resize(levels.astype(np.float32), shape[::-1]), np.float32)
    return None


def _is_polar(echo: Floats, land: Flags) -> bool:
    echo = np.where(land, np.median(echo[~land]), echo) if land.any() and not land.all() else echo
    polar = looks_polar(echo)
    if not polar and echo.shape[0] != echo.shape[1] and starts_at_antenna(echo.T):
        remedy = "transpose it, so that each row is a pulse, or else set source.grid=cartesian"
        raise Reject("pulses_in_columns", f"it looks polar, with range growing downwards; {remedy}")
    return polar


def _levels(image: NDArray[Any]) -> NDArray[Any]:
    """One channel of 8 or 16 bits, which holds exactly the file's values."""
    if image.shape[0] * image.shape[1] > MAX_PIXELS:
        raise Reject("too_large", f"a radar frame may have {MAX_PIXELS:,} pixels; cut its range")
    if image.ndim == 3:
        if np.ptp(image, axis=2).mean() > COLOUR:
            raise Reject("false_colour", "it is in colour; export the radar's echo levels in gray")
        image = np.ascontiguousarray(image[..., 1])
    if image.dtype in (np.uint8, np.uint16):
        return image
    if not ((image >= 0) & (image <= 65535) & (image == np.rint(image))).all():
        raise Reject("unknown_levels", "its levels are not whole numbers from 0 to 65535; save it in 16 bits")
    return image.astype(np.uint16)


def _read_land(path: str) -> Flags:
    if not (file := locate(path)).is_file():
        raise InputError(f"source.land: there is no file {file}")
    try:
        pixels = decode_drawing(file.read())
    except Reject as reject:
        raise InputError(f"source.land: {file}: {reject.detail}") from None
    shade = pixels / (pixels.max() or 1)
    land = shade > 0.5
    if land.all() or not land.any() or (np.abs(shade - 0.5) < 0.42).mean() > 0.05:
        raise InputError(f"source.land: {file} must show sea in plain black and land in one light colour")
    return np.asarray(land)


def _without(index: Index, land: str | None) -> Iterable[Listed]:
    """The land mask may lie among the frames."""
    if land is None or index.folder is None:
        return index.rows
    folder, mask = index.folder, str(locate(land))
    return (row for row in index.rows if str(folder / row.source_id) != mask)


def _fitted(land: Flags, shape: tuple[int, ...]) -> Flags:
    height, width = shape
    if abs(land.shape[0] * width / land.shape[1] - height) > PULSE_DRIFT * height:
        sizes = f"source.land is {land.shape[1]}x{land.shape[0]} but the frame is {width}x{height}"
        raise Reject("size_differs", f"{sizes}; give the mask the frames' shape")
    return cv2.resize(land.view(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST_EXACT) > 0
