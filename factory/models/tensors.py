"""Weights as safetensors files, so that loading one never runs code."""

import json
from collections.abc import Mapping
from typing import Any

import safetensors.torch
from torch import Tensor

from factory.storage import Location
from factory.weights import FORMAT_VERSION


def save_tensors(file: Location, tensors: Mapping[str, Tensor], description: Mapping[str, Any]) -> None:
    """Write tensors with a JSON description; equal content gives equal bytes."""
    plain = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    header = json.dumps({"format_version": FORMAT_VERSION, **description}, sort_keys=True)
    file.write(safetensors.torch.save(plain, {"factory": header}))


def load_tensors(file: Location) -> dict[str, Tensor]:
    return safetensors.torch.load(file.read())
