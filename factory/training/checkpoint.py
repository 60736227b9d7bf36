"""A fit's networks and optimisers as one safetensors file."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.optim import Optimizer

from factory.models.tensors import load_tensors, save_tensors
from factory.storage import Location
from factory.weights import read_description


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
