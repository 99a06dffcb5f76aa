"""The root of a study on disk: writing the tensor, and opening it again."""

import json
import os
import uuid
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.blocks import Block, Source, block_rows, map_blocks
from visfa_gpu.data import as_tensor
from visfa_gpu.data.tensor import DIMS, check_finite
from visfa_gpu.errors import VisfaError
from visfa_gpu.paths import user_path
from visfa_gpu.study.by_feature import COMPRESSORS, write_rows
from visfa_gpu.study.checked import CheckedStore
from visfa_gpu.study.group import NARROW_CHUNK_CELLS, RECORD, Group, GroupWriter
from visfa_gpu.study.staging import staged, tidy
from visfa_gpu.study.texts import write_codes
from visfa_gpu.summary.bins import Bins, Survey, fit_bins, survey

FORMAT = 1

PathLike = str | os.PathLike[str]


def locate(path: PathLike) -> Path | str:
    """A URL as it is, or an absolute path, so that a later change of folder does not lose the study."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise VisfaError(f"A study's path must be a folder name such as 'icu.zarr'; got {path!r:.60}.")
    if isinstance(path, str) and "://" in path:
        return path
    return user_path(path).resolve()


def _study_record(header: bytes | None) -> dict[str, Any] | None:
    try:
        record = json.loads(header or "")["attributes"][RECORD]
        return record if isinstance(record["format"], int) else None
    except (ValueError, KeyError, TypeError):
        return None


def check_target(path: PathLike, overwrite: bool = False) -> Path:
    """Refuse a path that a new study may not take."""
    target = locate(path)
    if not isinstance(target, Path):
        raise VisfaError(
            f"A study is created on a disk, not at a URL such as {target}. Upload it afterwards."
        )
    tidy(target)
    if target.exists():
        if _study_record(CheckedStore(target).header) is None:
            raise VisfaError(
                f"{path} already exists and is not a study, so it is left alone. Choose another path."
            )
        if not overwrite:
            raise VisfaError(
                f"{path} already exists. Choose another path, or pass overwrite=True (--overwrite) "
                "to replace the study and all its runs."
            )
    return target


def create(path: PathLike, data: xr.Dataset, overwrite: bool) -> Path:
    target = check_target(path, overwrite)
    tensor = as_tensor(data)
    with staged(target) as staging:
        _write_tensor(staging.new, tensor)
        staging.flush()
        if not staging.publish(target) and not staging.replace(check_target(target, overwrite)):
            raise VisfaError(f"Another process created {path} at the same moment.")
    return target


def _write_values(rows: Any, coords: xr.Dataset, block: Block) -> Survey:
    value, length = block["value"], block["length"]
    if (length < value.shape[1]).any():
        value = value.copy(order="K")
        value[np.arange(value.shape[1]) >= length[:, None]] = np.nan
    found = survey(value, block.start, rows.shape)
    if np.isinf([found.lowest, found.highest]).any():
        check_finite(value, length, block.start, coords)
    write_rows(rows, block.start, value)
    return found


def _write_columns(folder: Path, tensor: xr.Dataset) -> None:
    columns = tensor.drop_vars("value").copy()
    # drop_attrs would copy every id.
    columns.attrs, columns.encoding = {}, {}
    encoding = {}
    for name, variable in columns.variables.items():
        variable.attrs, variable.encoding = {}, {}
        encoding[name] = {"compressors": COMPRESSORS, "chunks": (min(variable.size, NARROW_CHUNK_CELLS),)}
    columns.to_zarr(
        folder, mode="w", encoding=encoding, zarr_format=3, consolidated=False, write_empty_chunks=True
    )


def _write_tensor(folder: Path, tensor: xr.Dataset) -> None:
    shape = tensor["value"].shape
    writer = GroupWriter(folder, block_rows(shape[1] * shape[2]), attrs=tensor.attrs)
    writer.record.update(
        format=FORMAT,
        id=uuid.uuid4().hex,
        rows_per_block=writer.rows_per_block,
        # Kept off the arrays, where xarray would act on attributes such as units and scale_factor.
        variables={name: variable.attrs for name, variable in tensor.variables.items()},
    )
    _write_columns(folder, tensor)
    if "units" in tensor.coords:
        writer.attrs = {**writer.attrs, "coordinates": "units"}

    source = Source({"value": tensor["value"].data, "length": tensor["length"].values}, writer.rows_per_block)
    write = partial(_write_values, writer.rows("value", DIMS, shape), xr.Dataset(coords=tensor.coords))
    bins = fit_bins(list(map_blocks(write, source, label="Writing the study", concurrent=True)))
    bin_writer = GroupWriter(folder / "bins", writer.rows_per_block)
    bin_writer.array("edges", ("feature", "edge"), bins.edges)
    bin_writer.array("whole", ("feature",), bins.whole)
    write_codes(writer, bin_writer, tensor)
    bin_writer.finish()
    writer.subgroup("runs")
    writer.finish()


def open_root(path: PathLike) -> Group:
    location = locate(path)
    if isinstance(location, Path) and not location.exists():
        tidy(location)
    store = CheckedStore(location)
    record = _study_record(store.header)
    if record is None:
        if not store.files.exists(store.root):
            raise VisfaError(f"There is no study at {path}. Make one with Study.create or `visfa import`.")
        raise VisfaError(
            f"{path} is not a study. Turn its data into one with Study.create or `visfa import`."
        )
    if record["format"] > FORMAT:
        raise VisfaError(
            f"{path} has format {record['format']}, from a newer visfa-gpu; this one reads format {FORMAT}. "
            "Upgrade visfa-gpu to open it."
        )
    return Group(store)


def _loaded(variable: xr.Variable, attrs: dict[str, Any], coded: pd.Categorical | None) -> xr.Variable:
    # Text becomes Python strings, which every library takes, with equal ones sharing their memory.
    if coded is not None:
        values = coded.categories.to_numpy(object)[coded.codes]
    elif (values := variable.values).dtype.kind in "TO":
        codes, texts = pd.factorize(values.astype(object))
        values = texts[codes]
    return xr.Variable(variable.dims, values, attrs, fastpath=True)


def read_tensor(root: Group, coded: Mapping[str, pd.Categorical]) -> xr.Dataset:
    """The tensor, with `value` as a Dask array and the rest in memory."""
    names = root.record["variables"]
    store: Any = root.store
    try:
        stored = xr.open_zarr(store, zarr_format=3, consolidated=False, chunks=None)
        variables = {
            name: _loaded(stored.variables[name], attrs, coded.get(name))
            if name != "value"
            else xr.Variable(DIMS, root.lazy("value"), attrs)
            for name, attrs in names.items()
        }
    except VisfaError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        for name in names:
            root.rows(name)
        raise root.store.damaged(f"its arrays do not fit together ({error})") from error
    attrs = {key: value for key, value in stored.attrs.items() if key != RECORD}
    return xr.Dataset(variables, attrs=attrs).set_coords([name for name in stored.coords if name in names])


def read_bins(root: Group) -> Bins:
    return Bins(root.array("bins/edges"), root.array("bins/whole"))
