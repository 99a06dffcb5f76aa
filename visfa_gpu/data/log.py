"""Loading an event log: finding the columns that the user names, in it and in the table of labels."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from visfa_gpu.data import cells
from visfa_gpu.data.account import Account, Ledger
from visfa_gpu.data.columns import Coded, Role, as_times, load, look_up
from visfa_gpu.data.dates import Times, with_clock, without_format
from visfa_gpu.data.frame import TOTAL, rows_of_data
from visfa_gpu.data.keys import Keys, keys_of
from visfa_gpu.data.many_files import matching_files, open_files
from visfa_gpu.data.naming import Choice, regroup
from visfa_gpu.data.options import TableOptions
from visfa_gpu.data.roster import Sheet
from visfa_gpu.data.sources import open_table
from visfa_gpu.data.table import Table
from visfa_gpu.errors import VisfaError

_NOT_DATA = "a repeated header, or totals"
# What this reader, pandas and R call a first column without a name.
UNNAMED = ("column 1", "unnamed: 0", "...1")


def is_leftover(name: str, column: Any) -> bool:
    """Whether a column has neither name nor values, as after a separator at the end of every line."""
    if not re.fullmatch(r"column \d+|Unnamed: \d+|\.\.\.\d+", name):
        return False
    return bool((cells.matches(column.texts, "^$") if isinstance(column, Coded) else np.isnan(column)).all())


@dataclass(frozen=True)
class Names:
    """Columns as the user names them. `facts` have one value for each instance, by argument."""

    instance: list[str]
    time: list[str]
    feature: str | None
    value: list[str]
    label: str
    facts: list[tuple[str, str]]
    text: list[str]
    labels_instance: list[str]


class Log:
    """Columns are found when the log is opened, so that a wrong name is refused before any reading."""

    def __init__(self, source: Any, labels: Any, names: Names, options: TableOptions) -> None:
        self.names, self.notes = names, list[str]()
        needed = [*names.time, *([names.feature, *names.value] if names.feature else [])]
        if (files := matching_files(source, labels)) is None:
            self.table = open_table(source, options, [*names.instance, *needed, *names.value])
        else:
            title = f"{files[0]} and the other files" if isinstance(source, list | tuple) else str(source)
            self.table = open_files(files, title, options, needed, names.instance)
        self.key = [self.table.column(name, "instance") for name in names.instance]
        self.time, *self._clock = (self.table.column(name, "time") for name in names.time)
        self.feature = names.feature and self.table.column(names.feature, "feature")

        self.second: Table | None = None
        if labels is not None:
            # The layout is the log's own; how cells are written holds for both.
            shared = replace(options, delimiter=None, header=None, skip=None, sheet=None)
            self.second = open_table(labels, shared, [*names.labels_instance, names.label])
            self.second_key = [self.second.column(name, "labels_instance") for name in names.labels_instance]
            self.second.column(names.label, "label")
        self._own_facts, self._second_facts = list[str](), list[str]()
        for argument, name in [("label", names.label), *names.facts]:
            if self.second is not None and (name in self.second or name not in self.table):
                self._second_facts.append(self.second.column(name, argument))
            else:
                self._own_facts.append(self.table.column(name, argument))

    def value_columns(self, choice: Choice) -> dict[str, str]:
        """Each column of values, with its name as a feature. A wide table's are all with no other use."""
        names, table = self.names, self.table
        found = {table.column(name, "value"): str(name) for name in names.value}
        if names.feature and len(found) > 1:
            raise VisfaError("With feature=, value= is one column. For a wide table, omit feature=.")
        if not names.feature:
            if not found:
                facts = [name for _, name in names.facts if name in table]
                taken = {*self.key, self.time, *self._clock, *(table.column(name) for name in facts)}
                taken |= {table.column(names.label)} if names.label in table else set()
                found = {name: name for name in table.columns if name not in taken}
                if choice is None and cells.fold(first := table.columns[0]) in UNNAMED and first in found:
                    del found[first]
                    self.notes.append("the first column has no name, so it is taken for row numbers.")
            places, chosen = regroup(list(found.values()), choice, "features")
            if len(chosen) < (places >= 0).sum():
                raise VisfaError(
                    "features= cannot merge the columns of a wide table. Give each its own name."
                )
            ordered = sorted(zip(places, found, strict=True))
            found = {name: str(chosen[place]) for place, name in ordered if place >= 0}
        label = [table.column(names.label)] if self.second is None else []
        uses = Counter([*self.key, self.time, *self._clock, *filter(None, [self.feature]), *found, *label])
        for name in (self.time, *self._clock, *found):
            uses[name] += name in self._own_facts and name not in label
        if (twice := uses.most_common(1)[0])[1] > 1:
            raise table.dialect.error(
                twice[0], "it is named for two uses. Give each argument its own column."
            )
        return found

    def load(self, values: list[str]) -> tuple[dict[str, Any], Times, Account]:
        names, worded = self.names, set(map(cells.fold, self.names.text))
        roles: dict[str, Role] = dict.fromkeys([*self.key, *filter(None, [self.feature])], "text")
        roles |= dict.fromkeys(self._own_facts, "text")
        roles |= dict.fromkeys([self.time, *self._clock], "times")
        for name in values:
            roles[name] = "text" if cells.fold(name) in worded or (names.feature and worded) else "numbers"
        columns = load(self.table, roles, np.float32)
        account = Account(Ledger(len(columns[self.key[0]])), notes=self.notes)
        if not len(account.rows.used):
            raise VisfaError(f"{self.table} has no rows of data.")
        times = self._times(columns.pop(self.time), self.time, self.table.dialect, account)
        for name in self._clock:
            clock = self._times(columns.pop(name), name, without_format(self.table.dialect), account)
            times = with_clock(times, clock, self.table.dialect, self.time, name)
        for key in (columns[name] for name in self.key):
            if (total := cells.matches(key.texts, TOTAL)).any():
                account.rows.drop(look_up(total, key.codes) & pd.isna(times.values), _NOT_DATA)
        if account.rows.counts:
            for name in self._own_facts:
                columns[name] = columns[name].only(account.rows.used)
        return columns, times, account

    @staticmethod
    def _times(column: Coded | Times, name: str, dialect: cells.Dialect, account: Account) -> Times:
        if isinstance(column, Coded):
            other = pc.equal(column.texts, name).to_numpy(False) | cells.matches(column.texts, TOTAL)
            account.rows.drop(look_up(other, column.codes), _NOT_DATA)
            column = Coded(column.codes, pc.if_else(pa.array(other), "", column.texts))
        return as_times(column, dialect, name)

    def sheets(
        self, columns: dict[str, Any], times: np.ndarray, account: Account
    ) -> tuple[Keys, list[Sheet]]:
        """The instances, and the tables that tell of them. The log's is last."""
        rows = account.rows
        keys = keys_of({name: columns[name] for name in self.key}, self.table.dialect, rows.used)
        rows.drop(keys.codes < 0, "no instance")
        if self.second is None:
            return keys, [Sheet(self.table, columns, keys.codes, times)]
        own = load(self.second, dict.fromkeys([*self.second_key, *self._second_facts], "text"))
        data = rows_of_data(own, self.second.dialect)
        own = {name: column.at(data) for name, column in own.items()}
        cohort = keys_of({name: own[name] for name in self.second_key}, self.second.dialect, data >= 0)
        if nameless := int((cohort.codes < 0).sum()):
            account.left_out["no id"] = nameless
        places, respelled = keys.places_in(cohort)
        if not len(cohort):
            raise VisfaError(f"{self.second} has no rows with an id.")
        if len(keys) and (places < 0).all():
            raise VisfaError(
                f"{self.table} and {self.second} share no instance: the first has ids such as {keys.id(0)}, "
                f"the second {cohort.id(0)}. Check instance= and labels_instance=."
            )
        if respelled:
            self.notes.append(
                f"{respelled:,} ids match the labels only without leading zeros or letter case."
            )
        instance = look_up(np.append(places, np.int32(-1)), keys.codes)
        rows.drop(instance < 0, "an instance that is not in the table of labels")
        return cohort, [Sheet(self.second, own, cohort.codes), Sheet(self.table, columns, instance, times)]
