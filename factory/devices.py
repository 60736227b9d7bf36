"""Getting work onto a device, in pieces that fit it."""

from collections.abc import Callable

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
