"""The published RGB-to-thermal pipeline as its authors run it: eager float32, one style and pair at a time.

The network is written out here, apart from the product's, so that it also checks the product's output.
"""

import io
from collections.abc import Mapping
from importlib.util import find_spec

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from cv2.typing import MatLike
from PIL import Image
from torch import Tensor

from factory.metrics.fsim import fsim

HAS_PIQ = find_spec("piq") is not None
BLOCKS = 4
GAUSSIAN = np.array([1, 4, 6, 4, 1]) / 16
LAPLACIAN = np.array([[-1, -1, -1], [-1, 8, -1], [-1, -1, -1]])


def pair_fsim(source: Tensor, candidate: Tensor) -> float:
    """piq's FSIM. Without piq it is the product's, which makes the baseline quicker than it really is."""
    if not HAS_PIQ:
        return fsim(source, candidate[None]).item()
    import piq

    return piq.fsim(source[None, None], candidate[None, None], data_range=255, chromatic=False).item()


class Baseline:
    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        """`weights` is the state dict of an `edge_munit` translator, on the device to run on."""
        self.weights = weights
        self.device = weights["encoder.0.weight"].device

    def run(self, file: bytes, styles: Tensor) -> tuple[bytes, list[MatLike]]:
        """From an image file to the best candidate's PNG, and all the candidates."""
        rgb = np.array(Image.open(io.BytesIO(file)).convert("RGB"))
        candidates = self.candidates(rgb, styles)
        source_edges = self._edges(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
        scores = [pair_fsim(source_edges, self._edges(candidate)) for candidate in candidates]
        png = io.BytesIO()
        Image.fromarray(candidates[np.argmax(scores)]).save(png, "PNG")
        return png.getvalue(), candidates

    @torch.no_grad()
    def candidates(self, rgb: MatLike, styles: Tensor) -> list[MatLike]:
        image = torch.from_numpy(rgb).to(self.device).permute(2, 0, 1).contiguous()[None] / 127.5 - 1
        content = self._encode(image)
        candidates = []
        for style in styles.to(self.device):
            colour = ((self._decode(content, style)[0] + 1) * 127.5).round().byte()
            candidates.append(cv2.cvtColor(colour.permute(1, 2, 0).cpu().numpy(), cv2.COLOR_RGB2GRAY))
        return candidates

    def _edges(self, gray: MatLike) -> Tensor:
        edges = cv2.filter2D(cv2.sepFilter2D(gray, cv2.CV_32F, GAUSSIAN, GAUSSIAN), -1, LAPLACIAN)
        return torch.from_numpy(edges.clip(0, 255)).to(self.device)

    def _encode(self, x: Tensor) -> Tensor:
        for layer, margin, stride in ((0, 3, 1), (3, 1, 2), (6, 1, 2)):
            x = F.instance_norm(self._conv(x, f"encoder.{layer}", margin, stride)).relu_()
        for layer in range(9, 9 + BLOCKS):
            hidden = F.instance_norm(self._conv(x, f"encoder.{layer}.first", 1)).relu_()
            x = x + F.instance_norm(self._conv(hidden, f"encoder.{layer}.second", 1))
        return x

    def _decode(self, x: Tensor, style: Tensor) -> Tensor:
        for layer in (0, 2):
            style = F.linear(style, *self._layer(f"decoder.mlp.{layer}")).relu_()
        adaptive = F.linear(style, *self._layer("decoder.mlp.4")).view(BLOCKS, 4, -1)
        for block, (scale, shift, last_scale, last_shift) in enumerate(adaptive):
            hidden = self._conv(x, f"decoder.blocks.{block}.first", 1)
            hidden = F.instance_norm(hidden, weight=scale, bias=shift).relu_()
            hidden = self._conv(hidden, f"decoder.blocks.{block}.second", 1)
            x = x + F.instance_norm(hidden, weight=last_scale, bias=last_shift)
        for step in (0, 1):
            x = self._conv(F.interpolate(x, scale_factor=2), f"decoder.enlarge.{step}.conv", 2)
            scale, shift = self._layer(f"decoder.enlarge.{step}.norm")
            x = (x - x.mean()) / (x.var(correction=0) + 1e-5).sqrt()
            x = (x * scale[:, None, None] + shift[:, None, None]).relu_()
        return self._conv(x, "decoder.output", 3).tanh()

    def _conv(self, x: Tensor, name: str, margin: int, stride: int = 1) -> Tensor:
        return F.conv2d(F.pad(x, [margin] * 4, mode="reflect"), *self._layer(name), stride)

    def _layer(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
