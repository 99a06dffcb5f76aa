"""The projection of a million instances, beside openTSNE."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.neighbors import NearestNeighbors

import visfa_gpu as vf
from benchmarks.harness import Row, Timing, measure
from visfa_gpu.device import cores
from visfa_gpu.summary.projection import SAMPLE_ROWS

# The peer's transform is timed on these two slices, and the line through them is extended.
SMALL_SLICE, SLICE = 2_000, 60_000
NEIGHBOURS = 15


def representations(count: int, width: int = 64, seed: int = 0) -> np.ndarray:
    """As a network's last layer gives them: groups of unequal size, each a bent cloud of few dimensions."""
    rng = np.random.default_rng(seed)
    hidden = rng.standard_normal((count, 8), np.float32) * np.geomspace(1, 0.2, 8, dtype=np.float32)
    hidden += rng.normal(0, 1.2, (12, 8))[rng.choice(12, count, p=rng.dirichlet(np.full(12, 3)))]
    rows = np.tanh(hidden @ rng.normal(0, 0.3, (8, width)).astype(np.float32))
    rows += 0.03 * rng.standard_normal(rows.shape, np.float32)
    return rows


def recall(values: np.ndarray, points: np.ndarray) -> float:
    """The share of each row's nearest neighbours that are also its nearest in the picture."""
    true, shown = (NearestNeighbors(n_neighbors=NEIGHBOURS).fit(x).kneighbors()[1] for x in (values, points))
    return float(np.mean(np.any(true[:, :, None] == shown[:, None], axis=2)))


def ours(values: np.ndarray) -> Timing:
    """`run.projection()`, from the study on disk to the picture stored in it."""
    from benchmarks.cohorts import attributed

    with TemporaryDirectory() as folder:
        data = vf.from_arrays(values[..., None], np.arange(len(values)) % 2)
        run = attributed(Path(folder, "study.zarr"), data)
        return measure(lambda: run.projection().values, repeats=0)


def compared(count: int, target: float | None = None) -> Row:
    from openTSNE import TSNE

    values = representations(count)
    first = ours(values[:2000]).first
    mine = ours(values)
    # The peer is quickest when it fits by Barnes-Hut and transforms by interpolation.
    peer = TSNE(n_jobs=cores(), negative_gradient_method="bh", random_state=0)
    fit = measure(lambda: peer.fit(values[:SAMPLE_ROWS]), repeats=0)
    seconds, points, judged, note = fit.best, np.asarray(fit.result), slice(count), ""
    if count > SAMPLE_ROWS:
        judged = slice(SAMPLE_ROWS, SAMPLE_ROWS + SLICE)
        fit.result.gradient_descent_params["negative_gradient_method"] = "fft"
        few = measure(lambda: fit.result.transform(values[judged][:SMALL_SLICE]), repeats=0)
        placed = measure(lambda: fit.result.transform(values[judged]), repeats=0)
        each = (placed.best - few.best) / (SLICE - SMALL_SLICE)
        seconds += placed.best + each * (count - SAMPLE_ROWS - SLICE)
        points = np.asarray(placed.result)
        note = f"; the peer's transform is timed on {SLICE:,} rows and scaled, and recall is among those"
    kept, peer_kept = recall(values[judged], mine.result[judged]), recall(values[judged], points)
    return Row(
        f"Projection of {count:,} x {values.shape[1]}",
        mine.best,
        target,
        f"openTSNE, fit on {SAMPLE_ROWS:,} and transform the rest" if note else "openTSNE",
        seconds,
        None if note else first,
        f"Recall of {NEIGHBOURS} neighbours {kept:.3f} against {peer_kept:.3f}{note}",
        conditions_met=kept >= 0.9 * peer_kept,
    )


def rows() -> Iterator[Row]:
    yield compared(2_000)
    yield compared(1_000_000, target=10)
