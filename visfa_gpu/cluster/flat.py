"""Flat clusterings of dense rows: through cuML where it works, else on the CPU."""

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from visfa_gpu.cluster.checks import LINKAGES, checked_choice
from visfa_gpu.cluster.hierarchy import cut
from visfa_gpu.device import Array, choose, cuml, to_host
from visfa_gpu.errors import whole_number

KMEANS_STARTS = 10


def by_falling_size(labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Renumber from 0, the heaviest cluster first and no number unused. Negative labels become -1."""
    sizes = np.bincount(np.maximum(labels, -1) + 1)[1:]
    mass = sizes if weights is None else np.bincount(np.maximum(labels, -1) + 1, weights)[1:]
    return np.append(np.argsort(np.lexsort((-sizes, -mass))), -1)[np.maximum(labels, -1)]


def _possible(rows: Array, n_clusters: int) -> int:
    return min(whole_number("n_clusters", n_clusters), len(set(map(tuple, to_host(rows).tolist()))))


def kmeans(
    rows: Array, n_clusters: int, *, weights: Array | None = None, seed: int = 0, device: str = "auto"
) -> np.ndarray:
    """The cluster of each row, the heaviest first. Equal rows stay together, so there may be fewer."""
    n_clusters, mass = _possible(rows, n_clusters), None if weights is None else to_host(weights)
    if choose("cuml", device) == "cuda":
        return by_falling_size(cuml.kmeans(rows, n_clusters, mass, KMEANS_STARTS, seed), mass)
    from sklearn.cluster import KMeans

    model = KMeans(n_clusters, n_init=KMEANS_STARTS, random_state=seed)
    return by_falling_size(model.fit_predict(to_host(rows), sample_weight=mass), mass)


def agglomerate(rows: Array, n_clusters: int, method: str = "single", *, device: str = "auto") -> np.ndarray:
    """The cluster of each row in a cut of the dendrogram, the largest first. Equal rows stay together."""
    checked_choice("method", method, LINKAGES)
    n_clusters = _possible(rows, n_clusters)
    if n_clusters == 1:
        return np.zeros(rows.shape[0], np.int64)
    if method == "single" and choose("cuml", device) == "cuda":
        return by_falling_size(cuml.single_linkage(rows, n_clusters))
    # These rows are few and have no NULL, and SciPy needs no compiling.
    tree = hierarchy.linkage(pdist(to_host(rows)), method)
    return by_falling_size(cut(tree, n_clusters))
