"""A run's probabilities for other data, matched to the study by feature names and times."""

import logging
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.blocks import Block, Source, block_rows, map_blocks
from visfa_gpu.data.tensor import DIMS, check_finite
from visfa_gpu.errors import VisfaError, listing
from visfa_gpu.models.attribution import Panel
from visfa_gpu.models.classifier import as_batch, to_array
from visfa_gpu.study.cohort import Cohort
from visfa_gpu.study.explaining import running
from visfa_gpu.study.inputs import Inputs
from visfa_gpu.summary.weights import in_use

log = logging.getLogger("visfa_gpu")


def _as_dataset(data: Any) -> xr.Dataset:
    """Labels are not needed, so a single new instance will do."""
    if isinstance(data, xr.DataArray):
        data = data.to_dataset(name="value")
    if not isinstance(data, xr.Dataset) or "value" not in data:
        raise VisfaError(
            "predict takes a tensor, or a DataArray (instance, time, feature) with feature names; "
            f"got {type(data).__name__}. See from_arrays."
        )
    if "instance" not in data.dims:
        data = data.reset_coords([name for name in data.coords if name != "instance" and not data[name].dims])
        data = data.expand_dims("instance")
    if (
        set(data["value"].dims) != set(DIMS)
        or data["value"].dtype.kind not in "biuf"
        or not data["value"].size
    ):
        raise VisfaError(
            f"'value' must be numbers with the dimensions {DIMS}; it has {dict(data['value'].sizes)}."
        )
    return data


def _columns(data: xr.Dataset, cohort: Cohort, inputs: Inputs) -> np.ndarray:
    names = pd.Index(data["feature"].values.astype(str))
    if not names.is_unique:
        raise VisfaError(f"The data has the feature {listing(names[names.duplicated()])} twice.")
    columns = inputs.columns(names)
    if (columns < 0).any():
        raise VisfaError(
            f"The data lacks the features {listing(np.array(inputs.features)[columns < 0])}. Features are "
            "matched by name; add any that were not measured as NaN."
        )
    if "units" in data.coords and "units" in cohort.data.coords:
        ours = cohort.data["units"].values[inputs.columns(cohort.features)]
        for name, given, trained in zip(inputs.features, data["units"].values[columns], ours, strict=True):
            if given and trained and given != trained:
                raise VisfaError(
                    f"Feature {name!r} is in {given}, but the model takes {trained}. Convert it."
                )
    return columns


def _same(given: np.ndarray, trained: np.ndarray) -> bool:
    """As far as both go."""
    given, trained = given[: len(trained)], trained[: len(given)]
    if given.dtype.kind in "iuf" and trained.dtype.kind in "iuf":
        return np.allclose(given, trained, rtol=1e-6, atol=0)
    return given.dtype.kind == trained.dtype.kind and np.array_equal(given, trained)


def _first_step(given: np.ndarray, trained: np.ndarray, start: int) -> int:
    """Where in the `given` times the model's window begins."""
    unlabelled = np.array_equal(given, np.arange(len(given))) and len(given) == len(trained)
    if _same(given, trained) or unlabelled:
        return start
    for first in range(len(given)):
        if _same(given[first:], trained[start:]) and _same(given[first::-1], trained[start::-1]):
            return first
    # Dates of another period: what matters is the time since the first.
    if given.dtype.kind == trained.dtype.kind == "M" and _same(given - given[0], trained - trained[0]):
        return start
    raise VisfaError(
        f"The data's times are {listing(given[:3])} and so on, but the model takes "
        f"{listing(trained[start:][:3])} and so on. Give the data the study's time steps."
    )


def _lengths(data: xr.Dataset, cohort: Cohort) -> np.ndarray:
    if "length" in data:
        if not (data["length"].values >= 1).all():
            raise VisfaError("length must be 1 or more for every instance.")
        return data["length"].values.astype(np.int64)
    padded = (cohort.length < cohort.shape[1]).any()
    if padded and data["value"].isel(time=-1).isnull().all("feature").any():
        log.warning(
            "The data has no length, so empty steps at the end are read as gaps. If they are padding, as in "
            "the study, pass a tensor with its length."
        )
    return np.full(data.sizes["instance"], data.sizes["time"])


def _predict(panel: Panel, steps: int, coords: xr.Dataset, block: Block) -> np.ndarray:
    with np.errstate(over="ignore"):
        value, length = block["value"].astype(np.float32, copy=False), block["length"]
    check_finite(value, length, block.start, coords)
    # Our networks never read the padding, unless an instance has nothing else.
    if not panel.is_ours or not length.all() or not value.shape[1]:
        padded = np.full((len(value), max(steps, value.shape[1]), value.shape[2]), np.nan, np.float32)
        np.copyto(padded[:, : value.shape[1]], value, where=in_use(length, value.shape[1])[..., None])
        value = padded
    batch = as_batch({**block.arrays, "value": value, "length": length.clip(1)}, panel.device)
    return to_array(panel.for_one_thread().predict(batch))


def predict(data: Any, cohort: Cohort, inputs: Inputs, panel: Panel) -> xr.DataArray:
    data = _as_dataset(data)
    length = _lengths(data, cohort)
    first = _first_step(data["time"].values, cohort.data["time"].values, inputs.start)
    # Lengths beyond the data's steps are from before it was cut, so they count from the study's first.
    skipped = max(first, inputs.start) if length.max() > data.sizes["time"] else first
    # A model of the study's last steps reads on; one of an earlier window stops where that does.
    window = slice(first, first + inputs.stop - inputs.start if inputs.stop < cohort.shape[1] else None)
    value, columns = data["value"].transpose(*DIMS).isel(time=window), _columns(data, cohort, inputs)
    if not np.array_equal(columns, np.arange(value.shape[2])):
        value = value.isel(feature=columns)
    stored = value.chunks is not None and value.data.name == cohort.data["value"].data.name
    arrays = {
        "value": cohort.value if stored else value.variable,
        "length": np.clip(length - skipped, 0, value.shape[1]),
        "static": inputs.static_values(data),
    }
    source = Source(arrays, block_rows(value.shape[1] * value.shape[2]))
    work = partial(
        _predict,
        panel,
        inputs.stop - inputs.start,
        xr.Dataset(coords={dim: value[dim].values for dim in DIMS}),
    )
    with running(panel):
        parts = list(map_blocks(work, source, label="Predicting", concurrent=panel.is_light))
    coords = {"instance": data["instance"].values, "class": cohort.classes}
    return xr.DataArray(np.concatenate(parts), coords, ("instance", "class"), name="probability")
