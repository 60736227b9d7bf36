"""MSHNet's inference and training step on one core, beside plain eager float32 with the same weights."""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.timing import Row, gain_row, print_table, race
from factory.detectors.small_targets import SmallTargetDetector
from factory.labels.model import Category
from factory.models.mshnet import IMAGENET_DEVIATION, IMAGENET_MEAN
from factory.settings.detector import DetectorSettings, with_defaults
from factory.threads import use_threads

SIDE, BATCH, ROUNDS = 256, 4, 3


class PlainMSHNet(torch.nn.Module):
    """The published forward pass, operation by operation, on a copy of a network's weights."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.parts: Any = copy.deepcopy(network).to(memory_format=torch.contiguous_format)

    def forward(self, gray: Tensor) -> list[Tensor]:
        parts = self.parts
        mean, deviation = gray.new_tensor([IMAGENET_MEAN, IMAGENET_DEVIATION])[..., None, None]
        skips = [self._stage(parts.encoder[0], parts.stem((gray / 255 - mean) / deviation))]
        for stage in parts.encoder[1:]:
            skips.append(self._stage(stage, F.max_pool2d(skips[-1], 2)))
        x = skips.pop()
        maps: list[Tensor] = []
        for stage, head in zip(parts.decoder[::-1], parts.heads.heads[::-1], strict=True):
            x = F.interpolate(x, scale_factor=2, mode="bilinear", align_corners=True)
            x = self._stage(stage, torch.cat([skips.pop(), x], 1))
            maps.insert(0, head(x))
        whole = [F.interpolate(m, gray.shape[2:], mode="bilinear", align_corners=True) for m in maps[1:]]
        return [parts.heads.fusion(torch.cat([maps[0], *whole], 1)), *maps]

    def _stage(self, blocks: Any, x: Tensor) -> Tensor:
        for block in blocks:
            y = self._normalised(block.second, F.relu(self._normalised(block.first, x), inplace=True))
            average, peak = F.adaptive_avg_pool2d(y, 1).flatten(1), F.adaptive_max_pool2d(y, 1).flatten(1)
            y = y * torch.sigmoid(block.channel_gate(average) + block.channel_gate(peak))[..., None, None]
            pooled = torch.cat([y.mean(1, keepdim=True), y.max(1, keepdim=True).values], 1)
            y = y * torch.sigmoid(F.conv2d(pooled, block.spatial_gate.weight, padding=3))
            y += x if x.shape == y.shape else self._normalised(block.shortcut, x)
            x = F.relu(y, inplace=True)
        return x

    def _normalised(self, layers: Any, x: Tensor) -> Any:
        convolution, norm = layers
        return norm(convolution(x))


def detectors() -> tuple[SmallTargetDetector, SmallTargetDetector]:
    """Ours, and the plain one with its weights."""
    torch.manual_seed(0)
    settings = with_defaults(DetectorSettings(preset="mshnet"))
    ours = SmallTargetDetector(settings, [Category(1, "target", True)])
    plain = copy.deepcopy(ours)
    plain.network = PlainMSHNet(ours.network.layers[0])
    return ours, plain


def stepper(detector: SmallTargetDetector) -> Callable[[Tensor, Tensor], None]:
    adagrad = torch.optim.Adagrad(detector.train().parameters(), 0.05)

    def step(images: Tensor, truth: Tensor) -> None:
        detector.losses(images, truth)["overlap"].backward()
        adagrad.step()
        adagrad.zero_grad()

    return step


def rows() -> Iterator[Row]:
    both, images = detectors(), torch.rand(BATCH, 1, SIDE, SIDE) * 255
    truth = F.max_pool2d((torch.rand_like(images) < 2e-5).float(), 5, 1, 2)
    with torch.inference_mode():
        times = race(3 * ROUNDS, *(partial(each.eval().network, images[:1]) for each in both))
    yield gain_row("inference, one image", *times)
    times = race(ROUNDS, *(partial(stepper(each), images, truth) for each in both))
    yield gain_row(f"training step, {BATCH} images", *times)


if __name__ == "__main__":
    use_threads(1)
    print_table(rows())
