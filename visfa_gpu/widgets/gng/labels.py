"""The class of each row, for colouring. It never takes part in the growth."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from visfa_gpu.errors import VisfaError, listing
from visfa_gpu.widgets.gng.columns import MOST_CATEGORIES, as_text, is_plain_number

BANDS = 5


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
            bands = pd.qcut(labels.where(np.isfinite(labels)), BANDS, duplicates="drop").cat
            names = [f"{band.left:.4g} to {band.right:.4g}" for band in bands.categories]
            return cls(title, names, bands.codes.to_numpy(np.intp))
        if not is_plain_number(labels.dtype) and not isinstance(labels.dtype, pd.CategoricalDtype):
            labels = as_text(labels)
        if labels.nunique() > MOST_CATEGORIES:
            common = labels.value_counts().index[: MOST_CATEGORIES - 1]
            labels = as_text(labels).where(labels.isin(common) | labels.isna(), "(other)")
        coded = labels.astype("category").cat.remove_unused_categories().cat
        names = [f"{name:.12g}" if isinstance(name, float) else str(name) for name in coded.categories]
        return cls(title, names, coded.codes.to_numpy(np.intp))

    def majority(
        self, units: np.ndarray, size: int, rows: Any = slice(None)
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's commonest class (-1 for none) and its share. `units` is the unit of each of `rows`."""
        width = len(self.names) + 1
        votes = np.bincount(units * width + self.codes[rows] + 1, minlength=size * width).reshape(size, width)
        votes[:, 0] = 0
        return votes.argmax(axis=1) - 1, votes.max(axis=1) / np.maximum(votes.sum(axis=1), 1)


def aligned(labels: Any, table: pd.DataFrame, keys: list[int]) -> pd.Series:
    """A Series by the table's index, or else by one of its `keys` columns; anything else by position."""
    if not isinstance(labels, pd.Series):
        if np.shape(labels) != (len(table),):
            raise VisfaError(
                f"label has shape {np.shape(labels)}, but the table has {len(table):,} rows. "
                "Give one label a row, a Series, or a column's name."
            )
        return pd.Series(labels, table.index)
    if labels.index.equals(table.index):
        return labels
    if not labels.index.is_unique:
        raise VisfaError("The label's index has repeats, so it cannot be matched to the rows. Drop them.")
    candidates = [table.index, *(pd.Index(table.iloc[:, key]) for key in keys)]
    best = max(candidates, key=lambda index: index.isin(labels.index).sum())
    if not best.isin(labels.index).any():
        raise VisfaError(
            f"The label's index ({listing(labels.index[:3])}) has nothing in common with the table's "
            f"({listing(table.index[:3])}). If the table's columns are the samples, pass transpose=True."
        )
    return labels.reindex(best).set_axis(table.index)
