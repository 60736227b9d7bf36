"""Registered SAR and optical images, matched by name."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from factory.errors import InputError
from factory.sample import Sample
from factory.sar.tiling import TILE, VALID
from factory.settings.pairing import REMEDY, partners


class Pairs:
    """Gives (SAR, optical) images of one size, both black where the SAR scene has no data.

    Like the frames that it is made of, it gives the next pair in place of an unreadable one.
    """

    def __init__(self, source: Sequence[Sample], target: Sequence[Sample]) -> None:
        self._source, self._target, self._names = source, target, _names(target)
        self._partners = partners(_names(source), self._names)

    def require_pixels(self, least: int) -> None:
        if not any(total >= least for total in accumulate(radar.size for radar, _ in self)):
            raise InputError(
                f"translator.paired: the fit would learn fewer than {least:,} pixels by heart, "
                f"and copy `target` into the release; add pairs, {REMEDY}"
            )

    def __iter__(self) -> Iterator[tuple[NDArray[np.uint8], NDArray[np.uint8]]]:
        return (self[index] for index in range(len(self)))

    def __len__(self) -> int:
        return len(self._source)

    def __getitem__(self, index: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        start = range(len(self))[index]
        for step in range(len(self)):
            radar = self._source[(start + step) % len(self)]
            partner = self._partners[radar.source_id]
            if (optical := self._target[partner]).source_id == self._names[partner]:
                return radar.image, _registered(radar, optical)
        raise InputError(f"translator.paired: no pair has two readable images; repair them, {REMEDY}")


def _registered(radar: Sample, optical: Sample) -> NDArray[np.uint8]:
    image, size = optical.image, radar.image.shape[:2]
    if (tile := radar.facts.get(TILE)) and not tile.is_whole:
        if size != (tile.height, tile.width):
            raise InputError(
                f"translator.paired: {tile.scene} is tiled; remove the `geometry` keys, {REMEDY}"
            )
        image, size = image[tile.in_scene], (tile.scene_height, tile.scene_width)
    if optical.image.shape[:2] != size:
        raise InputError(
            f"translator.paired: {radar.source_id} is {size[1]}x{size[0]} but {optical.source_id} is "
            f"{optical.image.shape[1]}x{optical.image.shape[0]}; resample both to one grid, {REMEDY}"
        )
    if (valid := radar.facts.get(VALID)) is not None:
        image = image.copy()
        image[~valid] = 0
    return image


def _names(frames: Sequence[Sample]) -> list[str]:
    """A source's frames know theirs without being read."""
    return frames.names() if hasattr(frames, "names") else [frame.source_id for frame in frames]
