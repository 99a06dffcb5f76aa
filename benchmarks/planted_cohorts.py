"""Cohorts whose classes differ in one known way, in known features, inside a known window."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy.signal import lfilter

import visfa_gpu as vf

STEPS, FEATURES, WINDOW = 40, 10, 8


@dataclass(frozen=True)
class Case:
    """Each class but the first has the `evidence` in `width` features of its own."""

    name: str
    evidence: str
    classes: int = 2
    imbalance: float = 1
    null: float = 0.5
    counts: bool = False
    unequal: bool = False
    width: int = 1
    instances: int = 2000


CASES = (
    Case("Level shift", "shift"),
    Case("Up or down: two sub-patterns", "either way"),
    Case("Trend", "trend"),
    Case("Spikes", "spike"),
    Case("Interaction of two features", "interaction", width=2),
    Case("Shift in counts", "shift", null=0, counts=True),
    Case("Evidence in zeros", "zeros", null=0, counts=True),
    Case("Evidence in missingness", "missingness", null=0.7),
    Case("3 classes, unequal lengths", "shift", classes=3, unequal=True),
    Case("5 classes, counts, half NULL", "shift", classes=5, counts=True),
    Case("10:1, unequal lengths", "shift", imbalance=10, unequal=True, instances=3000),
    Case("20:1, two sub-patterns", "either way", imbalance=20, instances=4000),
    Case("85% NULL", "shift", null=0.85, width=2),
    Case("95% NULL", "shift", null=0.95, width=3, instances=3000),
)


@dataclass(frozen=True)
class Planted:
    data: xr.Dataset
    features: list[str]
    # A boolean for each step.
    window: np.ndarray
    # Each instance's sub-pattern within its class.
    pattern: np.ndarray
    # The share of all events that can hold evidence.
    evidence_share: float


def _background(rng: np.random.Generator, instances: int) -> np.ndarray:
    """Unit variance, from a level for each instance and noise that lingers for a few steps."""
    noise = lfilter([0.8], [1, -0.6], rng.standard_normal((instances, STEPS + 10, FEATURES)), axis=1)
    return 0.5 * rng.standard_normal((instances, 1, FEATURES)) + 0.87 * noise[:, 10:]


def plant(case: Case, seed: int) -> Planted:
    rng = np.random.default_rng(seed)
    count = case.instances
    shares = np.array([case.imbalance] + [1] * (case.classes - 1), dtype=float)
    label = rng.choice(case.classes, count, p=shares / shares.sum())
    start = int(rng.integers(4, 20))
    window = (np.arange(STEPS) >= start) & (np.arange(STEPS) < start + WINDOW)
    columns = rng.permutation(FEATURES)[: (case.classes - 1) * case.width].reshape(-1, case.width)

    owned = np.zeros((case.classes, FEATURES), bool)
    np.put_along_axis(owned[1:], columns, True, axis=1)
    cells = owned[label][:, None] & window[:, None]
    latent = _background(rng, count)
    measured = rng.random(latent.shape) >= case.null
    pattern = np.zeros(count, int)

    if case.evidence == "shift":
        latent += 2 * cells
    elif case.evidence == "either way":
        pattern = (label > 0) * rng.integers(0, 2, count)
        latent += np.where(pattern, -3, 3)[:, None, None] * cells
    elif case.evidence == "trend":
        latent += cells * np.interp(np.arange(STEPS), [start, start + WINDOW - 1], [-2, 2])[:, None]
    elif case.evidence == "spike":
        cells &= rng.random(latent.shape) < 0.5
        latent += 5 * cells
    elif case.evidence == "interaction":
        # The two move together in one class and apart in the other; alone, neither says anything.
        first, second = columns[0]
        together = np.where(label, 1, -1)[:, None]
        latent[:, window, second] = together * latent[:, window, first]
        measured[..., second] = measured[..., first]
    elif case.evidence == "missingness":
        measured |= cells & (rng.random(latent.shape) < 0.8)

    if case.counts:
        value = rng.poisson(rng.uniform(1.5, 4, FEATURES) * np.exp(0.6 * latent)).astype(float)
    else:
        value = rng.uniform(-50, 150, FEATURES) + latent * 10 ** rng.uniform(-1, 1.5, FEATURES)
    if case.evidence == "zeros":
        value[cells & (rng.random(latent.shape) < 0.9)] = 0

    length = rng.integers(start + WINDOW, STEPS + 1, count) if case.unequal else np.full(count, STEPS)
    # In the other classes, the same cells are evidence of absence. A spike's absence is in no one event.
    telling = cells if case.evidence == "spike" else owned.any(axis=0) & window[:, None]
    names = [f"feature {letter}" for letter in "ABCDEFGHIJ"]
    data = vf.from_arrays(np.where(measured, value, np.nan), label, features=names, length=length)
    share = (telling & measured).any(axis=2).sum() / length.sum()
    return Planted(data, [names[column] for column in columns.ravel()], window, pattern, float(share))
