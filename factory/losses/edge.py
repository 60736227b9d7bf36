"""The edge loss of edge-guided MUNIT (Lee et al., 2023)."""

import torch.nn.functional as F
from torch import Tensor


def edge_loss(images: Tensor, references: Tensor) -> Tensor:
    """The L1 distance between four-neighbour Laplacians, which are averaged over channels first.

    The kernel is fixed. The authors' code keeps it in a layer that its initialiser overwrites with noise.
    """
    error = F.pad((images - references).mean(1), (1, 1, 1, 1), mode="reflect")
    neighbours = error[:, :-2, 1:-1] + error[:, 2:, 1:-1] + error[:, 1:-1, :-2] + error[:, 1:-1, 2:]
    return (4 * error[:, 1:-1, 1:-1] - neighbours).abs().mean()
