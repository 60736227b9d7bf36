"""The training loop: alone, or under DDP when a process group exists."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils._pytree import tree_map_only

from factory.devices import to_device
from factory.errors import FactoryError
from factory.imaging import encode_png
from factory.storage import Location
from factory.training.checkpoint import load_checkpoint, save_checkpoint
from factory.training.history import SNAPSHOTS, History
from factory.training.method import Batch, Method, Phase

CHECKPOINT = "checkpoint.safetensors"
SNAPSHOTS_PER_FIT = 10
REPORT_SECONDS = 1.0


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def fit(
    build: Callable[[], Method],
    *,
    seed: int = 0,
    device: torch.device | str = "cpu",
    folder: Location | None = None,
    checkpoint_seconds: float = 30.0,
    share: float = 1.0,
) -> Any:
    """Run a method to its last step and return its model.

    With a `folder`, the fit keeps its loss curves, snapshots and a checkpoint there, and resumes from that.
    With a `share` below 1, it pauses after that share of its steps.
    """
    torch.manual_seed(seed)
    method = build().to(device)
    phases = method.phases()
    updates = [Update(phase) for phase in phases]
    optimisers = [phase.optimiser for phase in phases]
    if folder is not None and (folder / CHECKPOINT).is_file():
        first = load_checkpoint(folder / CHECKPOINT, method, optimisers)
    else:
        first = 0
        method.start(np.random.default_rng([seed, 0]))

    last = math.ceil(share * method.steps)
    terms: dict[str, list[Tensor]] = {}
    reported = saved = time.monotonic()
    for step in range(first, last):
        rng = np.random.default_rng([seed, 1, step, rank()])
        torch.manual_seed(int(rng.integers(2**63)))
        batch = batch_on(device, method.batch(step, rng))
        for update in updates:
            for name, value in update(batch, step).items():
                terms.setdefault(name, []).append(value.detach())

        done = step + 1
        if folder is not None and rank() == 0 and done * SNAPSHOTS_PER_FIT % method.steps < SNAPSHOTS_PER_FIT:
            _save_snapshot(method, folder / SNAPSHOTS / f"{done:07}.png")
        if done == last or time.monotonic() - reported >= min(REPORT_SECONDS, checkpoint_seconds):
            means = _finite_means(terms, done)
            if folder is not None and rank() == 0:
                if done == last < method.steps or time.monotonic() - saved >= checkpoint_seconds:
                    save_checkpoint(folder / CHECKPOINT, method, optimisers, done)
                    saved = time.monotonic()
                History(folder).add(done, means)
            terms, reported = {}, time.monotonic()
    return method.finish(np.random.default_rng([seed, 2])).eval()


def batch_on(device: torch.device | str, batch: Batch) -> Batch:
    """The copies do not wait, so the CPU goes on to make the next batch while a GPU learns from this one."""
    return tree_map_only(Tensor, partial(to_device, device=torch.device(device)), batch)


@torch.no_grad()
def _save_snapshot(method: Method, file: Location) -> None:
    if (picture := method.snapshot()) is not None:
        file.write(encode_png(picture))


def _finite_means(terms: dict[str, list[Tensor]], step: int) -> dict[str, float]:
    means = {name: torch.stack(values).float().mean().item() for name, values in terms.items()}
    if diverged := [name for name, mean in means.items() if not np.isfinite(mean)]:
        raise FactoryError(f"the {diverged[0]} loss diverged by step {step}; lower the learning rate")
    return means


class _Objective(nn.Module):
    """Shows DDP one phase's weights and nothing else."""

    def __init__(self, phase: Phase) -> None:
        super().__init__()
        self.module = phase.module
        self.losses = phase.losses

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return self.losses(batch)


class Update:
    def __init__(self, phase: Phase) -> None:
        self.phase = phase
        self.weights = [weight for weight in phase.module.parameters() if weight.requires_grad]
        self.base_rates = [group["lr"] for group in phase.optimiser.param_groups]
        self.objective: nn.Module = _Objective(phase)
        if dist.is_initialized() and dist.get_world_size() > 1:
            # Given `device_ids`, it would copy the batch, and lose what one phase leaves there for the next.
            self.objective = DistributedDataParallel(self.objective)

    def __call__(self, batch: Batch, step: int) -> dict[str, Tensor]:
        phase = self.phase
        if phase.steps is not None and step not in phase.steps:
            return {}
        for group, rate in zip(phase.optimiser.param_groups, self.base_rates, strict=True):
            group["lr"] = rate * phase.rate(step)
        losses = self.objective(batch)
        # `inputs` keeps gradients out of the other phases' networks, such as a generator's critic.
        torch.stack(list(losses.values())).sum().backward(inputs=self.weights)
        if phase.clip is not None:
            nn.utils.clip_grad_norm_(self.weights, phase.clip)
        phase.optimiser.step()
        phase.optimiser.zero_grad()
        return losses
