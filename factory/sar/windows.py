"""Training windows that have data everywhere, since a critic must not take a scene's border for ground."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from factory.imaging import to_rgb
from factory.sample import Sample
from factory.sar.pairs import Pairs
from factory.sar.tiling import VALID
from factory.seeds import evenly
from factory.training.windows import random_area

DRAWS = 20
MOST_BLACK = 0.05  # of an optical window, which has no mask, and may hold shadows

# An image with a channel axis, and where it has data, if not everywhere.
Frame = tuple[NDArray[np.uint8], NDArray[np.bool_] | None]


@dataclass(frozen=True)
class Windows:
    frame: Callable[[int], Frame]
    places: Sequence[int]  # of the frames that are drawn from

    @staticmethod
    def of_radar(source: Sequence[Sample]) -> Windows:
        return Windows(
            lambda at: (np.atleast_3d(source[at].image), source[at].facts.get(VALID)), range(len(source))
        )

    @staticmethod
    def of_optical(target: Sequence[Sample]) -> Windows:
        return Windows(lambda at: (to_rgb(target[at].image), None), range(len(target)))

    @staticmethod
    def of_pairs(pairs: Pairs) -> Windows:
        """The radar's channel, and then the three colours."""

        def stacked(at: int) -> Frame:
            radar, optical = pairs[at]
            return np.dstack([radar, to_rgb(optical)]), None

        return Windows(stacked, range(len(pairs)))

    def within(self, pixels: int) -> Windows:
        """From as many evenly spaced frames as have about this many."""
        height, width = self.frame(0)[0].shape[:2]
        return Windows(self.frame, evenly(len(self.places), pixels // (height * width) + 1))

    def draw(self, shape: Sequence[int], rng: np.random.Generator) -> NDArray[np.uint8]:
        """Of this height and width, or less if the frame is smaller."""
        tries = []
        for _ in range(DRAWS):
            image, valid = self.frame(self.places[int(rng.integers(len(self.places)))])
            window = image[area := random_area(image.shape, shape, rng)]
            black = 1 - window[::4, ::4, -3:].any(axis=2).mean() if window.shape[2] >= 3 else 0.0
            missing = 0.0 if valid is None else 1 - valid[area].mean()
            if black <= MOST_BLACK and not missing:
                return window
            tries.append((black + missing, window))
        return min(tries, key=itemgetter(0))[1]
