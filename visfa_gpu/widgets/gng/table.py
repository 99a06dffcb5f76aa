"""From a table as people have it to numbers that a network can grow over, and back to their units."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from visfa_gpu.data.options import as_list
from visfa_gpu.errors import VisfaError, listing, unknown
from visfa_gpu.widgets.gng.columns import Column, distinct_names, find, inspect, transposed
from visfa_gpu.widgets.gng.given import Choices, Given
from visfa_gpu.widgets.gng.labels import Classes, aligned

SCALES = ("auto", "standard", "none", "log")
# A table holds counts if it has this many numeric columns, and this share of them are whole and not negative,
WIDE, COUNT_SHARE = 100, 0.9
# unless they are all small, as ratings and genotypes are.
LEAST_TOP_COUNT, LEAST_COLUMNS_WITH_TOP = 20, 10
LARGEST_UNSCALED = 1e30
CELLS_AT_ONCE = 2**22
LEFT_OUT = {"identifier": "left out: it identifies rows", "other": "left out: dates"}


class Features(NamedTuple):
    """Some columns of the matrix, and what it takes to turn them back into the user's units."""

    names: list[str]
    values: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    logged: np.ndarray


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
            frame, dropped = transposed(frame, source.dialect, choices.label if by_name else None)
            self.remarks += [f"Dropped in the swap, as not samples: {listing(dropped)}."] * bool(dropped)
        if len(frame) < 2:
            raise VisfaError(
                f"The table has {['no rows', 'only one row'][len(frame)]}. It needs two or more."
            )
        self.frame = frame
        self.column_names = distinct_names(frame.columns)
        found = inspect(frame, source.dialect, seek_ids=not choices.transpose)
        self.keys = [position for position, column in enumerate(found) if column.kind == "identifier"]

        self.label_column = None
        if by_name:  # The swap puts it last.
            self.label_column = (
                frame.shape[1] - 1 if choices.transpose else find(frame.columns, choices.label)
            )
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
        self._blank = np.ones(len(frame), bool)
        self._build(found)

    def _choose(self, found: list[Column]) -> np.ndarray:
        wanted = self.choices.columns
        if wanted is None:
            chosen = np.array([column.kind not in LEFT_OUT for column in found], bool)
        else:
            places = {name: position for position, name in enumerate(self.column_names)}
            chosen = np.zeros(len(found), bool)
            for name in as_list(wanted):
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

    def _find_counts(self, found: list[Column], groups: list[list[int]]) -> None:
        """Decide on the scale, and on the log scale which columns are counts."""
        self.scale, self._counts = self.choices.scale, np.zeros(len(found), bool)
        numeric, top = sum(map(len, groups)), 0.0
        if self.scale == "log" or (self.scale == "auto" and numeric >= WIDE):
            for positions in groups:
                numbers = np.nan_to_num(self._numbers(found, positions), copy=False)
                counts = numbers.min(axis=0) >= 0
                if self.scale == "log" and not counts.all():
                    name = self.column_names[positions[counts.argmin()]]
                    raise VisfaError(
                        f"The log scale is for counts, but {name!r} has values below 0. "
                        "Choose another scale, or leave the column out."
                    )
                whole = (numbers == np.floor(numbers)).all(axis=0)
                self._counts[positions] = counts & (whole | (self.scale == "log"))
                # One column of ages beside genotypes does not make them counts.
                top += np.count_nonzero(numbers.max(axis=0) >= LEAST_TOP_COUNT)
        if self.scale == "auto":
            are_counts = self._counts.sum() >= COUNT_SHARE * numeric and top >= LEAST_COLUMNS_WITH_TOP
            self.scale, self._counts = ("log" if are_counts else "standard"), self._counts & are_counts
            self.remarks += ["This looks like a table of counts, so it is on the log scale."] * bool(
                are_counts
            )

    def _per_million(self, found: list[Column], groups: list[list[int]]) -> np.ndarray:
        """The factor that turns each row's counts into counts per million."""
        totals = np.zeros(len(self.frame))
        for positions in groups if self.scale == "log" else ():
            totals += np.nansum(self._numbers(found, positions)[:, self._counts[positions]], axis=1)
        # One count in a typical row is added before the log, so that chance zeros do not stand out.
        self._floor = max(1.0, 1e6 / np.median(totals[totals > 0])) if totals.any() else 1.0
        return 1e6 / np.where(totals > 0, totals, np.inf)

    def _build(self, found: list[Column]) -> None:
        chosen = np.flatnonzero(self.chosen).tolist()
        text = [p for p in chosen if isinstance(getattr(found[p].values, "dtype", None), pd.CategoricalDtype)]
        numeric = sorted(set(chosen) - set(text))
        step = max(1, CELLS_AT_ONCE // len(self.frame))
        groups = [numeric[start : start + step] for start in range(0, len(numeric), step)]
        self._find_counts(found, groups)
        factors = self._per_million(found, groups)

        parts = [self._from_numbers(found, positions, factors) for positions in groups]
        parts += filter(None, (self._from_text(found[position], position) for position in text))
        self.names = distinct_names(name for part in parts for name in part.names)
        if not self.names:
            told = [
                f"{name!r} is {note}" for name, note in zip(self.column_names[:4], self.notes, strict=False)
            ]
            raise VisfaError(
                f"No column can be used{': ' * bool(told)}{'; '.join(told)}. "
                "At least one must hold numbers or categories that vary."
            )
        if blank := np.count_nonzero(self._blank):
            self.remarks.append(f"{blank:,} of the rows have no value at all, and count as average rows.")
        _, values, *ways_back = zip(*parts, strict=True)
        self.matrix = np.empty((len(self.frame), len(self.names)), np.float32)
        np.concatenate(values, axis=1, out=self.matrix)
        self._centre, self._spread, self._logged = map(np.concatenate, ways_back)

    def _from_numbers(self, found: list[Column], positions: list[int], factors: np.ndarray) -> Features:
        numbers = self._numbers(found, positions)
        missing = np.isnan(numbers).sum(axis=0)
        varies = np.fmax.reduce(numbers, axis=0) > np.fmin.reduce(numbers, axis=0)
        usual = "as it is" if self.scale == "none" else "standardised"
        for position, gaps, kept in zip(positions, missing.tolist(), varies.tolist(), strict=True):
            done = (
                found[position].note,
                "log counts per million" if self._counts[position] else usual,
                _filled(gaps),
            )
            useless = "left out: empty" if gaps == len(numbers) else "left out: the same in every row"
            self.notes[position] = "; ".join(filter(None, done)) if kept else useless
        self.used[positions] = varies
        names = [self.column_names[position] for position in np.array(positions)[varies]]
        numbers, logged = numbers[:, varies], self._counts[positions][varies]
        self._blank &= np.isnan(numbers).all(axis=1)
        numbers[:, logged] = np.log2(numbers[:, logged] * factors[:, None] + self._floor)
        # In units of each column's size, so that no sum overflows.
        size = np.fmax.reduce(np.abs(numbers), axis=0)
        size[size == 0] = 1
        numbers /= size
        centre = np.nanmean(numbers, axis=0)
        numbers -= centre
        as_it_is = logged | (self.scale == "none")
        if (beyond := as_it_is & (size > LARGEST_UNSCALED)).any():
            raise VisfaError(
                f"Column {names[beyond.argmax()]!r} is too large to use unscaled. Take the standard scale."
            )
        spread = np.where(as_it_is, 1, np.sqrt(np.nanmean(numbers**2, axis=0)) * size)
        numbers *= size / spread
        return Features(
            names, np.nan_to_num(numbers, copy=False).astype(np.float32), centre * size, spread, logged
        )

    def _from_text(self, column: Column, position: int) -> Features | None:
        """Not standardised: two rows that differ in category are then as far apart as in a typical number."""
        assert column.values is not None
        categories, codes = column.values.cat.categories, column.values.cat.codes.to_numpy()
        if len(categories) < 2:
            self.notes[position] = "left out: " + ("the same in every row" if len(categories) else "empty")
            return None
        gaps = int(np.count_nonzero(codes < 0))
        self.used[position] = True
        self.notes[position] = "; ".join(filter(None, [column.note, _filled(gaps)]))
        flags = (codes[:, None] == np.arange(len(categories))).astype(np.float32)
        shares = np.bincount(codes[codes >= 0]) / (len(codes) - gaps)
        flags -= shares.astype(np.float32)
        flags[codes < 0] = 0
        self._blank &= codes < 0
        names = [f"{self.column_names[position]} = {category}" for category in categories]
        return Features(names, flags, shares, np.ones(len(names)), np.zeros(len(names), bool))

    def in_own_units(self, prototypes: np.ndarray, features: Any = slice(None)) -> np.ndarray:
        """Prototypes as the user's columns have them; on the log scale, as counts per million."""
        centre, logged = self._centre[features], self._logged[features]
        values = prototypes[:, features] * self._spread[features] + centre
        values[:, logged] = np.maximum(2 ** values[:, logged] - self._floor, 0)
        # A zero comes back from float32 as nearly zero.
        values[np.abs(values) < 1e-6 * np.abs(centre) * np.where(logged, self._floor, 1)] = 0
        return values


def _filled(gaps: int) -> str:
    return f"{gaps:,} missing filled with the mean" if gaps else ""
