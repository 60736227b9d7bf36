"""Runs a network in bfloat16 where the hardware has it."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only


def has_bfloat16(device: torch.device) -> bool:
    """Without these instructions bfloat16 is emulated, and slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def quickest_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


def quickest_form(images: Tensor) -> Tensor:
    """In the dtype and the layout in which the images' device convolves most quickly."""
    if has_bfloat16(images.device):
        return images.to(torch.bfloat16, memory_format=torch.channels_last)
    # In float32, gradients are a tenth quicker with channels first.
    layout = torch.contiguous_format if torch.is_grad_enabled() else torch.channels_last
    return images.float().contiguous(memory_format=layout)


class MixedPrecision(nn.Module):
    """Returns float32, since bfloat16 cannot tell apart neighbouring pixels of a box."""

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, inputs: Any) -> Any:
        with quickest_precision(next(self.parameters()).device):
            return tree_map_only(Tensor, Tensor.float, self.layers(inputs))
