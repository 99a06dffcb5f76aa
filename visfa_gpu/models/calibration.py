"""Turning the logits of balanced training into probabilities at the real class shares."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

FACTOR_RANGE = (0.05, 10.0)


def calibrate(logits: np.ndarray, label: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """A factor for all logits, then an offset for each. `weight` restores the real class shares."""
    logits = logits.astype(np.float64)
    count, classes = logits.shape
    # Platt's soft targets: a few instances told apart without error do not prove certainty.
    doubt = 1 / (np.bincount(label, minlength=classes)[label] + 2)
    target = np.repeat(doubt[:, None] / (classes - 1), classes, axis=1)
    target[np.arange(count), label] = 1 - doubt
    weight = weight[:, None] / weight.sum()

    def loss(fit: np.ndarray) -> tuple[float, np.ndarray]:
        log_probability = log_softmax(logits * fit[0] + fit[1:], axis=1)
        error = weight * (np.exp(log_probability) - target)
        return -np.sum(weight * target * log_probability), np.r_[np.sum(error * logits), error.sum(0)]

    start = np.r_[1.0, np.log((weight * target).sum(0))]
    bounds = [FACTOR_RANGE, *[(None, None)] * classes]
    return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
