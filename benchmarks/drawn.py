"""Made-up inputs for the recipes whose sources are no photographs. No setting was chosen on them."""

from pathlib import Path

import cv2
import numpy as np
import rasterio
import trimesh
from numpy.typing import NDArray

RADAR_SIDE = 1104


def _field(rng: np.random.Generator, width: int, height: int, grain: int) -> NDArray[np.float32]:
    coarse = rng.standard_normal((height // grain + 2, width // grain + 2), np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def city(file: Path) -> Path:
    """400 houses on a paved square of 600 m."""
    rng, scene = np.random.default_rng(0), trimesh.Scene()
    scene.add_geometry(trimesh.creation.box(bounds=[(0, 0, -0.1), (600, 600, 0)]), geom_name="road")
    for number, corner in enumerate(30 * np.argwhere(np.ones((20, 20)))):
        low = np.array([*corner, 0])
        house = trimesh.creation.box(bounds=[low, low + rng.uniform((8, 8, 4), (20, 20, 18))])
        scene.add_geometry(house.subdivide(), geom_name=f"building_{number}")
    scene.export(file)
    return file


def sar_scene(folder: Path, side: int) -> Path:
    """Amplitudes with the speckle of four looks."""
    rng = np.random.default_rng(0)
    power = np.exp(_field(rng, side, side, 40)) * rng.standard_gamma(4, (side, side), np.float32)
    folder.mkdir()
    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6)}
    with rasterio.open(folder / "scene.tif", "w", "GTiff", side, side, 1, dtype="uint16", **place) as scene:
        scene.write((100 * np.sqrt(power)).astype(np.uint16) + 1, 1)
    return folder


def radar_frames(folder: Path, count: int) -> Path:
    """Waves that fade with range, with thirty boats and one wide bright region in each frame."""
    folder.mkdir()
    distance = np.hypot(*np.indices((RADAR_SIDE,) * 2) - RADAR_SIDE / 2)
    for number in range(count):
        rng = np.random.default_rng(number)
        waves = _field(rng, RADAR_SIDE, RADAR_SIDE, 6) + rng.normal(0, 0.4, distance.shape)
        echo = (90 - distance / 14) * (1 + 0.25 * waves)
        for x, y, radius in rng.integers((50, 50, 3), (1050, 1050, 8), (30, 3)).tolist():
            cv2.circle(echo, (x, y), radius, 220, cv2.FILLED)
        left, top = rng.integers(100, 900, 2)
        echo[top : top + 110, left : left + 140] += 70
        cv2.imwrite(str(folder / f"{number:05d}.png"), echo.clip(1, 255).astype(np.uint8))
    return folder


def infrared_frames(folder: Path, count: int) -> Path:
    """Clouds of 320x256 with one labelled target. Every fourth frame is held out."""
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True)
    for number in range(count):
        rng, mask = np.random.default_rng(number), np.zeros((256, 320), np.uint8)
        x, y, radius = rng.integers((20, 20, 2), (300, 236, 5)).tolist()
        cv2.circle(mask, (x, y), radius, 255, cv2.FILLED)
        sky = 90 + 20 * _field(rng, 320, 256, 50) + rng.normal(0, 2, mask.shape)
        image = sky + 0.3 * cv2.GaussianBlur(mask, (0, 0), 1)
        cv2.imwrite(str(folder / f"images/{number:05d}.png"), image.clip(0, 255).astype(np.uint8))
        cv2.imwrite(str(folder / f"masks/{number:05d}.png"), mask)
    (folder / "test.txt").write_text("".join(f"{number:05d}\n" for number in range(0, count, 4)))
    return folder
