"""A CUDA device that computes on the CPU, so that the GPU's branches run, with real values, on any machine.

It is as strict as a real one about where tensors are. It says nothing of CUDA's own kernels.
"""

from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from factory.metrics.phase_congruency import _cached_bank
from factory.thermal.camera import _sequence
from factory.thermal.clutter import _street_on

CUDA = torch.device("cuda", 0)
MAY_MIX = {"copy_", "_has_compatible_shallow_copy_type", "__set__", "view_as", "expand_as"}


def is_there(tensor):
    """The mark is on the storage, so that views and a parameter's `data` share it."""
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def put_there(tensor):
    tensor.untyped_storage().on_gpu = True
    return tensor


def tensors(values):
    return [value for value in tree_leaves(values) if isinstance(value, Tensor)]


def names_gpu(device):
    return isinstance(device, int) or torch.device(device).type == "cuda"


class PretendGpu(TorchFunctionMode):
    """No result may have more elements than `memory`. `waits` counts the copies that would stall the CPU."""

    memory = float("inf")
    waits = refusals = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        if name == "__get__":
            return self._attribute(function, args[0])
        if name in ("to", "cpu", "cuda"):
            return self._move(name, *args, **kwargs)
        if name == "_parse_to":
            return function(*args, **kwargs)
        given = tensors((args, kwargs))
        there = any(map(is_there, given))
        if there and name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name in ("__getitem__", "__setitem__"):  # a CPU's indices may pick from a GPU's tensor
            given = [
                args[0],
                *filter(is_there, tensors(args[1])),
                *(tensors(args[2:]) if tensors(args[1]) else ()),
            ]
            there = any(map(is_there, given))
        if there and name not in MAY_MIX and any(one.ndim and not is_there(one) for one in given):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")
        if name in MAY_MIX:
            return function(*args, **kwargs)

        pinned = kwargs.pop("pin_memory", False)
        if kwargs.get("device") is not None and str(kwargs["device"]) != "meta":
            there, kwargs["device"] = names_gpu(kwargs["device"]), "cpu"
            if name in ("as_tensor", "asarray"):
                return self._move("to", function(*args, **kwargs), "cuda" if there else "cpu")
        if there and kwargs.get("generator"):
            raise RuntimeError("expected a 'cuda' device type for generator")
        result = function(*args, **kwargs)
        if pinned:
            result.untyped_storage().pinned = True
        if there and any(one.numel() > self.memory for one in tensors(result)):
            self.refusals += 1
            raise torch.OutOfMemoryError("CUDA out of memory")
        for one in tensors(result) if there else ():
            put_there(one)
        return result

    def _attribute(self, get, tensor):
        name, value = get.__self__.__name__, get(tensor)
        if not is_there(tensor):
            return value
        return tree_map_only(
            Tensor, put_there, {"device": CUDA, "is_cuda": True, "is_cpu": False}.get(name, value)
        )

    def _move(self, name, tensor, *args, memory_format=torch.preserve_format, copy=False, **kwargs):
        device, dtype, non_blocking, _ = torch._C._nn._parse_to(*args if name == "to" else [name], **kwargs)
        there = is_there(tensor) if device is None else names_gpu(device)
        if args and isinstance(args[0], Tensor):
            there = is_there(args[0])
        crosses = there != is_there(tensor)
        self.waits += crosses and not (non_blocking and hasattr(tensor.untyped_storage(), "pinned"))
        moved = tensor.to(dtype or tensor.dtype, copy=copy or crosses, memory_format=memory_format)
        return put_there(moved) if there else moved


@contextmanager
def pretend_gpu():
    with patch("torch.cuda.is_bf16_supported", lambda **_: torch.cpu._is_avx512_bf16_supported()):
        try:
            with PretendGpu() as gpu:
                yield gpu
        finally:  # a real GPU must not get these
            for cached in (_cached_bank, _sequence, _street_on):
                cached.cache_clear()
