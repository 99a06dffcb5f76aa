"""From a table as people have it to numbers that a network can grow over, and back to their units."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from visfa_gpu.data import read_table
from visfa_gpu.device import to_host
from visfa_gpu.errors import VisfaError, listing, unknown
from visfa_gpu.widgets.gng.columns import Column, distinct_names, find, inspect, transposed
from visfa_gpu.widgets.gng.labels import Classes, aligned

SCALES = ("auto", "standard", "none", "log")
# A table is "wide counts" with this many columns of whole numbers, too large to be ratings or genotypes.
WIDE, LEAST_TOP_COUNT = 100, 20
CELLS_AT_ONCE = 2**22
LEFT_OUT = {"identifier": "left out: it identifies rows", "other": "left out: dates"}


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


def _from_run(run: Any) -> Given:
    representation = np.asarray(run.representation())
    names = [f"dimension {number}" for number in range(representation.shape[1])]
    frame = pd.DataFrame(representation, run.instances.index, names)
    facts = run.instances.filter(["label", "prediction", "correct"])
    return Given(pd.concat([frame, facts], axis=1), run.name, usual=Choices("label", names, scale="none"))


def given(table: Any) -> Given:
    """A DataFrame, an array, a file's path, or a run."""
    if isinstance(table, str | os.PathLike):
        return Given(read_table(table), os.path.split(table)[1])
    if callable(getattr(type(table), "representation", None)):
        return _from_run(table)
    table = table.to_pandas() if hasattr(type(table), "to_pandas") else table
    if isinstance(table, pd.DataFrame | pd.Series):
        return Given(pd.DataFrame(table).copy(deep=False), str(table.attrs.get("title", "")))
    try:
        array = to_host(table.toarray() if hasattr(table, "toarray") else table)
    except ValueError as error:
        raise VisfaError("The table's rows differ in length. Give a DataFrame or a 2-D array.") from error
    if array.ndim != 2:
        raise VisfaError(
            f"The table must be a DataFrame, a 2-D array, a file's path or a run; got {type(table).__name__} "
            f"of shape {array.shape}."
        )
    return Given(pd.DataFrame(array))


class Prepared:
    """The features of a table. `matrix` is centred, so a missing cell, filled with the mean, is 0."""

    def __init__(self, source: Given, choices: Choices) -> None:
        if choices.scale not in SCALES:
            raise unknown("scale", choices.scale, SCALES)
        if not isinstance(choices.transpose, bool | np.bool_):
            raise VisfaError(f"transpose must be True or False; got {choices.transpose!r}.")
        self.choices, self.remarks = choices, []
        frame, by_name = source.frame, isinstance(choices.label, Hashable) and choices.label is not None
        if choices.transpose and frame.size:
            frame, dropped = transposed(frame, choices.label if by_name else None)
            self.remarks += [f"Text columns were dropped in the swap: {listing(dropped)}."] * bool(dropped)
        if len(frame) < 2:
            raise VisfaError(
                f"The table has {['no rows', 'only one row'][len(frame)]}. It needs two or more."
            )
        self.frame = frame
        self.column_names = distinct_names(frame.columns)
        found = inspect(frame, seek_ids=not choices.transpose)
        self.keys = [position for position, column in enumerate(found) if column.kind == "identifier"]

        self.label_column = find(frame.columns, choices.label) if by_name else None
        self.classes = None
        if self.label_column is not None:
            self.classes = Classes.of(frame.iloc[:, self.label_column])
        elif choices.label is not None:
            self.classes = Classes.of(aligned(choices.label, frame, self.keys))
        if self.classes and (unlabelled := np.count_nonzero(self.classes.codes < 0)):
            self.remarks.append(f"{unlabelled:,} of the rows have no label.")

        self.notes = [LEFT_OUT.get(column.kind, "left out: not chosen") for column in found]
        self.chosen = self._choose(found)
        self.used = np.zeros(len(found), bool)
        self._build(found)

    def _choose(self, found: list[Column]) -> np.ndarray:
        wanted = self.choices.columns
        if wanted is None:
            chosen = np.array([column.kind not in LEFT_OUT for column in found], bool)
        else:
            places = {name: position for position, name in enumerate(self.column_names)}
            chosen = np.zeros(len(found), bool)
            for name in [wanted] if isinstance(wanted, str | int) else wanted:
                chosen[places[str(name)] if str(name) in places else find(self.frame.columns, name)] = True
        if self.label_column is not None:
            chosen[self.label_column], self.notes[self.label_column] = False, "the label: only for colour"
        return chosen

    def _numbers(self, found: list[Column], positions: Sequence[int]) -> np.ndarray:
        converted = [index for index, position in enumerate(positions) if found[position].values is not None]
        block = self.frame.iloc[:, list(positions)]
        for index in converted:
            block.isetitem(index, found[positions[index]].values.array)  # type: ignore[union-attr]
        numbers = block.to_numpy(np.float64, na_value=np.nan, copy=True)
        if np.isinf(numbers).any():
            row, index = np.argwhere(np.isinf(numbers))[0]
            raise VisfaError(
                f"Column {self.column_names[positions[index]]!r} has an infinite value, in row "
                f"{self.frame.index[row]}. Make such cells empty, or leave the column out."
            )
        return numbers

    def _settle_scale(self, found: list[Column], groups: list[list[int]]) -> np.ndarray:
        """Decide on the scale. Returns the total of each row's numbers where the scale needs it."""
        self.scale, totals = self.choices.scale, np.zeros(len(self.frame))
        if self.scale == "auto" and sum(map(len, groups)) < WIDE:
            self.scale = "standard"
        if self.scale not in ("auto", "log"):
            return totals
        whole, top = True, 0.0
        for positions in groups:
            numbers = np.nan_to_num(self._numbers(found, positions), copy=False)
            if self.scale == "log" and numbers.min() < 0:
                name = self.column_names[positions[numbers.min(axis=0).argmin()]]
                raise VisfaError(
                    f"The log scale is for counts, but {name!r} has values below 0. Choose another."
                )
            whole = whole and numbers.min() >= 0 and not (numbers % 1).any()
            totals, top = totals + numbers.sum(axis=1), max(top, numbers.max())
        if self.scale == "auto":
            self.scale = "log" if whole and top >= LEAST_TOP_COUNT else "standard"
            self.remarks += ["This looks like a table of counts, so it is on the log scale."] * (
                self.scale == "log"
            )
        return np.where(totals > 0, totals, np.nan)

    def _build(self, found: list[Column]) -> None:
        chosen = np.flatnonzero(self.chosen).tolist()
        text = [p for p in chosen if isinstance(getattr(found[p].values, "dtype", None), pd.CategoricalDtype)]
        numeric = sorted(set(chosen) - set(text))
        step = max(1, CELLS_AT_ONCE // len(self.frame))
        groups = [numeric[start : start + step] for start in range(0, len(numeric), step)]
        totals = self._settle_scale(found, groups)
        # One count in a typical row is added before the log, so that chance zeros do not stand out.
        self._floor = max(1.0, 1e6 / np.nanmedian(totals)) if (totals > 0).any() else 1.0

        parts = [self._from_numbers(found, positions, totals) for positions in groups]
        logged = sum(len(names) for *_, names in parts) if self.scale == "log" else 0
        parts += [self._from_text(found[position], position) for position in text]
        self.names = distinct_names(name for *_, names in parts for name in names)
        if not self.names:
            told = [
                f"{name!r} is {note}" for name, note in zip(self.column_names[:4], self.notes, strict=False)
            ]
            raise VisfaError(
                f"No column can be used{': ' * bool(told)}{'; '.join(told)}. "
                "At least one must hold numbers or categories that vary."
            )
        self.matrix = np.empty((len(self.frame), len(self.names)), np.float32)
        np.concatenate([part[0] for part in parts], axis=1, out=self.matrix)
        self._centre, self._spread = (np.concatenate([part[index] for part in parts]) for index in (1, 2))
        self._logged = np.arange(len(self.names)) < logged

    def _from_numbers(self, found: list[Column], positions: list[int], totals: np.ndarray) -> tuple[Any, ...]:
        numbers = self._numbers(found, positions)
        missing = np.isnan(numbers).sum(axis=0)
        varies = np.fmax.reduce(numbers, axis=0) > np.fmin.reduce(numbers, axis=0)
        how = {"standard": "standardised", "none": "as it is", "log": "log counts per million"}[self.scale]
        for position, gaps, kept in zip(positions, missing.tolist(), varies.tolist(), strict=True):
            filled = f"{gaps:,} missing filled with the mean" * bool(gaps)
            useless = "left out: empty" if gaps == len(numbers) else "left out: the same in every row"
            self.notes[position] = (
                "; ".join(filter(None, [found[position].note, how, filled])) if kept else useless
            )
        self.used[positions] = varies
        numbers = numbers[:, varies]
        if self.scale == "log":
            numbers = np.log2(numbers * np.nan_to_num(1e6 / totals)[:, None] + self._floor)
        centre = np.nanmean(numbers, axis=0)
        numbers -= centre
        spread = np.sqrt(np.nanmean(numbers**2, axis=0)) if self.scale == "standard" else np.ones(len(centre))
        numbers /= spread
        names = [self.column_names[position] for position in np.array(positions)[varies]]
        return np.nan_to_num(numbers, copy=False).astype(np.float32), centre, spread, names

    def _from_text(self, column: Column, position: int) -> tuple[Any, ...]:
        """Not standardised: two rows that differ in category are then as far apart as in a typical number."""
        assert column.values is not None
        categories, codes = column.values.cat.categories, column.values.cat.codes.to_numpy()
        if len(categories) < 2:
            self.notes[position] = "left out: " + ("the same in every row" if len(categories) else "empty")
            return np.empty((len(codes), 0), np.float32), np.empty(0), np.empty(0), []
        gaps = np.count_nonzero(codes < 0)
        self.used[position] = True
        self.notes[position] = column.note + f"; {gaps:,} missing filled with the mean" * bool(gaps)
        flags = (codes[:, None] == np.arange(len(categories))).astype(np.float32)
        shares = np.bincount(codes[codes >= 0]) / (len(codes) - gaps)
        flags -= shares.astype(np.float32)
        flags[codes < 0] = 0
        return (
            flags,
            shares,
            np.ones(len(shares)),
            [f"{self.column_names[position]} = {c}" for c in categories],
        )

    def in_own_units(self, prototypes: np.ndarray, features: Any = slice(None)) -> np.ndarray:
        """Prototypes as the user's columns have them; on the log scale, as counts per million."""
        values = prototypes[:, features] * self._spread[features] + self._centre[features]
        logged = self._logged[features]
        values[:, logged] = np.maximum(2 ** values[:, logged] - self._floor, 0)
        return values
