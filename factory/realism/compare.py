"""FID, KID and the spectrum's distance, between sets of images."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from factory.errors import InputError
from factory.imaging import to_8_bits, to_gray
from factory.metrics.frechet import frechet_distance, moments
from factory.metrics.kid import kid
from factory.metrics.spectrum import Spectrum, mean_spectrum, middle, slope, spectrum_distance
from factory.realism.features import Extractor
from factory.sample import Sample
from factory.seeds import evenly

LARGEST_SIDE = 512  # of the square whose spectrum is taken


@dataclass(frozen=True, eq=False)
class Appearance:
    """What is kept of a set's images, so that each is read once."""

    features: Tensor
    middles: list[NDArray[np.uint8]]
    _spectra: dict[int, Spectrum] = field(default_factory=dict)  # by side

    @classmethod
    def of(cls, name: str, samples: Iterable[Sample], extract: Extractor) -> Appearance:
        middles = []

        def images() -> Iterator[NDArray[np.uint8]]:
            for image in (to_8_bits(sample.image) for sample in samples):
                middles.append(to_gray(middle(image, min(LARGEST_SIDE, *image.shape[:2]))).copy())
                yield image
            if len(middles) < 2:
                raise InputError(f"{name} has fewer than two usable images; `factory inspect` says why")

        return cls(extract(images()), middles)

    @property
    def side(self) -> int:
        return min(map(len, self.middles))

    def spectrum(self, side: int) -> Spectrum:
        if side not in self._spectra:
            self._spectra[side] = mean_spectrum(self.middles, side)
        return self._spectra[side]


def distances(made: Appearance, real: Appearance, side: int, count: int) -> dict[str, float]:
    """FID takes `count` images of each set, since it falls as sets grow."""
    halves = (moments([each.features[evenly(len(each.features), count)]]) for each in (made, real))
    spectrum = made.spectrum(side)
    return {
        "fid": frechet_distance(*halves),
        "kid": kid(made.features, real.features),
        "spectrum": spectrum_distance(spectrum, real.spectrum(side)),
        **dict(zip(("slope", "r2"), slope(spectrum), strict=True)),
    }


def common_measure(*sets: Appearance) -> tuple[int, int]:
    """The largest `side` and `count` that all of them allow."""
    return min(each.side for each in sets), min(len(each.features) for each in sets)
