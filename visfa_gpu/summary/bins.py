"""Each feature's value bins, fixed for a study: equal shares, with a dominant value in a bin of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from visfa_gpu.device import in_parallel

BINS = 8
# The code of a value that was not measured.
NULL = BINS
DOMINANT_SHARE = 0.2
USUAL_SHARE = 0.005
SURVEY_CELLS = 2**23


@dataclass(frozen=True)
class Survey:
    """What a block says of the features: their exact range, and a `sample` (feature, event)."""

    lowest: np.ndarray
    highest: np.ndarray
    sample: np.ndarray


@dataclass(frozen=True)
class Bins:
    """`edges` (feature, BINS + 1): the lowest value, the cuts, the highest, then NaN. A cut starts a bin."""

    edges: np.ndarray
    whole: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return np.maximum(np.count_nonzero(~np.isnan(self.edges), axis=1) - 1, 0)

    @property
    def cuts(self) -> np.ndarray:
        """(feature, BINS - 1), filled up with infinity."""
        return np.where(np.arange(1, BINS) < self.sizes[:, None], self.edges[:, 1:-1], np.float32(np.inf))

    def labels(self, feature: int) -> list[str]:
        size = int(self.sizes[feature])
        bounds = pairwise(self.edges[feature, : size + 1])
        whole = bool(self.whole[feature])
        named = [_label(low, high, whole, i == 0, i == size - 1) for i, (low, high) in enumerate(bounds)]
        return named + [""] * (BINS - size)


def survey(value: np.ndarray, start: int, shape: Sequence[int]) -> Survey:
    """Survey the block of a tensor of `shape` that begins at row `start`."""
    share = min(1.0, SURVEY_CELLS / np.prod(shape, dtype=float))
    # Drawn at random, since a fixed stride could meet one class only.
    drawn = np.random.default_rng(start).random(len(value)) < share
    # Whichever gives NumPy long inner loops.
    first = (0, 1) if value.strides[2] > value.strides[1] else 0
    lowest, highest = (
        extreme.reduce(extreme.reduce(value, first, keepdims=True), (0, 1)) for extreme in (np.fmin, np.fmax)
    )
    return Survey(lowest, highest, value.transpose(2, 0, 1).compress(drawn, 1).reshape(value.shape[2], -1))


def fit_bins(surveys: Sequence[Survey]) -> Bins:
    lowest = np.fmin.reduce([part.lowest for part in surveys])
    highest = np.fmax.reduce([part.highest for part in surveys])
    edges = np.full((len(lowest), BINS + 1), np.nan, dtype=np.float32)
    whole = np.zeros(len(lowest), dtype=bool)
    measured = np.flatnonzero(~np.isnan(lowest))

    def fit(first: int, last: int) -> None:
        for feature in measured[first:last]:
            ends = np.array([lowest[feature], highest[feature]])
            column = np.concatenate([ends, *(part.sample[feature] for part in surveys)])
            values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
            whole[feature] = (values == np.rint(values)).all()
            found = [ends[0], *_cuts(values, counts, whole[feature]), ends[1]]
            edges[feature, : len(found)] = found

    in_parallel(fit, len(measured))
    return Bins(edges, whole)


def _cuts(values: np.ndarray, counts: np.ndarray, whole: bool) -> np.ndarray:
    if len(values) <= BINS:
        return values[1:]
    top = int(counts.argmax())
    if counts[top] < DOMINANT_SHARE * counts.sum():
        return _even_cuts(values, counts, BINS, whole)
    below, above = counts[:top].sum(), counts[top + 1 :].sum()
    bins_below = int(np.clip(round((BINS - 1) * below / (below + above)), below > 0, BINS - 1 - (above > 0)))
    parts = [
        _even_cuts(values[:top], counts[:top], bins_below, whole),
        values[top : top + 1] if below else [],
        [_next_up(values[top])] if above else [],
        _even_cuts(values[top + 1 :], counts[top + 1 :], BINS - 1 - bins_below, whole),
    ]
    return np.unique(np.concatenate(parts).astype(np.float32))


def _even_cuts(values: np.ndarray, counts: np.ndarray, bins: int, whole: bool) -> np.ndarray:
    """Cuts that share out what is left evenly, so that a frequent value does not waste bins."""
    usual = counts >= max(USUAL_SHARE * counts.sum(), 2)
    if not whole and counts[usual].sum() > 0.8 * counts.sum():
        # Scores and settings, with a few averages between them: only the usual values start a bin.
        firsts = np.union1d([0], np.flatnonzero(usual))
        values, counts, whole = values[firsts], np.add.reduceat(counts, firsts), True
    before = np.concatenate([[0], np.cumsum(counts)])
    starts = [0]
    for left in range(bins, 1, -1):
        goal = before[starts[-1]] + (before[-1] - before[starts[-1]]) / left
        start = max(starts[-1] + 1, int(np.abs(before - goal).argmin()))
        if start >= len(values):
            break
        starts.append(start)
    exact = values[starts[1:]]
    if whole or not len(exact):
        return exact
    # Round numbers read better, where rounding moves a cut by a small part of the bins beside it.
    gaps = np.diff(np.concatenate([values[:1], exact, values[-1:]]).astype(np.float64))
    room = np.minimum(gaps[:-1], np.where(gaps[1:] > 0, gaps[1:], np.inf))
    step = 10.0 ** np.floor(np.log10(room / 4))
    rounded = np.unique(np.minimum((np.round(exact / step) * step).astype(np.float32), values[-1]))
    return rounded[rounded > values[0]]


def _next_up(value: np.float32) -> np.float32:
    # A subnormal number would compare equal to 0 where the processor flushes them.
    return np.finfo(np.float32).tiny if value == 0 else np.nextafter(value, np.float32(np.inf))


def _number(value: float) -> str:
    return f"{0.0 if abs(value) <= np.finfo(np.float32).tiny else value:,.6g}"


def _label(low: np.float32, high: np.float32, whole: bool, first: bool, last: bool) -> str:
    if whole:
        least, most = int(np.ceil(low)), int(high) if last else int(np.ceil(high)) - 1
        if least >= most:
            return f"{least:,}"
        return f"≥ {least:,}" if last else f"≤ {most:,}" if first else f"{least:,} to {most:,}"
    if high <= _next_up(low):
        return _number(float(low))
    if last:
        return f"≥ {_number(float(low))}"
    return f"< {_number(float(high))}" if first else f"{_number(float(low))} to {_number(float(high))}"
