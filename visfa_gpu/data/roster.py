"""The instances of a log, and what is known of each: its label, its attributes, the time of its outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from visfa_gpu.data import cells
from visfa_gpu.data.account import Ledger
from visfa_gpu.data.clock import Clock
from visfa_gpu.data.columns import PIECE_ROWS, Coded, as_times, look_up
from visfa_gpu.data.frame import typed, words
from visfa_gpu.data.keys import Keys
from visfa_gpu.data.limits import MOST_CLASSES
from visfa_gpu.data.naming import Choice, in_order, regroup, spelled
from visfa_gpu.data.table import Table
from visfa_gpu.errors import VisfaError, listing


@dataclass(frozen=True)
class Sheet:
    """Loaded columns of a table, each row's instance or -1, and what puts the rows in order."""

    table: Table
    columns: Mapping[str, Any]
    instance: np.ndarray
    time: np.ndarray | None = None


class Roster:
    """A column is looked for in each sheet in turn. `conflict` chooses among an instance's values."""

    def __init__(self, keys: Keys, sheets: Sequence[Sheet], conflict: str | None) -> None:
        if conflict not in (None, "first", "last"):
            raise VisfaError(f"conflict must be 'first' or 'last'; got {conflict!r}.")
        self.keys, self._sheets, self._conflict = keys, sheets, conflict
        self.ledger = Ledger(len(keys))

    def labels(self, name: str, classes: Choice) -> pd.Categorical:
        """Each instance's class. Those without one are left out."""
        sheet, name, column = self._column(name)
        values = typed(column, sheet.table.dialect.without_codes(), name, mixed=True)
        if values.dtype.kind == "f" and (values.dropna() % 1 == 0).all():
            values = values.astype("Int64")
        seen = values.dropna()
        if sheet.instance.min(initial=0) < 0:
            seen = values[np.bincount(column.codes[sheet.instance >= 0], minlength=len(values)) > 0].dropna()
        if values.dtype.kind == "M" or (seen.nunique() > MOST_CLASSES and classes is None):
            raise sheet.table.dialect.error(
                name,
                f"it has {seen.nunique():,} different values, such as {listing(seen, 3)}, which are not "
                f"classes; the limit is {MOST_CLASSES}. Name another label=, or merge them with classes=.",
            )
        own = {spelled(label): place for place, label in enumerate(sheet.table.categorical.get(name, ()))}
        labels = in_order(seen.unique().tolist())
        labels.sort(key=lambda label: own.get(spelled(label), 0))
        places, chosen = regroup(labels, classes, "classes")
        # Merged before they are compared, so that two labels of one class do not conflict.
        unwanted = len(chosen)
        places = np.append(np.where(places < 0, unwanted, places), -1)
        by_text = places[pd.Index(labels, dtype=object).get_indexer(values.astype(object))]
        found = self._one_each(sheet, name, by_text)
        self.ledger.drop(found < 0, "no label")
        self.ledger.drop(found == unwanted, "a class that was not chosen")
        if len({isinstance(label, str) for label in chosen}) > 1:
            chosen = [str(label) for label in chosen]
        return pd.Categorical.from_codes(np.where(found == unwanted, -1, found), chosen)

    def attribute(self, name: str, as_text: bool = False) -> pd.Series:
        sheet, name, column = self._column(name)
        dialect = sheet.table.dialect
        by_text, values = pd.factorize(words(column, dialect) if as_text else typed(column, dialect, name))
        return pd.Series(values).reindex(self._one_each(sheet, name, by_text)).reset_index(drop=True)

    def times(self, name: str, clock: Clock) -> np.ndarray:
        """Each instance's time as `clock` counts, or NaN."""
        sheet, name, column = self._column(name)
        dialect = sheet.table.dialect
        times = as_times(Coded(np.arange(len(column.texts)), column.texts), dialect, name)
        by_text, values = pd.factorize(clock.read(clock.decoded(times), dialect, name))
        return np.append(values, np.nan)[self._one_each(sheet, name, by_text)]

    def dialect(self, name: str) -> cells.Dialect:
        return self._column(name)[0].table.dialect

    def _column(self, name: str) -> tuple[Sheet, str, Coded]:
        sheet = next(sheet for sheet in self._sheets if name in sheet.table)
        return sheet, (name := sheet.table.column(name)), sheet.columns[name]

    def _one_each(self, sheet: Sheet, name: str, by_text: np.ndarray) -> np.ndarray:
        """Each instance's one value, or -1, given the value of each of the column's texts."""
        column = sheet.columns[name]
        value = look_up(by_text.astype(np.min_scalar_type(-1 - by_text.max(initial=0))), column.codes)
        rows: Any = slice(None)
        if self._conflict or min(value.min(initial=0), sheet.instance.min(initial=0)) < 0:
            rows = np.flatnonzero((value >= 0) & (sheet.instance >= 0))
        if self._conflict:
            if sheet.time is not None:
                rows = rows[np.argsort(np.nan_to_num(sheet.time[rows], nan=-np.inf), kind="stable")]
            rows = rows[~pd.Index(sheet.instance[rows]).duplicated(self._conflict)]
        instance, value, found = sheet.instance[rows], value[rows], np.full(len(self.keys), -1, value.dtype)
        # In pieces, or NumPy would copy all the positions at 8 bytes each.
        for first in range(0, len(value), PIECE_ROWS):
            found[instance[first : first + PIECE_ROWS].astype(np.intp)] = value[first : first + PIECE_ROWS]
        if (differs := look_up(found, instance) != value).any():
            who = instance[differs.argmax()]
            texts = column.texts.take(pd.unique(column.codes[rows][instance == who])).to_pylist()
            raise sheet.table.dialect.error(
                name,
                f"instance {self.keys.id(who)} has more than one value: {listing(texts, 3)}. If these are "
                "different instances, add a column to instance=; if not, pass conflict='first' or 'last'.",
            )
        return found.astype(np.int32)
