"""The ranking and the matrix grid, against fast-histogram for each pair of features."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from pathlib import Path

import numpy as np
from fast_histogram import histogram1d, histogram2d

import visfa_gpu as vf
from benchmarks.cohorts import attributed
from benchmarks.harness import Row, measure
from visfa_gpu.device import cores
from visfa_gpu.summary.bins import BINS
from visfa_gpu.summary.codes import bin_codes


def peer(codes, weight, threshold, contribution, totals, label):
    """It is given the threshold and the binned values, as ours keeps them, and uses every core."""
    rows, steps = np.nonzero(weight >= threshold)
    ranking = totals.mean(axis=0), np.abs(contribution[rows, steps]).sum(axis=0) / len(label)
    counts = []
    with ThreadPoolExecutor(cores()) as pool:
        for code in np.unique(label):
            own = label[rows] == code
            columns = np.ascontiguousarray(codes[rows[own], steps[own]].T, dtype=np.float64)
            singles = [histogram1d(column, BINS, (0, BINS)) for column in columns]
            pairs = pool.map(lambda xy: histogram2d(*xy, BINS, [(0, BINS)] * 2), combinations(columns, 2))
            counts.append((singles, list(pairs)))
    return ranking, counts


def rows() -> Iterator[Row]:
    for instances, target in ((100_000, 5), (2_000, None)):
        with tempfile.TemporaryDirectory() as folder:
            run = attributed(Path(folder, "grid.zarr"), vf.datasets.synthetic(instances, seed=1))
            yield compare(run, target)


def compare(run, target) -> Row:
    def ours():
        focus = run.focus(top=0.1)
        return focus.rank(), focus.grid(n_features=16)

    timing = measure(ours, repeats=9)
    ranking, grid = timing.result

    cohort = run.study.cohort
    weight, contribution = run.group.array("contribution_weight"), run.attribution().values
    codes = bin_codes(cohort.value[...], cohort.bins.cuts)
    totals, threshold = np.abs(contribution).sum(axis=1), weight[run.focus(top=0.1).mask.values].min()
    theirs = measure(lambda: peer(codes, weight, threshold, contribution, totals, cohort.label), repeats=5)

    (_, in_focus), counts = theirs.result
    names = list(cohort.features)
    np.testing.assert_allclose(ranking["in_focus"][names], in_focus, rtol=1e-3)
    ours_counts = (grid["pair_share"] * grid["events"]).sel(feature=names, other=names).fillna(0).values
    for code, (_, pairs) in enumerate(counts):
        # Events that tie at the threshold may fall on either side of it.
        np.testing.assert_allclose(ours_counts[code][np.triu_indices(len(names), 1)], pairs, atol=2.01)
    work = f"Ranking and grid of 16 features, {cohort.shape[0]:,} x 48, top 10%, from memory"
    note = "Counted afresh, without stored tallies; the first call reads the store"
    return Row(work, timing.best, target, "fast-histogram for each pair", theirs.best, timing.first, note)
