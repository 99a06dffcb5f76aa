"""Text columns are stored a second time as numbers, which load far more quickly."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.study.group import Group, GroupWriter

MOST_LEVELS = 1_000


def write_codes(root: GroupWriter, group: GroupWriter, tensor: xr.Dataset) -> None:
    """For each variable of few distinct texts: a column of `group`'s codes, and the texts in the record."""
    levels, columns = {}, []
    for name, variable in tensor.data_vars.items():
        if variable.dims == ("instance",) and variable.dtype.kind in "OTU":
            codes, texts = pd.factorize(variable.values.astype(object), sort=True)
            if len(texts) <= MOST_LEVELS:
                levels[name] = texts.tolist()
                columns.append(codes.astype(np.int16))
    if columns:
        group.array("codes", ("instance", "column"), np.stack(columns, axis=1))
    root.record["levels"] = levels


def read_codes(root: Group) -> dict[str, pd.Categorical]:
    levels = root.record["levels"]
    # The texts themselves are never decoded, but xarray's users would meet their damage unawares.
    for key in (f"{name}/c/{chunk}" for name in levels for chunk in range(root.rows(name).nchunks)):
        root.store.check_chunk(key, root.store.read_file(key))
    columns = root.array("bins/codes").T if levels else ()
    return {
        name: pd.Categorical.from_codes(codes, pd.Index(texts, dtype="str"))
        for (name, texts), codes in zip(levels.items(), columns, strict=True)
    }


def spread(names: np.ndarray, codes: np.ndarray) -> Any:
    """`names[codes]` as a pandas column, without pandas looking at each text in turn."""
    return pd.Index(names).take(codes).values
