"""How a scene's pixels become gray levels. It is settled once per scene, so that all its tiles agree."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from factory.errors import InputError, Reject
from factory.imaging import to_gray
from factory.sar.levels import Levels
from factory.sar.nodata import find_fills, outside_fills
from factory.sar.scenes import Scene
from factory.settings.sar import SarSource

NEUTRAL = 128  # what a translator sees in place of nodata, since black would draw a shore along it
_POLARISATION = re.compile(r"(?<![a-z])[hv]{2}(?![a-z])", re.I)


@dataclass(frozen=True)
class Reading:
    """Eight bits have no `levels`, as they are stretched already."""

    bands: tuple[int, ...]
    fills: tuple[float, ...] = ()
    levels: Levels | None = None

    @staticmethod
    def measure(
        bands: Sequence[int], values: NDArray[Any], valid: NDArray[np.bool_], unit: str, name: str
    ) -> Reading:
        fills = find_fills(values, valid)
        if values.dtype == np.uint8:
            return Reading(tuple(bands), fills)
        data = values[:, valid.all(axis=0) & outside_fills(values, fills)]
        return Reading(tuple(bands), fills, Levels.measure(data, unit, name))

    def __call__(
        self, values: NDArray[Any], valid: NDArray[np.bool_]
    ) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
        """Gray levels, and which of them are data."""
        if self.levels:
            gray = self.levels(values)
        elif len(values) == 3:
            gray = to_gray(np.dstack(list(values)))
        else:
            gray = values.mean(axis=0, dtype=np.float32).astype(np.uint8)
        is_data = valid.all(axis=0) & outside_fills(values, self.fills)
        return np.where(is_data, gray, np.uint8(NEUTRAL)), is_data


def plan_reading(scene: Scene, settings: SarSource) -> Reading:
    bands = _bands(scene, settings.bands)
    values, valid = scene.survey(bands)
    if (values == values[:, :1, :1]).all():
        raise Reject("blank", "all of its pixels have one value")
    # In a picture without a place on the ground, black is calm water rather than a border.
    if values.dtype == np.uint8 and scene.georeference() is None:
        return Reading(bands)
    used = (valid & (values != 0)).any(axis=(1, 2))
    if values.dtype != np.uint8 and used.any():  # exports often carry a polarisation that was not acquired
        bands, values, valid = tuple(np.compress(used, bands).tolist()), values[used], valid[used]
    declares_db = settings.unit == "auto" and scene.unit(bands[0]) in ("db", "decibel", "decibels")
    return Reading.measure(bands, values, valid, "db" if declares_db else settings.unit, str(scene.file))


def _bands(scene: Scene, asked: tuple[int, ...] | None) -> tuple[int, ...]:
    names = scene.band_names()
    if asked:
        if not names.keys() >= set(asked):
            raise InputError(
                f"source.bands: {scene.file} has only the bands {list(names)}; choose among them"
            )
        return asked
    if polarisations := tuple(band for band, name in names.items() if _POLARISATION.search(name)):
        return polarisations
    if len(names) > 2 and list(names.values()) != ["red", "green", "blue"]:
        raise InputError(
            f"source.bands: {scene.file} has {len(names)} bands, and names none as a polarisation; "
            "list those that hold backscatter, such as [1, 2]"
        )
    return tuple(names)
