"""Made-up objects and holes. With them a radar's own frames teach both networks, without any label."""

import cv2
import numpy as np

from factory.radar.frame import Flags, Floats

OBJECT_WIDTHS = (2.2, 20.0)  # pixels
HOLE_WIDTHS = (3.5, 11.0)


def echo_shape(side: int, rng: np.random.Generator) -> Floats:
    """One object somewhere in a square, peaking at 1: round or angular, with a sharp or a soft edge."""
    reach = _reach(side, OBJECT_WIDTHS, 1, rng)[0]
    if rng.random() < 0.25:
        return np.exp2(-(reach**2))
    shape = (reach <= 1).astype(np.float32)
    if rng.random() < 0.4:
        shape = np.asarray(cv2.GaussianBlur(shape, (0, 0), rng.uniform(0.4, 1.2)))
    return shape / max(float(shape.max()), 1e-6)


def holes(side: int, count: int, rng: np.random.Generator) -> Flags:
    """Small ones, and now and then a large one or a streak."""
    flags = np.asarray((_reach(side, HOLE_WIDTHS, count, rng) <= 1).any(axis=0))
    if rng.random() < 0.05:
        flags |= _reach(side, (side / 3, side), 1, rng)[0] <= 1
    if rng.random() < 0.1:
        flags[rng.integers(side), rng.integers(side // 2) :] = True
    return flags


def _reach(side: int, widths: tuple[float, float], count: int, rng: np.random.Generator) -> Floats:
    """Maps of the distance from the centre of a random ellipse or rectangle, on whose outline it is 1."""
    size, stretch, turn, row, column, kind = rng.random((6, count, 1, 1), np.float32)
    width = widths[0] * (widths[1] / widths[0]) ** size
    length = width * np.maximum(1, 2 * stretch)
    angle = np.pi * np.maximum(0, 2 * turn - 1)  # half of them lie along the rows
    steps = np.arange(side, dtype=np.float32)
    down, right = steps[:, None] - side * row, steps - side * column
    along = np.abs(right * (2 * np.cos(angle) / length) + down * (2 * np.sin(angle) / length))
    across = np.abs(down * (2 * np.cos(angle) / width) - right * (2 * np.sin(angle) / width))
    return np.where(kind < 0.35, np.maximum(along, across), np.sqrt(along**2 + across**2))
