"""The operations that the array API standard lacks, each written once for NumPy and CuPy."""

from collections.abc import Sequence

import numpy as np

from visfa_gpu.device.arrays import Array, like, namespace


def bincount(index: Array, size: int, weights: Array | None = None) -> Array:
    """How often each of 0 .. size - 1 occurs (int64), or the sum of its weights (float64)."""
    xp = namespace(index)
    if index.size == 0:
        return xp.zeros(size, dtype=xp.int64 if weights is None else xp.float64, device=index.device)
    flat_weights = None if weights is None else xp.astype(xp.reshape(weights, (-1,)), xp.float64)
    return xp.bincount(xp.reshape(index, (-1,)), weights=flat_weights, minlength=size)


def scatter_add(index: Array, rows: Array, size: int) -> Array:
    """Sum `rows` (n, width) into the rows of a float64 (size, width) array that `index` (n,) names."""
    xp = namespace(index, rows)
    width = rows.shape[1]
    cells = xp.astype(index, xp.int64)[:, None] * width + xp.arange(width, device=rows.device)
    return xp.reshape(bincount(cells, size * width, rows), (size, width))


def smallest_k(values: Array, k: int) -> tuple[Array, Array]:
    """The k smallest along the last axis, in rising order, and their positions."""
    xp = namespace(values)
    positions = xp.argpartition(values, k - 1, axis=-1)[..., :k]
    chosen = xp.take_along_axis(values, positions, axis=-1)
    order = xp.argsort(chosen, axis=-1)
    return xp.take_along_axis(chosen, order, axis=-1), xp.take_along_axis(positions, order, axis=-1)


def nan_quantiles(values: Array, quantiles: Sequence[float]) -> Array:
    """`numpy.nanquantile` along the last axis, which the quantiles replace. NaN where all are NaN."""
    xp = namespace(values)
    if values.shape[-1] == 0:
        shape = (*values.shape[:-1], len(quantiles))
        return xp.full(shape, xp.nan, dtype=xp.float64, device=values.device)
    # NumPy and CuPy both sort NaN last.
    ordered = xp.sort(values, axis=-1, stable=False)
    present = xp.count_nonzero(values == values, axis=-1)[..., None]
    last = xp.astype(xp.where(present > 0, present - 1, present), xp.float64)
    position = last * like(np.asarray(quantiles, dtype=np.float64), values)
    below, above = (
        xp.astype(xp.take_along_axis(ordered, xp.astype(rounded, xp.int64), axis=-1), xp.float64)
        for rounded in (xp.floor(position), xp.ceil(position))
    )
    return below + (above - below) * (position - xp.floor(position))
