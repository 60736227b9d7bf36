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
        maps = [
            cv2.resize(flags.astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA) > 0
            for flags, layout in zip(noise, layouts, strict=True)
            if layout == usual
        ]
        if len(maps) >= LEAST_FRAMES:
            self.layout.copy_(torch.tensor(usual))
            self.fixed.copy_(torch.from_numpy(np.mean(maps, axis=0) > FIXED_SHARE))

    def fixed_among(self, frame: Frame, objects: Flags) -> Flags:
        fixed = np.zeros_like(objects)
        if self.layout.tolist() == _layout(frame):
            site, (height, width) = self.fixed.cpu().numpy(), objects.shape
            for rows, columns in frame.each_blob(objects):
                fixed[rows, columns] = site[rows * SIDE // height, columns * SIDE // width].mean() > 0.4
        return fixed


def _layout(frame: Frame) -> list[int]:
    height, width = frame.echo.shape
    return [0 if frame.polar else height, width]
