"""What a dashboard asks of a focus, from Python, on shapes unlike the simulated cohort's."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import visfa_gpu as vf
from benchmarks.cohorts import attributed
from benchmarks.harness import Row, measure

# Instances, steps, features, classes, and whether the values are sparse counts.
SHAPES = (
    (10_000, 48, 16, 2, False),
    (5_000, 1_000, 8, 2, False),
    (10_000, 24, 400, 2, False),
    (10_000, 48, 16, 20, False),
    (30_000, 180, 20, 2, True),
)


def overview(focus: vf.Focus) -> object:
    return focus.rank(), focus.grid(), focus.histogram(), focus.attributes()


def requests(run: vf.Run) -> dict[str, Callable[[], object]]:
    """Each starts from a new focus, so that nothing is answered from the one before."""
    top = run.focus().rank().index[0]
    (left, bottom), (right, high) = np.quantile(run.projection("tsne").values, [0.2, 0.8], axis=0)
    lasso = [(left, bottom), (right, bottom), (right, high), (left, high)]
    ends = iter(np.linspace(0.51, 0.59, 100))
    return {
        "Other percentile bars": lambda: overview(run.focus(ranges=[(0.2, 0.3), (0.7, 1)])),
        "Lasso": lambda: overview(run.focus(lasso=lasso)),
        "Free range": lambda: overview(run.focus(ranges=[(next(ends), 0.97)])),
        "Patterns": lambda: (
            run.focus().patterns(top),
            run.focus().describe(top),
        ),
    }


def tensor(instances: int, steps: int, features: int, classes: int, counts: bool):
    rng = np.random.default_rng(instances + steps)
    label = rng.integers(classes, size=instances)
    shape = (instances, steps, features)
    if counts:
        value = (rng.random(shape, np.float32) < 0.05) * rng.integers(1, 30, shape, np.int8)
    else:
        value = rng.standard_normal(shape, np.float32) + (label % 3).astype(np.float32)[:, None, None]
        value[rng.random(shape, np.float32) < 0.5] = np.nan
    return vf.from_arrays(value, label)


def rows() -> Iterator[Row]:
    for *shape, classes, counts in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            run = attributed(Path(folder, "focus.zarr"), tensor(*shape, classes, counts))
            run.prepare()
            timings = {work: measure(ask).best for work, ask in requests(run).items()}
        size = " x ".join(f"{size:,}" for size in shape)
        note = "; ".join(f"{work.lower()} {seconds * 1000:.0f} ms" for work, seconds in timings.items())
        work = f"Slowest exact answer in Python, {size}, {classes} classes{', sparse counts' * counts}"
        yield Row(work, max(timings.values()), note=note.capitalize())
