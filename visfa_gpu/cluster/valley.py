"""Whether the density along a line has a valley between 0 and 1."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

_EDGES = np.linspace(-0.5, 1.5, 41)


def _windows(widths: list[int], lowest: float, highest: float) -> tuple[np.ndarray, np.ndarray]:
    """First and last edges of the runs of bins whose middle lies in a range."""
    first, width = (grid.ravel() for grid in np.meshgrid(np.arange(len(_EDGES)), widths))
    middle = _EDGES[0] + (first + width / 2) * (_EDGES[1] - _EDGES[0])
    kept = (first + width < len(_EDGES)) & (middle >= lowest) & (middle <= highest)
    return first[kept], (first + width)[kept]


_VALLEYS = _windows([3, 5, 8, 12, 16, 18], 0.15, 0.85)
_LEFT, _RIGHT = _windows([2, 4, 8], -0.3, 0.45), _windows([2, 4, 8], 0.55, 1.3)


@dataclass(frozen=True)
class Valley:
    significance: float  # In standard errors, against the weaker of its two sides.
    middle: float


def deepest_valley(positions: np.ndarray, depth: float = 1.0) -> Valley:
    """The stretch whose density is most surely below `depth` times that of a stretch on each side."""
    below = np.searchsorted(np.sort(positions), _EDGES)
    first, last = (edge[:, None] for edge in _VALLEYS)
    inside, width = below[last] - below[first], (last - first) * depth
    sides = []
    for (start, stop), apart in ((_LEFT, _LEFT[1] <= first), (_RIGHT, _RIGHT[0] >= last)):
        beside = below[stop] - below[start]
        total = np.maximum(inside + beside, 1)
        expected = total * width / (width + stop - start)
        # The log-likelihood ratio of two Poisson rates against one.
        ratio = xlogy(inside, inside / expected) + xlogy(beside, beside / (total - expected))
        sides.append(np.max(ratio * (apart & (inside < expected) & (beside > 0)), axis=1))
    weaker = np.minimum(*sides)
    best = np.argmax(weaker)
    middle = (_EDGES[first[best, 0]] + _EDGES[last[best, 0]]) / 2
    return Valley(float(np.sqrt(2 * max(0, weaker[best]))), float(middle))
