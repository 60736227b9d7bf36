"""From the names in a mesh file to each piece's class and object."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from factory.mesh.obj import Node, Piece
from factory.mesh.shapes import extent
from factory.mesh.surfaces import THINGS, class_named, is_plural

# The greatest length, width and height of one, in metres.
LARGEST = {
    "car": (19, 3.4, 4.6),
    "person": (2.3, 1.6, 2.6),
    "bicycle": (3, 1.5, 2.4),
    "building": (300, 300, 900),
}
LONGEST_LOW_CAR, LOW = 7.0, 2.3  # what is longer and yet as low is a row of them
MOVABLE = ("car", "person", "bicycle")


def identify(pieces: Sequence[Piece], given: Mapping[str, str]) -> list[tuple[str, int]]:
    """A class and an object's number for each piece, which is upright and in metres.

    The number is 0 where things are not told apart, as when one object holds all the cars.
    """
    within = _by_node(pieces)
    sizes = {node: extent(_triangles(members)) for node, members in within.items()}
    kinds = {
        node: given.get(node.name) or class_named(node.name) or _movable(within[node], sizes[node])
        for node in within
    }

    def class_of(piece: Piece) -> str:
        names = [*piece.names, *(node.name for node in piece.nodes)]
        if stated := [given[name] for name in names if name in given]:
            return stated[0]
        # A wheel is a part of its car whatever it is made of, but a bus terminal is no bus.
        for node in reversed(piece.nodes):
            if (found := kinds[node] or "") in MOVABLE and sizes[node][2] <= LARGEST[found][2]:
                return found
        guesses = [class_named(name) for name in names]
        guesses[len(piece.names) :] = (each for each in guesses[len(piece.names) :] if each not in MOVABLE)
        return next(
            filter(None, [*guesses, *(class_named(name, vague=True) for name in names)]), "background"
        )

    classes = {id(piece): class_of(piece) for piece in pieces}
    held = {node: {classes[id(piece)] for piece in members} for node, members in within.items()}

    def is_one(node: Node, name: str) -> bool:
        length, _, height = sizes[node]
        is_row = name == "car" and length > LONGEST_LOW_CAR and height < LOW
        is_mixed = bool(held[node] - {name, "structure", "background"})
        return not (is_plural(node.name) or is_row or is_mixed) and all(
            np.less_equal(sizes[node], LARGEST[name])
        )

    numbers: dict[tuple[str, Node], int] = {}
    identities = []
    for piece in pieces:
        name, nodes = classes[id(piece)], piece.nodes[:1]
        if name in THINGS:
            named = (node for node in reversed(piece.nodes) if kinds[node] == name)
            nodes = tuple(node for node in (*named, *nodes) if is_one(node, name))
        identities.append((name, numbers.setdefault((name, nodes[0]), len(numbers) + 1) if nodes else 0))
    return identities


def _movable(pieces: Sequence[Piece], size: tuple[float, float, float]) -> str | None:
    """The class of an unnamed object whose materials and size all speak of one vehicle or person."""
    named = {class_named(name) or "" for piece in pieces for name in piece.names} - {""}
    name = named.pop() if len(named) == 1 else ""
    return name if name in MOVABLE and all(np.less_equal(size, LARGEST[name])) else None


def named_buildings(pieces: Sequence[Piece]) -> list[NDArray[np.float64]]:
    """The triangles of each, by names alone, which need no unit."""
    return [
        _triangles(members)
        for node, members in _by_node(pieces).items()
        if "building" in map(class_named, {node.name, *(name for piece in members for name in piece.names)})
    ]


def _by_node(pieces: Sequence[Piece]) -> dict[Node, list[Piece]]:
    within = defaultdict(list)
    for piece in pieces:
        for node in piece.nodes:
            within[node].append(piece)
    return within


def _triangles(pieces: Sequence[Piece]) -> NDArray[np.float64]:
    return np.concatenate([piece.triangles for piece in pieces])
