"""From backscatter in any unit to 8 bits: decibels, stretched between two percentiles of the scene.

The stretch cancels every gain and the factor between amplitude and power, so those two need not be
told apart.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from factory.errors import InputError, Reject

PERCENTILES = (1, 99)
MOST_DECIBELS = 100
Form = Literal["db", "linear", "iq"]  # `iq` is complex values, with a band for each of their two parts


@dataclass(frozen=True)
class Levels:
    form: Form
    low: float
    high: float

    @staticmethod
    def measure(values: NDArray[Any], unit: str, name: str) -> Levels:
        """`values` are valid pixels from all over a scene, bands x N."""
        if not values.size:
            raise Reject("no_data", "it holds nothing but nodata")
        form = _form(values, unit, name)
        levels = _logarithmic(values, form)
        levels = levels[np.isfinite(levels)]
        if not levels.size:
            raise Reject("no_data", "no pixel is positive in all of its bands; choose one with source.bands")
        low, high = np.percentile(levels, PERCENTILES).tolist()
        return Levels(form, low, high)

    def __call__(self, bands: NDArray[Any]) -> NDArray[np.uint8]:
        return stretched(_logarithmic(bands, self.form), self.low, self.high)


def stretched(values: NDArray[Any], low: float, high: float) -> NDArray[np.uint8]:
    clipped = np.nan_to_num(values.astype(np.float32), copy=False, nan=low).clip(low, high)
    return np.rint((clipped - low) * (255 / (high - low or 1))).astype(np.uint8)


def _logarithmic(bands: NDArray[Any], form: Form) -> NDArray[np.float32]:
    """The mean over polarisations, which also has less speckle than any one of them."""
    with np.errstate(all="ignore"):
        values = bands.astype(np.float32)
        if form == "iq":
            values = np.hypot(values[::2], values[1::2])
        return np.asarray((values if form == "db" else np.log(values)).mean(axis=0), np.float32)


def _form(values: NDArray[Any], unit: str, name: str) -> Form:
    low, median, high = np.percentile(values[0], (1, 50, 99)).tolist()
    # Two polarisations rise and fall together, and the parts of a complex value do not.
    is_centred = abs(median) < 0.1 * high and -low > high / 2
    if is_centred and len(values) % 2 == 0 and abs(np.corrcoef(values[:2])[0, 1]) < 0.1:
        return "iq"
    # Subtracting thermal noise leaves negative powers too, but only slightly negative ones.
    is_negative = low < -1 and high < -10 * low
    found = f"most values of {name} lie between {low:.3g} and {high:.3g}"
    if unit == "auto":
        # Backscatter has a bright tail, which uncalibrated or rescaled decibels lack. Integers are
        # nearly always amplitudes, so they need less of one.
        tail = 3 if values.dtype.kind == "f" else 1.3
        if not is_negative and median > 0.3 and high < min(tail * median, MOST_DECIBELS):
            raise InputError(
                f"source.unit: {found}, which does not tell their unit; set it to amplitude, power or db"
            )
    elif unit != "db" and is_negative:
        raise InputError(
            f"source.unit: {found}, so they are no {unit}; set it to db, or pick files with source.include"
        )
    return "db" if unit == "db" or is_negative else "linear"
