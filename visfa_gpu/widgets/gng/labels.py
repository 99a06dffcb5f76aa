"""The class of each row, for colouring. It never takes part in the growth."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from visfa_gpu.data.cells import fold
from visfa_gpu.errors import VisfaError, listing
from visfa_gpu.widgets.gng.columns import MOST_CATEGORIES, as_text, distinct_names, is_plain_number

BANDS = 5


def _bands(values: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Bands of about as many rows, named by their least and greatest value. Ties make them fewer."""
    known = np.isfinite(values)
    distinct = np.unique(values[known])
    cuts = np.quantile(values[known], np.arange(1, BANDS) / BANDS, method="lower")
    # Where most rows are at the top, the others still get a band.
    starts = np.unique(np.clip(np.searchsorted(distinct, cuts, "right"), 0, len(distinct) - 1))
    bands = [np.unique(band[[0, -1]]) for band in np.split(distinct, starts) if len(band)]
    ends = np.concatenate(bands)
    digits = next(n for n in range(4, 18) if len({f"{end:.{n}g}" for end in ends}) == len(ends))
    names = [" to ".join(f"{end:.{digits}g}" for end in band) for band in bands]
    return names, np.where(known, np.searchsorted([band[-1] for band in bands], values), -1)


@dataclass(frozen=True)
class Classes:
    title: str
    names: list[str]
    codes: np.ndarray  # -1 where a row has none

    @classmethod
    def of(cls, labels: pd.Series) -> "Classes":
        """A label with many values is cut into bands if it is a number, or keeps its commonest."""
        title = "label" if labels.name is None else str(labels.name)
        if is_plain_number(labels.dtype) and labels.nunique() > MOST_CATEGORIES:
            return cls(title, *_bands(labels.to_numpy(np.float64, na_value=np.nan)))
        if not is_plain_number(labels.dtype) and not isinstance(labels.dtype, pd.CategoricalDtype):
            labels = as_text(labels)
        if labels.nunique() > MOST_CATEGORIES:
            common = labels.value_counts().index[: MOST_CATEGORIES - 1]
            labels = as_text(labels).where(labels.isin(common) | labels.isna(), "(other)")
        coded = labels.astype("category").cat.remove_unused_categories().cat
        names = [f"{name:.12g}" if isinstance(name, float) else str(name) for name in coded.categories]
        return cls(title, distinct_names(names), coded.codes.to_numpy(np.intp))

    def majority(
        self, units: np.ndarray, size: int, rows: Any = slice(None)
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's commonest class (-1 for none) and its share. `units` is the unit of each of `rows`."""
        width = len(self.names) + 1
        votes = np.bincount(units * width + self.codes[rows] + 1, minlength=size * width).reshape(size, width)
        votes[:, 0] = 0
        return votes.argmax(axis=1) - 1, votes.max(axis=1) / np.maximum(votes.sum(axis=1), 1)


def aligned(labels: Any, table: pd.DataFrame, keys: list[int]) -> pd.Series:
    """A Series by the table's index, or by a column of ids; anything else by position."""
    if not isinstance(labels, pd.Series):
        if np.shape(labels) != (len(table),):
            raise VisfaError(
                f"label has shape {np.shape(labels)}, but the table has {len(table):,} rows. "
                "Give one label a row, a Series, or a column's name."
            )
        return pd.Series(labels, table.index)
    candidates = [table.index, *(pd.Index(table.iloc[:, key]) for key in keys)]
    if labels.index.name is not None and table.index.name is None and labels.index.is_unique:
        # A named index holds ids, which row numbers can match by chance.
        same = [place for place, name in enumerate(table.columns) if fold(name) == fold(labels.index.name)]
        if same:
            candidates = [pd.Index(table.iloc[:, same[0]])]
        elif table.index.dtype.kind == "i":  # The first wins a tie.
            candidates = [*candidates[1:], table.index]
    if labels.index.equals(candidates[0]):
        return labels.set_axis(table.index)
    if not labels.index.is_unique:
        raise VisfaError("The label's index has repeats, so it cannot be matched to the rows. Drop them.")
    best = max(candidates, key=lambda index: index.isin(labels.index).sum())
    if not best.isin(labels.index).any():
        raise VisfaError(
            f"The label's index ({listing(labels.index[:3])}) has nothing in common with the table's "
            f"({listing(best[:3])}). If the table's columns are the samples, pass transpose=True."
        )
    return labels.reindex(best).set_axis(table.index)
