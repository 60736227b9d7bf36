"""Several sets of vectors in one plane, by exact t-SNE (van der Maaten and Hinton, 2008).

The settings are scikit-learn's, which takes longer to import than this takes on a report's frames.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from factory.seeds import evenly

PERPLEXITY, COMPONENTS = 40, 50
MOST_POINTS = 1000  # the time grows with their square
EXAGGERATION, EXAGGERATED_STEPS = 12, 250


def embed(groups: Mapping[str, ArrayLike], steps: int = 1000) -> dict[str, NDArray]:
    """The places of each group's vectors, or of evenly spaced ones if there are too many."""
    whole = map(np.asarray, groups.values())
    sets = [each[evenly(len(each), MOST_POINTS // len(groups))] for each in whole]
    vectors = np.concatenate(sets, dtype=np.float64)
    axes, spreads, _ = np.linalg.svd(vectors - vectors.mean(0), full_matrices=False)
    components = (axes * spreads)[:, :COMPONENTS]
    start = 1e-4 * components[:, :2] / (components[:, 0].std() or 1)
    places = _descend(start.astype(np.float32), _affinities(components).astype(np.float32), steps)
    return dict(zip(groups, np.split(places, np.cumsum([len(each) for each in sets])[:-1]), strict=True))


def _affinities(vectors: NDArray) -> NDArray:
    """Each vector's Gaussian has the width, found by bisection, that covers PERPLEXITY neighbours."""
    count, distances = len(vectors), _squared_distances(vectors)
    distances /= distances.mean() or 1
    np.fill_diagonal(distances, np.inf)
    distances -= distances.min(1, keepdims=True)  # so that no row's weights all underflow
    wanted, log_precision = np.log(min(PERPLEXITY, (count - 1) / 3)), np.zeros((count, 1))
    for stride in 16 / 2.0 ** np.arange(20):
        chances = np.exp(-np.exp(log_precision) * distances)
        chances /= chances.sum(1, keepdims=True)
        entropy = -(chances * np.log(chances + 1e-30)).sum(1, keepdims=True)
        log_precision += stride * np.sign(entropy - wanted)
    return (chances + chances.T) / (2 * count)


def _descend(places: NDArray, affinities: NDArray, steps: int) -> NDArray:
    rate = max(len(places) / EXAGGERATION / 4, 50)
    velocity, gains = np.zeros_like(places), np.ones_like(places)
    for step in range(steps):
        exaggeration, momentum = (EXAGGERATION, 0.5) if step < EXAGGERATED_STEPS else (1, 0.8)
        nearness = 1 / (1 + _squared_distances(places))
        np.fill_diagonal(nearness, 0)
        pull = (exaggeration * affinities - nearness / nearness.sum()) * nearness
        gradient = 4 * (pull.sum(1, keepdims=True) * places - pull @ places)
        gains = np.where(velocity * gradient < 0, gains + 0.2, gains * 0.8).clip(min=0.01)
        velocity = momentum * velocity - rate * gains * gradient
        places = places + velocity
    return places


def _squared_distances(vectors: NDArray) -> NDArray:
    squares = np.square(vectors).sum(1)
    return np.maximum(squares[:, None] + squares - 2 * vectors @ vectors.T, 0)
