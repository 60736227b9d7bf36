"""The heat of people, vehicles and other objects, part by part."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from factory.thermal.filters import Map, blur, guided, ramp, waves
from factory.thermal.layout import Body
from factory.thermal.materials import Material
from factory.thermal.surfaces import Bands

BLOTCHES = 3
SNAP = 0.5
TIGHT = 0.55
DARK_OUTLINE = 1.0

# Per part: the mean and spread of its heat at rest, then those of what it gains from an engine or a
# metabolism. The unit is the background's standard deviation.
Heat = dict[str, tuple[float, float, float, float]]
LIVING: Heat = {
    "body": (0.5, 0.3, 4.5, 0.5),
    "rim": (0, 0, 0.0, 1.0),
    "head": (0, 0, 2.0, 1.5),
    "legs": (0, 0, 0.8, 1.5),
    "coat": (0, 0, -1.5, 1.2),
    "shade": (0, 0, 0, 0.7),
    "detail": (0, 0, 0, 0.5),
    "blotch": (0, 0, 0, 0.6),
}
HEAT: dict[Material, Heat] = {
    Material.PERSON: LIVING,
    Material.ANIMAL: {part: heat for part, heat in LIVING.items() if part not in ("head", "legs", "coat")},
    Material.VEHICLE: {
        "body": (0.2, 0.6, 1.2, 0.8),
        "shade": (-0.2, 0.3, 0, 0.5),
        "forms": (-0.2, 0.3, 0, 0.4),
        "detail": (-0.2, 0.2, 0, 0.3),
        "glints": (-0.3, 0.3, 0, 0.2),
        "glass": (-0.6, 0.7, -0.8, 0.8),
        "roof": (-0.7, 0.6, -0.5, 0.5),
        "tyres": (0.2, 0.4, 2.5, 1.2),
        "underside": (0.2, 0.4, 2.0, 1.2),
        "beneath": (0.3, 0.4, 0.5, 0.5),
        "lamps": (0, 0.2, 1.0, 1.0),
        "blotch": (0, 0.1, 0, 0.3),
    },
    Material.CYCLE: {
        "body": (0.2, 0.3, 0.5, 0.5),
        "forms": (-0.2, 0.4, 0, 0.4),
        "detail": (-0.3, 0.4, 0, 0.4),
        "glints": (-0.5, 0.5, 0, 0.3),
        "wheels": (0.2, 0.6, 0.5, 0.5),
        "specks": (-1.0, 0.6, 0, 0.3),
        "blotch": (0, 0.1, 0, 0.2),
    },
    Material.APPLIANCE: {"body": (0, 0.3, 2.0, 1.0), "shade": (0, 0.3, 0, 0.5), "blotch": (0, 0.1, 0, 0.5)},
}
# How much of the background's own rendering an object hides.
OPACITY = {
    Material.PERSON: 1.0,
    Material.ANIMAL: 1.0,
    Material.VEHICLE: 0.7,
    Material.CYCLE: 0.3,
    Material.APPLIANCE: 0.3,
}


@dataclass(frozen=True, eq=False)
class Parts:
    """One object's part maps, and for each a row of `heat` as in HEAT."""

    material: Material
    window: tuple[slice, slice]
    cover: Map
    maps: Map
    heat: Map


def take_apart(body: Body, bands: Bands, rng: np.random.Generator) -> Parts:
    height, width = body.mask.shape
    margin = 3 + min(height, width) // 8
    rows, columns = (
        slice(max(span.start - margin, 0), min(span.stop + margin, limit))
        for span, limit in zip(body.window, bands.light.shape, strict=True)
    )
    window = rows, columns
    top, left = body.window[0].start - rows.start, body.window[1].start - columns.start
    mask = np.zeros(bands.light[window].shape, np.float32)
    mask[top : top + height, left : left + width] = body.mask
    light, forms, detail = bands.light[window], bands.forms[window], bands.detail[window]
    size = min(height, width)

    # Label outlines are loose. Printed as they are, they would be what a model learns to find.
    living = body.material in (Material.PERSON, Material.ANIMAL)
    if living:
        soft = blur(mask, 0.8)
        inside = ramp(soft / max(soft.max(), 1e-3), TIGHT - 0.35, TIGHT + 0.35)
    else:
        snapped = guided(mask, light, 1 + size / 16, 0.01)
        inside = ramp(SNAP * snapped + (1 - SNAP) * blur(mask, 0.8), 0.2, 0.9)
    down = (np.arange(mask.shape[0], dtype=np.float32)[:, None] - top + 0.5) / height
    mean, deviation = cv2.meanStdDev(light, mask=(mask > 0).view(np.uint8))
    shade = np.clip((light - mean.item()) / (deviation.item() + 0.15), -2, 2)
    depth = np.asarray(cv2.distanceTransform((mask > 0.5).view(np.uint8), cv2.DIST_L2, 3), np.float32)
    depth = np.minimum(depth, size)

    parts: dict[str, NDArray] = {
        "body": np.ones_like(mask),
        "shade": shade,
        "forms": forms,
        "detail": detail,
        "glints": np.maximum(detail - 0.3, 0),
    }
    if living:
        edge = 0.04 * waves(rng, mask.shape, 3, 4)
        waist = rng.uniform(0.5, 0.7)
        legs = ramp(down + edge, waist - 0.03, waist + 0.03)
        head = ramp(down + edge / 2, 0.2, 0.14)
        parts |= {
            "rim": ramp(depth, 1 + 0.15 * size, 1),
            "head": head,
            "legs": legs,
            "coat": (1 - head) * (1 - legs) * ramp(depth, 0, 1 + 0.1 * size) * min(height / 40, 1),
        }
    elif body.material is Material.VEHICLE:
        parts |= _vehicle(mask, shade, light, depth, rng)
    elif body.material is Material.CYCLE:
        parts |= _cycle(mask, (top, left, height, width), rng)

    table = HEAT[body.material]
    maps, heat = [], []
    for name, row in table.items():
        if name == "blotch":
            cells = [(3 + 2 * index, 2 + index) for index in range(BLOTCHES)]
            maps += [np.tanh(2 * waves(rng, mask.shape, *cell)) * inside for cell in cells]
            heat += [row] * BLOTCHES
        else:
            maps.append(parts[name] * (1 - inside if name == "beneath" else inside))
            heat.append(row)
    return Parts(
        body.material, window, inside * OPACITY[body.material], np.stack(maps), np.array(heat, np.float32)
    )


def _vehicle(mask: Map, shade: Map, light: Map, depth: Map, rng: np.random.Generator) -> dict[str, NDArray]:
    """Heights are measured column by column, since one blob may be a whole row of cars."""
    solid = mask > 0.5
    rows = np.arange(len(mask), dtype=np.float32)[:, None]
    present = solid.any(0)
    roof = solid.argmax(0).astype(np.float32)
    floor = len(mask) - solid[::-1].argmax(0).astype(np.float32)
    tall = max(float(((floor - roof) * present).max()), 2.0)
    reach = np.ones((1, int(tall * 0.6) | 1), np.uint8)
    local = np.maximum(cv2.dilate(((floor - roof) * present)[None], reach), 2)
    base = cv2.dilate((floor * present)[None], reach)
    up = (base - rows) / local
    dark = ramp(shade, 0.5, -0.7)
    sill = rng.uniform(0.55, 0.68)
    pillars = ramp(
        np.abs(np.sin(np.arange(mask.shape[1]) * rng.uniform(2, 5) / tall + rng.uniform(0, 3))), 0.1, 0.2
    )
    glass = ramp(up, sill - 0.02, sill + 0.02) * ramp(depth / local, 0.06, 0.1) * pillars
    lowest = ramp((base - floor) / local, 0.08, 0.02) * present
    return {
        "glass": glass * (0.5 + 0.5 * dark),
        "roof": ramp((rows - roof) / local, 0.12, 0.03) * ramp(up, 0.3, 0.6),
        "tyres": blur(lowest * ramp(up, 0.36, 0.26), 0.5 + tall / 50) * (0.3 + 0.7 * dark),
        "underside": ramp((floor - rows) / local, 0.22, 0.04) * (0.3 + 0.7 * dark),
        "beneath": blur(present * ramp(np.abs(rows - floor) / local, 0.14, 0.04), 0.5 + tall / 30),
        "lamps": ramp(shade, 1.0, 1.8) * ramp(up, 0.7, 0.5),
    }


def _cycle(mask: Map, box: tuple[int, int, int, int], rng: np.random.Generator) -> dict[str, NDArray]:
    """Thin tyres and shiny tubes, which a dark photograph does not show."""
    top, left, height, width = box
    wheels = np.zeros(mask.shape, np.uint8)
    tubes = np.zeros(mask.shape, np.uint8)
    radius = max(round(0.3 * height), 1)
    count = min(max(round(2 * width / height), 1), 24)
    for across in left + (np.arange(count) + rng.uniform(0.3, 0.7, count)) * width / count:
        axes = (max(round(min(radius * rng.uniform(0.4, 1), width / 2)), 1), radius)
        centre = (round(across), top + height - radius)
        cv2.ellipse(wheels, centre, axes, 0, 0, 360, 255, 1 + height // 40, cv2.LINE_AA)
        for _ in range(4):
            start = np.array([across, top + 0.4 * height]) + rng.normal(0, 0.22 * height, 2)
            end = start + rng.normal(0, 0.1 * height, 2)
            cv2.line(tubes, start.astype(int).tolist(), end.astype(int).tolist(), 255, 1, cv2.LINE_AA)
    return {"wheels": wheels * np.float32(1 / 255), "specks": tubes * np.float32(1 / 255)}
