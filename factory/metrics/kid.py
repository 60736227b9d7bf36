"""The kernel distance between two sets of feature vectors (Bińkowski et al., 2018)."""

from torch import Tensor


def kid(first: Tensor, second: Tensor) -> float:
    """The squared MMD under a cubic kernel, over all pairs. Unlike FID, small sets do not inflate it."""

    def kernel(a: Tensor, b: Tensor) -> Tensor:
        return (a.double() @ b.double().T / a.shape[1] + 1) ** 3

    def among(rows: Tensor) -> Tensor:
        values = kernel(rows, rows)
        return (values.sum() - values.trace()) / (len(rows) * (len(rows) - 1))

    return float(among(first) + among(second) - 2 * kernel(first, second).mean())
