"""Every use of cuML. Callers ask `choose("cuml")` first, and do the same work without it otherwise.

Each function takes dense rows on either device and returns a NumPy array.
"""

import numpy as np

from visfa_gpu.device.arrays import Array, namespace


def single_linkage(rows: Array, n_clusters: int) -> np.ndarray:
    """A flat single-linkage cut of two or more rows."""
    from cuml.cluster import AgglomerativeClustering

    # The default graph of nearest neighbours is approximate, and needs more rows than neighbours.
    model = AgglomerativeClustering(n_clusters, connectivity="pairwise", output_type="numpy")
    # cuML expands the square of each difference in float32, which cancels far from the origin.
    return model.fit_predict(rows - namespace(rows).mean(rows, axis=0))


def kmeans(rows: Array, n_clusters: int, weights: Array | None, starts: int, seed: int) -> np.ndarray:
    from cuml.cluster import KMeans

    model = KMeans(n_clusters=n_clusters, n_init=starts, random_state=seed, output_type="numpy")
    return model.fit_predict(rows, sample_weight=weights)


def tsne(rows: Array, perplexity: float, seed: int) -> np.ndarray:
    """Two coordinates for each row. There must be two or more columns."""
    from cuml.manifold import TSNE

    # "barnes_hut" can hang.
    model = TSNE(perplexity=perplexity, method="fft", init="pca", random_state=seed, output_type="numpy")
    return model.fit_transform(rows)
