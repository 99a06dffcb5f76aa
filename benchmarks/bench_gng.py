"""The growing neural gas beside minigng and MiniBatchKMeans."""

from collections.abc import Iterator

import numpy as np
from minigng import MiniGNG
from sklearn.cluster import MiniBatchKMeans
from sklearn.datasets import load_breast_cancer, load_iris, make_blobs
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.preprocessing import scale

import visfa_gpu as vf
from benchmarks.harness import Row, Timing, measure


def error(X: np.ndarray, prototypes: np.ndarray) -> float:
    return float(np.mean(pairwise_distances_argmin_min(X, prototypes.astype(X.dtype))[1] ** 2))


def run_minigng(X: np.ndarray, units: int) -> np.ndarray:
    """One epoch or, on a small table, as many as it needs to reach its units."""
    np.random.seed(0)  # noqa: NPY002 (minigng draws from the global generator)
    peer = MiniGNG(n_epochs=-(-100 * units // len(X)), max_units=units)
    peer.fit(X)
    return np.array([unit.prototype for unit in peer.units])


def with_minigng(X: np.ndarray, units: int) -> Timing:
    return measure(lambda: run_minigng(X, units), repeats=0)


def with_kmeans(X: np.ndarray, units: int) -> Timing:
    """Of the batch sizes that scikit-learn advises, the one that is faster here."""
    models = (MiniBatchKMeans(units, batch_size=size, random_state=0) for size in (1024, 4096))
    timings = (measure(lambda model=model: model.fit(X).cluster_centers_, repeats=1) for model in models)
    return min(timings, key=lambda timing: timing.best)


# How to time each peer, and the most error allowed beside its own
PEERS = {"minigng": (with_minigng, 1.0), "MiniBatchKMeans": (with_kmeans, 1.03)}


def compare(name: str, X: np.ndarray, units: int, **targets: float) -> Iterator[Row]:
    """Beside the peers that have a target or, with no target, beside both."""
    work = f"GNG.fit, {name}, {len(X):,} x {X.shape[1]}, {units:,} units"
    ours = measure(lambda: vf.GNG(units, random_state=0).fit(X).prototypes_, repeats=7)
    for peer in targets or PEERS:
        run, allowed = PEERS[peer]
        theirs = run(X, units)
        ratio = error(X, ours.result) / error(X, theirs.result)
        note = f"{ratio:.3f} of the peer's quantisation error"
        yield Row(work, ours.best, targets.get(peer), peer, theirs.best, ours.first, note, ratio <= allowed)


def blobs(features: int) -> np.ndarray:
    return make_blobs(100_000, features, centers=20, random_state=1)[0].astype(np.float32)


def rows() -> Iterator[Row]:
    yield from compare("20 blobs", blobs(16), 100, minigng=200, MiniBatchKMeans=2)
    yield from compare("20 blobs", blobs(64), 1000, minigng=100, MiniBatchKMeans=2)
    # With no groups, no unit can be ruled out before it is measured.
    shapeless = np.random.default_rng(1).normal(size=(100_000, 64)).astype(np.float32)
    yield from compare("one blob", shapeless, 1000, MiniBatchKMeans=2)
    yield from compare("Iris", load_iris().data, 50)
    yield from compare("WDBC", scale(load_breast_cancer().data), 100)
    yield from compare("one blob", np.random.default_rng(1).normal(size=(5000, 8)), 100)
