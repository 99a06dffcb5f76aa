"""Agglomerating a distance matrix, which is overwritten.

A cluster lives in the slot of one of its rows. Both devices return the merges so that each comes after
those that made its two clusters: the slot that ends, the slot that it joins, and their distance.
"""

from pathlib import Path

import numpy as np

from visfa_gpu.cluster.checks import LINKAGES
from visfa_gpu.device import Array, Kernel, is_host, namespace, to_host
from visfa_gpu.device.jit import cpu_kernel

WARD, AVERAGE, SINGLE = range(len(LINKAGES))
Merges = tuple[np.ndarray, np.ndarray, np.ndarray]

_SOURCE = Path(__file__).with_name("linkage.cu")
_find_nearest, _pair_up, _merge_pairs, _settle = (
    Kernel(_SOURCE, name) for name in ("find_nearest", "pair_up", "merge_pairs", "settle")
)
MOST_BLOCKS = 2048
ROUNDS_BETWEEN_CHECKS = 8


def merge_all(matrix: Array, method: str) -> Merges:
    """Ward's method takes squared distances."""
    if not is_host(matrix):
        return _in_rounds(matrix, LINKAGES.index(method))
    count = len(matrix)
    ended, joined = np.empty((2, count - 1), np.int64)
    log = np.empty((count - 1, 3), matrix.dtype)
    sizes, gone = np.ones(count, matrix.dtype), np.zeros(count, matrix.dtype)
    applied, chain, chained = np.zeros((3, count), np.int64)
    bits = matrix.view(f"i{matrix.itemsize}")
    _by_chain(matrix, bits, LINKAGES.index(method), ended, joined, log, sizes, gone, applied, chain, chained)
    return ended, joined, log[:, 0].astype(np.float64)


@cpu_kernel
def _merged(method: int, to_a: float, to_b: float, between: float, a: float, b: float, own: float) -> float:
    """Lance and Williams: from a cluster of size `own` to the union of two of sizes `a` and `b`."""
    nearer = min(to_a, to_b)
    if method == SINGLE:
        return nearer
    # Rounding must not bring the union nearer than both parts.
    if method == AVERAGE:
        return max(nearer, (a * to_a + b * to_b) / (a + b))
    return max(nearer, ((a + own) * to_a + (b + own) * to_b - own * between) / (a + b + own))


@cpu_kernel
def _by_chain(
    matrix: np.ndarray,
    bits: np.ndarray,
    method: int,
    ended: np.ndarray,
    joined: np.ndarray,
    log: np.ndarray,
    sizes: np.ndarray,
    gone: np.ndarray,
    applied: np.ndarray,
    chain: np.ndarray,
    chained: np.ndarray,
) -> None:
    """Follow nearest neighbours until two are each other's, and merge those.

    Writing a merged cluster's column would miss the cache at every row. Instead a row replays the merges
    that it has missed when it is next read.
    """
    count = len(matrix)
    length = first = made = 0
    while made < count - 1:
        if length == 0:
            while gone[first]:
                first += 1
            chain[0], chained[first], length = first, 1, 1
        top = chain[length - 1]
        below = chain[max(0, length - 2)]
        for slot in (top, below):
            row, own = matrix[slot], sizes[slot]
            for old in range(applied[slot], made):
                a, b = np.uint64(ended[old]), np.uint64(joined[old])
                row[b] = _merged(method, row[a], row[b], log[old, 0], log[old, 1], log[old, 2], own)
                row[a] = np.inf
            applied[slot] = made

        # Floats that are not negative order as their bits do, and a minimum of integers vectorises.
        order = bits[top]
        least = order[below]
        for j in range(count):
            least = min(least, order[j])
        if least < order[below]:
            nearest = _position(order, least)
            # Only rounding can lead back into the chain, and then the last two are as good as nearest.
            if not chained[nearest]:
                chain[length], chained[nearest] = nearest, 1
                length += 1
                continue

        low, high = min(top, below), max(top, below)
        lost, kept, size_low, size_high = matrix[low], matrix[high], sizes[low], sizes[high]
        between = matrix[top, below]
        for j in range(count):
            kept[j] = _merged(method, lost[j], kept[j], between, size_low, size_high, sizes[j])
        kept[low] = kept[high] = gone[low] = np.inf
        ended[made], joined[made] = low, high
        log[made, 0], log[made, 1], log[made, 2] = between, size_low, size_high
        made += 1
        sizes[high], applied[high], chained[high] = size_low + size_high, made, 0
        length -= 2


@cpu_kernel
def _position(items: np.ndarray, wanted: int) -> int:
    start = 0
    while start + 64 <= len(items):
        run, hits = items[start : start + 64], 0
        for j in range(64):
            hits += run[j] == wanted
        if hits:
            break
        start += 64
    while items[start] != wanted:
        start += 1
    return start


def _in_rounds(matrix: Array, method: int) -> Merges:
    """Merge every pair of mutual nearest neighbours at once, round after round."""
    xp, count = namespace(matrix), matrix.shape[0]

    def filled(value: int, kind: object, size: int = count) -> Array:
        return xp.full(size, value, dtype=kind, device=matrix.device)

    sizes, bound, height = (filled(1, xp.float32) for _ in range(3))
    nearest, partner, heads, joined, when = (filled(-1, xp.int32) for _ in range(5))
    queue = xp.arange(count, dtype=xp.int32, device=matrix.device)
    # Counted for each round, so that no launch waits for the host. No two rounds in a row are idle.
    queued, paired = (filled(0, xp.int32, 2 * count + ROUNDS_BETWEEN_CHECKS + 1) for _ in range(2))
    queued[0] = count
    threads = min(256, 1 << (count // 32).bit_length())
    over_rows, many = -(-count // threads), min(MOST_BLOCKS, count)
    turn = 0
    while turn % ROUNDS_BETWEEN_CHECKS or int(xp.sum(paired)) < count - 1:
        _find_nearest(many, threads, matrix, count, sizes, queue, queued, turn, nearest, bound)
        _pair_up(over_rows, threads, matrix, count, sizes, nearest, turn, partner, heads, paired, height)
        _merge_pairs(many, threads, matrix, count, method, sizes, partner, heads, paired, turn, height)
        pending = (bound, paired, turn, sizes, nearest, queue, queued, joined, when)
        _settle(over_rows, threads, matrix, count, partner, *pending)
        turn += 1
    ended = np.argsort(to_host(when), kind="stable")[1:]
    return ended, to_host(joined)[ended].astype(np.int64), to_host(height)[ended].astype(np.float64)
