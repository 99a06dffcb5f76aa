"""Matching a user's labelled array to a study by its coordinates."""

import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.errors import VisfaError, listing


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
