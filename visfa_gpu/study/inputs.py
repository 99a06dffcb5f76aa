"""Which part of a tensor a model takes: its features, its window of time, and its static attributes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.blocks import Block, Derived, Source
from visfa_gpu.data import attribute_names
from visfa_gpu.errors import VisfaError, listing, unknown
from visfa_gpu.study.cohort import Cohort
from visfa_gpu.study.settings import as_steps

MOST_LEVELS = 32


def names_among(kind: str, argument: str, names: Any, known: Sequence[str]) -> list[str]:
    """One name or several, each known and none repeated."""
    listed = (
        [str(name) for name in names]
        if isinstance(names, Iterable) and not isinstance(names, str)
        else [names]
    )
    for name in listed:
        if name not in known:
            raise unknown(kind, name, known)
        if listed.count(name) > 1:
            raise VisfaError(f"{argument} names {name!r} twice.")
    return listed


def _levels(name: str, column: np.ndarray, numbers_only: bool) -> list[str] | None:
    """A text attribute's commonest values; None for numbers."""
    if column.dtype.kind in "biuf":
        return None
    if column.dtype.kind in "mM" or numbers_only:
        raise VisfaError(
            f"The static attribute {name!r} holds {'times' if column.dtype.kind in 'mM' else 'text'}. "
            "Add it to the data as the numbers that the model should take."
        )
    return list(pd.Series(column).value_counts().index[:MOST_LEVELS])


def _cut(steps: slice, columns: np.ndarray, block: Block) -> np.ndarray:
    return block["value"][:, steps].take(columns, axis=2)


@dataclass(frozen=True)
class Inputs:
    features: list[str]
    # Positions in the study's time: the first, and one past the last.
    start: int
    stop: int
    # For each attribute, its categories, or None for a number.
    static: dict[str, list[str] | None]

    @classmethod
    def choose(
        cls, cohort: Cohort, features: Any, time: Any, static: Any, numbers_only: bool = False
    ) -> "Inputs":
        data, known = cohort.data, list(cohort.features)
        chosen = known if features is None else names_among("feature", "features", features, known)
        if not chosen:
            raise VisfaError("features is empty: name at least one, or leave it out for all.")
        steps = as_steps(time, data.indexes["time"])
        attributes = names_among("attribute", "static", static, attribute_names(data))
        levels = {name: _levels(name, data[name].values, numbers_only) for name in attributes}
        return cls(chosen, int(steps.start), int(steps.stop), levels)

    @property
    def cells(self) -> int:
        return (self.stop - self.start) * len(self.features)

    def columns(self, features: pd.Index) -> np.ndarray:
        return features.get_indexer(pd.Index(self.features))

    def static_values(self, data: xr.Dataset) -> np.ndarray:
        """(instance, attribute) float32. A category is its position, or -1 if the model does not know it."""
        if missing := [name for name in self.static if name not in attribute_names(data)]:
            raise VisfaError(
                f"The model takes the static attributes {listing(missing)}, which the data lacks."
            )
        values = np.empty((data.sizes["instance"], len(self.static)), np.float32)
        for index, (name, levels) in enumerate(self.static.items()):
            column = data[name].values
            if (levels is None) != (column.dtype.kind in "biuf") and not pd.isna(column).all():
                raise VisfaError(
                    f"The attribute {name!r} must hold {'text' if levels else 'numbers'}, as in the study."
                )
            values[:, index] = (
                column
                if levels is None
                else pd.Index(levels).get_indexer(pd.Index(column, dtype=object).fillna(""))
            )
        return values

    def source(self, cohort: Cohort) -> Source:
        """What the model takes of each instance of the study, with `label`."""
        count, steps, width = cohort.shape
        source, columns = cohort.source, self.columns(cohort.features)
        if self.stop - self.start < steps or not np.array_equal(columns, np.arange(width)):
            cut = partial(_cut, slice(self.start, self.stop), columns)
            value = Derived(cut, source.only("value"), (count, self.stop - self.start, len(columns)))
            # An instance that ends before the window has one step, of padding, where nothing is measured.
            source = source.plus(value=value, length=np.clip(cohort.length - self.start, 1, value.shape[1]))
        return source.plus(static=self.static_values(cohort.data))
