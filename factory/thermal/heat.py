"""The temperatures of a scene, for a batch of styles."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from factory.devices import all_to_device
from factory.settings.fast import FastSettings
from factory.thermal.bodies import Parts
from factory.thermal.clutter import street_views
from factory.thermal.filters import Map
from factory.thermal.materials import Material
from factory.thermal.prior import BOLDNESS, LIVING
from factory.thermal.scene import Scene

CLUTTER_OPACITY = 0.8
HOTTEST = 4.0  # the logarithm of a heat beyond every camera's white


def temperatures(
    scene: Scene,
    mix: Tensor,
    frame: dict[str, Tensor],
    rngs: list[np.random.Generator],
    settings: FastSettings,
) -> Tensor:
    """`mix` is styles x fields x surfaces, and `frame` holds the prior's FRAME as styles x 1 x 1."""
    base, polarity, spots = torch.tensordot(mix.transpose(0, 1), scene.surfaces, 1)
    field = torch.addcmul(base, polarity * frame["edges"].exp(), scene.edges)
    sparse = field[:, ::4, ::4].flatten(1)
    mean = sparse.mean(1, keepdim=True)
    scale = 1 / (((sparse - mean).square().mean(1, keepdim=True) + 1e-6).sqrt() + 0.1)
    field = torch.addcmul((-mean * scale)[..., None], field, scale[..., None])
    field = torch.addcmul(field, spots.clamp(0, 3), frame["hot_spots"].exp() * settings.hot_spots)
    passive, powered = _body_heat(scene, rngs, settings)
    if settings.clutter:
        field = _with_clutter(field, scene, frame, rngs, settings.clutter)
    return torch.addcmul(passive, field, scene.exposed).addcmul_(powered, frame["power"].exp())


def _with_clutter(
    field: Tensor, scene: Scene, frame: dict[str, Tensor], rngs: list[np.random.Generator], share: float
) -> Tensor:
    walls, cover, marks = street_views(rngs, field.shape[1:], field.device)
    change = torch.addcmul(walls * frame["walls"].exp(), marks * scene.ground, frame["marks"].exp())
    change = torch.addcmul(change, cover, field, value=-CLUTTER_OPACITY)
    places = torch.stack([scene.vacant if rng.random() < share else scene.unseen for rng in rngs])
    return torch.addcmul(field, change, places)


def _body_heat(scene: Scene, rngs: list[np.random.Generator], settings: FastSettings) -> Tensor:
    """Passive, then powered heat. Each object has its own draws: parked cars stand beside running ones."""
    # On a CPU, NumPy is the quicker at such small arrays.
    device = scene.exposed.device
    arrays: Any = np if device.type == "cpu" else torch
    heat = arrays.zeros((2, len(rngs), *scene.exposed.shape), dtype=arrays.float32, device=str(device))
    for body in scene.bodies:
        given: Any = (
            *_draw(body, rngs, settings),
            body.maps.reshape(len(body.maps), -1),
            1 - body.cover,
            body.inside,
        )
        weights, power, maps, showing, inside = given if arrays is np else all_to_device(given, device)
        behind = heat[..., *body.window]
        own = (weights @ maps).reshape(behind.shape)
        powered = own[1]
        arrays.multiply(arrays.exp(powered.clip(max=HOTTEST)), power, out=powered)
        behind *= showing
        behind += own * inside
    return torch.as_tensor(heat)


def _draw(body: Parts, rngs: list[np.random.Generator], settings: FastSettings) -> tuple[Map, Map]:
    """The weights of its maps, in a row for each kind of heat and style, and each style's power."""
    draws = np.array([rng.standard_normal(body.prior.shape[:2], np.float32) for rng in rngs])
    weights = body.prior[..., 0] + body.prior[..., 1] * draws
    if body.material is Material.VEHICLE:
        weights[:, 1:] *= np.array([rng.uniform(*BOLDNESS) for rng in rngs], np.float32)[:, None, None]
    living = body.material in LIVING
    power = [settings.body_heat if living else rng.random() < settings.running_share for rng in rngs]
    return weights.transpose(2, 0, 1).reshape(-1, len(body.maps)), np.array(power, np.float32)[:, None, None]
