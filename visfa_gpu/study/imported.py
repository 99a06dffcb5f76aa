"""A run made of attributions from any tool."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.blocks import Block, Source, map_blocks, read_rows
from visfa_gpu.data.tensor import DIMS
from visfa_gpu.errors import VisfaError
from visfa_gpu.study.aligning import aligned
from visfa_gpu.study.attributions import AttributionSink
from visfa_gpu.study.cohort import Cohort
from visfa_gpu.study.runs import new_run
from visfa_gpu.summary.weights import in_use


def _rows(array: Any, cohort: Cohort) -> Any:
    """Something to read blocks from, in the study's order. What is lazy stays so."""
    if isinstance(array, pd.DataFrame):
        array = xr.DataArray(
            array.to_numpy(), {"instance": array.index.values, "time": array.columns.values}, DIMS[:2]
        )
    if isinstance(array, xr.DataArray):
        if set(array.dims) != set(DIMS[: max(2, array.ndim)]):
            raise VisfaError(
                f"The attributions must have the dimensions {DIMS[:2]} or {DIMS}; they have {array.dims}. "
                "Rename them, and select one class if there is one for each."
            )
        array = (
            aligned(array, cohort.data, "The array of attributions").transpose(*DIMS[: array.ndim]).variable
        )
    elif hasattr(array, "detach"):  # torch
        array = array.detach().cpu().float().numpy()
    elif np.ma.isMaskedArray(array):
        array = np.ma.filled(array.astype(np.float32), np.nan)
    elif isinstance(array, list | tuple):
        try:
            array = np.asarray(array, np.float32)
        except (TypeError, ValueError, RuntimeError) as error:
            raise VisfaError(f"The attributions must be one array of numbers: {error}") from error
    if getattr(getattr(array, "dtype", None), "kind", "O") not in "biuf":
        raise VisfaError(
            "The attributions must be a NumPy, torch, xarray or Dask array of numbers; "
            f"got {type(array).__name__} {getattr(array, 'dtype', '')}".strip()
            + "."
        )
    if tuple(array.shape) not in (cohort.shape, cohort.shape[:2]):
        raise VisfaError(
            f"The attributions have the shape {tuple(array.shape)}, but the study needs {cohort.shape} "
            f"(instance, time, feature) or {cohort.shape[:2]}. Select one class if there is one for each."
        )
    return array


def _write(sink: AttributionSink, value: Any, coords: xr.Dataset, block: Block) -> bool:
    """Returns whether any attribution is other than 0."""
    with np.errstate(over="ignore"):
        attribution = np.array(block["attribution"], np.float32)
    attribution[~in_use(block["length"], attribution.shape[1])] = 0
    if not np.isfinite(attribution).all():
        gap = np.isnan(read_rows(value, block.start, block.stop))
        attribution[np.isnan(attribution) & (gap if attribution.ndim == 3 else gap.all(2))] = 0
        if (wrong := ~np.isfinite(attribution)).any():
            row, step = np.unravel_index(wrong.argmax(), wrong.shape)[:2]
            raise VisfaError(
                f"The attributions are NaN or infinite for instance "
                f"{coords['instance'].values[block.start + row]} at time {coords['time'].values[step]}. "
                "NaN is allowed only where nothing was measured."
            )
    sink.write(block.start, attribution, block["length"])
    return bool(attribution.any())


def add_attributions(cohort: Cohort, array: Any, name: str | None) -> str:
    """Returns the new run's name."""
    rows = _rows(array, cohort)
    method = "contribution" if len(rows.shape) == 3 else "attention"
    source = Source({"attribution": rows, "length": cohort.length}, cohort.root.rows_per_block)
    with new_run(cohort.root, name, "attributions") as writer:
        sink = AttributionSink.create(writer, method, tuple(rows.shape), cohort.memory)
        write = partial(_write, sink, cohort.value, xr.Dataset(coords=cohort.data.coords))
        if not sum(map_blocks(write, source, label="Storing attributions", concurrent=True)):
            raise VisfaError("The attributions are all 0, so they point to nothing. Check the tool's output.")
        writer.record["default_method"] = method
    return writer.name
