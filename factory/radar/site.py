"""Where a site's objects stay put. One frame cannot tell a buoy from a boat, but many can."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from factory.radar.frame import Flags, Frame

SIDE = 512  # of the map, which is stretched over a frame, whatever its number of pulses
LEAST_FRAMES = 3
FIXED_SHARE = 0.6  # of the frames
MOST_DRIFT = 2.0  # pixels, between the earlier and the later half of the frames


class SiteMap(nn.Module):
    fixed: Tensor
    layout: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("fixed", torch.zeros(SIDE, SIDE, dtype=torch.bool))
        self.register_buffer("layout", torch.zeros(2, dtype=torch.int64))

    def learn(self, frames: Sequence[Frame], noise: Sequence[Flags]) -> None:
        """From the frames of the commonest size, since others come from another radar or range."""
        layouts = [_layout(frame) for frame in frames]
        usual = max(layouts, key=layouts.count)
        flags = [each for each, layout in zip(noise, layouts, strict=True) if layout == usual]
        if len(flags) < LEAST_FRAMES:
            return
        frame, half = frames[layouts.index(usual)], len(flags) // 2
        maps = np.stack([_stretched(each, frame.sea.shape) for each in flags])
        fixed = maps.mean(axis=0) > FIXED_SHARE
        # A ship under way also covers the middle of its track for long, but it drifts across it.
        for spots in frame.each_blob(frame.grown(fixed, 4)):
            places = np.array(spots)
            places[0] = (places[0] - places[0, 0]) % len(fixed)  # unbroken by the first pulse
            early, late = (maps[part, *spots].sum(axis=0) + 1e-6 for part in np.s_[:half, -half:])
            if np.linalg.norm(places @ (early / early.sum() - late / late.sum())) > MOST_DRIFT:
                fixed[spots] = False
        self.layout.copy_(torch.tensor(usual))
        self.fixed.copy_(torch.from_numpy(_stretched(fixed, (SIDE, SIDE))))

    def fixed_among(self, frame: Frame, objects: Flags) -> Flags:
        fixed = np.zeros_like(objects)
        if self.layout.tolist() == _layout(frame):
            site, (height, width) = self.fixed.cpu().numpy(), objects.shape
            for rows, columns in frame.each_blob(objects):
                fixed[rows, columns] = site[rows * SIDE // height, columns * SIDE // width].mean() > 0.4
        return fixed


def _stretched(flags: Flags, shape: tuple[int, ...]) -> Flags:
    return cv2.resize(flags.astype(np.float32), shape[::-1], interpolation=cv2.INTER_AREA) > 0


def _layout(frame: Frame) -> list[int]:
    height, width = frame.echo.shape
    return [0 if frame.polar else height, width]
