"""What the training loop needs from a method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.optim import Optimizer

from factory.sample import Sample

# Tensors, also inside lists and dicts, reach the device before a phase sees them. A phase may add
# entries for the phases after it in the same step.
Batch = dict[str, Any]


@dataclass(frozen=True)
class Phase:
    """One optimiser's turn in a step. Only `module` learns in it, and all its trainable weights must."""

    module: nn.Module
    optimiser: Optimizer
    losses: Callable[[Batch], dict[str, Tensor]]  # weighted scalar terms, which the loop sums and logs
    rate: Callable[[int], float] = lambda step: 1.0  # the learning rate's factor at a step
    steps: range | None = None  # when it runs; always by default
    clip: float | None = None  # the largest gradient norm


class Method(nn.Module, ABC):
    """Holds every network of a fit, so that its state dict and optimisers are a whole checkpoint."""

    steps: int

    def start(self, rng: np.random.Generator) -> None:
        """Measure the data before step 0, into buffers. Every worker gets the same `rng`."""

    @abstractmethod
    def phases(self) -> list[Phase]:
        """Called once, when the networks are on their device."""

    @abstractmethod
    def batch(self, step: int, rng: np.random.Generator) -> Batch:
        """One worker's batch. `rng` comes from (seed, step, rank), so a resumed fit sees the same data."""

    def snapshot(self) -> NDArray[np.uint8] | None:
        """A picture of what the model now makes of some fixed inputs, none of them from `target`."""
        return None

    @abstractmethod
    def finish(self, rng: np.random.Generator) -> nn.Module:
        """The fitted model, after the last step."""


# By preset. Each takes its settings, and the source's and the target's frames.
Methods = dict[str, Callable[[Any, Sequence[Sample], Sequence[Sample]], Method]]
