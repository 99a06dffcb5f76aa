"""The growing neural gas by mini-batches. The signals stay on their device; the units' records are small."""

import numpy as np

from visfa_gpu.device import Array, like, namespace, to_host
from visfa_gpu.gng.nearest import Tally, tally
from visfa_gpu.gng.network import Network, Settings

# The weight of earlier rounds in a unit's record.
MEMORY = 0.6
# Only a unit with this many times the median error is worth taking a unit from elsewhere.
HEAVY = 1.6
# A signal with this share of its unit's error gets a unit of its own.
DOMINANT = 0.25
# How far apart the halves of a split unit start, as a share of the distance to its farthest signal.
NUDGE = 0.02


def rows_on_host(rows: Array, picks: np.ndarray) -> np.ndarray:
    return to_host(namespace(rows).take(rows, like(picks, rows), axis=0))


def _renew_edges(network: Network, found: Tally, max_age: int) -> None:
    """An edge ages by the wins of its quieter end, and is young again when its ends win together."""
    units, pairs = len(network), found.pairs()
    a, b = network.edges.T
    ages = network.ages + np.minimum(found.counts[a], found.counts[b])
    # The sentinel gives every old edge a place to be looked up in.
    fresh, old = np.append(pairs[:, 0] * units + pairs[:, 1], units * units), a * units + b
    kept = (ages <= max_age) & (fresh[np.searchsorted(fresh, old)] != old)
    network.edges = np.concatenate([pairs, network.edges[kept]])
    network.ages = np.concatenate([np.zeros(len(pairs), np.intp), ages[kept]])


def _idle(network: Network, found: Tally, ranked: np.ndarray, ratio: float) -> np.ndarray:
    """Units that would be of more use beside the first of `ranked`. No two stand in for each other."""
    error, utility = network.error, network.utility
    heavy = ranked[error[ranked] > HEAVY * np.sort(error)[(len(error) - 1) // 2]]
    free = np.ones(len(network), bool)
    free[heavy] = False
    first, second = found.winners
    # Each unit's stand-in is the runner-up for one of its signals.
    stand_in = np.arange(len(network))
    stand_in[first] = second
    idle: list[int] = []
    for unit in np.argsort(utility, kind="stable").tolist():
        if len(idle) == len(heavy) or error[heavy[len(idle)]] <= ratio * utility[unit]:
            break
        if free[unit] and stand_in[unit] not in idle:
            idle.append(unit)
            free[stand_in[unit]] = False
    return np.array(idle, np.intp)


def _split(network: Network, parents: np.ndarray, rows: Array, picks: np.ndarray, found: Tally) -> None:
    """Halve each parent's signals, across the line to the farthest of them."""
    first, squares = found.winners[0], found.squares[0]
    reach, farthest = np.zeros(len(network)), np.zeros(len(network), np.intp)
    np.maximum.at(reach, first, squares)
    at_edge = np.flatnonzero(squares == reach[first])
    farthest[first[at_edge]] = picks[at_edge]
    outward = rows_on_host(rows, farthest[parents]) - network.prototypes[parents]
    alone = (reach[parents] > DOMINANT * found.errors[parents])[:, None]
    born = network.prototypes[parents] + np.where(alone, 1, NUDGE) * outward
    network.prototypes[parents] -= np.where(alone, 0, NUDGE) * outward
    network.wins[parents] = network.error[parents] = 0
    network.utility[parents] = np.inf
    network.branch(parents, born)


def release_trapped(network: Network, rows: Array) -> bool:
    """Move rows to their runner-up where that lowers the error (Hartigan's rule). Returns whether any moved.

    With many features and few rows to a unit, a row pulls its prototype so close that it never leaves.
    """
    found = tally(rows, network.prototypes, network.frame)
    network.prototypes = network.prototypes + found.offsets(network.prototypes, network.frame)
    centred = tally(rows, network.prototypes, network.frame)
    if not np.array_equal(centred.winners[0], found.winners[0]):
        return True
    own, other = centred.counts[centred.winners]
    gains = (own > 1) * own / np.maximum(own - 1, 1) * centred.squares[0] - other / (
        other + 1
    ) * centred.squares[1]
    gains[centred.winners[0] == centred.winners[1]] = 0
    free = np.ones(len(network), bool)
    for row in np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]:
        pair = centred.winners[:, row]
        if free[pair].all():
            free[pair] = False
            steps = np.array([[-1 / (own[row] - 1)], [1 / (other[row] + 1)]])
            network.prototypes[pair] += steps * (rows_on_host(rows, row[None]) - network.prototypes[pair])
    return not free.all()


def learn(
    network: Network, rows: Array, picks: np.ndarray, settings: Settings, most: int, relocate: bool = True
) -> float:
    """One round on `rows[picks]`, up to `most` units. Returns the mean squared distance, in the frame."""
    found = tally(rows, network.prototypes, network.frame, picks)
    signals, counts = len(picks), found.counts
    offsets = found.offsets(network.prototypes, network.frame)
    errors = np.maximum(found.errors - found.gains(offsets, network.frame), 0)
    utility = found.by_unit(found.squares[1]) - found.errors
    full = len(network) >= most

    # While the network grows, what a unit stands for changes too fast for earlier rounds to be of use.
    memory = MEMORY * (network.wins > 0) if full else np.zeros(len(network))
    network.error = memory * network.error + (1 - memory) * errors / signals
    # Until the halves of a split have moved apart, neither seems to be of use.
    unproven = (network.wins == 0) & (counts > 0)
    known = np.isfinite(network.utility)
    utility /= signals
    utility[known] += memory[known] * (network.utility[known] - utility[known])
    network.utility = np.where(unproven, np.inf, utility)
    network.wins = memory * network.wins + counts
    offsets *= (counts / np.maximum(network.wins, 1))[:, None]
    network.prototypes = network.prototypes + offsets
    _renew_edges(network, found, settings.max_edge_age)

    due = (network.signals % settings.insert_every + signals) // settings.insert_every
    network.signals += signals
    ranked = np.argsort(-network.error, kind="stable")
    ranked = ranked[errors[ranked] > 1e-6 * found.errors[ranked]]
    if len(ranked) and (relocate or not full):
        idle = _idle(network, found, ranked, settings.utility_ratio) if full else ranked[:0]
        new = len(idle) if full else min(due, most - len(network), -(-len(network) // 2))
        if new:
            _split(network, ranked[:new], rows, picks, found)
        if len(idle):
            kept = np.ones(len(network), bool)
            kept[idle] = False
            network.keep(kept)
    return float(errors.sum()) / signals
