"""What each column of a table is: numbers, categories, an identifier, or of no use."""

import re
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from visfa_gpu.data import cells
from visfa_gpu.data.dates import LOOKS_LIKE_DATE, parse_times
from visfa_gpu.errors import VisfaError, listing, unknown

# Text counts as numbers when this share of its filled cells are numbers.
MOSTLY = 0.9
MOST_CATEGORIES = 20
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|index|entrez.*|unnamed: 0|)|.*[a-z]I[dD]")
_KEY_NAME = re.compile(
    r"(?i)(.*[\W_])?(no\.?|nr|number|code|key|serial|patient|subject|case|mrn|seqn)"
    r"|(?!.*(paid|lipid|acid|fluid|roid)$).*(id|#)"
)
_GENE_NAME = re.compile(r"(?i)(gene|probe(set)?|feature|transcript|protein|otu)(s|id)?")
# Keys are sought among this many columns, from the left.
KEY_COLUMNS = 50
# Where a gene lies, as featureCounts writes it beside the samples.
_LOCUS = ("chr", "start", "end", "strand", "length")


@dataclass(frozen=True)
class Column:
    """`kind` is "number", "category", "identifier" or "other". Only the first two are used unasked."""

    kind: str
    note: str = ""
    # What to use when the column is chosen: numbers or a Categorical. None for a plain numeric column.
    values: pd.Series | None = None


def find(names: pd.Index, wanted: Hashable) -> int:
    """The position of a column, given by its name, in any letter case, or by its position."""
    for spelled in (lambda name: name, str, cells.fold):
        matches = [spelled(name) == spelled(wanted) for name in names]
        if sum(matches) > 1:
            raise VisfaError(f"Several columns are named {str(wanted)!r}. Rename all but one.")
        if any(matches):
            return matches.index(True)
    if type(wanted) is int and not types.is_numeric_dtype(names) and -len(names) <= wanted < len(names):
        return wanted % len(names)
    raise unknown("column", wanted, names)


def distinct_names(names: Iterable[object]) -> list[str]:
    """Names as text; a repeat gets a number."""
    taken: dict[str, None] = {}
    repeats: dict[str, int] = {}
    for text in map(str, names):
        name = text
        while name in taken:
            repeats[text] = repeats.get(text, 1) + 1
            name = f"{text} ({repeats[text]})"
        taken[name] = None
    return list(taken)


def is_plain_number(dtype: object) -> bool:
    return types.is_numeric_dtype(dtype) and not types.is_complex_dtype(dtype)


def as_text(column: pd.Series) -> pd.Series:
    """Without spaces around it, and missing where it is blank."""
    text = column.astype("str").str.strip()
    return text.mask(text == "")


def _coded(column: pd.Series) -> tuple[np.ndarray, pa.Array]:
    """Each row's position among the column's distinct texts, and those texts, cleaned."""
    codes, distinct = pd.factorize(column.astype("str").fillna(""))
    return codes, cells.clean(pa.array(distinct.tolist(), pa.string()))


def _parsed(column: pd.Series, dialect: cells.Dialect) -> tuple[pd.Series, pd.Series] | None:
    """Text as numbers, if nearly all of it is, and the stray cells that are neither numbers nor gaps."""
    codes, texts = _coded(column)
    if cells.matches(texts, r"^0\d+$").any():  # Codes, such as postcodes
        return None
    values, worded = (found[codes] for found in cells.numbers(texts, dialect, str(column.name)))
    numbers = np.count_nonzero(~np.isnan(values))
    if not numbers or numbers < MOSTLY * (numbers + worded.sum()):
        return None
    return pd.Series(values, column.index, name=column.name), column[worded]


def as_numbers(column: pd.Series, dialect: cells.Dialect) -> pd.Series | None:
    """The column as numbers, if nearly all of it is."""
    if is_plain_number(column.dtype):
        return column
    found = _parsed(column, dialect)
    return None if found is None else found[0]


def named_as_id(name: Hashable) -> bool:
    return isinstance(name, str) and bool(_ID_NAME.fullmatch(name.strip()))


def _is_key(table: pd.DataFrame, position: int) -> bool:
    """Whether a column of whole numbers counts the rows, or differs in each and looks like a key."""
    column = table.iloc[:, position]
    if table.shape[1] < 2 or len(column) < 10 or not column.is_unique or column.hasnans:
        return False
    if (column.diff().iloc[1:] == 1).all() or _KEY_NAME.fullmatch(str(column.name).strip()):
        return True
    # With no name to go by, the first column is a key if most others are measurements.
    unnamed = position == 0 and column.name in (0, "column 1")
    if not unnamed or len(column) < 30 or column.min() <= 0:
        return False
    return sum(map(types.is_integer_dtype, table.dtypes.iloc[1:])) <= (table.shape[1] - 1) / 2


def _categories(column: pd.Series) -> Column:
    text = as_text(column)
    counts = text.value_counts()
    kept = counts.index[:MOST_CATEGORIES]
    values = text.where(text.isin(kept) | text.isna(), "(other)").astype("category")
    note = f"text, as {len(values.cat.categories)} yes-or-no features"
    note += f" ({len(counts) - len(kept):,} rare values share one)" if len(kept) < len(counts) else ""
    names_rows = len(counts) == counts.sum() > 3 or len(counts) > max(MOST_CATEGORIES, counts.sum() / 2)
    return Column("identifier" if names_rows else "category", note, values)


def _text(column: pd.Series, dialect: cells.Dialect) -> Column:
    """Categories, unless it holds dates: `pandas.read_csv` leaves those as text."""
    found = _categories(column)
    codes, texts = _coded(column)
    dated = cells.matches(texts, LOOKS_LIKE_DATE)
    if not dated.any() or not (dated | cells.is_missing(texts, dialect.options)).all():
        return found
    # Dates that differ in each row identify the rows, and so stay beside the predictions.
    kind = "identifier" if found.kind == "identifier" else "other"
    with suppress(VisfaError):  # Such as 03/04/2024, which is left out whichever day it is.
        found = _inspect(pd.Series(parse_times(texts, dialect, "").values[codes], column.index), dialect)
    return Column(kind, found.note, found.values)


def _inspect(column: pd.Series, dialect: cells.Dialect) -> Column:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if types.is_datetime64_any_dtype(column.dtype):
        return Column(
            "other", "dates, as days since the first", (column - column.min()) / pd.Timedelta(days=1)
        )
    if types.is_timedelta64_dtype(column.dtype):
        return Column("number", "durations, as seconds", column.dt.total_seconds())
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _categories(column)
    if (found := _parsed(column, dialect)) is None:
        return _text(column, dialect)
    numbers, strays = found
    unread = f", with {listing(strays.astype('str').str[:20].unique(), 2)} as missing" if len(strays) else ""
    return Column("number", f"text read as numbers{unread}", numbers)


def inspect(table: pd.DataFrame, dialect: cells.Dialect, seek_ids: bool) -> list[Column]:
    """What each column is. Plain numeric ones are not read, so a wide table costs little."""
    found, plain = [], Column("number")
    for position, (name, dtype) in enumerate(table.dtypes.items()):
        column = plain if is_plain_number(dtype) else _inspect(table.iloc[:, position], dialect)
        if seek_ids and position < KEY_COLUMNS and types.is_integer_dtype(dtype) and _is_key(table, position):
            column = Column("identifier")
        elif seek_ids and named_as_id(name):
            # A gene can be called ID1, and a measurement "id": only whole numbers and text identify.
            values = table.iloc[:, position] if column.values is None else column.values
            if column.kind == "category" or np.all(values.dropna().astype("str").str.fullmatch(r"\d+(\.0)?")):
                column = Column("identifier", column.note, column.values)
        found.append(column)
    return found


def _names_rows(table: pd.DataFrame, dialect: cells.Dialect) -> bool:
    """Whether the first column holds names. Those of genes can be numbers, which must not become a sample."""
    first = table.iloc[:, 0]
    if named_as_id(first.name) or (numbers := as_numbers(first, dialect)) is None:
        return True
    # In a file with no header at all, the first column is a sample like the others.
    unnamed = first.name == "column 1" and "column 2" not in table.columns
    named = _GENE_NAME.fullmatch(str(first.name).strip())
    return bool(unnamed or named) and bool((numbers.dropna() % 1 == 0).all())


def transposed(
    table: pd.DataFrame, dialect: cells.Dialect, label: Hashable | None
) -> tuple[pd.DataFrame, list[str]]:
    """Rows become columns, named by the first column if that holds names. Also, the columns dropped."""
    first = table.iloc[:, 0]
    if isinstance(table.index, pd.RangeIndex) and _names_rows(table, dialect):
        table = table.iloc[:, 1:].set_axis(first.fillna("").to_numpy())
    labels = None
    if label is not None:
        row = find(table.index, label)
        labels, table = table.iloc[row], table.iloc[np.arange(len(table)) != row]
    dropped = []
    if not all(map(is_plain_number, table.dtypes)):
        locus = _LOCUS if set(_LOCUS) <= set(map(cells.fold, table.columns)) else ()
        numbers = [
            None if cells.fold(name) in locus else as_numbers(column, dialect)
            for name, column in table.items()
        ]
        usable = np.array([column is not None for column in numbers])
        dropped = list(map(str, table.columns[~usable]))
        labels = None if labels is None else labels[usable]
        table = pd.concat([table.iloc[:, :0], *(column for column in numbers if column is not None)], axis=1)
    turned = pd.DataFrame(table.to_numpy(np.float64, na_value=np.nan).T, table.columns, table.index)
    if labels is not None:
        turned.insert(turned.shape[1], labels.name, labels.to_numpy(), allow_duplicates=True)
    return turned, dropped
