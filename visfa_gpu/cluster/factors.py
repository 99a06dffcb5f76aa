"""A low-rank model of the observed values, which gives each row dense coordinates and their uncertainty.

A row is mean + loadings @ coordinates + noise. Arrays with an entry for each row have the rows last, so
that the small matrices of all rows are worked on at once.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from visfa_gpu.device.jit import cpu_kernel

RANK = 6
EM_STEPS = 5
# As a share of the values' variance.
LEAST_NOISE = 1e-4
# Each step's own estimates are pulled towards the common ones as by this many rows.
PRIOR_ROWS = 20
MOST_STARTING_STEPS = 256
# With fewer values at a step for each factor, the loadings would fit the noise and invent gaps.
VALUES_PER_LOADING = 6


@dataclass(frozen=True)
class Evidence:
    """What each row says of its coordinates z: their log-likelihood is pull @ z - z @ precision @ z / 2."""

    precision: np.ndarray  # (rank, rank, row)
    pull: np.ndarray  # (rank, row)

    def of(self, rows: np.ndarray) -> "Evidence":
        return Evidence(self.precision.take(rows, axis=2), self.pull.take(rows, axis=1))

    def uncertainty(self, inverse_spread: np.ndarray | None = None) -> np.ndarray:
        """The covariance left of each row's coordinates, in a population of the given inverse covariance."""
        prior = np.eye(len(self.pull)) if inverse_spread is None else inverse_spread
        matrices = np.add(self.precision, prior[..., None], order="C")
        _invert(matrices)
        return matrices

    def coordinates(self) -> np.ndarray:
        return times(self.uncertainty(), self.pull)


@cpu_kernel
def _invert(matrices: np.ndarray) -> None:
    """Gauss-Jordan in place, for all rows at once. Positive definite matrices need no pivoting."""
    rank, _, count = matrices.shape
    for k in range(rank):
        pivot = matrices[k, k]
        for n in range(count):
            pivot[n] = 1 / pivot[n]
        for b in range(rank):
            scaled = matrices[k, b]
            for n in range(count if b != k else 0):
                scaled[n] *= pivot[n]
        for a in range(rank):
            if a == k:
                continue
            factor = matrices[a, k]
            for b in range(rank):
                target, scaled = matrices[a, b], matrices[k, b]
                for n in range(count if b != k else 0):
                    target[n] -= factor[n] * scaled[n]
            for n in range(count):
                factor[n] *= -pivot[n]


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each row's matrix times its vector."""
    return np.einsum("abn,bn->an", matrices, vectors)


@dataclass(frozen=True)
class Factors:
    mean: np.ndarray  # (step,)
    loadings: np.ndarray  # (step, rank)
    noise: np.ndarray  # (step,) variances

    def evidence(self, values: np.ndarray, mask: np.ndarray) -> Evidence:
        steps, rank = self.loadings.shape
        weighted = self.loadings / self.noise[:, None]
        products = (weighted[:, :, None] * self.loadings[:, None, :]).reshape(steps, -1)
        pull = weighted.T @ values.T - (weighted.T * self.mean) @ mask.T
        return Evidence((products.T @ mask.T).reshape(rank, rank, -1), pull)


def fit_factors(values: np.ndarray, mask: np.ndarray, least_rank: int) -> Factors:
    """Factor analysis by EM. `values` is float64 with 0 for NULL, and `mask` is 0 or 1.

    Past `least_rank`, it keeps only the factors that noise would not give. With none, the loadings are 0.
    """
    steps, present = values.shape[1], mask.sum(axis=0)
    overall = values.sum() / present.sum()
    mean = (values.sum(axis=0) + 1e-3 * overall) / (present + 1e-3)
    centred = (values - mean) * mask
    squares = np.einsum("nt,nt->t", centred, centred)
    variance = squares.sum() / present.sum() or 1.0
    if steps <= RANK:  # Nothing to reduce: the coordinates are the values.
        return Factors(mean, np.sqrt(variance) * np.eye(steps), np.full(steps, 10 * LEAST_NOISE * variance))

    best = np.sort(np.argsort(-present, kind="stable")[:MOST_STARTING_STEPS])
    found = _starting_loadings(centred[:, best], mask[:, best], variance, least_rank)
    rank = found.shape[1]
    loadings = np.zeros((steps, rank))
    loadings[best] = found
    left = variance - present @ np.sum(loadings**2, axis=1) / present.sum()
    model = Factors(np.zeros(steps), loadings, np.full(steps, max(left, 0.05 * variance)))
    for _ in range(EM_STEPS):
        evidence = model.evidence(centred, mask)
        moments = evidence.uncertainty()
        coordinates = times(moments, evidence.pull)
        moments += coordinates[:, None] * coordinates
        normal = (mask.T @ moments.reshape(rank**2, -1).T).reshape(steps, rank, rank)
        cross = centred.T @ coordinates.T
        # A step with few values keeps small loadings.
        ridge = np.eye(rank) * model.noise[:, None, None] / (np.mean(loadings**2, axis=0) + 1e-9 * variance)
        loadings = np.linalg.solve(normal + ridge, cross[..., None])[..., 0]
        fitted = np.einsum("ta,tab,tb->t", loadings, normal, loadings)
        residual = squares - 2 * np.sum(loadings * cross, axis=1) + fitted
        common = max(residual.sum() / present.sum(), LEAST_NOISE * variance)
        noise = np.maximum((residual + PRIOR_ROWS * common) / (present + PRIOR_ROWS), common / 2)
        # Rescaling the coordinates to unit covariance saves EM many slow steps.
        loadings = loadings @ np.linalg.cholesky(moments.mean(axis=2))
        model = Factors(model.mean, loadings, noise)
    axes = np.linalg.svd(loadings * np.sqrt(present / model.noise)[:, None], full_matrices=False)[2]
    return Factors(mean, loadings @ axes.T, model.noise)


def _starting_loadings(centred: np.ndarray, mask: np.ndarray, variance: float, least_rank: int) -> np.ndarray:
    """Fit one factor after another to the covariances between steps, until the next is only noise.

    Pairs of steps that are never seen together carry no weight, so a factor extends along overlapping
    windows. Filling the NULLs instead would give each window a factor of its own.
    """
    count, steps = centred.shape
    pairs, sums = mask.T @ mask, centred.T @ centred
    share = np.diag(pairs) / np.trace(pairs)
    np.fill_diagonal(pairs, 0)
    np.fill_diagonal(sums, 0)
    # What the best factor of pure noise explains, after Marchenko and Pastur.
    used = 1 / np.sum(share**2)
    chance = used * (2 + np.sqrt(used / count)) ** 2
    found: list[np.ndarray] = []
    left = variance
    supported = int(mask.sum() / used / VALUES_PER_LOADING)
    for _ in range(min(RANK, max(1, least_rank, supported))):
        # Start from the leading eigenvector of the covariances in standard errors.
        loading = eigh(sums / np.sqrt(pairs + 1), subset_by_index=[steps - 1] * 2)[1][:, 0] + 1e-6
        loading *= np.sqrt(variance / (share @ loading**2))
        for _ in range(25):
            weight = pairs @ loading**2
            loading = (loading + sums @ loading / (weight + 0.02 * weight.mean() + 1e-12 * variance)) / 2
        left = max(left - share @ loading**2, LEAST_NOISE * variance)
        if len(found) >= least_rank and loading**2 @ pairs @ loading**2 < 1.3 * chance * left**2:
            break
        found.append(loading)
        sums -= pairs * np.outer(loading, loading)
    return np.stack(found or [np.zeros(steps)], axis=1)
