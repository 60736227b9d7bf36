"""What a kind of source knows about its images besides their labels, and how that is published."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
Pair = tuple[float, float]


@dataclass(frozen=True)
class Column:
    """Publishes the fact of this name, of a sample or of each of its objects; null where that is absent.

    A dataclass becomes a struct. An array becomes an IMAGE: a PNG, or a TIFF if it holds floats.
    """

    name: str
    type: pa.DataType
    description: str
    per_object: bool = False


class Placed(ABC):
    """A fact that speaks of positions in the image, and so has to follow a resize, crop or flip."""

    @abstractmethod
    def moved(self, factor: Pair, offset: Pair) -> Self:
        """The point (x, y), measured from the image's corner, now lies at `factor * (x, y) + offset`."""
