"""The Fréchet distance between two sets of feature vectors."""

from collections.abc import Iterable

import torch
from torch import Tensor

Moments = tuple[Tensor, Tensor]


def moments(batches: Iterable[Tensor]) -> Moments:
    """The mean and unbiased covariance of all the batches' rows, in one pass."""
    count, total, products = 0, torch.zeros(()), torch.zeros(())
    for batch in batches:
        rows = batch.double()
        count, total, products = (
            count + len(rows),
            total + rows.sum(0).cpu(),
            products + (rows.T @ rows).cpu(),
        )
    mean = total / count
    return mean, (products - count * mean.outer(mean)) / (count - 1)


def frechet_distance(first: Moments, second: Moments) -> float:
    (mean, covariance), (other_mean, other_covariance) = first, second
    values, vectors = torch.linalg.eigh(covariance)
    root = vectors * values.clamp(min=0).sqrt()
    # Symmetric, with the eigenvalues of the covariances' product.
    overlap = torch.linalg.eigvalsh(root.T @ other_covariance @ root).clamp(min=0).sqrt().sum()
    return float(
        (mean - other_mean).square().sum() + covariance.trace() + other_covariance.trace() - 2 * overlap
    )
