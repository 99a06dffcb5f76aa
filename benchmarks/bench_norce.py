"""Opening a pattern, and NoRCE alone on many rows and on long ones."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import visfa_gpu as vf
from benchmarks.cohorts import attributed
from benchmarks.harness import Row, measure
from benchmarks.planted_sequences import Case, shaped


def opening(instances: int) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        run = attributed(Path(folder, "study.zarr"), vf.datasets.synthetic(instances))
        for names in (["Heart rate"], ["Heart rate", "Mean arterial pressure"]):
            # Each repeat takes another focus, so that none is answered from memory.
            tops = iter([0.5, 0.51, 0.52, 0.53])
            timing = measure(lambda: run.focus(top=next(tops)).patterns(names))  # noqa: B023
            work = f"Exact patterns of {' and '.join(names).lower()}, {instances:,} instances"
            yield Row(work, timing.best, 0.3, first_call=timing.first)


def fitting(values: np.ndarray) -> Row:
    timing = measure(lambda: vf.NoRCE().fit(values), repeats=1)
    work = f"NoRCE, {len(values):,} x {values.shape[1]:,}, half NULL"
    return Row(work, timing.best, note=f"Finds {timing.result.n_clusters_} of 3 planted patterns")


def rows() -> Iterator[Row]:
    yield from opening(10_000)
    case = Case("Three shapes", shaped, 3)
    yield fitting(case.draw(0, 1_000_000)[0])
    rng = np.random.default_rng(0)
    long = np.repeat(shaped(rng, np.arange(5000) % 3), 20, axis=1) + rng.normal(size=(5000, 960))
    yield fitting(np.where(rng.random(long.shape) < 0.5, np.nan, long).astype(np.float32))
