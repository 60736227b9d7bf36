"""The controls that any translator has to beat: the source in gray, and its negative. They need no torch."""

from dataclasses import dataclass, replace

from factory.imaging import to_gray
from factory.sample import Sample


@dataclass(frozen=True)
class Control:
    inverted: bool

    def __call__(self, sample: Sample) -> Sample:
        gray = to_gray(sample.image)
        return replace(sample, image=255 - gray if self.inverted else gray)
