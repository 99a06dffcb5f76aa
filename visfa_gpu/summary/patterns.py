"""Temporal patterns: each class's sequences in focus, clustered, as quantile bands over time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from visfa_gpu.blocks import Block, Source, map_blocks
from visfa_gpu.device import Array, in_parallel, is_host, like, namespace, nan_quantiles, to_host
from visfa_gpu.summary.mask import Scope, in_focus

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
NOISE, LEFT_OUT = -1, -2
# Working on a large class whole would hold several more copies of it.
VALUES_AT_ONCE = 2**22

# Takes (instance, feature x time) with NaN for NULL. Gives labels (NOISE, or from 0) and typicality.
Clusterer = Callable[[Array], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Sequences:
    """A class's instances that have a value in focus. `values` is (instance, feature x step)."""

    rows: np.ndarray
    values: Array
    # For each instance, the number of values in focus of its best-covered feature.
    present: np.ndarray


@dataclass(frozen=True)
class Cluster:
    label: int
    rows: np.ndarray
    band: np.ndarray
    contributing: np.ndarray


def _block_sequences(scope: Scope, classes: int, names: Sequence[str], block: Block) -> list[Sequences]:
    xp = namespace(block["weight"])
    window = slice(scope.first, scope.stop)
    mask = in_focus(scope, block)[:, window]
    masked = [xp.where(mask, block[name][:, window], xp.nan) for name in names]
    ones = xp.ones(mask.shape[1], dtype=xp.float32, device=mask.device)
    present = np.max([to_host(xp.astype(~xp.isnan(part), xp.float32) @ ones) for part in masked], axis=0)
    values = masked[0] if len(masked) == 1 else xp.concat(masked, axis=1)
    label = to_host(block["label"])
    by_class = [np.flatnonzero((label == code) & (present > 0)) for code in range(classes)]
    return [
        Sequences(rows + block.start, xp.take(values, like(rows, values), axis=0), present[rows])
        for rows in by_class
    ]


def sequences(source: Source, names: Sequence[str], scope: Scope, classes: int) -> list[Sequences]:
    """For each class, the scope's steps of the source's arrays `names`, which are (instance, time)."""
    blocks = map_blocks(partial(_block_sequences, scope, classes, names), source, concurrent=True)
    return [
        Sequences(
            np.concatenate([part.rows for part in parts]),
            namespace(parts[0].values).concat([part.values for part in parts]),
            np.concatenate([part.present for part in parts]),
        )
        for parts in zip(*blocks, strict=True)
    ]


def _block_measured(scope: Scope, classes: int, block: Block) -> list[np.ndarray]:
    feature = block["feature"]
    mask = in_focus(scope, block) & (feature == feature)
    return [to_host(feature[mask & (block["label"] == code)[:, None]]) for code in range(classes)]


def measured_values(source: Source, scope: Scope, classes: int) -> list[np.ndarray]:
    """For each class, the values of the source's `feature` in the scope, in no order and without NULLs."""
    blocks = map_blocks(partial(_block_measured, scope, classes), source, concurrent=True)
    return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]


def _band(values: Array, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over the given rows: the quantiles (column, quantile) and the number of values of each column."""
    xp, chosen = namespace(values), like(rows, values)
    width = max(1, VALUES_AT_ONCE // len(rows)) if is_host(values) else values.shape[1]

    def columns(start: int, stop: int) -> list[tuple[np.ndarray, np.ndarray]]:
        found = []
        for first in range(start, stop, width):
            slab = values[:, first : min(first + width, stop)]
            # NumPy's take would first copy the whole slab.
            part = xp.matrix_transpose(slab[chosen] if is_host(values) else xp.take(slab, chosen, axis=0))
            found.append(
                (to_host(nan_quantiles(part, QUANTILES)), to_host(xp.count_nonzero(part == part, axis=1)))
            )
        return found

    large = is_host(values) and len(rows) * values.shape[1] > 2**19
    shares = in_parallel(columns, values.shape[1], least=1 if large else values.shape[1])
    bands, counts = zip(*chain.from_iterable(shares), strict=True)
    return np.concatenate(bands), np.concatenate(counts)


def one_group(values: Array) -> tuple[np.ndarray, np.ndarray]:
    """The clusterer that keeps a class whole. Typical is near the median, step by step."""
    xp = namespace(values)
    some = np.arange(0, values.shape[0], -(-values.shape[0] // 20_000))
    median = like(_band(values, some)[0][:, 2].astype(np.float32), values)
    parts = []
    for start in range(0, values.shape[0], rows := max(1, VALUES_AT_ONCE // values.shape[1])):
        gap = xp.abs(values[start : min(start + rows, values.shape[0]), :] - median)
        known = ~xp.isnan(gap)
        parts.append(
            (to_host(xp.sum(xp.where(known, gap, 0.0), axis=1)), to_host(xp.count_nonzero(known, axis=1)))
        )
    sums, counts = map(np.concatenate, zip(*parts, strict=True))
    # One imagined step of the usual gap keeps a single lucky value from being the most typical.
    usual = sums.sum() / max(counts.sum(), 1)
    return np.zeros(len(sums), dtype=np.int64), -(sums + usual) / (counts + 1)


def find_clusters(
    by_class: Sequence[Sequences], clusterer: Clusterer, instances: int
) -> tuple[list[Cluster], np.ndarray, np.ndarray]:
    """The clusters, class by class and largest first; and every instance's cluster and typicality."""
    clusters: list[Cluster] = []
    assignment = np.full(instances, LEFT_OUT, dtype=np.int32)
    typicality = np.full(instances, np.nan, dtype=np.float32)
    for code, found in enumerate(by_class):
        if not len(found.rows):
            continue
        labels, typicality[found.rows] = clusterer(found.values)
        assignment[found.rows] = NOISE
        sizes = np.bincount(labels[labels != NOISE])
        for label in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]:
            members = np.flatnonzero(labels == label)
            assignment[found.rows[members]] = len(clusters)
            clusters.append(Cluster(code, found.rows[members], *_band(found.values, members)))
    return clusters, assignment, typicality
