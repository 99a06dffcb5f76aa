"""The hot loops of the ranking and the grid: joint histograms of bins, and sums over scattered events."""

from pathlib import Path

import numpy as np

from visfa_gpu.device import Array, Kernel, is_host, like, namespace
from visfa_gpu.device.jit import cpu_kernel, prefetch
from visfa_gpu.summary.bins import BINS

# The bins and NULL. cells.cu has the same number.
SIDE = BINS + 1
EVENTS_A_THREAD_BLOCK = 2**16
# Events in focus lie far apart in memory, so each is asked for this many events before its turn.
AHEAD = 32

_ON_GPU = Kernel(Path(__file__).with_name("cells.cu"), "count_cells")


@cpu_kernel
def _count_on_cpu(
    codes: np.ndarray, events: np.ndarray, group: np.ndarray, pairs: np.ndarray, counts: np.ndarray
) -> None:
    # A tile of events is turned feature-major once, and stays in the cache for all the pairs.
    # Indices are unsigned, so that the compiler need not allow for negative ones.
    tile = 8192
    columns = np.empty((codes.shape[1], tile + 64), np.uint8)
    cell = np.empty(tile, np.uint32)
    for start in range(0, len(events), tile):
        size = min(tile, len(events) - start)
        for event in range(size):
            prefetch(codes, events[min(start + event + AHEAD, len(events) - 1)] * codes.shape[1])
            row = np.uint64(events[start + event])
            for feature in range(codes.shape[1]):
                columns[feature, event] = codes[row, feature]
        groups = group[start : start + size]
        for pair in range(len(pairs)):
            first, second, table = columns[pairs[pair, 0]], columns[pairs[pair, 1]], counts[pair]
            for event in range(size):
                cell[event] = (groups[event] * SIDE + first[event]) * SIDE + second[event]
            for event in range(size):
                table[cell[event]] += 1


def count_cells(codes: Array, events: Array, group: Array, groups: int, pairs: np.ndarray) -> Array:
    """int32 (pair, group, SIDE, SIDE): how many of the given rows of `codes` fall in each pair of bins.

    `codes` is uint8 (event, feature); `events` picks rows of it; `group` is int32, one for each of those.
    """
    xp = namespace(codes)
    pairs = np.ascontiguousarray(pairs, dtype=np.int32)
    counts = xp.zeros((len(pairs), groups * SIDE * SIDE), dtype=xp.int32, device=codes.device)
    if is_host(codes):
        _count_on_cpu(np.ascontiguousarray(codes), events, group, pairs, counts)
    else:
        size = events.shape[0]
        shares = -(-size // EVENTS_A_THREAD_BLOCK)
        columns = xp.matrix_transpose(xp.take(codes, events, axis=0))
        _ON_GPU(len(pairs) * shares, 256, columns, group, like(pairs, codes), counts, size, groups, shares)
    return xp.reshape(counts, (len(pairs), groups, SIDE, SIDE))


@cpu_kernel
def _sum_on_cpu(values: np.ndarray, events: np.ndarray, sums: np.ndarray) -> None:
    width = values.shape[1]
    for event in range(len(events)):
        later = events[min(event + AHEAD, len(events) - 1)] * width
        prefetch(values, later)
        prefetch(values, later + width - 1)
        row = np.uint64(events[event])
        for feature in range(width):
            sums[feature] += abs(values[row, feature])


def absolute_sums(values: Array, events: Array) -> Array:
    """float64 (feature): the sums of the absolute values in the given rows of `values` (event, feature)."""
    xp = namespace(values)
    if not is_host(values):
        return xp.sum(xp.abs(xp.take(values, events, axis=0)), axis=0, dtype=xp.float64)
    sums = np.zeros(values.shape[1])
    _sum_on_cpu(np.ascontiguousarray(values), events, sums)
    return sums
