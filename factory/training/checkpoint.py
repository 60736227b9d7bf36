"""Weights and checkpoints as safetensors files, so that loading one never runs code."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import safetensors.torch
from torch import Tensor, nn
from torch.optim import Optimizer

from factory.storage import Location
from factory.weights import FORMAT_VERSION, read_description


def save_tensors(file: Location, tensors: Mapping[str, Tensor], description: Mapping[str, Any]) -> None:
    """Write tensors with a JSON description; equal content gives equal bytes."""
    plain = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    header = json.dumps({"format_version": FORMAT_VERSION, **description}, sort_keys=True)
    file.write(safetensors.torch.save(plain, {"factory": header}))


def load_tensors(file: Location) -> dict[str, Tensor]:
    return safetensors.torch.load(file.read())


def save_checkpoint(file: Location, method: nn.Module, optimisers: Sequence[Optimizer], step: int) -> None:
    tensors = {f"method/{name}": tensor for name, tensor in method.state_dict().items()}
    for number, optimiser in enumerate(optimisers):
        for weight, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{weight}/{name}": value for name, value in state.items()}
    save_tensors(file, tensors, {"step": step})


def load_checkpoint(file: Location, method: nn.Module, optimisers: Sequence[Optimizer]) -> int:
    """Restore a fit, and return the number of steps that it had done."""
    step = read_description(file)["step"]
    weights = {}
    states: list[dict[int, dict[str, Tensor]]] = [{} for _ in optimisers]
    for path, tensor in load_tensors(file).items():
        owner, name = path.split("/", 1)
        if owner == "method":
            weights[name] = tensor
        else:
            weight, name = name.split("/", 1)
            states[int(owner)].setdefault(int(weight), {})[name] = tensor
    method.load_state_dict(weights)
    for optimiser, state in zip(optimisers, states, strict=True):
        optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
    return int(step)
