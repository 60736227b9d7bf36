"""What the pipeline needs from a translator."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

from torch import Tensor, nn

from factory.sample import Sample

# (styles, shrink) -> uint8 gray images, styles x (height // shrink) x (width // shrink).
# An image depends on its own style vector alone, never on the others in the batch.
Painter = Callable[[Tensor, int], Tensor]


class Translator(nn.Module, ABC):
    """Built from its settings alone; all that it learns is in its state dict, at shapes fixed by them."""

    # The length of a style vector, whose entries are standard normal. With 0 there is one candidate.
    style_size: int = 0
    # Whether the painter makes small previews cheaply. If not, it is only called with a shrink of 1.
    previews: bool = False

    @abstractmethod
    def encode(self, sample: Sample) -> Painter:
        """Do the work that all styles of an image share, on the device that this module is on."""


class Maker(nn.Module, ABC):
    """A translator without candidates to choose among, which may also change labels, colours and depth."""

    @abstractmethod
    def variants(self, sample: Sample, count: int, seed: int) -> Iterable[Sample]:
        """From 1 to `count` samples. They depend on `seed` and `sample` alone; see `seeds.generator`."""


Translators = dict[str, Callable[[Any], Translator | Maker]]  # by preset; each takes its settings
