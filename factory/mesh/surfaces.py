"""What a face is: a class for the labels, and a surface for the shading."""

import re
from enum import IntEnum, auto
from typing import get_args

from factory.settings.mesh import SceneClass

# A class's number is its place here. Faces that no name explains are background, like the sky.
CLASSES: tuple[str, ...] = ("background", *get_args(SceneClass))
THINGS = ("building", "car", "person", "bicycle")


class Surface(IntEnum):
    SKY = 0
    ASPHALT = auto()
    PAVING = auto()
    KERB = auto()
    SOIL = auto()
    GRASS = auto()
    WATER = auto()
    ROOF = auto()
    FACADE = auto()
    WALL = auto()
    LEAF = auto()
    BARK = auto()
    METAL = auto()
    PLASTIC = auto()
    PAINT = auto()
    GLASS = auto()
    TRIM = auto()
    TYRE = auto()
    SKIN = auto()
    COAT = auto()
    TROUSERS = auto()


# The surface of a class's level faces, and of its steep ones.
SURFACES = {
    "background": (Surface.PAVING, Surface.WALL),
    "road": (Surface.ASPHALT, Surface.KERB),
    "ground": (Surface.SOIL, Surface.WALL),
    "grass": (Surface.GRASS, Surface.SOIL),
    "tree": (Surface.LEAF, Surface.LEAF),
    "water": (Surface.WATER, Surface.WALL),
    "building": (Surface.ROOF, Surface.FACADE),
    "structure": (Surface.PAVING, Surface.WALL),
    "car": (Surface.PAINT, Surface.PAINT),
    "person": (Surface.COAT, Surface.COAT),
    "bicycle": (Surface.PLASTIC, Surface.METAL),
}
_WORDS = {
    "structure": "sign lamp streetlight trafficlight pole fence furniture barrier stop shelter rack",
    "road": "road street asphalt tarmac highway lane parking carpark sidewalk pavement traffic runway bridge",
    "building": "building house roof facade wallsurface church castle garage station",
    "tree": "tree bush hedge shrub foliage leaf leaves",
    "grass": "grass lawn forest vegetation plant meadow field garden",
    "water": "water river canal lake sea pond",
    "ground": "ground terrain soil dirt land relief",
    "car": "car vehicle truck van bus suv sedan lorry taxi",
    "person": "person people pedestrian human man woman",
    "bicycle": "bicycle bike motorcycle scooter",
}
_CLASS_OF = {word: name for name, words in _WORDS.items() for word in words.split()}
# These tell what something is made of, and decide only where nothing tells what it is.
_VAGUE = dict.fromkeys(("wall", "separation", "concrete", "brick"), "structure") | {"sand": "ground"}
_PART_WORDS = {
    Surface.GLASS: "glass window windscreen windshield",
    Surface.TYRE: "wheel tyre tire",
    Surface.TRIM: "trim bumper grille",
    Surface.SKIN: "skin head face hand",
}


def class_named(name: str, *, vague: bool = False) -> str | None:
    """The last known word decides, so a street car is a car, and a car park a road."""
    known = _VAGUE if vague else _CLASS_OF
    found = (known.get(word) or known.get(word.removesuffix("s")) for word in reversed(_words(name)))
    return next(filter(None, found), None)


def is_plural(name: str) -> bool:
    return any(word == "people" or (word[-1] == "s" and word[:-1] in _CLASS_OF) for word in _words(name))


def part_named(name: str) -> Surface | None:
    """The surface of a vehicle's or a person's part."""
    words = {form for word in _words(name) for form in (word, word.removesuffix("s"))}
    return next((part for part, known in _PART_WORDS.items() if words.intersection(known.split())), None)


def _words(name: str) -> list[str]:
    """Those of `RoadWall_02`, say. Known compounds become one word, and colours such as sea green none."""
    text = " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower()
    text = re.sub(r"\b(car|street|traffic|wall) (?=(park|light|surface)s?\b)", r"\1", text)
    return re.sub(r"\b(sea|forest|leaf) (green|blue)\b", "", text).split()
