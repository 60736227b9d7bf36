"""From backscatter in any unit to 8 bits: decibels, stretched between two percentiles of the scene.

The stretch cancels every gain and the factor between amplitude and power, so all that has to be
known of the unit is whether it is linear.
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from factory.errors import InputError, Reject

PERCENTILES = (1, 99)
FILLS = (0, -99, -9999, -32768)  # what borders hold in files that declare no nodata
MOST_DECIBELS = 100
_BLOCK = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Levels:
    is_linear: bool
    low: float
    high: float

    @staticmethod
    def measure(values: NDArray[Any], unit: str, name: str) -> "Levels":
        """`values` are valid pixels from all over a scene, bands x N."""
        if not values.size:
            raise Reject("no_data", "it holds nothing but nodata")
        if (values == values[:, :1]).all():
            raise Reject("blank", "all of its pixels have one value")
        is_linear = _is_linear(values[0], unit, name)
        levels = _logarithmic(values, is_linear)
        levels = levels[np.isfinite(levels)]
        if not levels.size:
            raise Reject("no_data", "no pixel is positive in all of its bands; choose one with source.bands")
        low, high = np.percentile(levels, PERCENTILES).tolist()
        return Levels(is_linear, low, high if high > low else low + 1)

    def __call__(self, bands: NDArray[Any]) -> NDArray[np.uint8]:
        levels = np.nan_to_num(_logarithmic(bands, self.is_linear), nan=self.low).clip(self.low, self.high)
        return np.rint((levels - self.low) * (255 / (self.high - self.low))).astype(np.uint8)


def holds_data(bands: NDArray[Any]) -> NDArray[np.bool_]:
    """A lone zero is a dark pixel, and a block of them is a border."""
    filled = np.isin(bands, FILLS).any(axis=0).view(np.uint8)
    border = cv2.morphologyEx(filled, cv2.MORPH_OPEN, _BLOCK)
    return (border == 0) & (np.abs(bands) < 1e30).all(axis=0)  # which NaN is not


def _logarithmic(bands: NDArray[Any], is_linear: bool) -> NDArray[np.float32]:
    """The mean over polarisations, which also has less speckle than any one of them."""
    with np.errstate(all="ignore"):
        values = (np.abs(bands) if np.iscomplexobj(bands) else bands).astype(np.float32)
        return (np.log(values) if is_linear else values).mean(axis=0)


def _is_linear(values: NDArray[Any], unit: str, name: str) -> bool:
    if np.iscomplexobj(values):
        return True
    low, median, high = np.percentile(values, (1, 50, 99)).tolist()
    # Subtracting thermal noise leaves negative powers too, but only slightly negative ones.
    is_negative = low < -1 and high < -10 * low
    found = f"most values of {name} lie between {low:.3g} and {high:.3g}"
    if unit == "auto":
        # Backscatter has a long bright tail, which uncalibrated or rescaled decibels lack.
        may_be_decibels = values.dtype.kind == "f" and median > 0.3 and high < min(3 * median, MOST_DECIBELS)
        if may_be_decibels and not is_negative:
            raise InputError(
                f"source.unit: {found}, which does not tell their unit; set it to amplitude, power or db"
            )
        return not is_negative
    if unit != "db" and is_negative:
        raise InputError(
            f"source.unit: {found}, so they are no {unit}; set it to db, or pick files with source.include"
        )
    return unit != "db"
