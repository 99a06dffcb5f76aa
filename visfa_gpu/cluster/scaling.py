"""Bringing values in any unit to one scale, on which noise is about even."""

from dataclasses import dataclass

import numpy as np

from visfa_gpu.device import Array, like, namespace

# How lopsided the middle 90% must be for values to be compressed: 0 is symmetric, 1 is all on one side.
MOST_SKEW = 0.35
# In spreads. Uncompressed values are held to this, so that no square overflows.
WILDEST = 1e4


@dataclass(frozen=True)
class Scaling:
    """For each channel, (value - origin) / unit, through asinh if `compressed`."""

    origin: np.ndarray
    unit: np.ndarray
    compressed: tuple[bool, ...]

    @classmethod
    def fit(cls, sample: np.ndarray, channels: int) -> "Scaling":
        origin, unit, compressed = zip(*map(_fit_channel, np.hsplit(sample, channels)), strict=True)
        steps = sample.shape[1] // channels
        origins, units = np.repeat([origin, unit], steps, axis=1).astype(sample.dtype)
        return cls(origins, units, compressed)

    def __call__(self, rows: Array) -> tuple[Array, Array]:
        """Float32 values with 0 for NULL, and a mask of 0 and 1."""
        xp, seen = namespace(rows), rows == rows
        with np.errstate(over="ignore"):
            values = xp.where(seen, (rows - like(self.origin, rows)) / like(self.unit, rows), 0.0)
        values = xp.astype(xp.clip(values, -WILDEST, WILDEST), xp.float32, copy=False)
        steps = rows.shape[1] // len(self.compressed)
        for channel in np.flatnonzero(self.compressed).tolist():
            run = slice(channel * steps, (channel + 1) * steps)
            values[:, run] = xp.asinh(values[:, run])
        return values, xp.astype(seen, xp.float32)


def _fit_channel(run: np.ndarray) -> tuple[float, float, bool]:
    values = np.sort(run[run == run]).astype(np.float64)
    if not len(values) or values[0] == values[-1]:
        return (values[0] if len(values) else 0.0), 1.0, False
    low, middle, high = values[(np.array([0.05, 0.5, 0.95]) * (len(values) - 1)).round().astype(int)]
    skew = (high + low - 2 * middle) / (high - low) if high > low else 1.0
    compressed = bool(abs(skew) > MOST_SKEW)
    origin = middle if not compressed else low if skew > 0 else high
    # Among counts most values are the origin itself, and the others set the unit.
    return origin, float(np.median(np.abs(values[values != origin] - origin))), compressed


def tamed(values: np.ndarray, mask: np.ndarray, channels: int) -> tuple[np.ndarray, np.ndarray]:
    """Scaled values with the wild ones pulled in, and the width of the gap around each that is tied.

    Counts and rounded values leave gaps that say nothing of clusters. Spreading each tie over its width
    fills them.
    """
    clipped, widths = values.copy(), np.zeros_like(values)
    for run, seen, width in zip(*(np.hsplit(a, channels) for a in (clipped, mask > 0, widths)), strict=True):
        ordered = np.sort(run[seen])
        if not ordered.any():
            continue
        low, high = np.quantile(np.append(ordered[ordered != 0], 0), [0.05, 0.95])
        limits = min(low, 0) - 1.5 * max(1, high - low), max(high, 0) + 1.5 * max(1, high - low)
        starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf))
        ties = np.diff(starts, append=len(ordered))
        common = ties > max(1, len(ordered) / 100)
        ordered = ordered.clip(*limits)
        np.clip(run, *limits, out=run)
        for start, stop in zip(starts[common], (starts + ties)[common], strict=True):
            above = ordered[min(len(ordered) - 1, stop + min(stop - start, len(ordered) - stop) // 4)]
            below = ordered[max(0, start - 1 - min(stop - start, start) // 4)]
            width[(run == ordered[start]) & seen] = max(above - ordered[start], ordered[start] - below)
    return clipped, widths
