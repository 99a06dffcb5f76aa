"""Matching a user's labelled array to a study by its coordinates."""

import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.errors import VisfaError, listing


def labelled(column: pd.Series, ids: pd.Index, what: str) -> xr.DataArray | pd.Series:
    """A Series whose index holds instance ids is matched by them; any other goes by position."""
    if not column.index.isin(ids).all():
        return column
    if (
        isinstance(column.index, pd.RangeIndex)
        and column.index.equals(pd.RangeIndex(len(ids)))
        and not column.index.equals(ids)
    ):
        raise VisfaError(
            f"The index of {what} could be row numbers or instance ids, which are in another order. "
            f"Pass {what}.to_numpy() for rows, or {what}.loc[study.data['instance'].values] for ids."
        )
    return xr.DataArray(column.to_numpy(), {"instance": column.index.values}, "instance")


def aligned(array: xr.DataArray, data: xr.Dataset, what: str) -> xr.DataArray:
    """`array` in the study's order. A dimension without coordinates can only go by position."""
    for dim in array.dims:
        wanted = data.indexes[dim]
        if dim not in array.coords:
            if array.sizes[dim] != len(wanted):
                raise VisfaError(
                    f"{what} has {array.sizes[dim]:,} along {dim}, but the study has {len(wanted):,}."
                )
            continue
        given = pd.Index(array[dim].values)
        if not given.is_unique:
            raise VisfaError(f"In {what}, the {dim} {listing(given[given.duplicated()].unique())} repeats.")
        order = given.get_indexer(wanted)
        if (order < 0).any():
            raise VisfaError(
                f"{what} does not fit the study: it lacks the {dim} {listing(wanted[order < 0], 4)}, and has "
                f"{listing(given, 4)}. Give it the study's {dim} coordinate."
            )
        if len(given) > len(wanted):
            raise VisfaError(
                f"{what} does not fit the study, which has no {dim} "
                f"{listing(given[~given.isin(wanted)], 4)}. Select the study's from it."
            )
        if not np.array_equal(order, np.arange(len(order))):
            array = array.isel({dim: order})
    return array
