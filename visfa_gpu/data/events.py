"""From an event log, or a wide table of times, to the tensor."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.data.account import Account, Ledger, describe
from visfa_gpu.data.binning import Binner
from visfa_gpu.data.clock import Axis, Clock
from visfa_gpu.data.columns import PIECE_ROWS, in_pieces, look_up
from visfa_gpu.data.features import Features, Kind, Stream, check_kind
from visfa_gpu.data.log import Log, Names, is_leftover
from visfa_gpu.data.naming import Choice, spelled
from visfa_gpu.data.options import TableOptions, as_list
from visfa_gpu.data.roster import Roster
from visfa_gpu.data.tensor import from_arrays
from visfa_gpu.errors import VisfaError, listing

NO_WINDOW = (
    "the whole log is observed. If an outcome ends an instance's events, a model can read the label from "
    "that silence: pass window= and outcome_time=."
)


def read_events(
    source: Any,
    *,
    instance: str | Sequence[str] = "file",
    time: str | Sequence[str],
    label: str,
    feature: str | None = None,
    value: str | Sequence[str] | None = None,
    kind: Kind = None,
    step: Any = None,
    align: str = "calendar",
    window: Any = None,
    outcome_time: str | None = None,
    length: str | None = None,
    labels: Any = None,
    labels_instance: str | Sequence[str] | None = None,
    attributes: str | Sequence[str] = (),
    classes: Choice = None,
    features: Choice = None,
    units: Mapping[str, str] | None = None,
    text: str | Sequence[str] = (),
    conflict: str | None = None,
    quiet: bool = False,
    **options: Any,
) -> xr.Dataset:
    """Make the tensor from rows that each tell of one instance at one time, and print an account of it.

    Parameters
    ----------
    source : a CSV or other text file, a workbook, Parquet, a DataFrame, or a pattern or list of files
    instance : the column, or columns, of the id. Files that lack it are one instance each, by their names
    time : a column of numbers, dates, timestamps or durations; or two, of dates and of times of day
    label : the column of classes
    feature : in long form, the column that names each row's feature
    value : in long form, the column of values; without it, rows are counted.
        In wide form, the features' columns; by default, all that have no other use
    kind : "counts" add up and leave 0; "readings" average and leave NaN; "totals" add up and leave NaN.
        A mapping sets it by feature, with "*" for all others. Needed wherever there are values
    step : a number, or a duration such as "6h", "1D" or "1M". By default 1 for whole numbers, or a day
    align : "calendar", "first" to count from each instance's first event, or a column of starting times
    window : the time observed: a length, or `(start, stop)` without the stop
    outcome_time : a column. Instances whose outcome comes before the window's end are left out
    length : a column with the number of steps that each instance was observed for; by default, all
    labels : a second table, with the label. It defines the cohort, instances without events included
    labels_instance : the id's columns in `labels`, where their names differ
    attributes : columns, of either table, to keep for filtering
    classes, features : a list keeps those, in that order. A mapping renames, merges, or leaves out (None)
    units : each feature's unit, by name
    text : features or columns whose numbers are categories
    conflict : "first" or "last", to choose where an instance has more than one label or attribute value
    options : as for `read_table`, such as `decimal`, `dayfirst`, `missing` and `replace`

    Examples
    --------
    >>> log = pd.DataFrame({"id": [1, 1, 2], "day": [0, 0, 1], "action": "quiz", "result": ["A", "A", "B"]})
    >>> data = read_events(log, instance="id", time="day", feature="action", label="result", quiet=True)
    >>> data["value"].sel(feature="quiz").values.tolist()
    [[2.0, 0.0], [0.0, 1.0]]
    """
    if outcome_time is not None and window is None:
        raise VisfaError("outcome_time= needs window=, the time that is observed before any outcome.")
    key, attributes, text = as_list(instance), as_list(attributes), as_list(text)
    if not key or len(second_key := as_list(labels_instance) or key) != len(key):
        raise VisfaError("instance= must name a column or more, and labels_instance= as many.")
    if not 1 <= len(as_list(time)) <= 2:
        raise VisfaError(f"time= is one column, or a date and a time of day; got {time!r}.")
    if not align:
        raise VisfaError(f"align must be 'calendar', 'first' or a column's name; got {align!r}.")
    start = None if align in ("calendar", "first") else align
    single = {"align": start, "outcome_time": outcome_time, "length": length}
    facts = [*(item for item in single.items() if item[1]), *(("attributes", name) for name in attributes)]
    names = Names(key, as_list(time), feature, as_list(value), label, facts, text, second_key)  # type: ignore[arg-type]
    log = Log(source, labels, names, TableOptions.of(options))
    dialect, values = log.table.dialect, log.value_columns(features)
    kind = check_kind(kind, bool(values))

    columns, stamps, account = log.load(list(values))
    if value is None:
        values = {name: called for name, called in values.items() if not is_leftover(name, columns[name])}
        check_kind(kind, bool(values))
    clock, rows = Clock(stamps, step, align != "calendar", dialect, log.time), account.rows
    del stamps
    keys, sheets = log.sheets(columns, clock.times, account)
    roster, row_instance = Roster(keys, sheets, conflict), sheets[-1].instance
    rows.drop(np.isnan(clock.times), "no time")
    label_of = roster.labels(label, classes)
    for code in label_of.categories if dialect.options.codes and classes is None else ():
        if spelled(code) in map(spelled, dialect.options.missing):
            account.notes.append(
                f"the label {code} is a class, in spite of missing=. classes= can leave it out."
            )
    origin = _origins(align, clock, roster, row_instance, rows)
    if align == "first" and origin is not None and window is not None:
        clock.check_origins(origin, row_instance, rows.used)
    times = clock.times if origin is None else clock.times - look_up(np.append(origin, 0), row_instance)

    found = Features(kind, text, dialect, account)
    if log.feature:
        name = next(iter(values), None)
        found.add_long(log.feature, columns[log.feature], features, name, columns.get(name or ""))
    else:
        for name, called in values.items():
            found.add_wide(called, name, columns[name])
        if not values:
            found.add_wide("events", log.time, None)
    found.check_names([*values, *attributes])

    _drop_with_instances(rows, roster, row_instance)
    axis = clock.axis(times, rows.used, window)
    if outcome_time is not None:
        outcome = roster.times(outcome_time, clock)
        if origin is not None:  # Without a start there is no window to compare an outcome with.
            roster.ledger.drop(np.isnan(origin), "no first event")
        early = axis.before_stop(outcome if origin is None else outcome - origin)
        roster.ledger.drop(early, "an outcome before the window's end")
        _drop_with_instances(rows, roster, row_instance)
    if window is None:
        account.notes.append(NO_WINDOW)
    else:
        rows.drop(axis.before_start(times), "before the window")
        rows.drop(~axis.before_stop(times), "after the window")
    lengths = None if length is None else _lengths(length, roster, axis)
    if lengths is not None:
        ends = look_up(lengths, row_instance[rows.used])
        late = rows.used.copy()
        late[rows.used] = axis.step_of(times[rows.used]) >= ends
        rows.drop(late, "past its instance's length")
    rows.drop(_without_value(found.streams, len(times)), "no value")

    order = keys.order() if log.second is None else np.arange(len(keys))
    kept = order[roster.ledger.used[order]].astype(np.intp)
    account.left_out |= roster.ledger.counts
    span = f"{clock.show(axis.start)} to {clock.show(axis.stop)}"
    _check_remainder(log, account, label_of[kept], label, span)
    if not log.feature and value is None and isinstance(features, Mapping | pd.Series | None):
        found.check_for_labels(list(values), row_instance, label_of.codes)
    advice = f"Its time runs from {span}. Pass a longer step=, a window=, align='first', or fewer features=."
    binner = Binner(len(kept), axis.steps, found.kinds, advice, found.shares)
    place = np.zeros(len(keys), np.int32)
    place[kept] = np.arange(len(kept))
    _bin(binner, found.streams, rows.used, place, row_instance, axis, times)

    coordinate, time_units = clock.coordinate(axis)
    data = from_arrays(
        binner.value(),
        label_of[kept],
        features=found.names,
        units=units,
        time=coordinate,
        length=None if lengths is None else lengths[kept],
        attributes={name: roster.attribute(name, name in text).take(kept) for name in attributes},
        instances=keys.ids(kept),
        time_units=time_units,
    ).assign_attrs(account=account.record())
    if not quiet:
        print(describe(data))
    return data


def _origins(
    align: str, clock: Clock, roster: Roster, instance: np.ndarray, rows: Ledger
) -> np.ndarray | None:
    """The time from which each instance counts, or None on a common calendar."""
    if align == "calendar":
        return None
    if align != "first":
        origin = roster.times(align, clock)
        roster.ledger.drop(np.isnan(origin), "no starting time")
        return origin
    origin = np.full(len(roster.keys), np.inf)
    np.minimum.at(origin, instance[rows.used], clock.times[rows.used])
    return np.where(origin == np.inf, np.nan, origin)


def _drop_with_instances(rows: Ledger, roster: Roster, instance: np.ndarray) -> None:
    if roster.ledger.counts:
        rows.drop(look_up(~np.append(roster.ledger.used, True), instance), "an instance that was left out")


def _lengths(name: str, roster: Roster, axis: Axis) -> np.ndarray:
    given = roster.attribute(name)
    lengths = given.to_numpy(float) if given.dtype.kind in "iuf" else np.zeros(len(given))
    if (wrong := ~((lengths >= 1) & (lengths == np.floor(lengths))) & roster.ledger.used).any():
        raise roster.dialect(name).error(
            name,
            f"length= takes a whole number of steps, 1 or more, but instance "
            f"{roster.keys.id(int(wrong.argmax()))} has {given.iloc[int(wrong.argmax())]}.",
        )
    return np.fmin(lengths, axis.steps).astype(np.int32)


def _without_value(streams: list[Stream], size: int) -> np.ndarray:
    empty = np.ones(size, bool)
    for stream in streams:
        empty &= np.isnan(stream.value)
    return empty


def _check_remainder(log: Log, account: Account, labels: pd.Categorical, label: str, span: str) -> None:
    left_out = "; ".join(f"{reason} ({count:,})" for reason, count in account.left_out.items())
    left_out = f" Instances left out: {left_out}." if left_out else ""
    if not account.rows.used.any():
        observed = f" The window is {span}." if any("window" in why for why in account.rows.counts) else ""
        raise VisfaError(f"{log.table}: no row is left to use: {account.rows}.{left_out}{observed}")
    if len(present := labels.unique()) < 2:
        raise (log.second or log.table).dialect.error(
            label, f"only one class is left, {listing(present)}; two or more are needed.{left_out}"
        )


def _bin(
    binner: Binner,
    streams: list[Stream],
    used: np.ndarray,
    place: np.ndarray,
    instance: np.ndarray,
    axis: Axis,
    times: np.ndarray,
) -> None:
    def add(part: slice) -> None:
        rows = slice(None) if used[part].all() else np.flatnonzero(used[part])
        row, step = place.take(instance[part][rows]), axis.step_of(times[part][rows])
        waiting: list[tuple[np.ndarray, ...]] = []
        size = 0
        for stream in streams:
            value = stream.value[part][rows]
            given = np.flatnonzero(~gaps) if (gaps := np.isnan(value)).any() else slice(None)
            feature = stream.feature.take(stream.codes[part][rows][given])
            waiting.append((row[given], step[given], feature, value[given]))
            if (size := size + len(feature)) >= PIECE_ROWS or stream is streams[-1]:
                joined = map(np.concatenate, zip(*waiting, strict=True))
                binner.add(*(joined if len(waiting) > 1 else waiting[0]))
                waiting, size = [], 0

    in_pieces(add, len(used))
