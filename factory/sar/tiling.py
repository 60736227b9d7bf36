"""How a scene is cut into tiles, and what a sample knows of its place in it."""

from dataclasses import dataclass
from itertools import pairwise

from factory.settings.data import MIN_SIDE
from factory.settings.sar import MARGIN

# A sample's facts. SURROUNDINGS is its image with a margin of MARGIN, as far as the scene goes.
TILE, GEO, VALID, SURROUNDINGS = "tile", "geo", "valid", "surroundings"


@dataclass(frozen=True)
class Tile:
    scene: str
    scene_width: int
    scene_height: int
    left: int
    top: int
    width: int
    height: int

    @staticmethod
    def whole(scene: str, width: int, height: int) -> Tile:
        return Tile(scene, width, height, 0, 0, width, height)

    @property
    def is_whole(self) -> bool:
        return (self.width, self.height) == (self.scene_width, self.scene_height)

    @property
    def name(self) -> str:
        """Names sort row by row, the order in which a file in strips is quickest to read."""
        return self.scene if self.is_whole else f"{self.scene}#y{self.top:06}x{self.left:06}"

    @property
    def in_scene(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    @property
    def in_surroundings(self) -> tuple[slice, slice]:
        left, top = min(self.left, MARGIN), min(self.top, MARGIN)
        return slice(top, top + self.height), slice(left, left + self.width)

    @property
    def surroundings(self) -> tuple[slice, slice]:
        rows, columns = self.in_scene
        return widened(rows, MARGIN, self.scene_height), widened(columns, MARGIN, self.scene_width)


def tiles_of(scene: str, width: int, height: int, side: int) -> list[Tile]:
    return [
        Tile(scene, width, height, x.start, y.start, x.stop - x.start, y.stop - y.start)
        for y in spans(slice(0, height), side)
        for x in spans(slice(0, width), side)
    ]


def spans(whole: slice, side: int) -> list[slice]:
    """A remainder that is too thin for an image goes to the span before it."""
    cuts = [whole.start, *range(whole.start + side, whole.stop - MIN_SIDE + 1, side), whole.stop]
    return [slice(start, stop) for start, stop in pairwise(cuts)]


def widened(span: slice, margin: int, limit: int) -> slice:
    return slice(max(span.start - margin, 0), min(span.stop + margin, limit))
