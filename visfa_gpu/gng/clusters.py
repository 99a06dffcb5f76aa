"""Clusters of a network's prototypes, a score to compare them by, and the units that lie far out."""

from dataclasses import dataclass, field
from numbers import Real

import numpy as np
from sklearn.cluster import DBSCAN
from sklearn.metrics import silhouette_score
from sklearn.neighbors import NearestNeighbors

from visfa_gpu import cluster
from visfa_gpu.cluster.flat import by_falling_size
from visfa_gpu.errors import VisfaError, whole_number
from visfa_gpu.gng.network import components

LEAST_DENSE_UNITS = 3
MERGINGS = {"ward": "Ward", "single": "Single linkage"}


@dataclass(frozen=True)
class Clustering:
    """`labels` has each unit's cluster: 0 is the one with the most rows, and -1 is none.

    `silhouette` runs from -1 to 1, and is larger where clusters are tighter and further apart. It is
    taken over the prototypes that are in a cluster, and is NaN with fewer than two clusters.
    """

    method: str
    n_clusters: int
    silhouette: float
    labels: np.ndarray = field(repr=False)
    # DBSCAN's reach
    eps: float | None = field(default=None, repr=False)


def scored(method: str, labels: np.ndarray, prototypes: np.ndarray, eps: float | None = None) -> Clustering:
    inside = labels >= 0
    found = len(np.unique(labels[inside]))
    score = silhouette_score(prototypes[inside], labels[inside]) if 1 < found < inside.sum() else np.nan
    return Clustering(method, found, float(score), labels, eps)


def checked_count(k: object, units: int) -> int:
    count = whole_number("The number of clusters", k)
    if count > units:
        raise VisfaError(
            f"{count:,} clusters were asked for, but there are only {units:,} units. Ask for fewer."
        )
    return count


def kmeans(prototypes: np.ndarray, counts: np.ndarray, k: int, seed: int, device: str) -> Clustering:
    """Units weigh as much as their rows, so the result is close to k-means on the rows themselves."""
    labels = cluster.kmeans(prototypes, k, weights=np.maximum(counts, 1e-3), seed=seed, device=device)
    return scored("k-means", by_falling_size(labels, counts), prototypes)


def merged(prototypes: np.ndarray, counts: np.ndarray, k: int, method: str, device: str) -> Clustering:
    labels = cluster.agglomerate(prototypes, k, method=method, device=device)
    return scored(MERGINGS[method], by_falling_size(labels, counts), prototypes)


def connected(prototypes: np.ndarray, counts: np.ndarray, edges: np.ndarray) -> Clustering:
    return scored("Connected pieces", components(edges, counts), prototypes)


def spacing(prototypes: np.ndarray) -> np.ndarray:
    """How far each unit is from its second nearest, so that a stray pair still counts as far out."""
    if len(prototypes) < LEAST_DENSE_UNITS:
        return np.zeros(len(prototypes))
    return NearestNeighbors(n_neighbors=LEAST_DENSE_UNITS - 1).fit(prototypes).kneighbors()[0][:, -1]


def dbscan(prototypes: np.ndarray, counts: np.ndarray, eps: float | None = None) -> Clustering:
    """Without `eps`, the reach is somewhat over the spacing of most units."""
    if eps is None:
        eps = float(f"{1.75 * np.quantile(spacing(prototypes), 0.8):.3g}") or 1.0
    if isinstance(eps, bool) or not isinstance(eps, Real) or not 0 < eps < np.inf:
        raise VisfaError(f"DBSCAN's reach, eps, must be a number above 0; got {eps!r}.")
    labels = DBSCAN(eps, min_samples=LEAST_DENSE_UNITS).fit_predict(prototypes)
    return scored("DBSCAN", by_falling_size(labels, counts), prototypes, float(eps))


def outlying(prototypes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Units with few rows that are far from the others: past Tukey's outer fence, and twice the median."""
    gaps = spacing(prototypes)
    low, median, high = np.quantile(gaps, [0.25, 0.5, 0.75])
    return (gaps > max(high + 3 * (high - low), 2 * median)) & (counts <= np.median(counts))
