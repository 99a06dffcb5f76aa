"""The window of time and the features that hold most of a run's attribution."""

import operator
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from visfa_gpu.blocks import Block, reduce_blocks
from visfa_gpu.device import scatter_add
from visfa_gpu.errors import VisfaError
from visfa_gpu.study.cohort import Cohort
from visfa_gpu.study.group import Group


def _shares_by_class(classes: int, block: Block) -> np.ndarray:
    sizes = np.nan_to_num(block["sizes"])
    totals = sizes.sum(1, keepdims=True)
    return scatter_add(block["label"], sizes / np.where(totals > 0, totals, 1), classes)


def _shares(cohort: Cohort, sizes: Any) -> np.ndarray:
    """Each column's share of an instance's attribution, with every class counting alike."""
    source = cohort.source.only("label").plus(sizes=sizes)
    sums = reduce_blocks(partial(_shares_by_class, len(cohort.classes)), operator.add, source)
    shares = (sums / np.bincount(cohort.label)[:, None]).sum(0)
    if not shares.any():
        raise VisfaError("The run's attributions are all 0, so there is nothing to propose.")
    return shares / shares.sum()


def shortest_window(shares: np.ndarray, share: float) -> tuple[int, int]:
    """The first and last of the fewest steps in a row that hold `share`; the fullest, if several do."""
    before = np.r_[0, shares.cumsum()]
    stops = np.searchsorted(before, before[:-1] + share - 1e-9)
    starts = np.flatnonzero(stops <= len(shares))
    best = starts[np.lexsort((before[starts] - before[stops[starts]], stops[starts] - starts))[0]]
    return int(best), int(max(best, stops[best] - 1))


def propose(cohort: Cohort, run: Group, method: str, share: float) -> dict[str, Any]:
    if isinstance(share, bool) or not isinstance(share, Real) or not 0 < float(share) <= 1:
        raise VisfaError(f"share must be above 0 and at most 1; got {share!r}.")
    first, last = shortest_window(_shares(cohort, run.rows(f"{method}_weight")), share)
    features = list(cohort.features)
    if run.record["methods"][method]["per_value"]:
        shares = _shares(cohort, run.rows(f"{method}_total"))
        order = np.argsort(-shares, kind="stable")
        features = list(cohort.features[order[: np.searchsorted(shares[order].cumsum(), share - 1e-9) + 1]])
    return {"time": tuple(cohort.data.indexes["time"][[first, last]].tolist()), "features": features}
