"""Linkage of rows with NULLs, beside scikit-learn's distances and fastcluster."""

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import visfa_gpu as vf
from benchmarks.harness import Row, measure
from visfa_gpu.device import choose


def sequences(count: int, steps: int) -> np.ndarray:
    rng = np.random.default_rng(count)
    values = rng.normal(size=(count, steps)) + rng.normal(size=(5, steps))[rng.integers(5, size=count)]
    return np.where(rng.random(values.shape) < 0.5, np.nan, values).astype(np.float32)


def peer(values: np.ndarray, method: str) -> np.ndarray:
    import fastcluster
    from scipy.spatial.distance import squareform
    from sklearn.metrics.pairwise import nan_euclidean_distances

    condensed = squareform(nan_euclidean_distances(values), checks=False)
    return fastcluster.linkage(condensed, method, preserve_input=False)


def peak_megabytes(work: Callable[[], object]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def compared(count: int, steps: int, method: str, target: float | None = None) -> Row:
    values = sequences(count, steps)
    run_ours, run_peer = partial(vf.linkage, values, method, device="cpu"), partial(peer, values, method)
    ours, theirs = measure(run_ours), measure(run_peer, repeats=1)
    # Near ties break differently in float32, so the heights are compared and not the pairs.
    error = float(np.max(np.abs(ours.result[:, 2] / theirs.result[:, 2] - 1)))
    assert error < 0.01, f"The merge heights differ from the peer's by {error:.2%}"
    memory, peer_memory = peak_megabytes(run_ours), peak_megabytes(run_peer)
    return Row(
        f"{method.capitalize()} linkage, {count:,} x {steps}, half NULL",
        ours.best,
        target,
        "`nan_euclidean_distances` + fastcluster",
        theirs.best,
        ours.first,
        f"Peak {memory:,.0f} MB against {peer_memory:,.0f} MB; merge heights within {error:.0e}",
        conditions_met=memory <= peer_memory / 2,
    )


def rows() -> Iterator[Row]:
    if choose("cupy") == "cuda":
        timing = measure(partial(vf.linkage, sequences(50_000, 180), device="cuda"), repeats=1)
        yield Row("Ward linkage on the GPU, 50,000 x 180, half NULL", timing.best, 5, first_call=timing.first)
    yield compared(10_000, 180, "ward", target=10)
    yield compared(1_000, 96, "average")
