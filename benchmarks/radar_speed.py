"""Finding and filling the noise of one 1104x1104 frame on one core, beside the plain published network."""

import copy
from dataclasses import replace

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from benchmarks.radar_quality import LARGE, SMALL, read, squares
from benchmarks.timing import gain_row, print_table, race
from factory.radar.frame import PREVIOUS, SEA, Frame
from factory.radar.restorers import PartialConvRestorer, SeaRestorer
from factory.radar.rules import Found
from factory.settings.radar import PartialConvSettings, SeaSettings
from factory.threads import use_threads

SIDE, HOLES = 1104, 0.02


class PlainUNet(nn.Module):
    """The same weights in float32, layer by layer. Masks keep one channel, which is the cheap way."""

    def __init__(self, network):
        super().__init__()
        self.network = copy.deepcopy(network.layers[0]).to(memory_format=torch.contiguous_format)

    def forward(self, planes):
        levels = [planes.contiguous().split(1, 1)]
        for layer in self.network.encoder:
            features, mask = self.partial(layer, levels[-1])
            levels.append((F.relu(features), mask))
        features, mask = levels.pop()
        for layer in self.network.decoder:
            doubled = [F.interpolate(each, scale_factor=2) for each in (features, mask)]
            features, mask = self.partial(layer, doubled, levels.pop())
            features = F.leaky_relu(features, 0.2) if levels else features
        return features[:, 0]

    @staticmethod
    def partial(layer, *parts):
        conv = layer.conv
        window = torch.ones_like(conv.weight[:1, :1])
        valid = sum(features.shape[1] * mask for features, mask in parts)
        valid = F.conv2d(valid, window, stride=conv.stride, padding=conv.padding)
        masked = [features * mask for features, mask in parts]
        out = conv(torch.cat(masked, 1) if len(parts) > 1 else masked[0])
        out = out * (conv.weight[0].numel() / valid.clamp(min=1))
        mask = (valid > 0.5).float()
        return layer.norm((out if layer.bias is None else out + layer.bias) * mask), mask


def seconds(restorer, sample, holes, repeats):
    """The least of several. Each preset searches, but all fill the same holes, so weights do not matter."""
    search = restorer.find
    restorer.find = lambda frame: search(frame) and Found(holes, np.zeros_like(holes))
    return race(repeats, lambda: list(restorer.eval().variants(sample, 1, 0)))[0]


def rows():
    plain = PartialConvRestorer(PartialConvSettings())
    published = copy.deepcopy(plain)
    plain.network = PlainUNet(plain.network)
    for folder in ("sea_clutter", "wamos_polar"):
        sample, rng = read(folder)[1], np.random.default_rng(0)
        sea = cv2.resize(sample.facts[SEA].view(np.uint8), (SIDE, SIDE)) > 0
        facts = sample.facts | {SEA: sea, PREVIOUS: cv2.resize(sample.facts[PREVIOUS], (SIDE, SIDE))}
        sample = replace(sample, image=cv2.resize(sample.image, (SIDE, SIDE)), facts=facts)
        holes = np.zeros_like(sea)
        for widths in (LARGE, SMALL):  # half of the area each
            count = round(HOLES / 2 * SIDE**2 / np.mean(widths) ** 2)
            for window in squares(Frame.of(sample), widths, count, 10, rng):
                holes[window] = True
        baseline = seconds(copy.copy(plain), sample, holes, 2)
        for name, restorer, target in (
            ("`partial_conv`", copy.copy(published), 2),
            ("`sea`", SeaRestorer(SeaSettings()), 10),
            ("`sea`, smooth", SeaRestorer(SeaSettings(smooth=True)), 10),
        ):
            yield gain_row(f"`{folder}`, {name}", seconds(restorer, sample, holes, 3), baseline, target)


if __name__ == "__main__":
    use_threads(1)
    print_table(rows())
