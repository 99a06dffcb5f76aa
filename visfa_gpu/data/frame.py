"""A whole table as a DataFrame of numbers, dates and text."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from visfa_gpu.data import cells
from visfa_gpu.data.columns import Coded, Role, load
from visfa_gpu.data.dates import LOOKS_LIKE_DATE, parse_times
from visfa_gpu.data.options import TableOptions, as_list
from visfa_gpu.data.sources import open_table
from visfa_gpu.data.table import Table
from visfa_gpu.errors import VisfaError

TOTAL = r"(?i)^((grand |sub ?)?totals?|sum|summe|gesamt):?$"
_BLANK = "^[-–—]*$"
# Among words these are answers, not gaps.
_NO_WORD = (*cells.NO_NAME, "na", "n.a.", "#na", "nat", "#div/0!", "#num!", "#name?")


def read_table(source: Any, *, text: str | Sequence[str] = (), **options: Any) -> pd.DataFrame:
    """Read a table as people save it: CSV or other text (gzipped or not), a workbook, or Parquet.

    Columns become numbers, dates or text, with NaN where a cell is missing. Spellings of one word that
    differ in case or spacing become one. Without a header the names are "column 1", "column 2" and so on.
    Empty rows and a closing row of totals are left out. What is ambiguous raises a `VisfaError`.

    Parameters
    ----------
    text : columns to read as categories even where they hold numbers
    delimiter, header, skip, sheet, encoding : the layout, where the file does not show it
    decimal, dayfirst, date_format : how numbers and dates are written
    missing : further cells that mean "not known", such as -999
    replace : numbers for cells of text, such as `{"<0.1": 0.05}`
    """
    table = open_table(source, TableOptions.of(options))
    worded = {table.column(name, "text") for name in as_list(text)}
    roles = _roles(table, worded)
    columns = load(table, roles)
    rows = rows_of_data(columns, table.dialect)
    if not len(rows):
        raise VisfaError(f"{table} has no rows of data.")
    found = {}
    for name, column in columns.items():
        if isinstance(column, Coded):
            column = column.at(rows)
            values = words(column, table.dialect) if name in worded else typed(column, table.dialect, name)
            found[name] = values.array.take(column.codes)
        else:
            found[name] = _whole_if_possible(column[rows])
    unnamed = [name for place, name in enumerate(found, 1) if name == f"column {place}"]
    for name in unnamed:
        if pd.isna(found[name]).all():
            del found[name]
    return pd.DataFrame(found)


def _roles(table: Table, worded: set[str]) -> dict[str, Role]:
    """Ids can hide among the first and last columns, where leading zeros and long digits must survive."""
    careful = {*table.columns[:50], *table.columns[-10:], *worded}
    return {name: "text" if name in careful else "numbers" for name in table.columns}


def rows_of_data(columns: dict[str, Any], dialect: cells.Dialect) -> np.ndarray:
    """All rows but empty ones or dashes, repeats of the header, and a closing row of totals."""
    coded = {name: column for name, column in columns.items() if isinstance(column, Coded)}
    blank = np.ones(len(next(iter(columns.values()))), bool)
    for column in columns.values():
        if blank.any():
            blank &= (
                cells.matches(column.texts, _BLANK)[column.codes]
                if isinstance(column, Coded)
                else np.isnan(column)
            )
    # Where files were joined end to end, the header comes again.
    again = [column.codes == column.texts.index(name).as_py() for name, column in list(coded.items())[:3]]
    rows = np.flatnonzero(~blank & ~np.logical_and.reduce(again))
    return rows[:-1] if len(rows) > 2 and _ends_in_totals(list(coded.values()), rows, dialect) else rows


def _ends_in_totals(columns: list[Coded], rows: np.ndarray, dialect: cells.Dialect) -> bool:
    """Whether the last row starts with a word such as "Total", which is not just one more category."""
    last = pa.array([column.texts[int(column.codes[rows[-1]])].as_py() for column in columns], pa.string())
    filled = ~cells.matches(last, _BLANK)
    if not filled[:3].any() or not cells.matches(last, TOTAL)[first := int(filled.argmax())]:
        return False
    names = columns[first].codes[rows]
    if (names == names[-1]).sum() > 1:
        return False
    if not filled.all() or len(np.unique(names)) == len(names):
        return True
    for column in columns[1:]:
        with suppress(VisfaError):
            values = cells.numbers(column.texts, dialect, "")[0][column.codes[rows]]
            if np.isclose(np.nansum(values[:-1]), values[-1], rtol=0.01):
                return True
    return False


def _whole_if_possible(values: np.ndarray) -> np.ndarray:
    whole = (np.abs(values) <= 2**53).all() and (values == np.floor(values)).all()
    return values.astype(np.int64) if whole else values


def words(column: Coded, dialect: cells.Dialect, gaps: tuple[str, ...] = _NO_WORD) -> pd.Series:
    """For each distinct text, the most usual spelling of it, or NaN if it means "missing"."""
    texts = column.texts.to_pandas()
    if not texts.isin(["+", "++", "+++"]).any():  # Beside a plus, a dash is a test's result.
        gaps = (*gaps, "-", "--", "–", "—")
    if len(texts) <= 100_000:
        folded = texts.map(lambda text: cells.fold(text).removesuffix("."))
        if not folded.is_unique:
            uses = np.bincount(column.codes, minlength=len(texts))
            ranked = pd.DataFrame({"uses": -uses, "text": texts, "folded": folded}).sort_values(
                ["uses", "text"]
            )
            texts = folded.map(ranked.groupby("folded")["text"].first())
    return texts.astype("str").mask(cells.is_missing(column.texts, dialect.options, gaps))


def typed(column: Coded, dialect: cells.Dialect, name: str, mixed: bool = False) -> pd.Series:
    """For each distinct text, a number, a truth value, a date or a word, as suits the whole column.

    Words among numbers are an error, unless `mixed`.
    """
    texts = column.texts
    given = ~cells.is_missing(texts, dialect.options)
    if not given.any():
        return pd.Series(np.full(len(texts), np.nan))
    if cells.matches(texts, r"^\d+$")[given].all():
        if cells.matches(texts, r"^0\d|^\d{19}").any() or (
            cells.matches(texts, r"^\d{16}").any() and not given.all()
        ):
            return words(column, dialect, cells.NO_VALUE)
        if given.all() and not dialect.options.replace:
            return texts.cast(pa.int64()).to_pandas()
    if cells.matches(texts, "(?i)^(true|false)$")[given].all():
        truth = pd.Series(cells.matches(texts, "(?i)^true$"))
        return truth if given.all() else truth.astype("boolean").where(given)
    if cells.matches(texts, LOOKS_LIKE_DATE)[given].all():
        times = parse_times(texts, dialect, name)
        return pd.Series(times.local(times.zone))
    values, worded = cells.numbers(texts, dialect, name)
    if not worded.any():
        return pd.Series(_whole_if_possible(values))
    if mixed:
        return words(column, dialect)
    uses = np.bincount(column.codes, minlength=len(texts))
    numeric = uses[~np.isnan(values)].sum()
    if numeric >= uses[worded].sum() or (
        numeric and cells.matches(texts, r"^[<>≤≥~]=? ?[\d.,]+$")[worded].all()
    ):
        raise dialect.error(name, cells.not_a_number(texts, worded, f"text=[{name!r}]"))
    return words(column, dialect)
