"""The temperatures of a scene, for a batch of styles."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from factory.devices import to_device
from factory.settings.fast import FastSettings
from factory.thermal.clutter import street_view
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
    cluttered = []
    for image, wall_heat, mark_heat, rng in zip(
        field, frame["walls"].exp(), frame["marks"].exp(), rngs, strict=True
    ):
        walls, cover, marks = street_view(rng, image.shape, image.device)
        change = torch.addcmul(walls * wall_heat, marks * scene.ground, mark_heat)
        change = torch.addcmul(change, cover, image, value=-CLUTTER_OPACITY)
        cluttered.append(torch.addcmul(image, change, scene.vacant if rng.random() < share else scene.unseen))
    return torch.stack(cluttered)


def _body_heat(scene: Scene, rngs: list[np.random.Generator], settings: FastSettings) -> Tensor:
    """Passive, then powered heat. Each object has its own draws: parked cars stand beside running ones."""
    # On a CPU, NumPy is the quicker at such small arrays.
    device = scene.exposed.device
    arrays: Any = np if device.type == "cpu" else torch
    put: Any = np.asarray if arrays is np else partial(to_device, device=device)
    heat = arrays.zeros((2, len(rngs), *scene.exposed.shape), dtype=arrays.float32, device=str(device))
    for body in scene.bodies:
        draws = np.stack([rng.standard_normal(body.prior.shape[:2], np.float32) for rng in rngs])
        weights = body.prior[..., 0] + body.prior[..., 1] * draws
        if body.material is Material.VEHICLE:
            weights[:, 1:] *= np.array([rng.uniform(*BOLDNESS) for rng in rngs], np.float32)[:, None, None]
        own = arrays.tensordot(put(weights.transpose(2, 0, 1)), put(body.maps), 1)
        living = body.material in LIVING
        power = [settings.body_heat if living else rng.random() < settings.running_share for rng in rngs]
        own[1] = arrays.exp(own[1].clip(max=HOTTEST)) * put(np.array(power, np.float32)[:, None, None])
        behind = heat[..., *body.window]
        behind *= put(1 - body.cover)
        behind += own * put(body.inside)
    return torch.as_tensor(heat)
