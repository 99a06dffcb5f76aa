"""Replacing each value by the number of its bin."""

import numpy as np

from visfa_gpu.device import Array, is_host, like, namespace
from visfa_gpu.device.jit import cpu_kernel
from visfa_gpu.summary.bins import BINS, NULL


@cpu_kernel
def _codes_on_cpu(rows: np.ndarray, cuts: np.ndarray, codes: np.ndarray) -> None:
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            value, code = rows[row, column], np.int32(0)
            for cut in range(BINS - 1):
                code += value >= cuts[cut, column]
            codes[row, column] = code if value == value else NULL


def bin_codes(value: Array, cuts: np.ndarray) -> Array:
    """Each value's bin as uint8, or NULL. The last axis is the features whose `cuts` are given."""
    xp = namespace(value)
    # Whole instances at a time: a short last axis would keep the comparisons from vectorising.
    rows = xp.reshape(value, (value.shape[0], -1))
    tiled = like(np.tile(cuts.T, rows.shape[1] // len(cuts)).copy(), value)
    if is_host(value):
        codes = np.empty(rows.shape, np.uint8)
        _codes_on_cpu(np.ascontiguousarray(rows), tiled, codes)
    else:
        codes = xp.astype(xp.isnan(rows), xp.uint8) * NULL
        for cut in range(BINS - 1):
            codes += xp.astype(rows >= tiled[cut, :], xp.uint8)
    return xp.reshape(codes, value.shape)
