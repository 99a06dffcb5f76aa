"""The features of a log, and what each row adds to which of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from visfa_gpu.data import cells
from visfa_gpu.data.account import Account
from visfa_gpu.data.binning import KINDS
from visfa_gpu.data.columns import Coded, look_up
from visfa_gpu.data.dates import LOOKS_LIKE_DATE
from visfa_gpu.data.frame import words
from visfa_gpu.data.limits import MOST_CATEGORIES, MOST_FEATURES
from visfa_gpu.data.naming import Choice, in_order, regroup, spelled
from visfa_gpu.errors import VisfaError, listing, unknown

Kind = str | Mapping[str, str] | None
OTHERS = "*"
_ROWS_TO_COMPARE, _LEAST_TO_COMPARE = 20_000, 30
_LARGEST = float(np.finfo(np.float32).max)
_CHOOSE = (
    "kind='counts' adds up repeats within a step and leaves 0 in a step without rows; "
    "kind='readings' averages them and leaves a gap."
)


@dataclass(frozen=True)
class Stream:
    """For each row, a position in `feature` and a value, which is NaN where the row adds nothing."""

    codes: np.ndarray
    feature: np.ndarray
    value: np.ndarray


def check_kind(kind: Kind, has_values: bool) -> Kind:
    if kind is None and has_values:
        raise VisfaError(f"Say what the values are. {_CHOOSE} A mapping sets it by feature.")
    for given in kind.values() if isinstance(kind, Mapping) else [kind or "counts"]:
        if given not in KINDS:
            raise unknown("kind", given, KINDS)
        if given == "readings" and not has_values:
            raise VisfaError("kind='readings' needs value=, the column that holds the readings.")
    return kind or "counts"


class Features:
    """Collects features from columns of values. One that holds text becomes a feature for each category."""

    def __init__(self, kind: Kind, text: Sequence[str], dialect: cells.Dialect, account: Account) -> None:
        given = kind if isinstance(kind, Mapping) else {OTHERS: kind}
        self._kind = {spelled(name): kind for name, kind in given.items()}
        self._text, self._dialect, self._account = set(map(spelled, text)), dialect, account
        self.sources: list[str] = []
        self.names: list[str] = []
        self.kinds: list[str] = []
        # Runs of categories whose counts become shares of the step's readings.
        self.shares: list[slice] = []
        self.streams: list[Stream] = []

    def add_long(self, name: str, column: Coded, choice: Choice, value: str | None, values: Any) -> None:
        """`column` names each row's feature, and `values` holds its value or, to count rows, is None."""
        rows = self._account.rows
        if len(column.texts) > MOST_FEATURES and choice is None:
            raise self._dialect.error(
                name,
                f"it names {len(column.texts):,} features; the limit is {MOST_FEATURES:,}. "
                "Choose or merge them with features=.",
            )
        spellings = words(column, self._dialect.without_codes(), cells.NO_NAME)
        if (merged := spellings.notna() & (spellings != column.texts.to_pandas())).any():
            self._account.notes.append(
                f"names that differ only in case or spacing are one feature: {listing(spellings[merged], 3)}."
            )
        present = np.ones(len(spellings), bool)
        if rows.counts:
            present = np.bincount(column.codes[rows.used], minlength=len(spellings)) > 0
        seen = in_order(spellings[present].dropna().unique())
        places, chosen = regroup(seen, choice, "features", strict=False)
        source = np.append(places, -1)[pd.Index(seen, dtype="str").get_indexer(spellings)]
        if (source < 0).any():
            rows.drop(look_up(spellings.isna().to_numpy(), column.codes), "no feature")
            rows.drop(look_up(source < 0, column.codes), "a feature that was not chosen")
        self._add([str(name) for name in chosen], column.codes, source, value or name, values)

    def add_wide(self, feature: str, name: str, values: Any) -> None:
        codes = np.broadcast_to(np.int8(0), len(self._account.rows.used))
        self._add([feature], codes, np.zeros(1, np.int32), name, values)

    def check_names(self, columns: Sequence[str]) -> None:
        """Refuse a name in `kind` or `text` that is neither a feature nor one of `columns`."""
        known = {OTHERS, *map(spelled, self.sources)}
        for argument, names in (("kind", self._kind), ("text", self._text - set(map(spelled, columns)))):
            for name in set(names) - known:
                raise VisfaError(f"{argument}=: {unknown('feature', name, self.sources)}")

    def check_for_labels(self, columns: Sequence[str], instance: np.ndarray, label: np.ndarray) -> None:
        """Refuse a column that is the label under another name. For wide tables read without a list."""
        rows = np.flatnonzero(self._account.rows.used)
        rows = rows[:: 1 + len(rows) // _ROWS_TO_COMPARE]
        who = instance[rows]
        if (instances := len(np.unique(who))) < _LEAST_TO_COMPARE or len(np.unique(label[who])) < 2:
            return
        for name, stream in zip(columns, self.streams, strict=False):
            value = stream.value[rows] + stream.codes[rows].astype(float)  # Each category has its own code.
            codes, distinct = pd.factorize(value, use_na_sentinel=False)
            if (
                len(distinct) <= instances / 5
                and len(pd.unique(who * len(distinct) + codes)) == instances
                and len(pd.unique(label[who].astype(int) * len(distinct) + codes)) == len(distinct)
            ):
                raise self._dialect.error(
                    name,
                    "it never changes within an instance, and gives the label away. Name it in attributes=, "
                    "or list the features in value=.",
                )

    def _add(self, sources: list[str], codes: np.ndarray, source: np.ndarray, name: str, values: Any) -> None:
        """`source[codes]` is each row's position in `sources`."""
        self.sources += sources
        if isinstance(values, Coded):
            stream = self._from_text(sources, look_up(source, codes), name, values)
        else:
            places = np.array([*(self._feature(each, self._kind_of(each)) for each in sources), -1])
            ones = np.broadcast_to(np.float32(1), len(codes))
            stream = Stream(codes, places[source].astype(np.int32), ones if values is None else values)
        value, used = stream.value, self._account.rows.used
        if values is not None and (huge := ((value > _LARGEST) | (value < -_LARGEST)) & used).any():
            raise self._dialect.error(
                name,
                f"the value in data row {huge.argmax() + 1:,} is infinite, or too large for float32. "
                "Mend it, or name it as missing, such as missing=['inf'].",
            )
        self.streams.append(stream)

    def _feature(self, name: str, kind: str) -> int:
        self.names.append(name)
        self.kinds.append(kind)
        return len(self.names) - 1

    def _kind_of(self, source: str) -> str:
        if (kind := self._kind.get(spelled(source), self._kind.get(OTHERS))) is None:
            raise VisfaError(
                f"kind= has no entry for {source!r}. Add one, or {OTHERS!r} for all others. {_CHOOSE}"
            )
        return kind

    def _from_text(self, sources: list[str], source: np.ndarray, name: str, column: Coded) -> Stream:
        if spelled(name) in self._text:
            numbers, worded = np.full(len(column.texts), np.nan), np.ones(len(column.texts), bool)
        else:
            numbers, worded = cells.numbers(column.texts, self._dialect, name)
        value, feature = look_up(numbers, column.codes), np.zeros(len(source), np.int32)
        source = np.where(self._account.rows.used, source, -1).astype(np.min_scalar_type(-1 - len(sources)))
        order = np.argsort(source, kind="stable")
        bounds = np.searchsorted(source.take(order), np.arange(len(sources) + 1))
        for place, each in enumerate(sources):
            rows = order[bounds[place] : bounds[place + 1]]
            texts, asked = column.codes[rows], bool({spelled(each), spelled(name)} & self._text)
            if not asked and not worded[texts].any():
                feature[rows] = self._feature(each, self._kind_of(each))
                continue
            if not asked and not np.isnan(value[rows]).all():
                among = np.bincount(texts, minlength=len(worded)) > 0
                problem = cells.not_a_number(column.texts, worded & among, f"text=[{each!r}]")
                raise self._dialect.error(name, problem if each == name else f"for {each!r}, {problem}")
            feature[rows] = self._categories(each, name, column.at(rows), asked)
            value[rows] = np.where(feature[rows] < 0, np.nan, 1)
        return Stream(feature, np.arange(len(self.names), dtype=np.int32), value)

    def _categories(self, source: str, name: str, column: Coded, asked: bool) -> np.ndarray:
        """Add a feature for each category, and return each row's, or -1."""
        spellings = words(column, self._dialect)
        if (count := spellings.nunique()) > MOST_CATEGORIES:
            raise self._dialect.error(
                name,
                f"{source!r} has {count:,} different texts, such as {listing(spellings.dropna()[:3])}; the "
                f"limit is {MOST_CATEGORIES:,} categories. Leave it out with features=.",
            )
        if not asked and cells.matches(column.texts, LOOKS_LIKE_DATE)[spellings.notna()].all():
            raise self._dialect.error(
                name,
                f"{source!r} holds dates, such as {listing(spellings.dropna()[:1])}. Leave it out with "
                "features=, or name it in attributes= or outcome_time=.",
            )
        categories, first, kind = (
            in_order(spellings.dropna().unique()),
            len(self.names),
            self._kind_of(source),
        )
        for category in categories:
            self._feature(f"{source}={category}", "counts" if kind == "readings" else kind)
        if kind == "readings":
            self.shares.append(slice(first, len(self.names)))
        found = pd.Index(categories, dtype="str").get_indexer(spellings)
        return np.where(found < 0, -1, first + found)[column.codes]
