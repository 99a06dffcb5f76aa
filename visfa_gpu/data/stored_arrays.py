"""A user's own Zarr store or NetCDF file, whatever its dimensions are called."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import dask.array
import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.blocks import block_rows
from visfa_gpu.data.files import PathLike, existing
from visfa_gpu.data.limits import check_size
from visfa_gpu.data.options import as_list
from visfa_gpu.data.tensor import RESERVED, from_arrays
from visfa_gpu.errors import VisfaError, listing, unknown

_TIME_NAME = re.compile(r"(?i)t|(time_?)?(step|stamp)s?|(time|date|year|month|week|day|hour|minute|second)s?")
_DATES = xr.coders.CFDatetimeCoder(use_cftime=False)


def read_arrays(
    source: PathLike | xr.Dataset,
    *,
    value: str | Sequence[str] | None = None,
    label: str = "label",
    time: str | None = None,
    length: str | None = None,
    attributes: str | Sequence[str] | None = None,
    classes: Sequence[Any] | None = None,
    group: str | None = None,
) -> xr.Dataset:
    """Make the tensor, lazily, from a Zarr store (v2 or v3), a NetCDF file or an `xarray.Dataset`.

    Parameters
    ----------
    value : one variable of three dimensions in any order, or variables of two, one for each feature.
        By default the only one of three dimensions, or else all of two
    label : the variable of classes. Its dimension is that of the instances
    time : the dimension of time, where neither names nor coordinates show it
    length : the variable with each instance's steps in use; by default "length", if there is one
    attributes : variables to keep for filtering; by default all with one entry for each instance
    classes : the order of the classes
    group : a group within the store or file
    """
    title = "The Dataset" if isinstance(source, xr.Dataset) else str(source)
    data = source if isinstance(source, xr.Dataset) else _open(existing(source), group)
    try:
        return _tensor(data, title, as_list(value), label, time, length, attributes, classes)
    except VisfaError as error:
        raise VisfaError(f"{title}: {error}") from error


def _open(path: Path, group: str | None) -> xr.Dataset:
    try:
        if path.is_dir():
            raw = _open_zarr(path, group)
        else:
            within: dict[str, Any] = {"group": group} if group else {}
            raw = xr.open_dataset(path, decode_cf=False, cache=False, **within)
        dated = {name: _holds_dates(variable) and _DATES for name, variable in raw.variables.items()}
        # A feature measured in "days" is still a number.
        return xr.decode_cf(raw, decode_times=dated, decode_timedelta=False)  # type: ignore[arg-type]
    except VisfaError:
        raise
    except Exception as error:  # Each codec has its own kind of error.
        raise VisfaError(
            f"{path} cannot be read as a Zarr group or a NetCDF file: {_cause(error)}"
        ) from error


def _cause(error: Exception) -> str:
    return str(error).partition("\n")[0][:160] or type(error).__name__


def _holds_dates(variable: xr.Variable) -> bool:
    """Units such as "hours since admission" name no date, so those times stay numbers."""
    if variable.ndim != 1 or "since" not in str(variable.attrs.get("units")):
        return False
    try:
        xr.decode_cf(xr.Dataset({"times": variable}), decode_times=_DATES).load()
    except (ValueError, OverflowError):
        return False
    return True


class _Stored:
    """A variable that is read when it is indexed, and is named if that fails."""

    def __init__(self, variable: xr.Variable, name: str) -> None:
        self._variable, self._name = variable, name
        self.shape, self.dtype, self.ndim = variable.shape, variable.dtype, variable.ndim

    def __getitem__(self, key: Any) -> np.ndarray:
        try:
            return self._variable[key].values
        except MemoryError:
            raise
        except Exception as error:
            raise VisfaError(
                f"{self._name} cannot be read, and may be damaged: {_cause(error)}. Restore it from a copy."
            ) from error


def _lazy(array: xr.DataArray, title: str, chunks: dict[Any, int]) -> xr.Variable:
    if array.chunks is not None:
        return array.variable.chunk(chunks)
    blocks = dask.array.from_array(
        _Stored(array.variable, f"{title}: {array.name!r}"),
        tuple(chunks[dim] for dim in array.dims),
        name=False,
        meta=np.empty((0,) * array.ndim, array.dtype),
    )
    return xr.Variable(array.dims, blocks)


def _open_zarr(path: Path, group: str | None) -> xr.Dataset:
    import zarr

    root = zarr.open(path / (group or ""), mode="r")
    arrays = dict(root.arrays()) if isinstance(root, zarr.Group) else {}
    for name, array in arrays.items():
        described = array.metadata.to_dict()
        if "pickle" in str([described.get(part) for part in ("filters", "compressor", "codecs")]):
            raise VisfaError(f"{path}: {name!r} is stored as a pickle, which can run code. Save it without.")
    if not arrays or not all(
        not array.ndim
        or getattr(array.metadata, "dimension_names", None)
        or "_ARRAY_DIMENSIONS" in array.attrs
        for array in arrays.values()
    ):
        raise VisfaError(
            f"{path} is not a group of arrays with named dimensions. Pass group= if they lie deeper, "
            "or give the arrays to from_arrays, in the order (instance, time, feature)."
        )
    raw = xr.open_zarr(path, group=group, chunks=None, consolidated=False, decode_cf=False)
    if root.metadata.zarr_format == 2:
        # Zarr's own default fill value is 0, which xarray takes to mean "missing".
        for variable in raw.variables.values():
            if not variable.attrs.get("_FillValue", True):
                del variable.attrs["_FillValue"]
    return raw


def _variable(data: xr.Dataset, name: str, argument: str, dims: Any = None) -> xr.DataArray:
    if name not in data.variables:
        raise VisfaError(f"{argument}=: {unknown('variable', name, data.variables)}")
    if dims is not None and set(data[name].dims) != set(dims):
        raise VisfaError(f"{argument}={name!r} must have the dimensions {dims}; it has {data[name].dims}.")
    if (array := data[name]).ndim == 1:
        return array.copy(deep=False, data=_Stored(array.variable, repr(name))[...])
    return array


def _tensor(
    data: xr.Dataset,
    title: str,
    names: list[str],
    label: str,
    time: Any,
    length: str | None,
    attributes: Any,
    classes: Any,
) -> xr.Dataset:
    if (labels := _variable(data, label, "label")).ndim != 1:
        raise VisfaError(
            f"label={label!r} must have one dimension, that of the instances; it has {labels.dims}."
        )
    instance = labels.dims[0]
    arrays = [_variable(data, name, "value") for name in names or _value_names(data, instance)]
    first = arrays[0]
    others = [dim for dim in first.dims if dim != instance]
    if instance not in first.dims or len(others) not in ((1, 2) if len(arrays) == 1 else (1,)):
        raise VisfaError(
            f"value= needs the dimensions of instances ({instance!r}), time and features, or of the "
            f"first two in a variable for each feature; {first.name!r} has {first.dims}."
        )
    time = _time_dimension(data, others, time)
    for array in arrays:
        if _variable(data, str(array.name), "value", first.dims).dtype.kind not in "biuf":
            raise VisfaError(f"value={array.name!r} holds {array.dtype}, not numbers.")
    if len(others) == 2:
        feature = next(dim for dim in others if dim != time)
        features = data[feature].values if feature in data.coords else None
        listed = "units" in data and data["units"].dims == (feature,)
        units: Any = _variable(data, "units", "value").values if listed else None
    else:
        features = np.array([array.name for array in arrays])
        units = [array.attrs.get("units", "") for array in arrays]
    steps, width = first.sizes[time], first.sizes[feature] if len(others) == 2 else len(arrays)
    check_size(len(labels), steps, width, "Check time=, or select a part with xarray and pass that.")
    chunks = {**dict.fromkeys(others, -1), instance: block_rows(steps * width)}
    lazy = [_lazy(array, title, chunks).transpose(instance, time, ...).data for array in arrays]

    length = length or ("length" if "length" in data else None)
    if attributes is None:
        own = (str(name) for name, variable in data.variables.items() if variable.dims == (instance,))
        attributes = [name for name in own if name not in (instance, label, length, *RESERVED)]
    if classes is None and "class" in data.coords and set(data["class"].values) == set(labels.values):
        classes = list(data["class"].values)
    elif classes is not None and labels.dtype.kind in "biuf":
        by_text = {
            f"{name:g}" if labels.dtype.kind == "f" else str(name): name for name in set(labels.values)
        }
        classes = [by_text.get(name, name) for name in classes]
    times, time_units = _times(data[time])
    return from_arrays(
        lazy[0] if len(others) == 2 else np.stack(lazy, axis=2).rechunk({2: -1}),  # type: ignore[attr-defined]
        labels.values,
        features=features,  # type: ignore[arg-type]
        units=units,
        time=times,
        length=length and _variable(data, length, "length", (instance,)).values,
        attributes={
            name: _variable(data, name, "attributes", (instance,)).values for name in as_list(attributes)
        },
        classes=classes,
        instances=data[instance].values,
        time_units=time_units,
    )


def _times(time: xr.DataArray) -> tuple[Any, str | None]:
    """The times and their units. Text may hold ISO dates, or numbers in one unit, such as "6h"."""
    if time.dtype.kind not in "OSUT":
        return time.values, time.attrs.get("units")
    texts = pd.Series(time.values, dtype=object).astype("str").str.strip()
    number, units = (column for _, column in texts.str.extract(r"^(-?\d+(?:\.\d+)?) ?([A-Za-z]*)$").items())
    if number.notna().all() and units.nunique() == 1:
        return pd.to_numeric(number), units[0] or time.attrs.get("units")
    if (dates := pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)).notna().all():
        return dates, None
    raise VisfaError(
        f"{time.name!r} holds text such as {listing(texts, 3)}, not times. Replace it with numbers or dates, "
        f"or pass the Dataset after drop_vars({time.name!r}) to count the steps."
    )


def _value_names(data: xr.Dataset, instance: Any) -> list[Any]:
    own = {name: array for name, array in data.data_vars.items() if instance in array.dims and array.ndim > 1}
    if "value" in own:
        return ["value"]
    if len({frozenset(array.dims) for array in own.values()}) == 1 and (
        len(own) == 1 or all(array.ndim == 2 for array in own.values())
    ):
        return list(own)
    if len(cubes := [name for name, array in own.items() if array.ndim == 3]) == 1:
        return cubes
    raise VisfaError(f"Pass value= to name the values, among {listing(own or data.data_vars)}.")


def _time_dimension(data: xr.Dataset, dims: list[Any], time: str | None) -> Any:
    """Time and features are never told apart by their order or size, since a swap would go unnoticed."""
    if time is not None and time not in dims:
        raise VisfaError(f"time=: {unknown('dimension', time, dims)}")
    if time is not None or len(dims) == 1:
        return time or dims[0]
    for candidates in (
        [dim for dim in dims if str(dim).casefold() == "time" or data[dim].dtype.kind in "mM"],
        [dim for dim in dims if str(dim).casefold() != "feature"],
        # Neither numbers nor text settle it alone: channels can be numbered, and dates written out.
        [
            dim
            for dim in dims
            if dim in data.coords and data[dim].dtype.kind in "iuf" and _TIME_NAME.fullmatch(str(dim))
        ],
    ):
        if len(candidates) == 1:
            return candidates[0]
    raise VisfaError(f"Either of {listing(dims)} could be time. Pass time= to say which.")
