"""The mean of a frame's four mirror images, worked out only where the first look finds something."""

from collections.abc import Callable

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

MIRRORS = ((0,), (1,), (0, 1))
FAINTEST = 0.02  # a first chance below this is kept as it is
CELL = 8  # the network's coarsest pixel, so that a window pools as the whole frame does
KEPT_CELLS, SEEN_CELLS = 1, 3  # around a find: how far the mean is taken, and how far the mirrors see


def mirrored_mean(chances: Callable[[Tensor], Tensor], frame: Tensor) -> Tensor:
    found = chances(frame)
    marked = (F.max_pool2d(found[None], CELL, ceil_mode=True)[0] > FAINTEST).cpu().numpy().view(np.uint8)
    kept, seen = (cv2.dilate(marked, np.ones((2 * n + 1,) * 2, np.uint8)) for n in (KEPT_CELLS, SEEN_CELLS))
    _, regions, boxes, _ = cv2.connectedComponentsWithStats(seen)
    boxes = boxes[1:, :4]
    if np.sum(boxes[:, 2] * boxes[:, 3]) > marked.size:
        return _mean(chances, frame, found)

    result = found.clone()
    for number, (left, top, width, height) in enumerate(boxes.tolist(), 1):
        cells = np.s_[top : top + height, left : left + width]
        window = tuple(slice(CELL * span.start, CELL * span.stop) for span in cells)
        mean = _mean(chances, frame[window], found[window])
        # Boxes may overlap, and another region's cells may lie at this one's rim.
        own = np.kron(kept[cells] & (regions[cells] == number), np.ones((CELL, CELL), np.uint8))
        inside = torch.tensor(own[: mean.shape[0], : mean.shape[1]] > 0, device=frame.device)
        result[window] = torch.where(inside, mean, result[window])
    return result


def _mean(chances: Callable[[Tensor], Tensor], part: Tensor, first: Tensor) -> Tensor:
    return sum((chances(part.flip(axes)).flip(axes) for axes in MIRRORS), first) / (len(MIRRORS) + 1)
