"""Wavefront OBJ. trimesh merges objects of one name, fans concave polygons, and needs the MTL for names."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Node(NamedTuple):
    """A named object. Names may repeat, but numbers do not."""

    name: str
    number: int


class Piece(NamedTuple):
    triangles: NDArray[Any]
    names: tuple[str, ...]  # of its material, and of the part that it is
    nodes: tuple[Node, ...]  # its object, and then those that this hangs on


def read_obj(data: bytes) -> Iterator[Piece]:
    """Raises ValueError or IndexError if it is broken."""
    vertices: list[bytes] = []
    faces: defaultdict[tuple[str, str, Node | None], list[list[int]]] = defaultdict(list)
    material, group, node, objects = "", "", None, 0
    for line in data.replace(b"\\\r\n", b" ").replace(b"\\\n", b" ").splitlines():
        match line.split():
            case [b"v", x, y, z, *_]:
                vertices += x, y, z
            case [b"v", *_]:  # passing over it would shift every later index
                raise ValueError(f"the vertex {line[:40]!r} lacks a coordinate")
            case [b"f", *_]:
                numbers = (int(word.partition(b"/")[0]) for word in line.partition(b"#")[0].split()[1:])
                corners = [n - 1 if n >= 0 else len(vertices) // 3 + n for n in numbers]
                faces[material, group, node].append(corners)
            case [b"usemtl", *words]:
                material = _text(words)
            case [b"g", *words]:
                group = _text(words)
            case [b"o", *words]:
                objects += 1
                group, node = "", Node(_text(words), objects)
    points = np.array(list(map(float, vertices))).reshape(-1, 3)
    for (material, group, node), polygons in faces.items():
        nodes = (node,) if node else ()
        if group and objects < 2:  # the groups are then its objects, and not their parts
            yield Piece(_triangles(points, polygons), (material,), (Node(group, 0), *nodes))
        else:
            yield Piece(_triangles(points, polygons), (material, group), nodes)


def _text(words: list[bytes]) -> str:
    try:
        return b" ".join(words).decode()
    except UnicodeDecodeError:
        return b" ".join(words).decode("latin-1")


def _triangles(points: NDArray[np.float64], polygons: list[list[int]]) -> NDArray[np.float64]:
    triangles = [np.empty((0, 3, 3))]
    for count in sorted({len(polygon) for polygon in polygons} - {0, 1, 2}):
        indices = np.array([polygon for polygon in polygons if len(polygon) == count])
        if indices.min() < 0:
            raise IndexError("a face names a vertex before the first")
        corners = points[indices]
        fans = corners[:, [(0, n, n + 1) for n in range(1, count - 1)]]
        normals = np.cross(fans[:, :, 1] - fans[:, :, 0], fans[:, :, 2] - fans[:, :, 0])
        normal = normals.sum(axis=1)
        folds = (np.einsum("pfi,pi->pf", normals, normal) < 0).any(axis=1)
        triangles += [
            fans[~folds].reshape(-1, 3, 3),
            *map(_ears, corners[folds], normal[folds], strict=True),
        ]
    return np.concatenate(triangles)


def _ears(corners: NDArray[np.float64], normal: NDArray[np.float64]) -> NDArray[np.float64]:
    """The triangles of a concave polygon, by cutting off one corner after another."""
    left, ears, misses = list(range(len(corners))), [], 0
    while len(left) > 2:
        ear = corners[left[:3]]
        inwards = np.cross(normal, np.roll(ear, -1, axis=0) - ear)
        depths = np.einsum("pei,ei->pe", corners[left[3:], None] - ear, inwards)
        is_other = (corners[left[3:], None] != ear).any(axis=2).all(axis=1)
        is_free = not ((depths >= 0).all(axis=1) & is_other).any()
        # A polygon that crosses itself may have no ear.
        if (is_free and (ear[2] - ear[0]) @ inwards[0] >= 0) or misses > len(left):
            ears.append(ear)
            left.pop(1)
            misses = 0
        else:
            left, misses = [*left[1:], left[0]], misses + 1
    return np.array(ears)
