"""The tensor: an `xarray.Dataset` of instance x time x feature, with labels and lengths."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.data.limits import MOST_CLASSES
from visfa_gpu.data.naming import spelled
from visfa_gpu.data.options import as_list
from visfa_gpu.errors import VisfaError, listing, unknown

DIMS = ("instance", "time", "feature")
# Names that the tensor or a study's folder uses for itself.
RESERVED = frozenset({*DIMS, "value", "label", "length", "class", "units", "runs", "bins", "zarr.json"})


def from_arrays(
    value: Any,
    label: Any,
    features: Sequence[str] | None = None,
    units: Sequence[str] | Mapping[str, str] | None = None,
    time: Any = None,
    length: Any = None,
    attributes: Mapping[str, Any] | pd.DataFrame | None = None,
    classes: Sequence[Any] | None = None,
    *,
    instances: Any = None,
    time_units: str | None = None,
) -> xr.Dataset:
    """Make the tensor from arrays. Everything is matched by position.

    Parameters
    ----------
    value : NumPy, Dask or Zarr array of shape (instance, time, feature)
        NaN is "not measured"; 0 is a value. A lazy array stays lazy.
    label : one class for each instance
    features, units : a name, and a unit, for each feature. `units` may also map some names to their units
    time : the rising time of each step (numbers, dates or durations), in `time_units`
    length : the steps that each instance uses; later ones are padding
    attributes : columns with one entry for each instance, to filter by
    classes : the order of the classes. With two, the second is the one explained
    instances : an id for each instance

    Examples
    --------
    >>> data = from_arrays(np.zeros((4, 3, 2)), ["well", "ill", "well", "ill"], classes=["well", "ill"])
    >>> dict(data["value"].sizes)
    {'instance': 4, 'time': 3, 'feature': 2}
    """
    value = _values(value)
    count, steps, width = value.shape
    names = _column(
        "features", [f"feature {i}" for i in range(width)] if features is None else features, width
    )
    coords: dict[str, Any] = {
        "instance": _unique(
            "instances", _column("instances", range(count) if instances is None else instances, count)
        ),
        "time": ("time", _times(time, steps), {"units": time_units} if time_units else {}),
        "feature": _unique("features", names.astype(str).astype(object)),
    }
    if units is not None:
        listed = _units(units, coords["feature"]) if isinstance(units, Mapping) else units
        coords["units"] = ("feature", _column("units", listed, width))
    labels, coords["class"] = _labels(label, classes, count)
    variables: dict[str, Any] = {
        "value": (DIMS, value),
        "label": _per_instance(labels),
        "length": ("instance", _lengths(length, count, steps)),
    }
    for name, column in ({} if attributes is None else attributes).items():
        variables[_attribute_name(name)] = _per_instance(_column(f"attribute {name!r}", column, count))
    tensor = xr.Dataset(variables, coords)
    if isinstance(value, np.ndarray):
        check_finite(value, tensor["length"].values, 0, tensor)
    return tensor


def as_tensor(data: xr.Dataset) -> xr.Dataset:
    """Check a Dataset against the contract, and fill in what it may leave out."""
    if not isinstance(data, xr.Dataset):
        raise VisfaError(f"The data must be an xarray.Dataset, not {type(data).__name__}: see from_arrays.")
    for name in ("value", "label"):
        if name not in data:
            raise VisfaError(f"The data has no {name!r} variable; it has {listing(data.data_vars)}.")
    if set(data["value"].dims) != set(DIMS):
        raise VisfaError(f"'value' must have the dimensions {DIMS}; it has {data['value'].dims}.")
    value = data["value"].transpose(*DIMS)
    if value.chunks is None and not value.variable._in_memory:
        value = value.chunk({"instance": "auto", "time": -1, "feature": -1})
    tensor = from_arrays(
        value.data,
        data["label"].data,
        features=data["feature"].values if "feature" in data.coords else None,  # type: ignore[arg-type]
        units=data["units"].values if "units" in data else None,  # type: ignore[arg-type]
        time=data["time"].values,
        length=data["length"].values if "length" in data else None,
        attributes={name: data[name].data for name in attribute_names(data)},
        classes=_classes_in_use(data),
        instances=data["instance"].values,
    )
    for name in ("time", *attribute_names(data)):
        tensor[name].attrs.update(data[name].attrs)
    return tensor.assign_attrs(data.attrs)


def attribute_names(data: xr.Dataset) -> list[str]:
    named = (str(name) for name, variable in data.variables.items() if variable.dims == ("instance",))
    return [name for name in named if name not in ("instance", "label", "length")]


def class_codes(data: xr.Dataset) -> np.ndarray:
    """Each instance's position in the `class` coordinate."""
    return pd.Index(data["class"].values).get_indexer(data["label"].values).astype(np.int32)


def check_finite(value: np.ndarray, length: np.ndarray, start: int, tensor: xr.Dataset) -> None:
    """Refuse an infinite value outside the padding, in rows of the tensor that begin at `start`."""
    infinite = np.isinf(value)
    if not infinite.any():
        return
    infinite &= (np.arange(value.shape[1]) < length[:, None])[:, :, None]
    if infinite.any():
        row, step, feature = np.unravel_index(infinite.argmax(), infinite.shape)
        raise VisfaError(
            f"Feature {tensor['feature'].values[feature]!r} is infinite, or too large for float32, for "
            f"instance {tensor['instance'].values[start + row]} at time {tensor['time'].values[step]}. "
            "Replace it with NaN if it was not measured."
        )


def _units(given: Mapping[str, str], names: np.ndarray) -> list[str]:
    # A name's exact spelling comes last, and wins, since 'T' and 't' can both be features.
    places = {spell(name): place for spell in (spelled, str) for place, name in enumerate(names)}
    units = [""] * len(names)
    for name, unit in given.items():
        if (place := places.get(str(name), places.get(spelled(name)))) is None:
            raise VisfaError(f"units=: {unknown('feature', name, names)}")
        units[place] = unit
    return units


def _per_instance(column: np.ndarray) -> xr.Variable:
    """Left to itself, xarray would give each instance its own copy of a text."""
    return xr.Variable("instance", column, fastpath=column.dtype == object)


def _classes_in_use(data: xr.Dataset) -> list[Any] | None:
    """A selection of instances keeps the whole `class` coordinate, though it may have emptied a class."""
    if "class" not in data.coords:
        return None
    present = set(pd.unique(np.asarray(data["label"].values)))
    return [name for name in data["class"].values if name in present]


def _values(value: Any) -> Any:
    if type(value).__module__.startswith("zarr"):
        import dask.array

        value = dask.array.from_zarr(value)
    if isinstance(value, xr.DataArray):
        value = (value.transpose(*DIMS) if set(value.dims) == set(DIMS) else value).data
    try:
        with np.errstate(over="ignore"):
            if hasattr(value, "dask"):
                value = value.astype(np.float32)
            elif np.ma.isMaskedArray(value):
                value = np.ma.filled(value.astype(np.float32), np.nan)
            else:
                value = np.asarray(value, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise VisfaError(
            f"value must be numbers of shape (instance, time, feature): {error}. "
            "Pad sequences of unequal length and pass length=."
        ) from error
    if value.ndim != 3 or 0 in value.shape:
        hint = " For a single feature, pass value[:, :, None]." if value.ndim == 2 else ""
        raise VisfaError(f"value must have the shape (instance, time, feature); got {value.shape}.{hint}")
    return value


def _series(name: str, column: Any, size: int) -> pd.Series:
    if not isinstance(column, pd.Series | pd.Index | pd.api.extensions.ExtensionArray | list | tuple | range):
        column = np.asarray([column] if isinstance(column, str) else column)
    if (shape := column.shape if hasattr(column, "shape") else (len(column),)) != (size,):
        raise VisfaError(f"{name} must have {size:,} entries to fit value; its shape is {shape}.")
    return pd.Series(column).infer_objects()


def _column(name: str, column: Any, size: int) -> np.ndarray:
    """Numbers, booleans and times keep their type. Anything else is text, with "" for missing."""
    series = _series(name, column, size)
    if isinstance(series.dtype, pd.CategoricalDtype):
        if not series.hasnans:
            return _column(name, series.cat.categories, len(series.cat.categories))[
                series.cat.codes.to_numpy()
            ]
        series = pd.Series(np.asarray(series)).infer_objects()
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        series = series.dt.tz_convert(None)
    if series.dtype.kind in "biuf":
        return series.to_numpy(np.float64, na_value=np.nan) if series.hasnans else series.to_numpy()
    if series.dtype.kind in "mM":
        return series.to_numpy()
    codes, texts = pd.factorize(series.astype("str").fillna(""))
    return texts.to_numpy(object)[codes]  # Equal texts share their memory.


def _unique(name: str, column: np.ndarray) -> np.ndarray:
    index = pd.Index(column)
    if not index.is_unique:
        raise VisfaError(f"{name} must be unique, but {listing(index[index.duplicated()].unique())} repeat.")
    return column


def _times(time: Any, steps: int) -> np.ndarray:
    times = _column("time", range(steps) if time is None else time, steps)
    if times.dtype.kind not in "iufmM":
        raise VisfaError(f"time must be numbers, dates or durations; got {listing(times, 3)}.")
    if pd.isna(times).any() or not (times[1:] > times[:-1]).all():
        raise VisfaError("time must rise from each step to the next, with none missing.")
    return times


def _lengths(length: Any, count: int, steps: int) -> np.ndarray:
    if length is None:
        return np.full(count, steps, dtype=np.int32)
    lengths = _column("length", length, count)
    numbers = lengths if lengths.dtype.kind in "iuf" else np.zeros(count)
    if (wrong := ~((numbers >= 1) & (numbers <= steps) & (numbers == np.floor(numbers)))).any():
        raise VisfaError(
            f"length must be whole numbers from 1 to {steps}; "
            f"at position {wrong.argmax()} it is {lengths[wrong.argmax()]}."
        )
    return lengths.astype(np.int32)


def _labels(label: Any, classes: Sequence[Any] | None, count: int) -> tuple[np.ndarray, np.ndarray]:
    if label is None:
        raise VisfaError("label is missing: give the class of each instance.")
    series = _series("label", label, count)
    labels = _column("label", series, count)
    if (missing := labels == "" if labels.dtype == object else pd.isna(labels)).any():
        raise VisfaError(
            f"label is missing for {missing.sum():,} of {count:,} instances, first at position "
            f"{missing.argmax()}. Give them a class or leave them out."
        )
    present = np.sort(pd.unique(labels))
    if len(present) < 2:
        raise VisfaError(f"label has one class only, {listing(present)}; two or more are needed.")
    if len(present) > MOST_CLASSES:
        raise VisfaError(
            f"label has {len(present):,} different values; the limit is {MOST_CLASSES} classes. "
            "If it is a measurement, cut it into classes first."
        )
    if classes is None and isinstance(series.dtype, pd.CategoricalDtype):
        classes = list(series.cat.remove_unused_categories().cat.categories)
    if classes is None:
        return labels, present
    classes = as_list(classes)
    wanted = _unique("classes", _column("classes", classes, len(classes)))
    order = pd.Index(present, dtype=object).get_indexer(pd.Index(wanted, dtype=object))
    if len(order) != len(present) or (order < 0).any():
        raise VisfaError(f"classes lists {listing(wanted)}, but the labels are {listing(present)}.")
    return labels, present[order]


def _attribute_name(name: object) -> str:
    text = str(name)
    if (
        text.casefold() in RESERVED
        or not text.strip(". ")
        or text.startswith("__")
        or set(text) & set("/\\\0")
    ):
        raise VisfaError(
            f"An attribute cannot be called {text!r}: rename it. Names hold no slash, "
            f"and {listing(sorted(RESERVED), 12)} are taken."
        )
    return text
