"""The hot loop of the ranking and the grid: a joint histogram of bins for each pair of features."""

from pathlib import Path

import numpy as np

from visfa_gpu.device import Array, Kernel, is_host, like, namespace
from visfa_gpu.device.jit import cpu_kernel
from visfa_gpu.summary.bins import BINS

# The bins and NULL. cells.cu has the same number.
SIDE = BINS + 1
EVENTS_A_THREAD_BLOCK = 2**16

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
        _count_on_cpu(codes, events, group, pairs, counts)
    else:
        size = events.shape[0]
        shares = -(-size // EVENTS_A_THREAD_BLOCK)
        columns = xp.matrix_transpose(xp.take(codes, events, axis=0))
        _ON_GPU(len(pairs) * shares, 256, columns, group, like(pairs, codes), counts, size, groups, shares)
    return xp.reshape(counts, (len(pairs), groups, SIDE, SIDE))
