"""Runs a network in bfloat16 where the hardware has it."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only


class MixedPrecision(nn.Module):
    """Returns float32, since bfloat16 cannot tell apart neighbouring pixels of a box."""

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, inputs: Any) -> Any:
        device = next(self.parameters()).device.type
        if device == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = torch.cpu._is_avx512_bf16_supported()
        with torch.autocast(device, torch.bfloat16, enabled=native):
            return tree_map_only(Tensor, Tensor.float, self.layers(inputs))
