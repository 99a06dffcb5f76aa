"""How well probabilities fit the labels: metrics, their intervals, and whether they beat chance.

Each metric is a mean over instances, or close to one. Its variance is the sum of the squares of their
influences (DeLong's, for AUROC), added up by group first where instances are not independent.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import norm, rankdata

Z_INTERVAL = 1.96
# One in 200 models that know nothing passes for better than chance.
Z_CHANCE = 2.576
# Logits in another order must reach this AUROC, and gain this much, for the given order to be refused.
REORDERED_AUROC, REORDERED_GAIN = 0.6, 0.2


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    # What always answering the largest class scores.
    baseline: float


@dataclass(frozen=True)
class Quality:
    estimates: dict[str, Estimate]
    no_better_than_chance: bool


def _variance(influence: np.ndarray, group: np.ndarray | None) -> float:
    sums = influence if group is None else np.bincount(np.unique(group, return_inverse=True)[1], influence)
    return float(sums @ sums) * len(sums) / max(1, len(sums) - 1)


def _estimate(value: float, variance: float, fewest: int, baseline: float) -> Estimate:
    """Wilson's interval at the sample size that has this variance; `fewest` where there is none."""
    size = value * (1 - value) / variance if variance > 1e-18 and 0 < value < 1 else fewest
    pull = Z_INTERVAL**2 / size
    centre = (value + pull / 2) / (1 + pull)
    half = np.sqrt(pull * value * (1 - value) + pull**2 / 4) / (1 + pull)
    low, high = np.clip([min(value, centre - half), max(value, centre + half)], 0, 1)
    return Estimate(float(value), float(low), float(high), float(baseline))


def _auroc(score: np.ndarray, positive: np.ndarray) -> tuple[float, np.ndarray]:
    """The area, and each instance's influence on it."""
    ranks = rankdata(score)
    influence = np.empty(len(score))
    area = 0.0
    for side, sign in ((~positive, -1), (positive, 1)):
        beaten = (ranks[side] - rankdata(score[side])) / np.count_nonzero(~side)
        area = float(beaten.mean())
        influence[side] = sign * (beaten - area) / len(beaten)
    return area, influence


def _chance_deviation(counts: np.ndarray) -> np.ndarray:
    """Of each class's AUROC against the rest, for scores that know nothing."""
    return np.sqrt((counts.sum() + 1) / (12.0 * counts * (counts.sum() - counts)))


def assess(probability: np.ndarray, label: np.ndarray, group: np.ndarray | None = None) -> Quality:
    """For labels of two or more classes. With more, AUROC is the mean of each class's against the rest."""
    present, index, counts = np.unique(label, return_inverse=True, return_counts=True)
    scored = present[1:] if probability.shape[1] == 2 else present
    auroc, influence = 0.0, np.zeros(len(label))
    # A tiny class leaves the mean in doubt, however well the others are told apart.
    z_alone, one_stands_out = norm.isf(norm.sf(Z_CHANCE) / (2 * len(scored))), False
    for each, by_chance in zip(scored, _chance_deviation(counts)[len(present) - len(scored) :], strict=True):
        area, its_influence = _auroc(probability[:, each], label == each)
        auroc += area / len(scored)
        influence += its_influence / len(scored)
        one_stands_out |= area - 0.5 >= z_alone * max(np.sqrt(_variance(its_influence, group)), by_chance)
    auroc, variance = min(auroc, 1.0), _variance(influence, group)
    correct = probability.argmax(1) == label
    recall = np.bincount(index, correct) / counts
    by_recall = _variance((correct - recall[index]) / (counts[index] * len(counts)), group)
    by_correct = _variance((correct - correct.mean()) / len(label), group)
    estimates = {
        "auroc": _estimate(auroc, variance, counts.min(), 0.5),
        "balanced_accuracy": _estimate(recall.mean(), by_recall, counts.min(), 1 / len(counts)),
        "accuracy": _estimate(correct.mean(), by_correct, len(label), counts.max() / len(label)),
    }
    deviation = max(np.sqrt(variance), _chance_deviation(counts).mean())
    return Quality(estimates, bool(auroc - 0.5 < Z_CHANCE * deviation and not one_stands_out))


def better_order(probability: np.ndarray, label: np.ndarray) -> np.ndarray | None:
    """The class that each column really predicts, if that is clearly not its own."""
    counts = np.bincount(label, minlength=probability.shape[1])
    rank_sums = np.array([np.bincount(label, rankdata(column)) for column in probability.T])
    area = (rank_sums - counts * (counts + 1) / 2) / (counts * (len(label) - counts))
    columns, order = linear_sum_assignment(area, maximize=True)
    moved = columns[order != columns]
    if not len(moved):
        return None
    reordered, given = area[moved, order[moved]].mean(), area[moved, moved].mean()
    needed = max(REORDERED_AUROC, 0.5 + Z_CHANCE * _chance_deviation(counts)[moved].mean())
    return order if reordered > needed and reordered - given > REORDERED_GAIN else None
