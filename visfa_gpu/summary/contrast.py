"""How the classes differ, from counts: the paper's score and the matrix grid's cells.

Counts become shares of their own class's events first. Raw counts would measure the classes' sizes.
"""

import numpy as np

from visfa_gpu.summary.bins import BINS, NULL


def ratio(top: np.ndarray, bottom: np.ndarray | float) -> np.ndarray:
    """NaN where `bottom` is 0."""
    return top / np.where(np.asarray(bottom) > 0, bottom, np.nan)


def _against_the_rest(share: np.ndarray) -> np.ndarray:
    """Each class's share (axis 0) minus the mean of the other classes', leaving out those with no event."""
    present = ~np.isnan(share)
    return share - ratio(np.nansum(share, axis=0) - share, present.sum(axis=0) - 1)


def scores(count: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """C x V for each feature, averaged over classes, from `count` (class, feature, bin or NULL).

    NaN when fewer than two classes have events.
    """
    events = count[:, :1].sum(axis=2, keepdims=True)
    difference = _against_the_rest(ratio(count, events))[events.ravel() > 0]
    if len(difference) < 2:
        return np.full(len(sizes), np.nan)
    used = np.arange(BINS + 1) < sizes[:, None]
    # A flag that is only ever recorded as 1 has one bin; what can differ is whether it is recorded.
    used[:, NULL] = sizes <= 1

    def mean(values: np.ndarray, where: np.ndarray) -> np.ndarray:
        return (values * where).sum(axis=2) / np.maximum(where.sum(axis=-1), 1)

    contrast = mean(difference, used & (difference > 0)) - mean(difference, used & (difference <= 0))
    variance = mean((difference - mean(difference, used)[..., None]) ** 2, used)
    return (contrast * variance).mean(axis=0)


def feature_pairs(features: np.ndarray) -> np.ndarray:
    """Each feature with itself and with every earlier one, so that fewer features' pairs come first."""
    return features[np.stack(np.tril_indices(len(features)), axis=1)]


def grid_cells(cells: np.ndarray, sizes: np.ndarray) -> dict[str, np.ndarray]:
    """The grid's arrays, from the `feature_pairs` counts (pair, class, stretch, bin or NULL, bin or NULL)."""
    by_stretch = cells[0].sum(axis=(2, 3))
    events = by_stretch.sum(axis=1)
    cells = cells[..., :BINS, :BINS].transpose(1, 2, 0, 3, 4)
    share = ratio(cells.sum(axis=1), events[:, None, None, None])
    difference = _against_the_rest(share)

    # The standard deviation of the difference over time. A stretch counts for as much as its thinner
    # side supports, or nearly empty stretches would pass their noise off as change.
    others = by_stretch.sum(axis=0) - by_stretch
    support = np.nan_to_num(ratio(by_stretch * others.astype(float), by_stretch + others))
    support = ratio(support, support.sum(axis=1, keepdims=True))
    local = np.nan_to_num(_against_the_rest(ratio(cells, by_stretch[:, :, None, None, None])))
    centre = np.einsum("cs,cspab->cpab", support, local)
    spread = np.sqrt(np.einsum("cs,cspab->cpab", support, (local - centre[:, None]) ** 2))

    rows, columns = np.tril_indices(len(sizes))
    used = np.arange(BINS) < sizes[:, None]
    pair_used = used[:, None, :, None] & used[None, :, None, :]

    def square(by_pair: np.ndarray) -> np.ndarray:
        full = np.empty((len(events), len(sizes), len(sizes), BINS, BINS))
        full[:, rows, columns], full[:, columns, rows] = by_pair, by_pair.swapaxes(2, 3)
        return np.where(pair_used, full, np.nan)

    widest = np.nan_to_num(spread[:, rows != columns]).max(initial=0.0)
    result = {"pair_share": square(share), "pair_difference": square(difference), "spread": square(spread)}
    result["variation"] = result["pair_difference"] * np.nan_to_num(result["spread"]) / (widest or 1.0)
    for name in ("share", "difference"):
        result[name] = np.einsum("cffbb->cfb", result[f"pair_{name}"]).copy()
    return {**result, "events": events}
