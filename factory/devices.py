"""Getting work onto a device, in pieces that fit it."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

CPU = torch.device("cpu")


def to_device(values: Tensor | NDArray, device: torch.device) -> Tensor:
    """Through pinned memory, so that the CPU goes on without waiting for the GPU's queue to empty."""
    tensor = torch.as_tensor(values)
    if device.type != "cuda" or not tensor.is_cpu:
        return tensor.to(device)
    # An expanded view cannot be pinned as it is.
    pinned = torch.empty_like(tensor, pin_memory=True).copy_(tensor)
    return pinned.to(device, non_blocking=True)


def all_to_device(arrays: Sequence[NDArray], device: torch.device) -> list[Tensor]:
    """As float32, in one block: a small copy to a GPU takes about as long as a large one."""
    parts = _joined_on(device, arrays).split([array.size for array in arrays])
    return [part.view(array.shape) for part, array in zip(parts, arrays, strict=True)]


def stack_on(device: torch.device, arrays: Sequence[NDArray]) -> Tensor:
    """As float32."""
    return _joined_on(device, arrays).view(len(arrays), *arrays[0].shape)


def _joined_on(device: torch.device, arrays: Sequence[NDArray]) -> Tensor:
    block = torch.empty(sum(array.size for array in arrays), pin_memory=device.type == "cuda")
    np.concatenate(arrays, axis=None, out=block.numpy())
    return block.to(device, non_blocking=True)


def in_batches(work: Callable[[Tensor], Tensor], items: Tensor, size: int) -> Tensor:
    """Work on `size` items at a time, and start again with half as many if the GPU runs out of memory."""
    size = max(min(size, len(items)), 1)
    while True:
        try:
            return torch.cat([work(batch) for batch in items.split(size)])
        except torch.OutOfMemoryError:
            if size == 1:
                raise
            size //= 2
