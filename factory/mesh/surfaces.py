"""What a face is: a class for the labels, and a surface for the shading."""

import re
from collections.abc import Mapping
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
# The first class that has one of a name's words is taken, so a car park is a road, and a road sign is not.
_WORDS = {
    "structure": "sign lamp light pole fence furniture barrier stop shelter rack",
    "road": "road street asphalt tarmac highway lane parking carpark sidewalk pavement traffic runway bridge",
    "building": "building house roof facade church castle garage station",
    "tree": "tree bush hedge shrub foliage leaf leaves trunk",
    "grass": "grass lawn forest vegetation plant meadow field garden",
    "water": "water river canal lake sea pond",
    "ground": "ground terrain soil dirt sand land relief",
    "car": "car vehicle truck van bus suv sedan lorry taxi",
    "person": "person people pedestrian human man woman",
    "bicycle": "bicycle bike motorcycle scooter",
}
_WALL_WORDS = {"wall", "separation", "concrete", "brick"}
_PART_WORDS = {
    Surface.GLASS: "glass window windscreen windshield",
    Surface.TYRE: "wheel tyre tire",
    Surface.TRIM: "trim bumper grille",
    Surface.SKIN: "skin head face hand",
}


def words_of(name: str) -> set[str]:
    """Those of `RoadWall_02`, say, with and without a plural's s. Hexadecimal ids have none that count."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    joined = map("".join, zip(words, words[1:], strict=False))  # noqa: RUF007
    return {*words, *(word.removesuffix("s") for word in words), *({"carpark"} & set(joined))}


def class_named(name: str, given: Mapping[str, str]) -> str | None:
    """The class that the recipe gives a material or an object, or else that its name suggests."""
    if name in given:
        return given[name]
    words = words_of(name)
    if {"wall", "surface"} <= words:  # CityGML's word for a building's side
        return "building"
    found = (each for each, known in _WORDS.items() if words.intersection(known.split()))
    return next(found, "structure" if words & _WALL_WORDS else None)


def part_named(name: str) -> Surface | None:
    """The surface of a vehicle's or a person's part."""
    words = words_of(name)
    return next((part for part, known in _PART_WORDS.items() if words.intersection(known.split())), None)
