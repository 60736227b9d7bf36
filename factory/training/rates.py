"""Schedules of the learning rate, as factors by step."""

import math
from collections.abc import Callable


def warm_cosine(steps: int) -> Callable[[int], float]:
    """Rises over the first tenth of the steps, and falls to 0 along half a cosine."""
    return lambda step: min(1, 10 * (step + 1) / steps) * (1 + math.cos(math.pi * step / steps)) / 2
