"""Turning `where=` and a lasso into a boolean for each instance, and the bars to choose filters from."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.errors import VisfaError, unknown
from visfa_gpu.study.settings import day_as_text

MOST_BARS = 12
ROUND_STEPS = (1, 2, 5, 10)


@dataclass(frozen=True)
class Column:
    """An attribute, or a column of `run.instances`."""

    name: str
    # A NumPy array or, for text, a pandas one.
    values: Any

    @cached_property
    def levels(self) -> tuple[np.ndarray, pd.Index]:
        """Each instance's position among the distinct values, which are sorted, with missing last."""
        codes, distinct = pd.factorize(self.values, sort=True, use_na_sentinel=False)
        return codes.astype(np.int32), pd.Index(np.asarray(distinct))

    @property
    def is_ordered(self) -> bool:
        return self.values.dtype.kind in "iufmM"

    def matching(self, wanted: Any) -> np.ndarray:
        codes, distinct = self.levels
        if isinstance(wanted, slice) or (isinstance(wanted, tuple) and len(wanted) == 2 and self.is_ordered):
            low, high = (wanted.start, wanted.stop) if isinstance(wanted, slice) else wanted
            return self._between(low, high, True, True)[codes]
        keep = np.zeros(len(distinct), dtype=bool)
        single = []
        for item in wanted if pd.api.types.is_list_like(wanted) else [wanted]:
            if isinstance(item, pd.Interval):
                keep |= self._between(item.left, item.right, item.closed_left, item.closed_right)
            elif isinstance(item, tuple) and len(item) == 2:
                keep |= self._between(item[0], item[1], True, True)
            elif pd.api.types.is_scalar(item) and pd.isna(item):
                keep |= distinct.isna() | (distinct == "")
            elif self.values.dtype.kind == "M":
                keep |= self._between(item, item, True, True)
            elif self.is_ordered:
                single.append(self._comparable(item))
            else:
                # Codes, and flags with gaps, are stored as text.
                as_text = self.values.dtype != bool and isinstance(item, Real | np.bool_)
                single.append(str(item) if as_text else item)
        # A number that nobody has selects nobody. Text that nobody has is a slip of the hand.
        if not self.is_ordered and self.values.dtype != bool:
            for item in single:
                if not pd.api.types.is_scalar(item) or item not in distinct:
                    raise unknown(f"value of {self.name}", item, distinct)
        elif self.values.dtype == bool and not all(item in (True, False) for item in single):
            raise VisfaError(f"where[{self.name!r}] must be True or False; got {wanted!r}.")
        return (keep | distinct.isin(single))[codes]

    def _comparable(self, item: Any) -> Any:
        kind = self.values.dtype.kind
        # pandas would take a bare number for nanoseconds.
        is_number = isinstance(item, Real) and not isinstance(item, np.timedelta64)
        with suppress(TypeError, ValueError):
            if kind == "M" and not is_number and (moment := pd.Timestamp(item)).tz is None:
                return moment
            if kind == "m" and not is_number:
                return pd.Timedelta(item)
            if kind not in "mM" and is_number:
                return self.values.dtype.type(item) if kind == "f" else item
        hints = {"M": " Give a date with no time zone, such as '2024-01-31'.", "m": " Give one such as '3D'."}
        raise VisfaError(
            f"{self.name} holds {self.values.dtype} values, so where= cannot match it to {item!r}."
            + hints.get(kind, "")
        )

    def _between(self, low: Any, high: Any, with_low: bool, with_high: bool) -> np.ndarray:
        if not self.is_ordered:
            raise VisfaError(f"{self.name} is not a number or a date, so it has no range. List its values.")
        distinct, given = self.levels[1], day_as_text(high)
        low, high = (None if end is None else self._comparable(end) for end in (low, high))
        if isinstance(given, str) and isinstance(high, pd.Timestamp):
            high = _period_end(given, high)
        if low is not None and high is not None and low > high:
            raise VisfaError(f"The range for {self.name} runs backwards: ({low}, {high}).")
        keep = ~distinct.isna()
        if low is not None:
            keep &= distinct >= low if with_low else distinct > low
        if high is not None:
            keep &= distinct <= high if with_high else distinct < high
        return keep

    @cached_property
    def bars(self) -> tuple[np.ndarray, pd.Index]:
        """Each instance's bar, and the bars as values for `where`: many numbers or dates become intervals."""
        codes, distinct = self.levels
        known = distinct.dropna()
        if not self.is_ordered or len(known) <= MOST_BARS:
            return codes, distinct.astype(object)
        edges = _round_edges(known, self.values)
        bars: list[Any] = [pd.Interval(low, high, closed="left") for low, high in pairwise(edges)]
        inner = pd.Index([self._comparable(edge) for edge in edges[1:-1]])
        of_level = np.full(len(distinct), len(bars), dtype=np.int32)
        of_level[: len(known)] = inner.searchsorted(known, side="right")
        return of_level[codes], pd.Index(bars + [np.nan] * (len(known) < len(distinct)), dtype=object)


def _period_end(text: str, start: pd.Timestamp) -> pd.Timestamp:
    """Text such as "2024-01-31" or "2024-01" stands for the whole day or month, as it does in `time=`."""
    with suppress(ValueError):
        if (period := pd.Period(text)).start_time == start:
            return period.end_time
    return start


def _round_edges(known: pd.Index, values: np.ndarray) -> list[Any]:
    """Even steps over the bulk of the values. The outer bars stretch to take in wild ones."""
    if values.dtype.kind in "mM":
        spaced = pd.date_range if values.dtype.kind == "M" else pd.timedelta_range
        unit = "D" if known[-1] - known[0] > pd.Timedelta(days=MOST_BARS) else "s"
        last = known[-1].floor(unit) + pd.Timedelta(1, unit)
        return list(spaced(known[0].floor(unit), last, periods=9).floor(unit).unique())
    finite = values[np.isfinite(values)]
    low, high = map(float, np.quantile(finite, [0.01, 0.99]))
    if low == high:
        low, high = float(finite.min()), float(finite.max())
    rough = (high - low) / (MOST_BARS - 3)
    power = 10.0 ** np.floor(np.log10(rough))
    step = next(float(power * multiple) for multiple in ROUND_STEPS if power * multiple >= rough)
    if values.dtype.kind != "f":
        step = max(1, round(step))

    def edge(position: float) -> float:
        return position * step if values.dtype.kind != "f" else float(f"{position * step:.12g}")

    inner = [edge(position) for position in range(int(low // step) + 1, int(high // step) + 1)]
    first = edge(int(finite.min() // step)) if np.isfinite(known[0]) else -np.inf
    last = edge(int(finite.max() // step) + 1) if np.isfinite(known[-1]) else np.inf
    first = min(first, known[0].item() if hasattr(known[0], "item") else known[0])
    return [first, *(cut for cut in inner if first < cut < last), last if last > known[-1] else last + step]


def as_booleans(where: Any, ids: pd.Index) -> np.ndarray:
    """A boolean for each instance, in the study's order. Labelled input is matched by its labels.

    A DataFrame stands for the instances in its index.
    """
    if isinstance(where, pd.DataFrame):
        if all(pd.api.types.is_bool_dtype(dtype) for dtype in where.dtypes) and where.shape[1]:
            raise VisfaError("where= is a table of booleans. Pass one of its columns.")
        if not where.index.isin(ids).all():
            raise VisfaError(
                "where= is a table whose index holds something other than the study's instance ids."
            )
        where = ids.isin(where.index)
    if isinstance(where, xr.DataArray) and where.ndim == 1 and where.dims[0] in where.indexes:
        where = where.to_series()
    if isinstance(where, pd.Series) and not where.index.equals(ids):
        if where.index.is_unique and len(where) == len(ids) and ids.isin(where.index).all():
            where = where.reindex(ids)
        elif not where.index.equals(pd.RangeIndex(len(ids))):
            raise VisfaError(
                "where= is labelled, but not with each of the study's instance ids once. "
                "Reindex it to run.instances.index, or pass a plain array."
            )
    chosen = np.array(where)
    if chosen.dtype != bool or chosen.shape != (len(ids),):
        raise VisfaError(
            f"where= must be a dict, or True or False for each of the {len(ids):,} instances; "
            f"got {chosen.dtype} of shape {chosen.shape}."
        )
    chosen.flags.writeable = False
    return chosen


def filters(where: Mapping[str, Any], columns: Mapping[str, Column]) -> dict[str, np.ndarray]:
    for name in where:
        if name not in columns:
            raise unknown("attribute", name, columns)
    return {name: columns[name].matching(wanted) for name, wanted in where.items()}


def as_polygon(lasso: Any) -> tuple[tuple[float, float], ...]:
    try:
        corners = np.array(lasso, dtype=np.float64)
    except (TypeError, ValueError):
        corners = np.empty(0)
    if corners.ndim != 2 or corners.shape[1] != 2 or len(corners) < 3 or not np.isfinite(corners).all():
        raise VisfaError("lasso= must be three or more (x, y) corners in the projection's coordinates.")
    return tuple((x, y) for x, y in corners.tolist())
