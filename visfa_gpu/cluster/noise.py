"""Where sorted misfits break into the ordinary and the outlying."""

import numpy as np

MOST_NOISE = 0.2
MOST_RANKS = 300
# In standard errors. No smaller misfit is noise, whatever gap lies below it.
LEAST_MISFIT = 4.0
# A break is a gap this many times as wide as the tail below it predicts.
BREAK = 10.0
GAPS_BELOW = 30


def noise_threshold(misfit: np.ndarray) -> float:
    """The misfit above which rows are noise: at the lowest clear break, and infinite without one."""
    ranks = min(MOST_RANKS, int(MOST_NOISE * len(misfit)))
    if ranks == 0:
        return np.inf
    top = min(len(misfit), ranks + GAPS_BELOW + 1)
    ordered = np.sort(np.partition(misfit, -top)[-top:])[::-1].astype(np.float64)
    # Down a smooth tail, even a heavy one, each gap in the logarithm times its rank stays about the same.
    gaps = -np.diff(np.log(np.maximum(ordered, -2) + 8)) * np.arange(1, top)
    running = np.cumsum(gaps)
    last = np.minimum(np.arange(ranks) + GAPS_BELOW, top - 2)
    expected = (running[last] - running[:ranks]) / (last - np.arange(ranks))
    breaks = np.flatnonzero(
        (gaps[:ranks] > BREAK * np.maximum(expected, 0.02)) & (ordered[:ranks] > LEAST_MISFIT)
    )
    if not len(breaks):
        return np.inf
    return float(max(LEAST_MISFIT, (ordered[breaks[-1]] + ordered[breaks[-1] + 1]) / 2))
