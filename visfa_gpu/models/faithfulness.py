"""Faithfulness: how far the log-odds move when the events that a method ranks highest are replaced."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from visfa_gpu.models.attribution import Panel
from visfa_gpu.models.classifier import as_batch, log_odds, to_array, to_tensor
from visfa_gpu.models.quality import Z_INTERVAL
from visfa_gpu.models.splits import balanced_sample

TOP_SHARE = 0.1
MOST_ROWS = 1024
SAMPLE_CELLS = 2**23
# Another method replaces contributions as the default with this much more effect, beyond doubt.
CLEARLY_LARGER = 1.2
Z_CLEARLY = 3.0


def sample_rows(
    held_out: np.ndarray, label: np.ndarray, cells: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The instances to measure on, and how many each stands for."""
    size = int(np.clip(SAMPLE_CELLS // cells, 32, MOST_ROWS))
    return balanced_sample(np.flatnonzero(held_out), label, size, np.random.default_rng(seed))


def _donors(length: np.ndarray, weight: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another instance for each, at the real class shares, and long enough to have its steps if any is."""
    shortfall = np.maximum(length[:, None] - length, 0).astype(np.float64)
    np.fill_diagonal(shortfall, np.inf)
    chances = np.cumsum((shortfall == shortfall.min(1, keepdims=True)) * weight, axis=1)
    return (chances > rng.random((len(length), 1)) * chances[:, -1:]).argmax(1)


def top_events(magnitude: np.ndarray, length: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(instance, time): each instance's largest tenth, with ties broken at random."""
    used = np.arange(magnitude.shape[1]) < length[:, None]
    order = np.lexsort((rng.random(used.shape), np.where(used, -magnitude, np.inf)))
    return order.argsort(1) < np.maximum(1, np.round(TOP_SHARE * length))[:, None]


@dataclass(frozen=True)
class Faithfulness:
    # For each method and for "random": each instance's absolute change in log-odds.
    changes: dict[str, np.ndarray]
    label: np.ndarray

    def _mean(self, values: np.ndarray) -> tuple[float, float]:
        """Within each class and then over classes, with its standard error."""
        by_class = [values[self.label == each] for each in np.unique(self.label)]
        error = np.sqrt(sum(part.var() / max(1, len(part) - 1) for part in by_class)) / len(by_class)
        return float(np.mean([part.mean() for part in by_class])), float(error)

    def table(self) -> dict[str, dict[str, float]]:
        means = {method: self._mean(change) for method, change in self.changes.items()}
        return {
            method: {
                "effect": mean,
                "low": max(0.0, mean - Z_INTERVAL * error),
                "high": mean + Z_INTERVAL * error,
            }
            for method, (mean, error) in means.items()
        }

    def default_method(self) -> str:
        effects = {method: row["effect"] for method, row in self.table().items() if method != "random"}
        best = max(effects, key=effects.__getitem__)
        gain, error = self._mean(self.changes[best] - self.changes["contribution"])
        clear = effects[best] > CLEARLY_LARGER * effects["contribution"] and gain > Z_CLEARLY * error
        return best if clear else "contribution"


def measure(
    panel: Panel,
    sample: Mapping[str, np.ndarray],
    weight: np.ndarray,
    magnitudes: Mapping[str, np.ndarray],
    seed: int,
) -> Faithfulness:
    """`sample` has the models' inputs and `label`; `magnitudes` has each method's (instance, time) sizes.

    Every method meets the same donors, so their differences are not the luck of the draw.
    """
    rng = np.random.default_rng(seed)
    value, length = sample["value"], sample["length"]
    label = to_tensor(sample["label"].astype(np.int64), panel.device)
    fold = to_tensor(sample["fold"], panel.device) if "fold" in sample else None

    def odds(values: np.ndarray) -> np.ndarray:
        return to_array(
            log_odds(panel.logits(as_batch({**sample, "value": values}, panel.device), fold), label)
        )

    donor = _donors(length, weight, rng)
    # The longest instance keeps the steps that its donor lacks.
    lent = np.arange(value.shape[1]) < length[donor, None]
    before, changes = odds(value), {}
    for method, magnitude in {"random": np.zeros(value.shape[:2]), **magnitudes}.items():
        replaced = top_events(magnitude, length, np.random.default_rng([seed, 1])) & lent
        changes[method] = np.abs(odds(np.where(replaced[..., None], value[donor], value)) - before)
    changes["random"] = changes.pop("random")
    return Faithfulness(changes, sample["label"])
