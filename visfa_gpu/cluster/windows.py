"""Groups of rows whose values lie at different times.

Rows that share no steps cannot be compared by value, yet under a focus "early" and "late" are two patterns.
"""

import numpy as np

from visfa_gpu.cluster.valley import deepest_valley

FEWEST_VALUES = 3
SIGNIFICANCE = 3.5
DEPTH = 0.4
# Groups that share less than the first share of their steps are apart, and more than the second, together.
# Between the two, their values at the shared steps decide.
LITTLE_SHARED, MOSTLY_SHARED = 0.2, 0.75


def window_groups(
    values: np.ndarray, mask: np.ndarray, channels: int, fewest: int, rng: np.random.Generator
) -> np.ndarray:
    """A group for each row. Windows that begin at any time, or differ only in length, are one group."""
    running = np.cumsum(mask.reshape(len(mask), channels, -1).max(axis=1), axis=1)
    present = running[:, -1]
    middle = np.sum(running < present[:, None] / 2, axis=1) + rng.random(len(mask))

    def cuts(rows: np.ndarray) -> list[float]:
        if len(rows) < 2 * fewest:
            return []
        times = middle[rows]
        for low, high in np.quantile(times, [[0.25, 0.75], [0.05, 0.5], [0.5, 0.95], [0.05, 0.95]]):
            if high - low < FEWEST_VALUES:
                continue
            valley = deepest_valley((times - low) / (high - low), DEPTH)
            at = low + valley.middle * (high - low)
            sides = rows[times < at], rows[times >= at]
            clear = valley.significance >= SIGNIFICANCE and min(map(len, sides)) >= fewest
            if clear and _differ([values[side] for side in sides], [mask[side] for side in sides]):
                return [*cuts(sides[0]), at, *cuts(sides[1])]
        return []

    return np.searchsorted(cuts(np.flatnonzero(present >= FEWEST_VALUES)), middle)


def _differ(values: list[np.ndarray], masks: list[np.ndarray]) -> bool:
    rates = np.stack([mask.mean(axis=0) for mask in masks])
    shared = rates.min(axis=0)
    if not LITTLE_SHARED < (overlap := shared.sum() / rates.sum(axis=1).min()) < MOSTLY_SHARED:
        return bool(overlap <= LITTLE_SHARED)
    counts = np.stack([mask.sum(axis=0) for mask in masks]).clip(1)
    means = np.stack([side.sum(axis=0) for side in values]) / counts
    variance = (sum((side**2).sum(axis=0) for side in values) - (counts * means**2).sum(axis=0)) / counts.sum(
        0
    )
    # The means must differ by a third of a standard deviation, beyond three standard errors.
    needed = variance * (0.1 + 9 * (1 / counts).sum(axis=0))
    return bool(shared @ (means[0] - means[1]) ** 2 > shared @ needed)
