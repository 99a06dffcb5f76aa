"""NoRCE: noise reduction and cluster estimation, for sequences with NULLs."""

from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from visfa_gpu.cluster.assigning import assign
from visfa_gpu.cluster.census import take_census
from visfa_gpu.cluster.checks import LINKAGES, checked_choice, checked_rows, generator
from visfa_gpu.cluster.discovery import discover
from visfa_gpu.cluster.flat import agglomerate, by_falling_size
from visfa_gpu.cluster.noise import noise_threshold
from visfa_gpu.cluster.paper import as_published
from visfa_gpu.cluster.scaling import Scaling
from visfa_gpu.device import is_host, like, namespace, to_host
from visfa_gpu.device.threads import one_blas_thread
from visfa_gpu.errors import VisfaError, whole_number

SAMPLE_ROWS = 1500
MOST_ASKED_CLUSTERS = 100


class NoRCE(ClusterMixin, BaseEstimator):
    """Set outlying sequences aside, and group the rest into as many patterns as the data shows.

    The clusters are found in a sample, and then every row is assigned. The result does not depend on the
    order of the rows.

    Parameters
    ----------
    noise : "auto" or a share from 0 up to 1
        "auto" cuts at a clear break in the rows' misfits, and cuts nothing without one.
    n_clusters : "auto" or a whole number up to 100
        "auto" finds up to 10. Equal rows stay together, so a number may give fewer.
    random_state : int, generator or None
    method : "valley" or "paper"
        "valley" keeps two groups apart only where the density between them has a significant valley.
        "paper" is the published elbow and gap statistic, whose number of clusters is not to be trusted.
    linkage : "ward", "average" or "single"
        How the dendrogram is built.
    channels : int
        The columns are this many equal runs of steps, one for each feature. Each is scaled on its own.
    device : "auto", "cpu" or "cuda"
        "cpu" keeps the cuts of `linkage="single"` from cuML. The rows are worked on where they are.

    Attributes
    ----------
    labels_ : the cluster of each row, the largest first; -1 for noise and for rows with no value.
    n_clusters_ : the number of clusters.
    typicality_ : for each row, larger when it is nearer its cluster's centre; -inf with no value.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 24))
    >>> X[:100, 8:16] += 4
    >>> np.bincount(NoRCE().fit(X).labels_)
    array([200, 100])
    """

    def __init__(
        self,
        noise: float | str = "auto",
        n_clusters: int | str = "auto",
        random_state: Any = 0,
        method: str = "valley",
        linkage: str = "ward",
        channels: int = 1,
        device: str = "auto",
    ) -> None:
        self.noise = noise
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.method = method
        self.linkage = linkage
        self.device = device
        self.channels = channels

    def fit(self, X: Any, y: None = None) -> "NoRCE":
        """`X` is a NumPy or CuPy array with a row for each sequence, and NaN for NULL."""
        rows, rng = checked_rows(X), generator(self.random_state)
        share, wanted = self._checked_options(*rows.shape)
        validate_data(self, X if is_host(X) and hasattr(X, "columns") else rows, skip_check_array=True)
        census = take_census(rows, SAMPLE_ROWS, rng)
        labels, misfit = np.full(rows.shape[0], -1), np.zeros(rows.shape[0], np.float32)
        valued = census.present > 0
        if valued.any():
            sample = to_host(namespace(rows).take(rows, like(census.sample, rows), axis=0))
            scaling = Scaling.fit(sample, self.channels)
            with one_blas_thread():
                if self.method == "paper":
                    clusters, share = as_published(*scaling(sample), share, wanted, self.linkage, rng)
                else:
                    cut = partial(agglomerate, method=self.linkage, device=self.device)
                    clusters = discover(*scaling(sample), self.channels, wanted, cut, rng)
                labels, misfit = assign(rows, scaling, clusters)
            labels[~valued] = -1
            if share is None:
                # The sample shows a share of outliers; only all rows show a few that it missed.
                limit = min(noise_threshold(misfit[part]) for part in (census.sample, census.distinct))
                labels[misfit > limit] = -1
            elif noisy := min(round(share * valued.sum()), valued.sum() - 1):
                # Equal rows go or stay together.
                labels[misfit > np.partition(misfit[valued], -noisy - 1)[-noisy - 1]] = -1
        self.labels_ = by_falling_size(labels)
        self.n_clusters_ = int(self.labels_.max()) + 1
        self.typicality_ = np.where(valued, -misfit, -np.inf)
        return self

    def _checked_options(self, count: int, columns: int) -> tuple[float | None, int | None]:
        """The share of noise and the number of clusters, each None for "auto"."""
        checked_choice("method", self.method, ("valley", "paper"))
        checked_choice("linkage", self.linkage, LINKAGES)
        if columns % whole_number("channels", self.channels):
            raise VisfaError(f"X's {columns} columns do not divide into channels={self.channels} equal runs.")
        share = wanted = None
        if not _is_auto(self.noise):
            share = float(self.noise) if isinstance(self.noise, Real) else np.nan
            if not 0 <= share < 1:
                raise VisfaError(
                    f"noise must be 'auto' or the share to remove, from 0 to below 1; got {self.noise!r}."
                )
        if not _is_auto(self.n_clusters):
            wanted = whole_number("n_clusters, unless 'auto',", self.n_clusters)
            if wanted > min(count, MOST_ASKED_CLUSTERS):
                raise VisfaError(
                    f"n_clusters is {wanted:,}, but can be at most {MOST_ASKED_CLUSTERS} and at most the "
                    f"number of rows (n_samples={count})."
                )
        return share, wanted

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _is_auto(option: object) -> bool:
    return isinstance(option, str) and option == "auto"
