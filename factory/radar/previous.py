"""What the turn before says of this one. Waves move little in a turn, so it shows what a large hole hides."""

from typing import Any

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from factory.radar.frame import Flags, Floats, Frame

CELL = 3  # pixels; speckle that is finer does not outlast a turn
REACH = 2  # cells by which a wave may have moved
BLOCK, BLUR = 8, 1.5  # cells that share a filter, and the blocks around them that it is fitted on
RIDGE = 0.03
LEAST_EXPLAINED = 0.1  # of the variance; unrelated frames stay far below it


def carried_over(frame: Frame, excess: Floats, known: Flags, earlier: Floats) -> Floats:
    """The part of `excess` that the `earlier` excess predicts, or 0 if they are unrelated.

    Waves run another way at each bearing, so each place has its own filter, fitted where `excess` is known.
    """
    rows, columns = (max(1, round(side / (CELL * BLOCK))) for side in excess.shape)
    size = BLOCK * columns, BLOCK * rows

    def in_blocks(cells: NDArray[Any]) -> Floats:
        blocks = cells.reshape(rows, BLOCK, columns, BLOCK, -1).swapaxes(1, 2)
        return blocks.reshape(rows, columns, BLOCK**2, -1)

    def nearby(sums: Floats) -> Floats:
        modes = "wrap" if frame.polar else "constant", "constant"
        return np.asarray(gaussian_filter(sums / BLOCK**2, BLUR, mode=modes, axes=(0, 1)))

    now, share, before = (
        cv2.resize(each.astype(np.float32), size, interpolation=cv2.INTER_AREA)
        for each in (excess * known, known, earlier)
    )
    shifted = sliding_window_view(frame.padded(before, REACH, REACH), (2 * REACH + 1,) * 2)
    shifted = shifted.reshape(*now.shape, -1)
    seen, wanted = in_blocks(shifted * share[..., None]), in_blocks(now)
    products = nearby(seen.swapaxes(2, 3) @ seen) + RIDGE * np.eye(shifted.shape[2], dtype=np.float32)
    filters = np.linalg.solve(products, nearby(seen.swapaxes(2, 3) @ wanted))[..., 0]
    guess = np.einsum("ijk,ijk->ij", shifted, cv2.resize(filters, size))
    if np.square(now - guess * share).sum() > (1 - LEAST_EXPLAINED) * np.square(now).sum():
        return np.zeros_like(excess)
    return np.asarray(cv2.resize(guess, excess.shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)
