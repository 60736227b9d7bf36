"""Several sets of vectors in one plane, by t-SNE."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

PERPLEXITY, COMPONENTS = 40, 50
EXACT_UP_TO = 200  # vectors; for so few it is also quicker


def embed(groups: Mapping[str, ArrayLike], iterations: int = 1000) -> dict[str, NDArray]:
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    sets = [np.asarray(group) for group in groups.values()]
    vectors = np.concatenate(sets)
    tsne = TSNE(
        perplexity=min(PERPLEXITY, (len(vectors) - 1) / 3),
        # PCA's start divides by the vectors' spread.
        init="pca" if np.ptp(vectors, axis=0).any() else "random",
        method="exact" if len(vectors) <= EXACT_UP_TO else "barnes_hut",
        max_iter=iterations,
        random_state=0,
    )
    if min(vectors.shape) > COMPONENTS:
        vectors = PCA(COMPONENTS, random_state=0).fit_transform(vectors)
    ends = np.cumsum([len(each) for each in sets])
    return dict(zip(groups, np.split(tsne.fit_transform(vectors), ends[:-1]), strict=True))
