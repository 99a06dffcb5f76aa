import tempfile
from pathlib import Path

import numpy as np
import zarr
from hypothesis import given
from hypothesis import strategies as st

from visfa_gpu.data.tensor import DIMS
from visfa_gpu.study.by_feature import write_rows
from visfa_gpu.study.group import GroupWriter


@given(
    count=st.integers(1, 20),
    steps=st.integers(1, 5),
    features=st.sampled_from([1, 2, 16, 17, 35, 63, 70]),
    rows_a_write=st.sampled_from([8, 3]),
    turned=st.booleans(),
)
def test_zarr_itself_reads_what_was_written(count, steps, features, rows_a_write, turned):
    value = np.random.default_rng(0).normal(size=(count, steps, features)).astype(np.float32)
    value[value > 1] = np.nan
    given = value.transpose(2, 0, 1).copy().transpose(1, 2, 0) if turned else value
    with tempfile.TemporaryDirectory() as folder:
        rows = GroupWriter(Path(folder), 8).rows("value", DIMS, value.shape)
        for start in range(0, count, rows_a_write):
            write_rows(rows, start, given[start : start + rows_a_write])
        assert rows.nchunks_initialized == rows.nchunks
        np.testing.assert_array_equal(zarr.open_array(Path(folder, "value"), mode="r")[...], value)
