"""A sample that covers every kind of row and, through its weights, still stands for the whole."""

from typing import Any

import numpy as np

from visfa_gpu.cluster.checks import LINKAGES, checked_choice, checked_rows, generator, refuse_infinity
from visfa_gpu.cluster.hierarchy import cut, linkage
from visfa_gpu.device import like, namespace
from visfa_gpu.errors import whole_number

POOL_ROWS = 4000
POOL_ROWS_PER_STRATUM = 3


def stratified_sample(
    X: Any, size: int, random_state: Any = 0, *, method: str = "ward", device: str = "auto"
) -> tuple[np.ndarray, np.ndarray]:
    """Cut the dendrogram of `X` into `size` strata, and draw one row from each. NaN is NULL.

    Returns the rows' positions, rising, and their weights: the number of rows that each stands for, which
    sum to `len(X)`. With `size` rows or fewer, all are returned. Above 4,000 rows the strata are those of
    uniform random pools, so time grows with `size` and not with the square of `len(X)`.

    Examples
    --------
    >>> stratified_sample([[0.0], [0.1], [0.2], [9.0]], 2)[1]
    array([3., 1.])
    """
    size, rng, rows = whole_number("size", size), generator(random_state), checked_rows(X)
    checked_choice("method", method, LINKAGES)
    refuse_infinity(rows)
    count = rows.shape[0]
    if size >= count:
        return np.arange(count), np.ones(count)
    drawn = rng.choice(count, min(count, max(POOL_ROWS, POOL_ROWS_PER_STRATUM * size)), replace=False)
    pools = np.array_split(drawn, -(-len(drawn) // POOL_ROWS))
    positions, members = [], []
    for number, pool in enumerate(pools):
        tree = linkage(namespace(rows).take(rows, like(pool, rows), axis=0), method, device=device)
        strata = cut(tree, len(range(number, size, len(pools))))
        # Ties make a stratum's first row depend on the order of the pool, so shuffle once more.
        order = rng.permutation(len(pool))
        _, firsts, sizes = np.unique(strata[order], return_index=True, return_counts=True)
        positions.append(pool[order[firsts]])
        members.append(sizes)
    chosen, weights = np.concatenate(positions), np.concatenate(members) * (count / len(drawn))
    return np.sort(chosen), weights[np.argsort(chosen)]
