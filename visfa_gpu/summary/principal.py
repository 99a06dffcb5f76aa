"""Principal components of a model's representation, or of values in any unit with gaps."""

from dataclasses import dataclass

import numpy as np

from visfa_gpu.device import Array, like, namespace

WILD_SHARE = 0.005
MOST_VALUES_FOR_LIMITS = 50_000
SPARE_AXES = 12
POWER_STEPS = 4


@dataclass(frozen=True)
class Components:
    """All arrays have an entry for each column of the flattened rows."""

    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray
    axes: np.ndarray  # (column, component)

    @classmethod
    def fit(cls, sample: np.ndarray, count: int, rng: np.random.Generator) -> "Components":
        """`sample` is (instance, dimension), or (instance, time, feature), whose features count equally."""
        channels = sample.shape[2] if sample.ndim == 3 else 1
        steps = sample[0].size // channels
        flat = sample.reshape(len(sample), -1).astype(np.float32)
        limits = [_limits(run) for run in flat.reshape(-1, channels).T]
        low, high = np.tile(np.array(limits, np.float32).T, steps)
        seen = flat == flat
        np.clip(flat, low, high, out=flat)
        present = seen.sum(axis=0)
        centre = (np.sum(flat, axis=0, where=seen, dtype=float) / present.clip(1)).astype(np.float32)
        flat = np.where(seen, flat - centre, 0)
        squares = np.einsum("nc,nc->c", flat, flat, dtype=float).reshape(steps, channels).sum(axis=0)
        spread = np.sqrt(squares / present.reshape(steps, channels).sum(axis=0).clip(1))
        scale = np.tile(1 / np.where(spread > 1e-30, spread, np.inf), steps).astype(np.float32)
        flat *= scale
        return cls(low, high, centre, _leading_axes(flat, count, rng) * scale[:, None])

    def __call__(self, rows: Array) -> Array:
        """Float32 (row, component). A gap counts as its column's mean."""
        xp = namespace(rows)
        flat = xp.astype(xp.reshape(rows, (rows.shape[0], len(self.centre))), xp.float32, copy=False)
        centred = xp.minimum(xp.maximum(flat, like(self.low, rows)), like(self.high, rows))
        centred -= like(self.centre, rows)
        return xp.where(centred == centred, centred, 0.0) @ like(self.axes, rows)


def _limits(values: np.ndarray) -> tuple[float, float]:
    """Past these a value is wild. Among counts they come from the non-zero ones, or rare events vanish."""
    values = values[values == values]
    if not len(values):
        return 0, 0
    thinned = values[:: -(-len(values) // MOST_VALUES_FOR_LIMITS) | 1]
    usual = np.median(thinned)
    others = np.append(thinned[thinned != usual], usual)
    low, high = (
        np.quantile(others, WILD_SHARE, method="higher"),
        np.quantile(others, 1 - WILD_SHARE, method="lower"),
    )
    # The margin leaves a small group that lies a little outside in its place.
    margin = high - low or float(np.ptp(values))
    return min(low, usual) - margin, max(high, usual) + margin


def _leading_axes(centred: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Subspace iteration, whose time is linear in the columns. Axes that the rows lack are 0."""
    basis = rng.standard_normal((centred.shape[1], count + SPARE_AXES), np.float32)
    for _ in range(POWER_STEPS):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    inside = (centred @ basis).astype(np.float64)
    axes = basis @ np.linalg.eigh(inside.T @ inside)[1][:, ::-1][:, :count]
    # An axis has no sign of its own, and rounding must not flip the picture.
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return np.pad(axes, [(0, 0), (0, max(0, 2 - axes.shape[1]))]).astype(np.float32)
