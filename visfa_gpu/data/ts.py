"""The .ts format of the UEA archive, aeon and sktime."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr

from visfa_gpu.data.binning import Binner
from visfa_gpu.data.cells import Dialect, clean
from visfa_gpu.data.clock import Clock
from visfa_gpu.data.columns import Coded, as_times
from visfa_gpu.data.dates import compact_dates
from visfa_gpu.data.files import File, PathLike, existing
from visfa_gpu.data.limits import check_size
from visfa_gpu.data.options import TableOptions, as_list
from visfa_gpu.data.tensor import from_arrays
from visfa_gpu.data.text_files import undecodable
from visfa_gpu.errors import VisfaError, listing

# A colon divides features, except inside a pair such as (2024-01-31 10:00:00,3.5).
_STAMPED_FEATURE = re.compile(r"((?:\s*\([^()]*\)\s*,?)*)\s*:")
_PAIR = re.compile(r"\(([^()]*),([^(),]*)\)")


@dataclass(frozen=True)
class Case:
    """One line: each feature's values and, where the file has them, their time stamps."""

    file: File
    label: str
    values: list[np.ndarray]
    stamps: list[list[str]] | None


class _Stamps(Dialect):
    """Stamps are read as a table's times are, but advice on a table's arguments does not apply."""

    def error(self, column: str, problem: str) -> VisfaError:
        cause, *advice = re.split(r"(?<=\.) (?=[A-Z])", problem)
        if re.search(r"\bwindow=", problem):
            advice = ["Mend the stray time, or pass a longer step= or align='first'."]
        elif re.search(r"\b(missing|date_format|decimal)=", problem):
            advice = ["Write stamps as plain numbers, or as dates such as 2024-01-31 10:00:00."]
        return VisfaError(" ".join([f"{self.source}, {column}: {cause}", *advice]))


def read_ts(
    path: PathLike | Sequence[PathLike],
    *,
    features: str | Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    step: Any = None,
    align: str = "calendar",
    encoding: str = "utf-8",
    dayfirst: bool | None = None,
) -> xr.Dataset:
    """Read a classification problem in the .ts format. Several files, such as TRAIN and TEST, are joined.

    Series of unequal length are padded, and `?` is a gap. Classes keep their spelling and the header's order.
    Time stamps are put in steps of `step`, by default the longest that keeps them all apart, on a common
    calendar or, with `align="first"`, from each instance's first.
    """
    if align not in ("calendar", "first"):
        raise VisfaError(f"align must be 'calendar' or 'first'; got {align!r}.")
    options = TableOptions(encoding=encoding, dayfirst=dayfirst)
    files = [File(existing(each)) for each in as_list(path) or [path]]
    declared: dict[str, None] = {}
    cases = [case for file in files for case in _cases(file, options, declared)]
    if len({(len(case.values), case.stamps is None) for case in cases}) > 1:
        raise VisfaError(f"{listing(files)} differ in their dimensions or time stamps, so cannot be joined.")
    width, labels = len(cases[0].values), [case.label for case in cases]
    if cases[0].stamps is not None:
        arrays = _stamped(cases, _Stamps(str(files[0]), options), step, align == "first")
    elif step is None:
        arrays = _padded(cases)
    else:
        raise VisfaError(f"{files[0]} has no time stamps, so step= does not apply.")
    present = set(labels)
    return from_arrays(
        label=labels,
        features=[f"dimension {place + 1}" for place in range(width)] if features is None else features,
        classes=[name for name in declared if name in present]
        if classes is None
        else list(map(str, as_list(classes))),
        attributes={"file": [Path(case.file.name).stem for case in cases]} if len(files) > 1 else None,
        **arrays,
    )


def _lines(file: File, options: TableOptions) -> Iterator[tuple[int, str]]:
    with file.open() as stream, io.TextIOWrapper(stream, options.encoding) as text:
        try:
            for number, line in enumerate(text, 1):
                if (line := line.strip("\ufeff\0\x1a\xa0 \t\n")) and not line.startswith(("#", "%")):
                    yield number, line
        except UnicodeError as error:
            raise undecodable(file, options) from error


def _header(file: File, lines: Iterator[tuple[int, str]]) -> tuple[list[str], bool]:
    """The classes, and whether values have time stamps. What else it says, the data show."""
    tags: dict[str, list[str]] = {}
    for _, line in lines:
        if line.lower() == "@data":
            break
        if line.startswith("@"):
            tag, *words = line.split()
            tags[tag.lower()] = words
    else:
        raise VisfaError(f"{file} has no @data line, so it is not a .ts file. For a table, use read_events.")

    def says(tag: str) -> bool:
        return [word.lower() for word in tags.get(tag, [])[:1]] == ["true"]

    if says("@targetlabel"):
        raise VisfaError(
            f"{file} is a regression problem (@targetLabel true), and classes are needed. "
            "Cut its targets into classes, and use from_arrays."
        )
    if not says("@classlabel") or len(tags["@classlabel"]) < 2:
        raise VisfaError(f"{file} names no classes: its header needs '@classLabel true' and their names.")
    return tags["@classlabel"][1:], says("@timestamps")


def _cases(file: File, options: TableOptions, declared: dict[str, None]) -> Iterator[Case]:
    lines, width = _lines(file, options), 0
    classes, stamped = _header(file, lines)
    declared |= dict.fromkeys(classes)
    for number, line in lines:
        body, _, label = line.rpartition(":")
        label = label.strip()
        alike = [name for name in classes if name.casefold() == label.casefold()]
        try:
            if label not in classes and len(alike) != 1:
                raise ValueError(f"it ends in {label[-40:]!r}, not in one of the classes {listing(classes)}")
            values, stamps = _pairs(body) if stamped else (list(map(_numbers, body.split(":"))), None)
            if len(values) != (width := width or len(values)):
                raise ValueError(f"it has {len(values)} dimensions, where the lines above have {width}")
            if not stamped and not any(map(len, values)):
                raise ValueError("it has no values")
        except ValueError as error:
            raise VisfaError(
                f"{file}, line {number:,}: {str(error)[:200]}. Mend or remove that line."
            ) from error
        yield Case(file, label if label in classes else alike[0], values, stamps)
    if not width:
        raise VisfaError(f"{file} has no instances below @data.")


def _numbers(text: str) -> np.ndarray:
    with np.errstate(over="ignore"):
        values = np.array(text.replace("?", "nan").split(",") if text.strip() else [], np.float32)
    if np.isinf(values).any():
        raise ValueError("a value is infinite, or too large for float32")
    return values


def _pairs(body: str) -> tuple[list[np.ndarray], list[list[str]]]:
    if rest := _PAIR.sub("", body).strip(",: \t"):
        raise ValueError(f"{rest[:40]!r} is not a pair of (time,value)")
    series = [_PAIR.findall(text) for text in _STAMPED_FEATURE.findall(f"{body}:")]
    values = [_numbers(",".join(value.strip() or "?" for _, value in pairs)) for pairs in series]
    return values, [[stamp for stamp, _ in pairs] for pairs in series]


def _padded(cases: list[Case]) -> dict[str, Any]:
    length = np.array([max(map(len, case.values)) for case in cases])
    shape = (len(cases), int(length.max()), len(cases[0].values))
    check_size(*shape, "Shorten the series.")
    value = np.full(shape, np.nan, np.float32)
    for row, case in zip(value, cases, strict=True):
        for feature, series in enumerate(case.values):
            row[: len(series), feature] = series
    return {"value": value, "length": length}


def _stamped(cases: list[Case], dialect: Dialect, step: Any, from_first: bool) -> dict[str, Any]:
    width, series = len(cases[0].values), [values for case in cases for values in case.values]
    instance, feature = np.divmod(np.repeat(np.arange(len(series)), list(map(len, series))), width)
    stamps = [stamp for case in cases for own in case.stamps or () for stamp in own]
    coded = clean(pa.array(stamps, pa.string())).dictionary_encode()
    times = as_times(Coded(coded.indices.to_numpy(), coded.dictionary), dialect, "time stamps")
    if not stamps or pd.isna(times.values).any():
        raise VisfaError(f"{dialect.source}: a value lacks its time stamp, or there are no values.")
    times = compact_dates(times)
    elapsed = times.values - pd.Series(times.values).groupby(instance).transform("min").to_numpy()
    spread = elapsed if from_first else times.values - times.values.min()
    clock = Clock(times, _common_step(spread) if step is None else step, from_first, dialect, "time stamps")
    moments = clock.times
    if from_first:
        moments = moments - pd.Series(moments).groupby(instance).transform("min").to_numpy()
    value = np.concatenate(series)
    given = ~np.isnan(value)
    axis = clock.axis(moments, np.ones(len(value), bool), None, from_the_first_time=step is None)
    binner = Binner(len(cases), axis.steps, ["readings"] * width, "Pass a longer step=, or align='first'.")
    binner.add(instance[given], axis.step_of(moments[given]), feature[given], value[given])
    time, units = clock.coordinate(axis)
    return {"value": binner.value(), "time": time, "time_units": units}


def _common_step(spread: np.ndarray) -> Any:
    """The longest step that divides all of these spans."""
    if spread.dtype.kind == "m":
        return np.timedelta64(int(np.gcd.reduce(spread.astype("m8[us]").view(np.int64))) or 10**6, "us")
    scale = 1 if (spread % 1 == 0).all() else 10**6
    return int(np.gcd.reduce(np.rint(spread * scale).astype(np.int64))) / scale or 1
