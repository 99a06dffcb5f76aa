"""What the explorer is given: a DataFrame, an array, a file or a run, and how to read it."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd

from visfa_gpu.data import read_table
from visfa_gpu.data.cells import Dialect, fold
from visfa_gpu.data.options import TableOptions, as_list
from visfa_gpu.data.sources import open_table
from visfa_gpu.device import to_host
from visfa_gpu.errors import VisfaError

FILE_OPTIONS = ("text", *(option.name for option in fields(TableOptions)))


@dataclass(frozen=True)
class Choices:
    """The arguments of `VisualGNG` that say how to read the table."""

    label: Any = None
    columns: Sequence[Hashable] | None = None
    transpose: bool = False
    scale: str = "auto"


@dataclass(frozen=True)
class Given:
    """A table as it was given, and the choices that suit it when the user makes none."""

    frame: pd.DataFrame
    title: str = ""
    usual: Choices = field(default_factory=Choices)
    # How text that holds numbers is read
    dialect: Dialect = field(default_factory=lambda: Dialect("The table", TableOptions(), decimal="."))


def _from_run(run: Any) -> Given:
    representation = np.asarray(run.representation())
    names = [f"dimension {number}" for number in range(representation.shape[1])]
    frame = pd.DataFrame(representation, run.instances.index, names)
    facts = run.instances.filter(["label", "prediction", "correct"])
    return Given(pd.concat([frame, facts], axis=1), run.name, usual=Choices("label", names, scale="none"))


def as_categories(frame: pd.DataFrame, text: Sequence[str]) -> pd.DataFrame:
    """Mark the columns named in `text=`, which would otherwise be read as numbers after all."""
    worded = set(map(fold, text))
    return frame.astype({name: "category" for name in frame if worded and fold(name) in worded})


def _from_file(path: Any, options: dict[str, Any], label_is_a_row: bool) -> Given:
    title, text = os.path.split(path)[1], as_list(options.pop("text", None))
    if label_is_a_row:  # Its words stand among every column's numbers.
        options.setdefault("skip", 0)  # Or the row of labels is taken for the header, under a title.
        table = open_table(path, TableOptions.of(options))
        return Given(read_table(path, text=table.columns, **options), title, dialect=table.dialect)
    return Given(as_categories(read_table(path, text=text, **options), text), title)


def given(table: Any, options: Mapping[str, Any] | None = None, label_is_a_row: bool = False) -> Given:
    """A DataFrame, an array, a run, or a file's path with `options` for `read_table`."""
    if isinstance(table, str | os.PathLike):
        return _from_file(table, dict(options or {}), label_is_a_row)
    if options:
        raise VisfaError(f"{next(iter(options))}= says how to read a file, but the table is no path.")
    if callable(getattr(type(table), "representation", None)):
        return _from_run(table)
    for way in ("compute", "to_pandas", "toarray"):  # Dask; cuDF, Arrow, Polars and xarray; sparse matrices
        table = getattr(table, way)() if hasattr(type(table), way) else table
    if not isinstance(table, pd.DataFrame | pd.Series):
        table = _from_array(table)
    frame = pd.DataFrame(table)
    return Given(frame.infer_objects(), str(table.attrs.get("title", "")))


def _from_array(table: Any) -> pd.DataFrame:
    try:
        array = table.astype(object).filled(np.nan) if np.ma.is_masked(table) else to_host(table)
    except ValueError as error:
        raise VisfaError("The table's rows differ in length. Give a DataFrame or a 2-D array.") from error
    if array.ndim != 2 and not array.dtype.names:
        raise VisfaError(
            f"The table must be a DataFrame, a 2-D array, a file's path or a run; got {type(table).__name__} "
            f"of shape {array.shape}."
        )
    return pd.DataFrame(array)
