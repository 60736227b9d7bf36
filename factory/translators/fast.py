"""The default translator: a physical prior over maps of the scene, mixed late by the style."""

import math
import zlib
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from factory.sample import Sample
from factory.settings.fast import FastSettings
from factory.thermal.materials import Material
from factory.thermal.scene import Scene, describe
from factory.thermal.surfaces import CLUSTERS, WAVES
from factory.translators.base import Painter, Translator

# The mean and spread of each surface map's share in: the temperature, the polarity of edges, hot spots.
MIX = {
    "level": (0, 0, -0.15, 0.15, -2.2, 0.5),
    "shade": (-0.3, 0.35, 0, 0, 0, 0.3),
    "forms": (-0.1, 0.15, 0, 0, 0, 0.6),
    "detail": (-0.1, 0.1, 0, 0, 0, 0.1),
    "cracks": (0, 0.15, 0, 0, 0, 0),
    "glints": (-0.1, 0.15, 0, 0, 0, 0),
    "sky": (-1.8, 0.7, 0, 0, -3, 0),
    "ground": (-0.5, 0.8, 0, 0.1, -1, 0),
    "plant": (0.1, 0.4, 0, 0, -0.5, 0),
    "water": (-0.8, 0.6, 0, 0, -2, 0),
    "horizon": (0.25, 0.2, 0, 0, 0.5, 0),
    "lamps": (1.0, 1.0, 0, 0, 1.0, 1.0),
    "foliage": (0, 0.25, 0, 0, 0, 0),
    "facade": (0, 0.3, 0, 0, 0, 0.5),
    "gravel": (0.05, 0.04, 0, 0, 0, 0),
    **{f"paint{index}": (0, 0.5, 0, 0.15, 0, 0.5) for index in range(CLUSTERS)},
    **{f"wave{index}": (0, 0.12, 0, 0.08, 0, 0.35) for index in range(WAVES)},
}
SENSOR = {
    "hot": (1.0, 0.4),
    "blur": (0.4, 0.4),
    "gain": (0, 0.25),
    "offset": (0, 0.3),
    "noise": (-2.7, 0.5),
    "stripes": (-3.7, 0.6),
    "warmth": (0, 0.25),
}
KNOTS = torch.arange(-4.0, 16.5, 1.0)
KNEE = 8.0
WARMTH_SPREAD = 0.2
NOISE_SIDE = 1024


@cache
@torch.inference_mode(False)
def white_noise(device: torch.device) -> Tensor:
    return torch.from_numpy(np.random.default_rng(0).standard_normal((NOISE_SIDE,) * 2, np.float32)).to(
        device
    )


class Fast(Translator):
    style_size = 3 * len(MIX) + len(SENSOR)
    previews = True
    mix: Tensor
    sensor: Tensor

    def __init__(self, settings: FastSettings) -> None:
        super().__init__()
        self.settings = settings
        mix = torch.tensor(list(MIX.values())).view(-1, 3, 2).transpose(0, 1).reshape(-1, 2)
        self.register_buffer("mix", torch.cat([mix, torch.tensor(list(SENSOR.values()))]), persistent=False)
        self.shift = nn.Parameter(torch.zeros(self.style_size))
        self.stretch = nn.Parameter(torch.zeros(self.style_size))
        self.curve = nn.Parameter(torch.zeros(len(KNOTS) - 1))

    def encode(self, sample: Sample) -> Painter:
        scene = describe(sample)
        maps = self.stack(scene)
        height, width = sample.image.shape[:2]

        @torch.inference_mode()
        def paint(styles: Tensor, shrink: int) -> Tensor:
            size = height // shrink, width // shrink
            return torch.stack(
                [image.mul_(255).add_(0.5).byte() for image in self.render(scene, maps, styles, size)]
            )

        return paint

    def stack(self, scene: Scene) -> Tensor:
        return torch.from_numpy(np.stack([scene.surfaces[name] for name in MIX])).to(self.mix.device)

    def render(self, scene: Scene, maps: Tensor, styles: Tensor, size: tuple[int, ...]) -> list[Tensor]:
        device = maps.device
        values = self.mix[:, 0] + self.mix[:, 1] * (self.shift + styles.to(device) * self.stretch.exp())
        rngs = [np.random.default_rng(zlib.crc32(style.tobytes())) for style in styles.cpu().numpy()]
        heats = torch.from_numpy(self.heat(scene, rngs)).to(device)
        exposed = torch.from_numpy(scene.exposed).to(device)
        edges = maps[2] + maps[3]
        knots = KNOTS.to(device)
        slopes = (
            self.curve.exp() * torch.sigmoid(knots[1:] + 2.5) / (1 + (knots[1:].clamp(min=0) / KNEE) ** 2)
        )
        levels = F.pad(slopes.cumsum(0), (1, 0)) / slopes.sum()
        table = F.interpolate(levels[None, None], size=2048, mode="linear", align_corners=True)[0, 0]
        images = []
        for value, heat, rng in zip(values, heats, rngs, strict=True):
            hot, blur, gain, offset, noise, stripes, warmth = value[-len(SENSOR) :]
            base, polarity, spots = (value[: -len(SENSOR)].view(3, -1) @ maps.flatten(1)).view(
                3, *edges.shape
            )
            field = torch.addcmul(base, polarity, edges)
            deviation, mean = torch.std_mean(field[::4, ::4], correction=0)
            field = (field - mean) / (deviation + 0.1) + spots.clamp(0, 3) * (
                hot.exp() * self.settings.hot_spots
            )
            field = torch.addcmul(heat * warmth.exp(), field, exposed)
            padded = F.pad(field[None], (1, 1, 1, 1), mode="replicate")[0]
            soft = padded[:-1] + padded[1:]
            soft = soft[:-1] + soft[1:]
            soft = soft[:, :-1] + soft[:, 1:]
            field = torch.lerp(field, (soft[:, :-1] + soft[:, 1:]) / 16, blur.clamp(max=1))
            if field.shape != size:
                grow = size[0] > field.shape[0]
                field = F.interpolate(field[None, None], size, mode="bicubic" if grow else "area")[0, 0]
            grain = white_noise(device)
            if max(size) > NOISE_SIDE:
                grain = grain.repeat(*(math.ceil(side / NOISE_SIDE) for side in size))
            top, left, row = (
                int(rng.integers(n))
                for n in (len(grain) - size[0] + 1, grain.shape[1] - size[1] + 1, NOISE_SIDE)
            )
            field = torch.addcmul(
                field, grain[top : top + size[0], left : left + size[1]], noise.exp() * self.settings.noise
            )
            field = field + (grain[row, : size[1]] * (stripes.exp() * self.settings.noise) + offset)
            place = ((field * gain.exp() + 4) * (1 / 20)).clamp(0, 1)
            if torch.is_grad_enabled():
                place = place * (len(slopes) - 1e-3)
                index = place.long()
                images.append(levels[index] + (place - index) * levels.diff()[index])
            else:
                images.append(table.index_select(0, (place * 2047).int().flatten()).view(size))
        return images

    def heat(self, scene: Scene, rngs: list[np.random.Generator]) -> np.ndarray:
        heat = np.zeros((len(rngs), *scene.exposed.shape), np.float32)
        draws = np.stack([rng.standard_normal((len(scene.bodies), 2, 20), np.float32) for rng in rngs], 1)
        chances = np.stack([rng.random(len(scene.bodies)) for rng in rngs], 1)
        for body, draw, chance in zip(scene.bodies, draws, chances, strict=True):
            count = len(body.heat)
            living = body.material in (Material.PERSON, Material.ANIMAL)
            active = self.settings.body_heat if living else chance < self.settings.running_share
            active = active * np.exp(WARMTH_SPREAD * draw[:, 0, -1])
            rest = body.heat[:, 0] + body.heat[:, 1] * draw[:, 0, :count]
            extra = body.heat[:, 2] + body.heat[:, 3] * draw[:, 1, :count]
            window = heat[:, body.window[0], body.window[1]]
            window *= 1 - body.cover
            window += np.tensordot((rest + active[:, None] * extra).astype(np.float32), body.maps, 1)
        return heat
