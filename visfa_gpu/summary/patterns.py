"""Temporal patterns: each class's sequences in focus, clustered, as quantile bands over time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from visfa_gpu.blocks import Block, Source, map_blocks
from visfa_gpu.device import Array, in_parallel, is_host, like, namespace, nan_quantiles, to_host
from visfa_gpu.summary.mask import Scope, in_focus

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
NOISE, LEFT_OUT = -1, -2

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


def _band(values: Array) -> tuple[np.ndarray, np.ndarray]:
    """The quantiles (column, quantile) and the number of values of each column."""
    xp = namespace(values)

    def columns(start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        part = xp.matrix_transpose(values[:, start:stop])
        return to_host(nan_quantiles(part, QUANTILES)), to_host(xp.count_nonzero(part == part, axis=1))

    large = is_host(values) and values.size > 2**19
    parts = in_parallel(columns, values.shape[1], least=1 if large else values.shape[1])
    bands, counts = zip(*parts, strict=True)
    return np.concatenate(bands), np.concatenate(counts)


def one_group(values: Array) -> tuple[np.ndarray, np.ndarray]:
    """The clusterer that keeps a class whole. Typical is near the median, step by step."""
    xp = namespace(values)
    median = like(_band(values[:: -(-values.shape[0] // 20_000), :])[0][:, 2].astype(np.float32), values)
    gap = xp.abs(values - median)
    known = ~xp.isnan(gap)
    # One imagined step of the usual gap keeps a single lucky value from being the most typical.
    sums, counts = (
        to_host(xp.sum(xp.where(known, gap, 0.0), axis=1)),
        to_host(xp.count_nonzero(known, axis=1)),
    )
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
        xp = namespace(found.values)
        labels, typicality[found.rows] = clusterer(found.values)
        assignment[found.rows] = NOISE
        sizes = np.bincount(labels[labels != NOISE])
        for label in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]:
            members = np.flatnonzero(labels == label)
            assignment[found.rows[members]] = len(clusters)
            values = xp.take(found.values, like(members, found.values), axis=0)
            clusters.append(Cluster(code, found.rows[members], *_band(values)))
    return clusters, assignment, typicality
