"""A focus's results with whatever rests on few instances taken out, so that they can leave the study."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.device import to_host
from visfa_gpu.errors import VisfaError
from visfa_gpu.study.focus import Focus
from visfa_gpu.study.selection import Column
from visfa_gpu.summary.support import instances_by_cell
from visfa_gpu.summary.tally import tally

LEAST = 10
OPEN_END = "…"


def _without(focus: Focus, classes: np.ndarray) -> Focus:
    """The focus less the classes marked True. Filters never move the threshold."""
    dropped = classes[focus.run.study.cohort.label] & focus.selected
    return focus.replace(where=focus.selected & ~dropped, lasso=None) if dropped.any() else focus


def large_classes(focus: Focus) -> Focus:
    """The focus less its small classes, so that no comparison betrays one."""
    sizes = focus.grid(n_features=1)["instances"].values
    if (sizes < LEAST).all():
        raise VisfaError(
            f"No class has {LEAST} instances in this focus, and a report shows nothing that rests on fewer. "
            "Widen the filters or the focus."
        )
    return _without(focus, sizes < LEAST)


def cell_support(focus: Focus, grid: xr.Dataset) -> xr.DataArray:
    """The number of instances behind each value of the grid's `pair_share`."""
    query = focus.query()
    features = query.evidence.cohort.features.get_indexer(grid["feature"].values)
    count = partial(instances_by_cell, query.scope, query.classes, features)
    counted = tally(
        count, query.evidence.source("weight", "codes", selected=query.selected), "Counting instances"
    )
    return grid["pair_share"].copy(data=counted["instances"])


def _bin_labels(labels: np.ndarray, shown: np.ndarray) -> list[str]:
    """An edge is named only between bins that are shown: an outer one can be one instance's own value."""
    safe = []
    for place, label in enumerate(labels):
        below, above = shown[:place].any(), shown[place + 1 :].any()
        low, separator, high = label.partition(" to ")
        if not shown[place] or (label[0] in "<≤" and not above) or (label[0] == "≥" and not below):
            safe.append("")
        elif separator:
            safe.append(f"{low if below else OPEN_END} to {high if above else OPEN_END}")
        else:
            safe.append(label)
    return safe


def grid(focus: Focus, **options: Any) -> xr.Dataset:
    """What the grid's figure needs, with NaN where the class that leads in a cell has few instances there."""
    whole = focus.grid(**options)
    support = cell_support(focus, whole)
    shown = support.isel({"class": whole["pair_share"].fillna(-1).argmax("class")}).variable >= LEAST
    single = np.einsum("cffbb->cfb", support.values).sum(axis=0) >= LEAST
    labels = np.array(list(map(_bin_labels, whole["bin_label"].values, single)), dtype=object)
    safe = (
        whole[["pair_share", "pair_difference", "variation"]].where(shown).drop_vars(["bin_low", "bin_high"])
    )
    return safe.assign(events=whole["events"]).assign_coords(bin_label=(("feature", "bin"), labels))


def patterns(result: xr.Dataset) -> xr.Dataset:
    """`Focus.patterns`' result less its instances, its small clusters, and the steps with few values."""
    large = result.drop_dims("instance").isel(cluster=result["members"].values >= LEAST)
    enough = large["contributing"] >= LEAST
    return large.assign(band=large["band"].where(enough), contributing=large["contributing"].where(enough, 0))


def sentence(focus: Focus, feature: str, stage: str) -> str:
    """`Focus.describe`, of the classes that have enough instances in the window that it speaks of."""
    index = focus.run.study.cohort.feature_index(feature)
    while True:
        by_class = [to_host(found.values) for found in focus.query().sequences([index], stage == "raw")]
        if max(map(len, by_class)) < LEAST:
            return f"Too few instances have a value of {feature} here to describe it."
        first, last = focus.query().busiest_window(index)
        sizes = np.array([(~np.isnan(values[:, first : last + 1])).any(axis=1).sum() for values in by_class])
        if not (few := (sizes < LEAST) & (np.array(list(map(len, by_class))) > 0)).any():
            return focus.describe(feature, stage)
        # The window follows the classes that are left, so look again.
        focus = _without(focus, few)


class _Withheld:
    def __repr__(self) -> str:
        return "..."


def _range_ends(column: Column, wanted: Any) -> list[Any] | None:
    if isinstance(wanted, slice):
        return [wanted.start, wanted.stop]
    if isinstance(wanted, pd.Interval):
        return [wanted.left, wanted.right]
    return list(wanted) if isinstance(wanted, tuple) and len(wanted) == 2 and column.is_ordered else None


def _is_someone_s(column: Column, end: Any) -> bool:
    """Whether a range ends at a rare value that tells of its holder: the least, the greatest, or an id."""
    holders, (codes, distinct) = column.matching(end), column.levels
    if end is None or not 0 < holders.sum() < LEAST:
        return False
    known = distinct.dropna()
    numbered = 2 * len(known) > len(codes) and known.dtype.kind in "iuf" and not (known.to_numpy() % 1).any()
    return bool(numbered or np.isin(codes[holders], (0, len(known) - 1)).any())


def _singles_out(column: Column, wanted: Any) -> bool:
    """Whether a filter names a value that few instances have, or a value of a column of identifiers."""
    ends = _range_ends(column, wanted)
    if ends is None and pd.api.types.is_list_like(wanted):
        return any(_singles_out(column, item) for item in wanted)
    matched, (codes, distinct) = column.matching(wanted), column.levels
    # One person can have many instances, so a common value of such a column is no safer.
    identifiers = len(distinct) * LEAST > len(codes)
    few = matched.sum() < LEAST or (identifiers and len(np.unique(codes[matched])) < LEAST)
    return bool(few) or any(_is_someone_s(column, end) for end in ends or ())


def settings(focus: Focus) -> tuple[Focus, bool]:
    """A copy for wording, with `...` for each filter that would name instances; and whether any does."""
    where: Any = focus.where
    if isinstance(where, Mapping):
        withheld = [
            name
            for name, wanted in where.items()
            if name == "instance" or _singles_out(focus.run.columns[name], wanted)
        ]
        where = {name: _Withheld() if name in withheld else wanted for name, wanted in where.items()}
        return replace(focus, where=where), bool(withheld)
    hidden: Any = None if where is None else _Withheld()
    return replace(focus, where=hidden), where is not None
