"""Preprocessing that is part of the model: clip wild values, compress skewed ones, standardise."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

# Limits lie this many 1%-99% ranges beyond that range: 5.8 deviations for a bell curve, so spikes survive.
CLIP_MARGIN = 0.75
SKEWED = 1.5
# A rare flag would otherwise stand hundreds of deviations from its mean.
MOST_DEVIATIONS = 10.0


class Scale(NamedTuple):
    low: float = 0.0
    high: float = 0.0
    # Values become log1p(value * squeeze); 0 leaves them as they are.
    squeeze: float = 0.0
    mean: float = 0.0
    gain: float = 0.0
    # The share of events at which the feature is measured.
    measured: float = 0.0


def limits(values: np.ndarray) -> tuple[float, float]:
    """The range outside which one feature's measured values are wild."""
    usual = np.median(values)
    others = values[values != usual]
    # Where one value dominates (0 clicks), quantiles of all values would clip the rest away.
    spread = others if 0 < len(others) < len(values) / 2 else values
    low = min(np.quantile(spread, 0.01, method="higher"), usual)
    high = max(np.quantile(spread, 0.99, method="lower"), usual)
    margin = CLIP_MARGIN * (high - low)
    return max(low - margin, values.min()), min(high + margin, values.max())


def _measured(column: np.ndarray) -> np.ndarray:
    return column[np.isfinite(column)].astype(np.float64)


def robust_mean(column: np.ndarray) -> float:
    """The mean of the measured values, which wild ones do not move."""
    values = _measured(column)
    return float(values.clip(*limits(values)).mean()) if len(values) else 0.0


def fit_scale(column: np.ndarray) -> Scale:
    values = _measured(column)
    if not len(values):
        return Scale()
    share = len(values) / len(column)
    low, high = limits(values)
    if low == high:
        return Scale(low, high, mean=low, measured=share)
    values = values.clip(low, high)
    deviations = (values - values.mean()) / values.std()
    squeeze = 0.0
    if low >= 0 and np.mean(deviations * deviations * deviations) > SKEWED:
        squeeze = 1 / np.quantile(values[values > 0], 0.1)
        values = np.log1p(values * squeeze)
    mean = values.mean()
    deviation = max(values.std(), np.abs(values - mean).max() / MOST_DEVIATIONS)
    return Scale(low, high, squeeze, mean, 1 / deviation, share)


def events_of(value: np.ndarray, length: np.ndarray) -> np.ndarray:
    """(feature, event): the steps that are not padding."""
    return np.ascontiguousarray(value[np.arange(value.shape[1]) < length[:, None]].T)


class Scaler(nn.Module):
    table: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("table", torch.zeros(len(Scale._fields), width))

    def fit(self, columns: np.ndarray) -> None:
        for index, column in enumerate(columns):
            self.table[:, index] = torch.tensor(fit_scale(column))

    def forward(self, value: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For (outer, inner, feature): standardised values (0 in gaps), presence, and 1 for each gap.

        Presence is 1 or 0 less the feature's measured share, so both inputs have a baseline of 0.
        """
        shape = value.shape
        # Long rows vectorise; a short last axis does not.
        low, high, squeeze, mean, gain, share = self.table.repeat(1, shape[1])
        value = value.contiguous().flatten(1)
        measured = torch.eq(value, value, out=torch.empty_like(value))
        value = value.nan_to_num().clamp_(low, high)
        if self.table[2].any():
            value = torch.addcmul((value * squeeze).add_(1).log_(), value, (squeeze == 0).to(value.dtype))
        value = value.sub_(mean).mul_(gain).mul_(measured)
        return value.view(shape), (measured - share).view(shape), (1 - measured).view(shape)
