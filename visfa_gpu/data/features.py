"""The features of a log, and what each row adds to which of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from visfa_gpu.data import cells
from visfa_gpu.data.account import Account
from visfa_gpu.data.binning import KINDS
from visfa_gpu.data.columns import Coded, look_up
from visfa_gpu.data.dates import LOOKS_LIKE_DATE
from visfa_gpu.data.frame import words
from visfa_gpu.data.limits import MOST_CATEGORIES, MOST_FEATURES
from visfa_gpu.data.naming import Choice, in_order, regroup, spelled, unmatched
from visfa_gpu.errors import VisfaError, listing, unknown

Kind = str | Mapping[str, str] | None
OTHERS = "*"
_ROWS_TO_COMPARE, _LEAST_TO_COMPARE = 20_000, 30
_LARGEST = float(np.finfo(np.float32).max)
_BOUND = r"^[<>≤≥~]=? ?[+-]?[\d.,]*\d$"
_UNIT = r"[mkµμun]?[glm]|mcg|dl|cm|[mµμu]?mol|meq|iu|u|units?|mmhg|bpm|lbs?|°[cf]?|m?s|sec|min|h|hrs?|[%$€£¥]"
# As accountants write them: (3) and 3-.
_NEGATIVE = r"^\([$€£¥]?[\d.,]*\d\)$|^[\d.,]*\d-$"
_AMOUNT = rf"(?i)^([<>≤≥~]=? ?)?[+-]?[$€£¥]?[\d.,]*\d ?({_UNIT})?(/[a-zµμ]+\d?)*$|{_NEGATIVE}"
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
        if absent := unmatched(spellings.dropna().unique(), choice, "features"):
            self._account.notes.append(f"features= mentions names that no row has: {listing(absent, 3)}.")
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
        used = self._account.rows.used
        rows = np.flatnonzero(used)
        rows = rows[:: 1 + len(rows) // _ROWS_TO_COMPARE]
        for name, stream in zip(columns, self.streams, strict=False):
            # A sample is enough to clear most columns.
            if _one_each(stream, rows, instance, len(label)) is None:
                continue
            if (own := _one_each(stream, np.flatnonzero(used), instance, len(label))) is None:
                continue
            seen = np.bincount(instance[used], minlength=len(label)) > 0
            if any(_gives_away(own[who], label[who]) for who in (seen, ~np.isnan(own))):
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
            if not asked and (not worded[texts].any() or self._numbers(each, name, column, rows, value)):
                feature[rows] = self._feature(each, self._kind_of(each))
                continue
            feature[rows] = self._categories(each, name, column.at(rows), asked)
            value[rows] = np.where(feature[rows] < 0, np.nan, 1)
        return Stream(feature, np.arange(len(self.names), dtype=np.int32), value)

    def _numbers(self, source: str, name: str, column: Coded, rows: np.ndarray, value: np.ndarray) -> bool:
        """Whether one feature's rows are numbers by themselves, as when all are in %. If so, set `value`."""
        own = column.at(rows)
        numbers, worded = cells.numbers(own.texts, self._dialect, name)
        if not worded.any():
            value[rows] = numbers[own.codes]
            return True
        if (alone := np.isnan(numbers).all()) and not _like_numbers(own.texts.filter(worded)):
            return False
        what = "neither a plain number nor a word" if alone else "text among numbers"
        problem = cells.not_a_number(own.texts, worded, f"text=[{source!r}]", what)
        raise self._dialect.error(name, problem if source == name else f"for {source!r}, {problem}")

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


def _like_numbers(texts: pa.Array) -> bool:
    """Whether texts are amounts, as "<0.1" and "5 mg" are, but not "0-10%" or "4 Spontaneously"."""
    amounts = cells.matches(texts, _AMOUNT) & ~cells.matches(texts, LOOKS_LIKE_DATE)
    if amounts.all() or (amounts & ~cells.matches(texts, _BOUND)).mean() > 0.5:
        return True
    # Any word is a unit if it follows each of several numbers.
    endings = pc.replace_substring_regex(texts, r"^-?[\d.,]*\d (\D+?)s?$", r"\1")
    return len(texts) > len(endings.unique()) == 1 and all(cells.matches(texts, r"^-?[\d.,]*\d "))


def _one_each(stream: Stream, rows: np.ndarray, instance: np.ndarray, size: int) -> np.ndarray | None:
    """Each instance's one value in these rows, gaps aside, or None if an instance has two."""
    rows = rows[~np.isnan(stream.value[rows])]
    value = stream.value[rows] + stream.codes[rows].astype(float)  # Each category has its own code.
    own = np.full(size, np.nan)
    own[instance[rows]] = value
    return own if (own[instance[rows]] == value).all() else None


def _gives_away(value: np.ndarray, label: np.ndarray) -> bool:
    if len(value) < _LEAST_TO_COMPARE or len(np.unique(label)) < 2:
        return False
    codes, distinct = pd.factorize(value, use_na_sentinel=False)
    pairs = pd.unique(label.astype(int) * len(distinct) + codes)
    return len(pairs) == len(distinct) <= len(value) / 5
