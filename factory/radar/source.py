"""A folder of radar frames, read at their own depth, with the parts that are not sea marked."""

from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from factory.columns import Column
from factory.errors import InputError, Reject
from factory.imaging import COLOUR, decode_turned
from factory.radar.frame import CATEGORY_IDS, POLAR, SEA, Flags, Noise
from factory.radar.layout import looks_polar, observed
from factory.sample import Sample
from factory.settings.radar import RadarSource
from factory.sources.classes import SourceClass
from factory.sources.indexing import index_layout
from factory.sources.layout import Index, Parser
from factory.sources.reader import Decoder, Fetched, Reader, digest
from factory.storage import locate

MAX_PIXELS = 20_000_000  # restoring takes about 150 bytes for each
PULSE_DRIFT = 0.1  # by which the number of pulses may differ from a polar land mask's rows
CLASSES = tuple(SourceClass(int(kind), kind.name.lower(), kind != Noise.FAILED_RECEPTION) for kind in Noise)


def index_source(settings: RadarSource, role: str, *, labelled: bool) -> dict[str, Index]:
    land = None if settings.land is None else _read_land(settings.land)
    land_hash = land if land is None else digest(repr(land.shape).encode(), land.tobytes())
    decoder = RadarDecoder(settings.grid, settings.blanked, land_hash, land)
    indexes = index_layout(settings, role, labelled=False)
    return {
        split: replace(
            index,
            rows=_without(index, settings.land),
            parser=Parser(),
            classes=CLASSES,
            kinds=frozenset({"semantic", "boxes", "instances"}),
            decoder=decoder,
            columns=(Column(POLAR, pa.bool_(), "whether the frame's rows are pulses around the turn"),),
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
        polar = looks_polar(echo) if self.grid == "auto" else self.grid == "polar"
        sea = observed(echo, polar, self.blanked)
        if self.land is not None:
            sea &= ~_fitted(self.land, image.shape, polar)
        if not sea.any():
            raise Reject(
                "no_sea", "source.land and source.blanked leave none of it; land must be black at sea"
            )
        ids = reader.splits[fetched.item["split"]].published_ids
        facts = {POLAR: polar, SEA: sea, CATEGORY_IDS: {kind: ids[str(int(kind))] for kind in Noise}}
        return replace(sample, image=image, facts=facts)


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
        pixels = decode_turned(file.read(), keep_depth=True)[0]
    except Reject as reject:
        raise InputError(f"source.land: {file}: {reject.detail}") from None
    pixels = pixels.max(axis=2) if pixels.ndim == 3 else pixels
    land = pixels > pixels.max() / 8  # above a JPEG's ringing
    if land.all() or not land.any():
        raise InputError(f"source.land: {file} must be black at sea and light on land, but shows only one")
    return np.asarray(land)


def _without(index: Index, land: str | None) -> Any:
    """The land mask may lie among the frames."""
    if land is None or index.folder is None:
        return index.rows
    folder, mask = index.folder, str(locate(land))
    return (row for row in index.rows if str(folder / row.source_id) != mask)


def _fitted(land: Flags, shape: tuple[int, ...], polar: bool) -> Flags:
    height, width = shape
    if land.shape[1] != width or abs(land.shape[0] - height) > (PULSE_DRIFT * height if polar else 0):
        sizes = f"source.land is {land.shape[1]}x{land.shape[0]} but the frame is {width}x{height}"
        raise Reject("size_differs", f"{sizes}; draw the mask on one of the frames")
    return cv2.resize(land.view(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST_EXACT) > 0
