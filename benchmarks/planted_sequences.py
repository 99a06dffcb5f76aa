"""Sequences with a known number of patterns, and what NoRCE makes of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter
from sklearn.metrics import adjusted_rand_score

import visfa_gpu as vf

STEPS = 48
TIME = np.linspace(0, 1, STEPS)
Rng = np.random.Generator


def bump(centre: float | np.ndarray, width: float = 0.1) -> np.ndarray:
    return np.exp(-0.5 * ((TIME - centre) / width) ** 2)


# In standard deviations of the noise: a rise, a fall, a hump, a wave and a low plateau.
SHAPES = np.stack(
    [6 * TIME - 3, 3 - 6 * TIME, 5 * bump(0.5, 0.15) - 1, 3 * np.sin(4 * np.pi * TIME), 0 * TIME - 3]
)
BURSTS = np.stack([bump(centre, 0.09) for centre in (0.2, 0.8, 0.5)])


def white(rng: Rng, rows: np.ndarray) -> np.ndarray:
    return rng.normal(size=(len(rows), STEPS))


def level(rng: Rng, rows: np.ndarray) -> np.ndarray:
    return rng.normal(size=(len(rows), 1))


def drifting(rng: Rng, rows: np.ndarray) -> np.ndarray:
    return lfilter([0.6], [1, -0.8], rng.normal(size=(len(rows), 2 * STEPS)))[:, STEPS:]


def activity(rng: Rng, rows: np.ndarray, shape: float) -> np.ndarray:
    return rng.gamma(shape, 1 / shape, (len(rows), 1))


def window(first: np.ndarray, length: int) -> np.ndarray:
    return (np.arange(STEPS) >= first[:, None]) & (np.arange(STEPS) < first[:, None] + length)


def any_window(length: int) -> Callable[[Rng, np.ndarray], np.ndarray]:
    return lambda rng, kind: window(rng.integers(STEPS - length + 1, size=len(kind)), length)


def own_window(gap: int, length: int) -> Callable[[Rng, np.ndarray], np.ndarray]:
    return lambda rng, kind: window(4 + gap * kind + rng.integers(-2, 3, len(kind)), length)


@dataclass(frozen=True)
class Case:
    """`values` and `seen` take a generator and each row's pattern."""

    name: str
    values: Callable[[Rng, np.ndarray], np.ndarray]
    patterns: int = 1
    null: float = 0.5
    seen: Callable[[Rng, np.ndarray], np.ndarray] | None = None
    outliers: float = 0.0
    shares: tuple[float, ...] | None = None

    def draw(self, seed: int, count: int = 900) -> tuple[np.ndarray, np.ndarray]:
        """The rows, and the pattern of each; -1 for an outlier."""
        rng = np.random.default_rng(seed)
        kind = rng.choice(self.patterns, count, p=self.shares)
        values = self.values(rng, kind).astype(np.float32)
        seen = (rng.random(values.shape) >= self.null) & (self.seen(rng, kind) if self.seen else True)
        odd = rng.random(count) < self.outliers
        values[odd] = values.mean() + 3 * values.std() * white(rng, kind[odd])
        return np.where(seen, values, np.nan), np.where(odd, -1, kind)


def shaped(rng: Rng, kind: np.ndarray) -> np.ndarray:
    return SHAPES[kind] + white(rng, kind)


def counted(base: float, peak: float) -> Callable[[Rng, np.ndarray], np.ndarray]:
    return lambda rng, kind: rng.poisson((base + peak * BURSTS[kind]) * activity(rng, kind, 20))


_SINGLE: dict[str, Callable[[Rng, np.ndarray], np.ndarray]] = {
    "Plain noise": shaped,
    "Differing in level": lambda r, k: shaped(r, k) + 3 * level(r, k),
    "Level spread evenly": lambda r, k: shaped(r, k) + r.uniform(-5, 5, (len(k), 1)),
    "Drifting noise": lambda r, k: SHAPES[k] + drifting(r, k),
    "Heavy tails": lambda r, k: r.standard_t(2, (len(k), STEPS)) + level(r, k),
    "Log-normal": lambda r, k: np.exp(TIME + white(r, k) / 2 + level(r, k)),
    "Skewed counts": lambda r, k: r.poisson((1 + 8 * BURSTS[k]) * activity(r, k, 1)),
    "Sparse counts": lambda r, k: r.poisson((0.03 + 0.3 * BURSTS[k]) * activity(r, k, 1)),
    "Rare large amounts": lambda r, k: (r.random((len(k), STEPS)) < 0.08) * np.exp(3 + white(r, k) / 2),
    "A bump at any time": lambda r, k: 4 * bump(r.uniform(0.2, 0.8, (len(k), 1))) + white(r, k),
}
SINGLE_POPULATIONS = [
    *(Case(name, values, null=null) for name, values in _SINGLE.items() for null in (0.5, 0.85)),
    Case("Plain noise, 3% outliers", shaped, outliers=0.03),
    *(
        Case(f"{name}, through any window of 12", _SINGLE[name], null=0.1, seen=any_window(12))
        for name in ("Differing in level", "Skewed counts", "Sparse counts")
    ),
    Case(
        "Two lengths", shaped, null=0.2, seen=lambda r, k: r.choice([12, 48], (len(k), 1)) > np.arange(STEPS)
    ),
]
PATTERNS = [
    *(Case(f"{k} shapes, 3% outliers", shaped, k, outliers=0.03) for k in (2, 3, 4, 5)),
    Case("2 shapes, 3% outliers", shaped, 2, 0.85, outliers=0.03),
    Case("2 shapes, 5% and 95%", shaped, 2, shares=(0.95, 0.05)),
    Case("2 shapes, differing in level", lambda r, k: shaped(r, k) + 4 * level(r, k), 2),
    Case("3 shapes, drifting noise", lambda r, k: SHAPES[k] + drifting(r, k), 3),
    Case("3 shapes, log-normal", lambda r, k: np.exp(shaped(r, k) / 2), 3),
    *(Case(f"{k} bursts of counts", counted(1, 10), k) for k in (2, 3)),
    Case("2 bursts of counts", counted(1, 10), 2, 0.85),
    *(Case(f"{k} bursts of sparse counts", counted(0.1, 3), k) for k in (2, 3)),
    Case(
        "2 levels, through any window of 12",
        lambda r, k: white(r, k) + 3 * k[:, None],
        2,
        0.1,
        any_window(12),
    ),
    Case("2 shapes, through any window of 16", shaped, 2, 0.1, any_window(16)),
    Case("2 shapes, each in its own window, overlapping", shaped, 2, 0.3, own_window(12, 24)),
    Case("3 windows apart, the same values", white, 3, 0.3, own_window(15, 10)),
]
# At and past the method's limits.
HARD_PATTERNS = [
    *(Case(f"{k} shapes, 3% outliers", shaped, k, 0.85, outliers=0.03) for k in (3, 5)),
    Case("2 shapes", shaped, 2, 0.95),
    Case("2 shapes, 1% and 99%", shaped, 2, shares=(0.99, 0.01)),
    Case("2 bursts of sparse counts", counted(0.1, 3), 2, 0.85),
    Case("2 shapes that touch", lambda r, k: 0.24 * SHAPES[k] + white(r, k), 2),
    Case("2 shapes that overlap", lambda r, k: 0.15 * SHAPES[k] + white(r, k), 2),
]


def outcome(case: Case, seed: int, count: int = 900, **options: object) -> tuple[int, float, float, float]:
    """Clusters found; adjusted Rand index of the planted rows that have a value, noise being a group;
    the share of those rows that was cut as noise; and the share of the outliers that was."""
    values, truth = case.draw(seed, count)
    labels = vf.NoRCE(**options).fit(values).labels_
    valued = ~np.isnan(values).all(axis=1)
    planted, odd = valued & (truth >= 0), valued & (truth < 0)
    agreement = adjusted_rand_score(truth[planted], labels[planted])
    caught = np.mean(labels[odd] < 0) if odd.any() else np.nan
    return labels.max() + 1, agreement, np.mean(labels[planted] < 0), caught
