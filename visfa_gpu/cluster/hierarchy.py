"""Agglomerative clustering of rows with NULLs."""

import math
import os
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from visfa_gpu.cluster.checks import LINKAGES, checked_choice, checked_rows, refuse_infinity
from visfa_gpu.cluster.distance import pairwise
from visfa_gpu.cluster.merging import merge_all
from visfa_gpu.device import Device, choose, cuda, to_device
from visfa_gpu.errors import VisfaError

MOST_ROWS = 50_000


def linkage(X: Any, method: str = "ward", *, device: str = "auto") -> np.ndarray:
    """SciPy's linkage matrix for the rows of `X`, in which NaN is NULL.

    The distance is Euclidean over the steps that both rows have, scaled up by steps / shared steps. Two
    rows that share no step get the expected distance between two random rows. `method` is "ward",
    "average" or "single". The work takes 4 bytes for each ordered pair of rows, so more than 50,000 rows
    are refused, and fewer where memory is short.

    Examples
    --------
    >>> linkage([[0, 0], [3, 4], [float("nan"), 4]], "single")
    array([[1., 2., 0., 2.],
           [0., 3., 5., 3.]])
    """
    checked_choice("method", method, LINKAGES)
    rows = checked_rows(X)
    place = _device_for(rows.shape[0], device)
    refuse_infinity(rows)
    distances = pairwise(to_device(rows, place), squared=method == "ward")
    ended, joined, heights = merge_all(distances.matrix, method)
    order = np.argsort(heights, kind="stable")
    heights = (np.sqrt(heights) if method == "ward" else heights) * distances.unit
    return _as_tree(ended[order], joined[order], heights[order])


def cut(tree: np.ndarray, groups: int) -> np.ndarray:
    """The group of each row when merging stops at exactly `groups`, even among ties."""
    count = len(tree) + 1
    children = tree[: max(0, count - groups), :2].astype(np.int64).ravel()
    links = (children, count + np.arange(len(children)) // 2)
    graph = coo_array((np.ones(len(children)), links), shape=(count + len(children) // 2,) * 2)
    return connected_components(graph, directed=False)[1][:count]


def _device_for(count: int, device: str) -> Device:
    """The GPU if it is chosen and the distances fit there, else the CPU if they fit there."""
    limit = 0
    if choose("cupy", device) == "cuda":
        limit = min(MOST_ROWS, math.isqrt(int(0.8 * cuda.free_bytes()) // 4))
        if count <= limit:
            return "cuda"
    if device != "cuda":
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 2**35
        limit = max(limit, min(MOST_ROWS, math.isqrt(memory // 2 // 4)))
    if count > limit:
        raise VisfaError(
            f"X has {count:,} rows, whose distances would take {4 * count**2 / 1e9:,.1f} GB; linkage takes "
            f"at most {limit:,} here. Pass a stratified_sample, or use NoRCE, which takes any number."
        )
    return "cpu"


def _as_tree(ended: np.ndarray, joined: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Number the clusters as SciPy does: the rows first, then each merge in turn."""
    count = len(heights) + 1
    parent, sizes, merges = list(range(2 * count - 1)), [1] * count, []

    def root(node: int) -> int:
        while parent[node] != node:
            parent[node] = parent[parent[node]]
            node = parent[node]
        return node

    for one, other, height in zip(ended.tolist(), joined.tolist(), heights.tolist(), strict=True):
        low, high = sorted((root(one), root(other)))
        parent[low] = parent[high] = len(sizes)
        sizes.append(sizes[low] + sizes[high])
        merges.append((low, high, height, sizes[-1]))
    return np.array(merges, np.float64).reshape(-1, 4)
