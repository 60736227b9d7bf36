"""3x3 convolutions by Winograd's minimal filtering (Lavin and Gray, 2016), in float32 on a CPU.

A tile of 6x6 outputs takes 64 multiplications for each pair of channels, not 324. oneDNN has no such path.
"""

import math
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Floats = NDArray[np.float32]
Corners = NDArray[np.int64]  # a row and a column for each tile

TILE, SEEN = 6, 8  # the side of a tile of outputs, and of the inputs that it needs
POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)  # and infinity; these keep the error near 5e-6 of a result's spread
TILES_AT_ONCE = 320


def _values_at_points(terms: int) -> NDArray[np.float64]:
    """From a polynomial's coefficients."""
    return np.vstack([np.vander(POINTS, terms, increasing=True), np.eye(terms)[-1]])


_OF_INPUTS = np.linalg.inv(_values_at_points(SEEN)).T.round(12).astype(np.float32, order="C")
_OF_OUTPUTS, _OF_WEIGHTS = (_values_at_points(terms).astype(np.float32) for terms in (TILE, 3))


def transformed(weight: Tensor) -> Tensor:
    """As points x inputs x outputs."""
    kernels = _pixels(weight.transpose(0, 1)).reshape(-1, 3, len(weight))  # one below the other
    return _points(kernels, _corners(kernels, 3), _OF_WEIGHTS)


class Convolution(torch.autograd.Function):
    """Takes features, the weight, `transformed` of that, and a margin of zeros. Channels come out last."""

    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, points: Tensor, margin: int) -> Tensor:
        context.save_for_backward(features, weight)
        context.margin = margin
        return _convolve(features, points, margin)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (features, weight), margin = context.saved_tensors, context.margin
        gradient = gradients[0].contiguous(memory_format=torch.channels_last)
        of_features = of_weight = None
        if context.needs_input_grad[0]:
            of_features = _convolve(gradient, transformed(weight.flip(2, 3).transpose(0, 1)), 2 - margin)
        if context.needs_input_grad[1]:
            of_weight = _weight_gradient(features, gradient, margin)
        return of_features, of_weight, None, None


def _convolve(features: Tensor, points: Tensor, margin: int) -> Tensor:
    height, width = (side + 2 * margin - 2 for side in features.shape[2:])
    result = torch.empty(len(features), points.shape[2], height, width, memory_format=torch.channels_last)
    for inputs, outputs, corners in _batches(features, result):
        products = torch.bmm(_points(inputs, corners - margin, _OF_INPUTS), points)
        _scatter(products.numpy(), corners, _OF_OUTPUTS, outputs)
    return result


def _weight_gradient(features: Tensor, gradient: Tensor, margin: int) -> Tensor:
    products = (
        _points(outputs, corners, _OF_OUTPUTS).mT @ _points(inputs, corners - margin, _OF_INPUTS)
        for inputs, outputs, corners in _batches(features, gradient)
    )
    result = torch.empty(gradient.shape[1], features.shape[1], 3, 3, memory_format=torch.channels_last)
    kernels = _pixels(result).reshape(-1, 3, features.shape[1])
    _scatter(reduce(Tensor.add_, products).numpy(), _corners(kernels, 3), _OF_WEIGHTS, kernels)
    return result


def _batches(features: Tensor, result: Tensor) -> Iterator[tuple[Floats, Floats, Corners]]:
    """An image of each, and some of their tiles."""
    for inputs, outputs in zip(_pixels(features), _pixels(result), strict=True):
        corners = _corners(outputs, TILE)
        for some in np.array_split(corners, math.ceil(len(corners) / TILES_AT_ONCE)):
            yield inputs, outputs, some


def _pixels(features: Tensor) -> Floats:
    return features.detach().permute(0, 2, 3, 1).contiguous().numpy()


def _corners(image: Floats, side: int) -> Corners:
    return np.mgrid[: image.shape[0] : side, : image.shape[1] : side].reshape(2, -1).T.copy()


def _points(image: Floats, corners: Corners, matrix: Floats) -> Tensor:
    points = torch.empty(SEEN**2, len(corners), image.shape[2])
    _gather(image, corners, matrix, points.numpy())
    return points


_kernel = numba.njit(cache=True, fastmath=True, error_model="numpy", nogil=True)


@_kernel
def _gather(image: Floats, corners: Corners, matrix: Floats, points: Floats) -> None:
    """`matrix` @ tile @ `matrix`.T for each tile and channel, with zeros outside the image."""
    (height, width, channels), side = image.shape, matrix.shape[1]
    square = np.zeros((SEEN, SEEN), np.float32)
    square[:, :side] = matrix
    tile, row = np.zeros((SEEN, SEEN, channels), np.float32), np.zeros((SEEN, channels), np.float32)
    flat, used = tile.ravel(), row[:side].ravel()
    for number, (top, left) in enumerate(corners):
        for i in range(side):
            for j in range(side):
                if 0 <= top + i < height and 0 <= left + j < width:
                    for channel in range(channels):
                        tile[i, j, channel] = image[top + i, left + j, channel]
                else:
                    tile[i, j] = 0
        for a in range(SEEN):
            _mix(used, square[a], flat, row.size)
            for b in range(SEEN):
                _mix(points[SEEN * a + b, number], square[b], row.ravel(), channels)


@_kernel
def _scatter(points: Floats, corners: Corners, matrix: Floats, image: Floats) -> None:
    """The other way, by the transposed matrix. What falls outside the image is dropped."""
    (height, width, channels), back = image.shape, matrix.T.copy()
    rows = np.empty((len(back), SEEN, channels), np.float32)
    for number, (top, left) in enumerate(corners):
        for b in range(SEEN):
            column = points.ravel()[(b * len(corners) + number) * channels :]
            for i in range(len(back)):
                _mix(rows[i, b], back[i], column, points.size // SEEN)
        for i in range(min(len(back), height - top)):
            for j in range(min(len(back), width - left)):
                _mix(image[top + i, left + j], back[j], rows[i].ravel(), channels)


@numba.njit(inline="always")
def _mix(total: Floats, factors: Floats, rows: Floats, stride: int) -> None:
    """The weighted sum of eight rows that lie `stride` apart. Unsigned indices let LLVM vectorise it."""
    held = factors[0], factors[1], factors[2], factors[3], factors[4], factors[5], factors[6], factors[7]
    for place in range(len(total)):
        value = np.float32(0)
        for row in range(SEEN):
            value += held[row] * rows[np.uintp(row * stride) + np.uintp(place)]
        total[place] = value
