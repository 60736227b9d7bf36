"""Drawn street scenes, so that the demo and the tests need no data. They show mechanics, not quality."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from factory.imaging import encode_png
from factory.storage import Location

CLASSES = ("background", "car", "person")
CAR, PERSON = 1, 2
Point = tuple[float, float]


@dataclass
class Scene:
    """One street as a colour camera sees it, as a thermal camera does, and as class ids."""

    rng: np.random.Generator
    width: int
    height: int
    colour: NDArray[np.uint8] = field(init=False)
    heat: NDArray[np.uint8] = field(init=False)
    mask: NDArray[np.uint8] = field(init=False)

    def __post_init__(self) -> None:
        self.colour = np.zeros((self.height, self.width, 3), np.uint8)
        self.heat, self.mask = np.zeros((2, self.height, self.width), np.uint8)
        horizon = self.rng.uniform(0.42, 0.55) * self.height
        self._backdrop(horizon)
        for ground in np.sort(self.rng.uniform(horizon + 0.08 * self.height, self.height, 5)):
            draw = self._car if self.rng.random() < 0.45 else self._person
            draw(self.rng.uniform(0.05, 0.95) * self.width, ground, 0.75 * (ground - horizon) + 4)
        self.colour, self.heat = self._filmed(self.colour, 0.5), self._filmed(self.heat, 0.8)

    def _backdrop(self, horizon: float) -> None:
        rng, width = self.rng, self.width
        self._box((0, 0), (width, horizon), (150, 190, 235), 15)
        self._box((0, horizon), (width, self.height), (105, 105, 110), 60)
        for left in rng.uniform(-0.1, 1, 5) * width:
            right, top = left + rng.uniform(0.12, 0.25) * width, rng.uniform(0.1, 0.7) * horizon
            self._box(
                (left, top),
                (right, horizon),
                rng.integers(90, 200) + rng.integers(-25, 25, 3),
                rng.integers(70, 100),
            )
            pane = width / 50
            for y in np.arange(top + pane, horizon - 2 * pane, 2.5 * pane):
                for x in np.arange(left + pane, right - pane, 2 * pane):
                    self._box((x, y), (x + pane, y + 1.3 * pane), (50, 65, 85), rng.integers(50, 125))
        for x in rng.uniform(0, width, 3):
            self._box((x - 1, 0.7 * horizon), (x + 1, horizon + 3), (80, 55, 35), 90)
            for dx, dy in rng.normal(0, 0.09 * horizon, (9, 2)):
                self._disc(
                    (x + dx, 0.65 * horizon + dy),
                    0.1 * horizon,
                    (45, int(rng.integers(90, 150)), 45),
                    rng.integers(72, 86),
                )
        for x in np.arange(0, width, width / 6):
            self._box((x, 0.8 * self.height), (x + width / 14, 0.81 * self.height), (230, 230, 220), 57)

    def _car(self, x: float, y: float, size: float) -> None:
        def at(*points: Point) -> list[Point]:
            return [(x + across * size, y - up * size) for across, up in points]

        paint, running = self.rng.integers(20, 235, 3), self.rng.random() < 0.5
        body = at(
            (-1, 0.12), (-1, 0.45), (-0.6, 0.5), (-0.4, 0.8), (0.4, 0.8), (0.65, 0.5), (1, 0.42), (1, 0.12)
        )
        self._shape(body, paint, 105 if running else 75, CAR)
        self._shape(at((-0.5, 0.5), (-0.35, 0.73), (0.35, 0.73), (0.53, 0.5)), (40, 55, 70), 45, CAR)
        for hub in at((-0.6, 0.16), (0.6, 0.16)):
            self._disc(hub, 0.17 * size, (25, 25, 25), 190 if running else 85, CAR)

    def _person(self, x: float, y: float, size: float) -> None:
        coat, trousers = self.rng.integers(20, 220, (2, 3))
        hip, step = y - 0.5 * size, self.rng.uniform(0.05, 0.17) * size
        for side in (-1, 1):
            leg = [
                (x, hip),
                (x + side * 0.12 * size, hip),
                (x + side * (step + 0.06 * size), y),
                (x + side * (step - 0.03 * size), y),
            ]
            self._shape(leg, trousers, 180, PERSON)
        self._box((x - 0.14 * size, y - 0.85 * size), (x + 0.14 * size, hip), coat, 160, PERSON)
        self._disc((x, y - 0.92 * size), 0.08 * size, (215, 170, 140), 235, PERSON)

    def _box(self, start: Point, end: Point, colour: ArrayLike, heat: ArrayLike, label: int = 0) -> None:
        self._shape([start, (end[0], start[1]), end, (start[0], end[1])], colour, heat, label)

    def _disc(self, centre: Point, radius: float, colour: ArrayLike, heat: ArrayLike, label: int = 0) -> None:
        angles = np.linspace(0, 2 * np.pi, 24)
        self._shape(centre + radius * np.stack([np.cos(angles), np.sin(angles)], 1), colour, heat, label)

    def _shape(self, outline: ArrayLike, colour: ArrayLike, heat: ArrayLike, label: int = 0) -> None:
        points = [np.round(np.asarray(outline)).astype(np.int32)]
        for canvas, value in ((self.colour, colour), (self.heat, heat), (self.mask, label)):
            cv2.fillPoly(canvas, points, np.atleast_1d(value).tolist())

    def _filmed(self, image: NDArray[np.uint8], blur: float) -> NDArray[np.uint8]:
        noisy = cv2.GaussianBlur(image, (0, 0), blur) + self.rng.normal(0, 2, image.shape)
        return noisy.clip(0, 255).astype(np.uint8)


def write_scenes(
    folder: Location, count: int, *, seed: int = 0, size: tuple[int, int] = (320, 240), thermal: bool = False
) -> None:
    """Write `images/`, `masks/` and `classes.txt`."""
    (folder / "classes.txt").write("".join(f"{name}\n" for name in CLASSES).encode())
    for number in range(count):
        scene = Scene(np.random.default_rng([seed, number]), *size)
        (folder / f"images/{number:04d}.png").write(encode_png(scene.heat if thermal else scene.colour))
        (folder / f"masks/{number:04d}.png").write(encode_png(scene.mask))
