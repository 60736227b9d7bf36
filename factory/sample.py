"""One image with its labels and provenance."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from factory.labels.model import Labels

SEQUENCE = "sequence"  # the fact that names the path on which a frame lies


@dataclass(frozen=True, eq=False)
class Sample:
    """`image` is upright, height x width x 3 in RGB order or else gray, and 8-bit unless it is real data.

    `labels` are what gets published. `scene` is everything that the source knows about the image,
    classes that the recipe filters out included, since an unlabelled person is still warm;
    `names` gives the class name of each id in `scene`. `notes` counts what reading it had to drop,
    repair or assume, by slug. `facts` are whatever else its kind of source knows; maps of the image's size
    and `Placed` values follow its geometry, and those that a `Column` names are published.
    """

    source_id: str
    image: NDArray[Any]
    labels: Labels = field(default_factory=Labels)
    scene: Labels = field(default_factory=Labels)
    names: Mapping[int, str] = field(default_factory=dict)
    notes: Mapping[str, int] = field(default_factory=dict)
    facts: Mapping[str, Any] = field(default_factory=dict)
    split: str = "train"


def style_key(sample: Sample) -> str:
    """What seeds an image's styles, crop and flip. The frames of a sequence share them."""
    return sample.facts.get(SEQUENCE) or sample.source_id
