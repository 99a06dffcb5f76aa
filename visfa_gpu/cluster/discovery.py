"""NoRCE's default method: from a sample of scaled rows to clusters that can place any row."""

import numpy as np

from visfa_gpu.cluster.assigning import Clusters
from visfa_gpu.cluster.factors import Factors, fit_factors
from visfa_gpu.cluster.noise import noise_threshold
from visfa_gpu.cluster.pieces import Cutter, find_clusters, fit_mixture, with_count
from visfa_gpu.cluster.scaling import tamed
from visfa_gpu.cluster.windows import window_groups

MOST_CLUSTERS = 10
LEAST_SHARE = 0.015


def discover(
    scaled: np.ndarray,
    seen: np.ndarray,
    channels: int,
    wanted: int | None,
    cut: Cutter,
    rng: np.random.Generator,
) -> Clusters:
    # A split that is asked for needs some direction, be it only noise.
    least_rank = 0 if wanted in (None, 1) else 2
    values, widths = tamed(scaled, seen, channels)
    values, mask = values.astype(np.float64), seen.astype(np.float64)
    factors = fit_factors(values, mask, least_rank)
    whole = Clusters(factors.mean[None], factors.loadings, factors.noise, np.zeros(1), 0 * values[:1])
    misfit = whole.place(scaled, seen)[1]
    kept = misfit <= noise_threshold(misfit)
    if wanted is not None and kept.sum() < wanted:
        kept[:] = True
    if not kept.all():
        values, mask, widths = values[kept], mask[kept], widths[kept]
        factors = fit_factors(values, mask, least_rank)

    evidence = factors.evidence(values, mask)
    shaken = factors.evidence(values + widths * rng.uniform(-0.5, 0.5, widths.shape), mask)
    fewest = max(3, round(LEAST_SHARE * len(values)))
    windows = window_groups(values, mask, channels, fewest, rng)
    labels = np.zeros(len(values), np.int64)
    for window in np.unique(windows):
        rows = np.flatnonzero(windows == window)
        found = find_clusters(evidence.of(rows), shaken.of(rows), fewest, cut)
        labels[rows] = labels.max() + 1 + found
    natural = len(np.unique(labels))
    labels = with_count(evidence, labels, wanted or min(natural, MOST_CLUSTERS), cut)

    members = (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float64)
    forced = len(members) > natural
    log_shares = np.zeros(len(members)) if forced else np.log(members.mean(axis=1))
    timing = _timing(members, mask)
    mixture = fit_mixture(evidence, labels, 1 if forced else 4, log_shares[:, None] + timing @ mask.T)
    return _in_values(factors, mixture.centres, mixture.spread, log_shares, timing)


def _timing(members: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """For each cluster and step, how much likelier a value is to fall there than among all rows."""
    counts = members @ mask
    expected = counts.sum(axis=1, keepdims=True) * counts.sum(axis=0) / counts.sum()
    # Differences that chance explains are shrunk to nothing.
    excess = np.sum((counts - expected) ** 2 / (expected + 1)) / max(1, np.count_nonzero(expected))
    return max(0, 1 - 1 / max(excess, 1e-9)) * np.log((counts + 1) / (expected + 1))


def _in_values(
    factors: Factors, centres: np.ndarray, spread: np.ndarray, log_shares: np.ndarray, timing: np.ndarray
) -> Clusters:
    means = factors.mean + centres @ factors.loadings.T
    return Clusters(means, factors.loadings @ np.linalg.cholesky(spread), factors.noise, log_shares, timing)
