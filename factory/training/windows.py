"""Where a training window lies."""

from collections.abc import Sequence

import numpy as np


def random_area(shape: Sequence[int], window: Sequence[int], rng: np.random.Generator) -> tuple[slice, slice]:
    """Both start with a height and a width. Of a smaller image it takes all."""
    top, left = (int(rng.integers(max(shape[axis] - window[axis], 0) + 1)) for axis in (0, 1))
    return slice(top, top + window[0]), slice(left, left + window[1])
