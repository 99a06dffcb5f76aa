"""The two nearest units of each signal: nearly all the work of the batch algorithm and of `predict`.

Distances are sums of squared differences. The shortcut through a matrix product cancels in float32 when
groups lie far apart, and has to write out every distance before the two smallest can be picked.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from visfa_gpu.device import Array, Kernel, is_host, like, namespace, scatter_add, to_host
from visfa_gpu.errors import VisfaError
from visfa_gpu.gng.search import nearest_two

NEAREST_TWO = Kernel(Path(__file__).with_name("nearest.cu"), "nearest_two")
GPU_THREADS = 128


@dataclass(frozen=True)
class Frame:
    """An origin and a unit of length in which float32 holds the data, whatever its offset and size."""

    origin: np.ndarray
    length: float

    @classmethod
    def around(cls, sample: np.ndarray) -> "Frame":
        require_finite(sample)
        origin = np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)
        reach = np.abs(sample - origin).max() or np.abs(origin).max() or 1.0
        # A power of two, so that scaling rounds nothing.
        return cls(origin, float(2.0 ** np.round(np.log2(reach))))


@dataclass(frozen=True)
class Tally:
    """What a set of signals found, on the host. Lengths are in the frame's unit."""

    winners: np.ndarray  # (2, signals): the nearest unit, and the next
    squares: np.ndarray  # (2, signals): the squared distances to them
    sums: np.ndarray  # (units, features): of each unit's signals, from the frame's origin

    def by_unit(self, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.winners[0], weights, len(self.sums))

    @cached_property
    def counts(self) -> np.ndarray:
        return self.by_unit()

    @cached_property
    def errors(self) -> np.ndarray:
        return self.by_unit(self.squares[0])

    def pairs(self) -> np.ndarray:
        """The distinct pairs of winners, as edges."""
        return distinct_edges(self.winners, len(self.sums))

    def offsets(self, prototypes: np.ndarray, frame: Frame) -> np.ndarray:
        """From each prototype to the mean of its signals, in the data's units; 0 where it has none."""
        offsets = self.sums * (frame.length / np.maximum(self.counts, 1))[:, None]
        offsets += frame.origin
        offsets -= prototypes
        offsets[self.counts == 0] = 0
        return offsets

    def gains(self, offsets: np.ndarray, frame: Frame) -> np.ndarray:
        """The error that each unit sheds by moving to the mean of its signals."""
        return self.counts * np.einsum("uf,uf->u", offsets, offsets) / frame.length**2


def pair_keys(ends: np.ndarray, units: int) -> np.ndarray:
    """One number for each column of `ends`, whichever of its two units comes first."""
    a, b = ends
    return np.minimum(a, b) * units + np.maximum(a, b)


def distinct_edges(ends: np.ndarray, units: int) -> np.ndarray:
    """Each pair of different units once, the lower first, in order."""
    keys = pair_keys(ends, units)
    if units * units <= 32 * len(keys):
        seen = np.zeros(units * units, bool)
        seen[keys] = True
        keys = np.flatnonzero(seen)
    else:
        keys.sort()
        keys = keys[np.diff(keys, prepend=-1) > 0]
    edges = np.stack(np.divmod(keys, units), axis=1).astype(np.intp, copy=False)
    return edges[edges[:, 0] != edges[:, 1]]


def squared_distances(a: Array, b: Array) -> Array:
    """Between all rows of two float64 arrays that lie around the origin."""
    xp = namespace(a, b)
    return xp.sum(a * a, axis=1)[:, None] - 2 * (a @ b.T) + xp.sum(b * b, axis=1)


def require_finite(rows: Array) -> None:
    xp = namespace(rows)
    columns = np.flatnonzero(~to_host(xp.all(xp.isfinite(rows), axis=0)))
    if len(columns):
        raise VisfaError(
            f"X has NaN or infinite values, first in column {columns[0]}. Fill or drop them; "
            "VisualGNG fills missing cells by itself."
        )


def _on_cpu(rows: np.ndarray, picks: np.ndarray | None, framed: np.ndarray, frame: Frame) -> Tally:
    picks = np.arange(len(rows)) if picks is None else picks
    return Tally(*nearest_two(rows, picks, frame.origin, 1 / frame.length, framed))


def _on_gpu(rows: Array, picks: np.ndarray | None, framed: np.ndarray, frame: Frame) -> Tally:
    xp = namespace(rows)
    rows = rows if picks is None else xp.take(rows, like(picks, rows), axis=0)
    signals = xp.astype((rows - like(frame.origin, rows)) / frame.length, xp.float32)
    count = signals.shape[0]
    winners = xp.empty((2, count), dtype=xp.int32, device=rows.device)
    squares = xp.empty((2, count), dtype=xp.float32, device=rows.device)
    prototypes = like(framed.astype(np.float32), rows)
    blocks = -(-count // GPU_THREADS)
    NEAREST_TWO(blocks, GPU_THREADS, signals.T, prototypes, count, *framed.shape, winners, squares)
    sums = scatter_add(winners[0, :], signals, len(framed))
    return Tally(to_host(winners).astype(np.intp), to_host(squares).astype(np.float64), to_host(sums))


def tally(rows: Array, prototypes: np.ndarray, frame: Frame, picks: np.ndarray | None = None) -> Tally:
    """Find the two nearest prototypes of `rows`, or of `rows[picks]`. A tie goes to the lower unit."""
    if rows.shape[1] != prototypes.shape[1]:  # The kernels check no bounds.
        raise VisfaError(f"X has {rows.shape[1]} columns, but the prototypes have {prototypes.shape[1]}.")
    framed = prototypes - frame.origin
    framed /= frame.length
    with np.errstate(over="ignore", invalid="ignore"):
        found = (_on_cpu if is_host(rows) else _on_gpu)(rows, picks, framed, frame)
    if not np.isfinite(found.squares[0].max()):
        require_finite(rows)
        raise VisfaError(
            "Some values of X are over 1e18 times the usual ones. Drop those rows, or take logs."
        )
    if not np.isfinite(found.squares[1].max()):  # There is no second unit within reach.
        alone = np.isinf(found.squares[1])
        found.winners[1, alone], found.squares[1, alone] = found.winners[0, alone], found.squares[0, alone]
    return found
