"""Maps of the parts of people, vehicles and other objects, from their outline and the photograph."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from factory.thermal.filters import Map, Window, blur, guided, mottle, ramp, standardise, waves
from factory.thermal.layout import Body
from factory.thermal.materials import Material
from factory.thermal.prior import LIVING, OPACITY, PARTS
from factory.thermal.surfaces import Bands

# A part that is drawn at random may have several versions, so that styles differ in more than strength.
Versions = dict[str, list[NDArray]]
SUBPIXEL_BITS = 4


@dataclass(frozen=True, eq=False)
class Parts:
    material: Material
    window: Window
    inside: Map
    maps: Map
    prior: Map  # per map: (passive, powered) x (mean, spread)

    @property
    def cover(self) -> Map:
        return self.inside * OPACITY[self.material]


def take_apart(body: Body, bands: Bands, rng: np.random.Generator) -> Parts:
    height, width = body.mask.shape
    margin = 3 + min(height, width) // 8
    rows, columns = (
        slice(max(span.start - margin, 0), min(span.stop + margin, limit))
        for span, limit in zip(body.window, bands.light.shape, strict=True)
    )
    window = rows, columns
    light, detail = bands.light[window], bands.detail[window]
    top, left = body.window[0].start - rows.start, body.window[1].start - columns.start
    mask = np.zeros(light.shape, np.float32)
    mask[top : top + height, left : left + width] = body.mask

    shade = standardise(light, 0.15, mask > 0).clip(-2, 2)
    # The larger and better lit an object, the more the photograph shows and the less is made up.
    seen = 0.8 * float(ramp(min(height, width), 25, 70) * ramp(light[mask > 0].mean(), 3.0, 3.8))
    parts: Versions = {
        "body": [np.ones_like(mask)],
        "shade": [shade],
        "forms": [bands.forms[window]],
        "detail": [detail],
        "glints": [np.maximum(detail - 0.3, 0)],
        "patches": [(1 - seen) * np.tanh(1.5 * waves(rng, mask.shape, 3 + 2 * n, 2 + n)) for n in range(3)],
    }
    if body.material in LIVING:
        bare = ramp(bands.blueness[window], -0.2, -0.35) * ramp(np.abs(bands.greenness[window]), 0.2, 0.12)
        parts |= _figure(mask, top, height, bare, seen, rng)
        parts["creases"] = [bands.forms[window] * seen]
    elif body.material is Material.VEHICLE:
        parts |= _vehicle(mask, shade, rng) | _bodywork(mask, light, shade, min(height, width))
    elif body.material is Material.CYCLE:
        drawings = [_cycles(mask.shape, (left, top, width, height), rng) for _ in range(2)]
        parts |= {name: [drawing[name] for drawing in drawings] for name in drawings[0]}
    elif body.material is Material.INERT:
        parts |= _fixture(mask, light, height / width)

    maps, prior = zip(
        *((version, part) for name, part in PARTS[body.material].items() for version in parts[name]),
        strict=True,
    )
    inside = _outline(body.material, mask, light, min(height, width), seen)
    return Parts(body.material, window, inside, np.stack(maps, dtype=np.float32), np.array(prior, np.float32))


def _outline(material: Material, mask: Map, light: Map, size: int, seen: float) -> Map:
    """Labels are loose. Printed as they are, their outlines would be what a model learns to find."""
    if material is Material.CYCLE:
        return ramp(blur(mask, 1.5), 0.2, 0.8)
    soft = blur(mask, 0.8)
    snapped = guided(mask, light, 1 + size / 16, 0.01)
    if material in LIVING:  # who may be only a pixel wide
        return ramp((1 - seen) * soft / soft.max() + seen * snapped, 0.17, 0.87)
    return ramp((soft + snapped) / 2, 0.25, 0.75)


def _depth(mask: Map) -> Map:
    """Each pixel's distance from the outline."""
    distance = cv2.distanceTransform((mask > 0.5).view(np.uint8), cv2.DIST_L2, 3)
    return np.minimum(distance, max(mask.shape), dtype=np.float32)


def _figure(mask: Map, top: int, height: int, bare: Map, seen: float, rng: np.random.Generator) -> Versions:
    """`bare` is where the photograph has the hue of skin."""

    def spots(count: int) -> Map:
        return waves(rng, mask.shape, count + 2, 1.4 * count * mask.shape[1] / mask.shape[0])

    down = (np.arange(len(mask), dtype=np.float32)[:, None] - top + 0.5) / height
    tilt, waist = 0.04 * waves(rng, mask.shape, 3, 4), rng.uniform(0.5, 0.7)
    fade = 0.02 + 0.15 * seen  # a near figure is seldom whole and upright, so its hems are anywhere
    head, legs = (
        ramp(down + tilt / 2, 0.18 + fade, 0.18 - fade),
        ramp(down + tilt, waist - fade, waist + fade),
    )
    face = ramp(np.abs(down - 0.13), 0.08, 0.03)
    return {
        "rim": [ramp(_depth(mask), 1 + 0.1 * min(mask.shape), 1)],
        "folds": [(1 - seen) * spots(count) for count in (10, 20)],
        # Cloth is warm where it touches the skin. Smooth close-ups teach that any warm wall is a person.
        "cloth": [np.tanh(2 * mottle(rng, mask.shape, size)) * ramp(height, 20, 60) for size in (4, 9)],
        "head": [head],
        "skin": [seen * bare + (1 - seen) * ramp(spots(12) + 1.2 * face, 1.2, 1.7)],
        "legs": [legs],
        "coat": [(1 - head) * (1 - legs) * min(0.3 + height / 60, 1 - 0.6 * seen)],
        "bag": [(1 - seen) * ramp(spots(5) - 4 * np.abs(down - 0.45), 0.1, 0.4)],
    }


def _vehicle(mask: Map, shade: Map, rng: np.random.Generator) -> Versions:
    """Heights are measured column by column, since one blob may be a whole row of cars."""
    solid, (length, width) = mask > 0.5, mask.shape
    rows, present = np.arange(length, dtype=np.float32)[:, None], solid.any(0)
    roof = solid.argmax(0).astype(np.float32)
    floor = (length - solid[::-1].argmax(0).astype(np.float32)) * present
    tallest = max(float((floor - roof).max()), 2.0)
    reach = np.ones((1, int(tallest * 0.6) | 1), np.uint8)
    height = np.maximum(cv2.dilate((floor - roof)[None], reach), 2)
    road = cv2.dilate(floor[None], reach)
    up = (road - rows) / height

    dark = 0.3 + 0.7 * ramp(shade, 0.5, -0.7)
    sill = rng.uniform(0.55, 0.68)
    panes = ramp(np.abs(np.sin(np.arange(width) * rng.uniform(2, 4) / tallest + rng.uniform(0, 3))), 0.1, 0.2)
    glass = ramp(up, sill - 0.01, sill + 0.01) * ramp(_depth(mask) / height, 0.07, 0.09) * panes
    seams = 3 * np.abs(glass - blur(glass, 0.8))
    for level in rng.uniform(0.15, 0.6, 3).tolist():
        seams += ramp(np.abs(up - level) * height, 1.2, 0.2) * ramp(waves(rng, (1, width), 1, 6), -0.2, 0.3)
    on_road = ramp((road - floor) / height, 0.08, 0.02) * present
    lamps = np.maximum(ramp(shade, 1.2, 1.8), ramp(waves(rng, mask.shape, 12, 5 * width / tallest), 1, 1.4))
    return {
        "glass": [glass * (0.45 + 0.55 * dark)],
        "roof": [ramp((rows - roof) / height, 0.12, 0.03) * ramp(up, 0.3, 0.6)],
        "seams": [np.minimum(seams, 1) * min(tallest / 30, 1)],
        "flanks": [ramp(up, 0.7, 0)],
        "tyres": [blur(on_road * ramp(up, 0.36, 0.26), 0.5 + tallest / 50) * dark],
        "underside": [ramp((floor - rows) / height, 0.22, 0.04) * dark],
        "fittings": [lamps * ramp(up, 0.6, 0.5)],
        "mirrors": [_mirrors(shade, tallest / count, rng) * ramp(up, 0.2, 0.6) for count in (7, 14)],
    }


def _mirrors(shade: Map, thickness: float, rng: np.random.Generator) -> Map:
    """Level streaks where paint faces the sky, as it often does where the photograph is brightest."""
    height, width = shade.shape
    streaks = waves(rng, shade.shape, height / max(thickness, 2), width / max(2.3 * thickness, 2))
    highlights = shade - blur(shade, 1 + thickness)
    return ramp(0.8 * streaks + 0.3 * mottle(rng, shade.shape, 4) + highlights, 1.1, 1.5)


def _bodywork(mask: Map, light: Map, shade: Map, size: int) -> Versions:
    """Curved, smooth panels with a few sharp lines between them."""
    lines = blur(light, 0.6) - blur(light, 1.5 + size / 80)
    lines /= np.abs(lines[mask > 0]).mean() + 0.015
    return {
        "rim": [ramp(blur(mask, 1 + size / 12), 1, 0.5)],
        "sheen": [blur(shade * mask, 1 + size / 16)],
        "grooves": [ramp(lines, -1, -3)],
        "trim": [ramp(lines, 1, 3)],
    }


def _fixture(mask: Map, light: Map, aspect: float) -> Versions:
    """What stands has a temperature of its own. What lies flat has the ground's, and only its texture."""
    flat = ramp(aspect, 0.35, 0.15)
    texture = standardise(light - blur(light, 2), 0.015, mask > 0).clip(-2.5, 2.5)
    return {"bulk": [np.full_like(mask, 1 - 0.8 * flat)], "texture": [(0.3 + 0.7 * flat) * texture]}


def _cycles(
    shape: tuple[int, ...], box: tuple[int, int, int, int], rng: np.random.Generator
) -> dict[str, Map]:
    """Thin tyres and tubes, and the saddles and mudguards that mirror the sky, as many as fill the box."""

    def fixed(*point: ArrayLike) -> list[int]:
        return (np.array(point).ravel() * 2**SUBPIXEL_BITS).astype(int).tolist()

    left, top, width, height = box
    wheels, tubes, saddles = np.zeros((3, *shape), np.uint8)
    smooth = cv2.LINE_AA, SUBPIXEL_BITS
    radius = 0.3 * height
    axes = fixed(min(radius * rng.uniform(0.3, 1), width / 2), radius)
    count = min(max(round(4 * width / height - 2), 1), 40)
    for across in left + (np.arange(count) + rng.uniform(0.2, 0.8, count)) * width / count:
        hub = np.array([across, top + height - radius * rng.uniform(1, 1.2)])
        cv2.ellipse(wheels, fixed(hub), axes, 0, 0, 360, 255, 1 + height // 50, *smooth)
        start = rng.uniform(180, 300)
        cv2.ellipse(
            saddles, fixed(hub[0], hub[1] - 1), axes, 0, start, start + rng.uniform(10, 80), 200, 1, *smooth
        )
        for end in hub + height * np.stack([rng.normal(0, 0.2, 2), -rng.uniform(0.3, 0.65, 2)], 1):
            cv2.line(tubes, fixed(hub), fixed(end), 255, 1, *smooth)
            size, shine = fixed(rng.uniform(0.3, 1, 2) * (0.09, 0.03) * height), rng.uniform(100, 255)
            cv2.ellipse(saddles, fixed(end), size, rng.normal(0, 25), 0, 360, shine, cv2.FILLED, *smooth)
    drawings = {"wheels": wheels, "tubes": tubes, "saddles": saddles}
    return {name: ramp(drawing, 0, 255) for name, drawing in drawings.items()}
