"""What happens to a variant after it has been chosen, and the user's own code."""

from dataclasses import dataclass
from typing import Literal

from factory.settings.data import MIN_SIDE
from factory.settings.fields import key


@dataclass(frozen=True, kw_only=True)
class SensorSettings:
    size: tuple[int, int] | None = key(None, "The detector's `[width, height]`, to which images are scaled.")
    blur: float = key(0.0, "The lens's Gaussian blur, in the detector's pixels.", ge=0, le=50)
    noise: float = key(0.0, "The deviation of each pixel's noise, in 8-bit gray levels.", ge=0, le=255)
    stripes: float = key(0.0, "The deviation of each column's offset, in 8-bit gray levels.", ge=0, le=255)
    gain: Literal["none", "linear", "equalised"] = key(
        "none", "Automatic gain: stretch each frame to the full range, or also flatten its histogram."
    )
    bits: int = key(8, "8 or 16. With 16, full scale is 65535.")

    def __post_init__(self) -> None:
        if self.bits not in (8, 16):
            raise ValueError("`bits` is 8 or 16")
        if any(not MIN_SIDE <= side <= 8000 for side in self.size or ()):
            raise ValueError(f"each side of `size` must be from {MIN_SIDE} to 8000")


@dataclass(frozen=True, kw_only=True)
class PluginSettings:
    translator: str | None = key(
        None, "`FILE.py:NAME`: a function that paints in place of `translator`, or the model of `own`."
    )
    stages: tuple[str, ...] = key(
        (), "Functions, named likewise, which each kept variant goes through before `sensor`."
    )
