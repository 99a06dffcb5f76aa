"""Telling instances apart by one column or several, and finding them again in another table."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from visfa_gpu.data import cells
from visfa_gpu.data.columns import Coded, look_up
from visfa_gpu.data.options import TableOptions

_APART = "\x1f"


@dataclass(frozen=True)
class Keys:
    """Each row's instance, or -1, and for each column of the key, every instance's text."""

    codes: np.ndarray
    parts: list[pa.Array]

    def __len__(self) -> int:
        return len(self.parts[0])

    def order(self) -> np.ndarray:
        """The instances by their ids, so that the order of a log's rows does not matter."""
        columns = {str(place): _numbers_if_plain(part) for place, part in enumerate(self.parts)}
        return pc.sort_indices(pa.table(columns), [(name, "ascending") for name in columns]).to_numpy()

    def ids(self, chosen: np.ndarray) -> pd.Series:
        parts = [part.take(chosen) for part in self.parts]
        return (_numbers_if_plain(parts[0]) if len(parts) == 1 else _joined(parts, "/")).to_pandas()

    def id(self, instance: int) -> str:
        return repr("/".join(part[int(instance)].as_py() for part in self.parts))

    def places_in(self, other: "Keys") -> tuple[np.ndarray, int]:
        """Each instance's position in `other`, or -1, and how many were found only under another spelling.

        A spreadsheet turns 007 into 7. The two are one instance only where neither table has both.
        """
        exact = _find(_joined(self.parts), _joined(other.parts))
        if (exact >= 0).all():
            return exact, 0
        mine, theirs = (_joined([_loosely(part) for part in keys.parts]) for keys in (self, other))
        loose = _find(mine, theirs)
        sure = ~mine.to_pandas().duplicated(keep=False).to_numpy() & (exact < 0) & (loose >= 0)
        sure[sure] = ~theirs.to_pandas().duplicated(keep=False).to_numpy()[loose[sure]]
        return np.where(sure, loose, exact), int(sure.sum())


def keys_of(columns: Mapping[str, Coded], dialect: cells.Dialect, usable: np.ndarray) -> Keys:
    """Instances are numbered as they first appear. Rows that are not `usable` have none."""
    parts = [_ids(column, dialect, name) for name, column in columns.items()]
    if len(parts) == 1 and usable.all():
        return Keys(parts[0].codes, [parts[0].texts])
    rows = np.flatnonzero(np.logical_and.reduce([usable, *(part.codes >= 0 for part in parts)]))
    found = np.zeros(len(rows), np.int64)
    for part in parts:
        found, distinct = pd.factorize(found * len(part.texts) + part.codes[rows])
    shown_by = np.empty(len(distinct), np.intp)
    shown_by[found] = rows
    codes = np.full(len(usable), -1, np.int32)
    codes[rows] = found
    return Keys(codes, [part.texts.take(part.codes[shown_by]) for part in parts])


def _ids(column: Coded, dialect: cells.Dialect, name: str) -> Coded:
    """The column with -1 where an id is missing. Letter case and leading zeros tell ids apart."""
    texts, plain = column.texts, TableOptions()
    whole, blank = cells.matches(texts, r"^\d+([.,]0+)?$"), cells.is_missing(texts, plain)
    if whole.any() and (whole | blank).all():
        texts = pc.replace_substring_regex(texts, r"^(\d+)[.,]0$", r"\1")
    else:
        blank = cells.is_missing(texts, plain, cells.NO_NAME)
    if (rounded := cells.matches(texts, r"^\d[.,]\d+E\+\d+$")).any():
        raise dialect.error(
            name,
            f"the id {cells.example(texts, rounded)} was rounded by a spreadsheet, so instances may have "
            "merged. Export the column again as text.",
        )
    coded = pc.if_else(pa.array(blank), None, texts).dictionary_encode()
    if len(coded.dictionary) == len(texts):
        return Coded(column.codes, texts)
    return Coded(look_up(coded.indices.fill_null(-1).to_numpy(), column.codes), coded.dictionary)


def _numbers_if_plain(texts: pa.Array) -> pa.Array:
    return texts.cast(pa.int64()) if cells.matches(texts, r"^(0|-?[1-9]\d{0,17})$").all() else texts


def _joined(parts: list[pa.Array], between: str = _APART) -> pa.Array:
    return pc.binary_join_element_wise(*parts, between)


def _loosely(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(pc.utf8_lower(texts), r"^0+(\d+)$", r"\1")


def _find(texts: pa.Array, among: pa.Array) -> np.ndarray:
    return pc.index_in(texts, among).fill_null(-1).to_numpy()
