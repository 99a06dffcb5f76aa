"""Finding clusters among the coordinates: cut into many pieces, then merge where there is no valley."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist

from visfa_gpu.cluster.factors import Evidence, times
from visfa_gpu.cluster.valley import deepest_valley

MOST_PIECES = 14
ROWS_PER_PIECE = 4
SEED_ROWS = 500
SIGNIFICANCE = 3.2
DEPTH = 0.8
BRIDGE_NEIGHBOURS, BRIDGE_REACH = 10, 1.1
LEAST_SPREAD = 1e-4

# Cuts the dendrogram of some dense rows into so many clusters.
Cutter = Callable[[np.ndarray, int], np.ndarray]


@dataclass(frozen=True)
class Mixture:
    """Gaussians over the coordinates that share one covariance."""

    centres: np.ndarray  # (cluster, rank)
    spread: np.ndarray  # (rank, rank)
    membership: np.ndarray  # (cluster, row); each row's sum to 1
    sharpness: np.ndarray  # (rank, rank, row): how well each row tells two centres apart


def fit_mixture(
    evidence: Evidence, labels: np.ndarray, steps: int, prior: np.ndarray | None = None
) -> Mixture:
    """EM from hard labels. `prior` (cluster, row) replaces the log of the clusters' shares."""
    rank, count = evidence.pull.shape
    membership = (labels == np.unique(labels)[:, None]).astype(float)
    # Until the centres are known, rows say more of them than the population's prior does.
    uncertainty = evidence.uncertainty()
    inverse, centres = np.eye(rank), np.zeros((len(membership), rank))
    for _ in range(steps):
        sizes = membership.sum(axis=1) + 1e-9
        # Generalised least squares, so that a row counts only in the directions that it has seen.
        own = times(uncertainty, evidence.pull)
        sharpness = _sharpness(inverse, uncertainty)
        normal = (membership @ sharpness.reshape(rank**2, -1).T).reshape(-1, rank, rank) + 0.3 * np.eye(rank)
        centres = np.linalg.solve(normal, (membership @ (inverse @ own).T)[..., None])[..., 0]
        shifts = ((centres @ inverse) @ uncertainty.reshape(rank, -1)).reshape(-1, rank, count)
        offsets = (own + shifts - centres[..., None]) * np.sqrt(membership)[:, None]
        spread = np.sum(offsets @ offsets.transpose(0, 2, 1), axis=0) / count + uncertainty.mean(axis=2)
        spread += (LEAST_SPREAD + np.trace(spread) / count) * np.eye(rank)

        inverse = np.linalg.inv(spread)
        uncertainty = evidence.uncertainty(inverse)
        sharpness = _sharpness(inverse, uncertainty)
        squares = (centres[:, :, None] * centres[:, None, :]).reshape(len(centres), -1)
        fit = centres @ inverse @ times(uncertainty, evidence.pull)
        fit -= squares @ sharpness.reshape(rank**2, -1) / 2
        odds = fit + (np.log(sizes)[:, None] if prior is None else prior)
        membership = np.exp(np.maximum(odds - odds.max(axis=0), -50))
        membership /= membership.sum(axis=0)
    return Mixture(centres, spread, membership, sharpness)


def _sharpness(inverse: np.ndarray, uncertainty: np.ndarray) -> np.ndarray:
    halfway = (inverse @ uncertainty.reshape(len(inverse), -1)).reshape(uncertainty.shape)
    return inverse[..., None] - inverse @ halfway


def positions(evidence: Evidence) -> np.ndarray:
    """(row, rank) coordinates to cut, with the stronger factors somewhat longer."""
    strength = np.einsum("aan->a", evidence.precision)
    return evidence.coordinates().T * (strength / (strength.max() or 1)) ** 0.25


def cut_into(evidence: Evidence, pieces: int, cut: Cutter) -> np.ndarray:
    """Cut the dendrogram of some well-observed rows; every other row joins the nearest of those."""
    points, seen = positions(evidence), np.einsum("aan->n", evidence.precision)
    seeds = np.argsort(seen < np.quantile(seen, 0.25), kind="stable")[:SEED_ROWS]
    labels = cut(points[seeds], pieces)
    return labels[cdist(points, points[seeds], "sqeuclidean").argmin(axis=1)]


def find_clusters(evidence: Evidence, shaken: Evidence, fewest: int, cut: Cutter) -> np.ndarray:
    """A cluster for each row. `shaken` is the same rows with their ties spread out."""
    count = evidence.pull.shape[1]
    pieces = cut_into(evidence, int(np.clip(count // ROWS_PER_PIECE, 2, MOST_PIECES)), cut)
    if count < 2 * fewest or not pieces.any():
        return np.zeros(count, np.int64)
    mixture = fit_mixture(evidence, pieces, steps=3)
    sizes, owner = mixture.membership.sum(axis=1), mixture.membership.argmax(axis=0)
    steps = mixture.centres - mixture.centres[:, None]
    gaps = np.einsum("abi,ij,abj->ab", steps, mixture.sharpness.mean(axis=2), steps).tolist()
    strengths, axes = np.linalg.eigh(evidence.precision.mean(axis=2))
    in_errors = evidence.coordinates().T @ axes * np.sqrt(np.abs(strengths))

    def apart(one: list[int], other: list[int]) -> bool:
        camp = np.zeros(len(sizes), np.int8)
        camp[one], camp[other] = 1, 2
        rows = np.flatnonzero(camp[owner])
        side = camp[owner[rows]] == 1
        if not 3 <= side.sum() <= len(rows) - 3:
            return False
        along, weight = _along_the_line(mixture, shaken.of(rows), one, other)
        usual = max(1e-9, np.sort(weight)[3 * len(rows) // 4])
        telling, sure = weight > 0.4 * usual, np.flatnonzero(weight > 0.7 * usual)[:SEED_ROWS]
        valley = deepest_valley(along[telling] / weight[telling], DEPTH)
        # Few rows have had a hand in choosing the line, so they must show more.
        clear = valley.significance >= SIGNIFICANCE + 6 / max(1, telling.sum())
        return clear and not _bridged(in_errors[rows[sure]], side[sure])

    groups = [(piece,) for piece in np.unique(owner).tolist()]
    separate: set[tuple[tuple[int, ...], ...]] = set()
    while untried := [pair for pair in combinations(groups, 2) if pair not in separate]:
        one, other = min(untried, key=lambda pair: min(gaps[a][b] for a in pair[0] for b in pair[1]))
        if apart(list(one), list(other)):
            separate.add((one, other))
        else:
            groups = [group for group in groups if group not in (one, other)] + [one + other]
    shares = np.stack([mixture.membership[list(group)].sum(axis=0) for group in groups])
    large = shares.sum(axis=1) >= min(fewest - 0.5, sizes.max())
    return shares[large].argmax(axis=0)


def _bridged(points: np.ndarray, side: np.ndarray) -> bool:
    """Whether two groups touch somewhere at about their usual density.

    A curved population, such as a bump at any time, has a valley along a straight line but is not broken.
    """
    if len(points) <= 2 * BRIDGE_NEIGHBOURS:
        return False
    distances = cdist(points, points)
    radius = np.partition(distances, BRIDGE_NEIGHBOURS, axis=1)[:, BRIDGE_NEIGHBOURS]
    reach = BRIDGE_REACH * np.median(radius)
    return bool(np.any(distances[np.ix_(side & (radius < reach), ~side & (radius < reach))] < reach))


def _along_the_line(
    mixture: Mixture, evidence: Evidence, one: list[int], other: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's position from one group's centre (0) to the other's (1) times its weight, and the weight.

    Each is the row's own least-squares estimate. Coordinates would not do: they shrink towards the middle
    as values go missing, and fill the valley.
    """
    sizes, centres = mixture.membership.sum(axis=1), mixture.centres
    start, end = (sizes[part] @ centres[part] / sizes[part].sum() for part in (one, other))
    offsets, masses = np.vstack([centres[one] - start, centres[other] - end]), sizes[one + other]
    inverse = np.linalg.inv(mixture.spread + (offsets.T * masses) @ offsets / masses.sum())
    direction = inverse @ (end - start)
    reach = np.einsum("a,abn->bn", direction, evidence.uncertainty(inverse))
    weight = direction @ (end - start) - direction @ reach
    along = np.sum(reach * evidence.pull, axis=0) - direction @ start + (inverse @ start) @ reach
    return along, weight


def with_count(evidence: Evidence, labels: np.ndarray, wanted: int, cut: Cutter) -> np.ndarray:
    """Merge the nearest clusters, or split the widest, until there are as many as wanted."""
    points, labels = positions(evidence), np.unique(labels, return_inverse=True)[1]
    while (count := labels.max() + 1) != wanted:
        sizes = np.bincount(labels)
        centres = np.stack([points[labels == label].mean(axis=0) for label in range(count)])
        if count > wanted:
            cost = cdist(centres, centres, "sqeuclidean") / (1 / sizes + 1 / sizes[:, None])
            np.fill_diagonal(cost, np.inf)
            one, other = np.unravel_index(cost.argmin(), cost.shape)
            labels = np.unique(np.where(labels == other, one, labels), return_inverse=True)[1]
            continue
        scatter = np.bincount(labels, np.sum((points - centres[labels]) ** 2, axis=1))
        rows = np.flatnonzero(labels == scatter.argmax())
        halves = cut_into(evidence.of(rows), 2, cut)
        if scatter.max() < 1e-12 or not halves.any():
            break
        labels[rows[halves > 0]] = count
    return labels
