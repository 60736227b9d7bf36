"""One image with its labels and provenance."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from factory.labels.model import Labels


@dataclass(frozen=True, eq=False)
class Sample:
    """`image` is upright and 8-bit: height x width x 3 in RGB order, or height x width when gray.

    `labels` are what gets published. `scene` is everything that the source knows about the image,
    classes that the recipe filters out included, since an unlabelled person is still warm;
    `names` gives the class name of each id in `scene`. `notes` counts what reading it had to drop,
    repair or assume, by slug.
    """

    source_id: str
    image: NDArray[np.uint8]
    labels: Labels = field(default_factory=Labels)
    scene: Labels = field(default_factory=Labels)
    names: Mapping[int, str] = field(default_factory=dict)
    notes: Mapping[str, int] = field(default_factory=dict)
