"""Checking the arguments of `run.focus`, and writing them back as Python."""

from collections.abc import Mapping
from datetime import date, datetime, timedelta
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from visfa_gpu.errors import VisfaError
from visfa_gpu.study.query import Ranges

DEFAULT_TOP = 0.1


def _level(value: Any) -> float:
    # Rounded, so that 1 - 0.7 is the edge of a percentile bar.
    return round(float(value), 12) if isinstance(value, Real) and not isinstance(value, bool) else np.nan


def as_ranges(top: Any, ranges: Any) -> Ranges:
    """Rising, with those that touch or overlap joined."""
    if ranges is None:
        top = DEFAULT_TOP if top is None else top
        if not 0 < _level(top) <= 1:
            raise VisfaError(f"top must be a share above 0 and at most 1, such as 0.1 for 10%; got {top!r}.")
        return ((_level(1 - top), 1.0),)
    if top is not None:
        raise VisfaError("Give top= or ranges=, not both.")
    try:
        spans = [(_level(low), _level(high)) for low, high in ranges]
    except (TypeError, ValueError):
        spans = [(np.nan, np.nan)]
    if not all(0 <= low < high <= 1 for low, high in spans):
        raise VisfaError(
            f"ranges must be a list of (low, high) with 0 <= low < high <= 1, "
            f"such as [(0.8, 1.0)]; got {ranges!r}."
        )
    joined: list[tuple[float, float]] = []
    for low, high in sorted(spans):
        if joined and low <= joined[-1][1]:
            low, high = joined[-1][0], max(high, joined.pop()[1])
        joined.append((low, high))
    return tuple(joined)


def day_as_text(value: Any) -> Any:
    """As text, a day stands for all of its hours."""
    return str(value) if isinstance(value, date) and not isinstance(value, datetime) else value


def as_steps(time: Any, index: pd.Index) -> range:
    """The steps from `time[0]` to `time[1]`, both included. Either may be None."""
    if time is None:
        return range(len(index))
    try:
        first, last = list[Any]() if isinstance(time, str) else time
        if index.dtype.kind in "iuf":
            first, last = (None if end is None else _number(end, index) for end in (first, last))
        steps = range(len(index))[index.slice_indexer(day_as_text(first), day_as_text(last))]
    except (TypeError, ValueError, KeyError) as error:
        raise VisfaError(
            f"time must be (first, last) in the study's own times, "
            f"such as ({index[0]}, {index[-1]}); got {time!r}."
        ) from error
    if not steps:
        raise VisfaError(f"time={time!r} holds no step: the study runs from {index[0]} to {index[-1]}.")
    return steps


def _number(end: Any, index: pd.Index) -> Any:
    if np.isnan(_level(end)):
        raise TypeError(end)
    if index.dtype.kind != "f":
        return end
    # 0.3 means the step at 3 * 0.1, which is a hair more.
    times = index.to_numpy()
    near = times[np.abs(times - float(end)) <= 1e-4 * np.diff(times).min(initial=1.0)]
    return near[0] if len(near) else index.dtype.type(end)


def literal(value: Any, ids: pd.Index | None = None) -> str:
    """Python source for a setting, given `run` and `pd`. A boolean for each of `ids` is written as ids."""
    if ids is not None and isinstance(value, np.ndarray) and value.dtype == bool and len(value) == len(ids):
        return f"run.instances.index.isin({literal(ids[value].tolist())})"
    value = day_as_text(value)
    if isinstance(value, np.datetime64 | datetime | np.timedelta64 | timedelta) and not pd.isna(value):
        kind = pd.Timestamp if isinstance(value, np.datetime64 | datetime) else pd.Timedelta
        return f"pd.{kind.__name__}({str(kind(value))!r})"
    if isinstance(value, pd.Interval):
        return f"pd.Interval({literal(value.left)}, {literal(value.right)}, closed={value.closed!r})"
    if isinstance(value, slice):
        return f"slice({literal(value.start)}, {literal(value.stop)})"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(key)}: {literal(item, ids)}" for key, item in value.items()) + "}"
    if pd.api.types.is_list_like(value):
        items = ", ".join(map(literal, value))
        return f"({items})" if isinstance(value, tuple) and len(value) > 1 else f"[{items}]"
    if pd.isna(value):
        return "None"
    value = value.item() if isinstance(value, np.generic) else value
    return f"float('{value}')" if isinstance(value, float) and np.isinf(value) else repr(value)
