import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.gng.shapes import blob, concentric_rings
from visfa_gpu import VisfaError
from visfa_gpu.device import device_of, to_device, to_host
from visfa_gpu.gng import GNG

both = pytest.mark.parametrize("algorithm", ["online", "batch"])


@parametrize_with_checks([GNG(algorithm="online"), GNG(algorithm="batch", device="cpu")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_works_in_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), GNG(10, random_state=0), LogisticRegression(max_iter=1000))
    assert cross_val_score(pipeline, *load_iris(return_X_y=True), cv=3).mean() > 0.9


@both
@given(st.integers(2, 90), st.integers(1, 4), st.integers(2, 40), st.sampled_from([0.1, 1, 1000]))
def test_any_small_table_gives_a_sound_graph(algorithm, rows, features, most, fineness):
    X = np.round(blob([rows, most], rows, features)[0] * fineness)
    model = GNG(most, algorithm=algorithm, random_state=0).fit(X)
    squares = cdist(X, model.prototypes_, "sqeuclidean")
    assert len(model.prototypes_) <= min(most, max(2, rows // 3))
    assert np.allclose(squares[np.arange(rows), model.labels_], squares.min(axis=1), atol=1e-6)
    assert np.array_equal(model.counts_, np.bincount(model.labels_)) and model.counts_.min() >= 1
    assert model.quantization_error_ == pytest.approx(squares.min(axis=1).mean(), rel=1e-4, abs=1e-6)
    assert (model.edges_[:, 0] < model.edges_[:, 1]).all() and (model.edges_ < len(model.counts_)).all()
    assert len(np.unique(model.edges_, axis=0)) == len(model.edges_)


@both
def test_a_seed_reproduces_the_result(algorithm):
    X = blob(0, 4000)[0]
    first, again, other = (GNG(30, algorithm=algorithm, random_state=seed).fit(X) for seed in (1, 1, 2))
    assert np.array_equal(first.prototypes_, again.prototypes_) and np.array_equal(first.edges_, again.edges_)
    assert not np.array_equal(first.prototypes_, other.prototypes_)


@both
def test_stops_once_the_error_levels_off(algorithm):
    curve = GNG(algorithm=algorithm, random_state=0).fit(blob(0, 20_000)[0]).error_curve_[:, 1]
    assert curve[-1] < curve[0] / 3
    assert curve[-3:].min() > 0.9 * curve[-4]


@both
@pytest.mark.parametrize(("factor", "offset"), [(1, 1e9), (1e-30, 0), (1e30, 0)])
def test_the_offset_and_size_of_the_data_do_not_matter(algorithm, factor, offset):
    X, ring = concentric_rings(0, 600)
    model = GNG(algorithm=algorithm, random_state=0).fit(X * factor + offset)
    assert model.n_components_ == 2 and len(set(model.components_[model.labels_[ring == 0]])) == 1
    assert model.quantization_error_ / factor**2 < 0.002


def test_rows_on_the_device_stay_there_and_agree_with_the_cpu(device):
    X = concentric_rings(0, 900)[0].astype(np.float32)
    rows = to_device(X, device)
    model = GNG(25, algorithm="batch", random_state=0).fit(rows)
    on_cpu = GNG(25, algorithm="batch", device="cpu", random_state=0).fit(X)
    assert model.device_ == device
    assert model.quantization_error_ == pytest.approx(on_cpu.quantization_error_, rel=0.05)
    units, distances = model.predict(rows), model.transform(rows)
    assert device_of(units) == device_of(distances) == device
    assert np.allclose(to_host(distances), cdist(X, model.prototypes_), atol=1e-6)
    assert np.array_equal(to_host(units), to_host(distances).argmin(axis=1))
    assert np.array_equal(model.predict(X), to_host(units))
    assert model.score(rows) == pytest.approx(-model.quantization_error_)
    assert len(model.partial_fit(rows).prototypes_) == 25
    assert GNG(random_state=0).fit(rows[:90, :]).algorithm_ == "online"
    assert GNG(algorithm="batch", random_state=0).fit(X[:90]).counts_.sum() == 90


def test_no_row_of_a_wide_table_stays_trapped_in_another_groups_unit(device):
    group = np.arange(24) % 2
    X = blob(0, 24, 600)[0] + 0.6 * group[:, None]
    growth = GNG(algorithm="batch", random_state=0).start(to_device(X, device))
    members = [[0, 2, 1], range(4, 24, 2), range(3, 24, 2)]  # Row 1 is of the other group.
    growth.network.branch(np.array([0]), X[:1])
    growth.network.prototypes = np.array([X[rows].mean(axis=0) for rows in members])
    assert growth.census().units[:3].tolist() == [0, 0, 0]
    units = growth.settle().units
    assert not set(units[group == 0]) & set(units[group == 1])


@both
def test_partial_fit_follows_a_stream_that_moves(algorithm):
    model = GNG(20, algorithm=algorithm, random_state=0)
    for seed in range(6):
        model.partial_fit(blob(seed, 1000)[0])
    assert len(model.prototypes_) == 20 and model.score(blob(99, 1000)[0]) > -0.9
    for seed in range(30):
        model.partial_fit(blob(seed, 1000)[0] + 50)
    assert model.score(blob(99, 1000)[0] + 50) > -0.9


@both
def test_a_bad_row_leaves_the_model_as_it_was(algorithm):
    X = blob(0, 2000)[0]
    model, twin = (GNG(10, algorithm=algorithm, random_state=0).fit(X) for _ in range(2))
    for method in (model.partial_fit, model.fit):
        with pytest.raises(VisfaError, match="infinite values, first in column 1"):
            method(np.vstack([X, [0, np.inf, 0]]))
    assert np.array_equal(model.partial_fit(X).prototypes_, twin.partial_fit(X).prototypes_)


@both
def test_every_kind_of_table_gives_the_same_network(algorithm, tmp_path):
    import dask.array
    import dask.dataframe
    import zarr

    X = concentric_rings(0, 700)[0]
    import pandas as pd

    frame = pd.DataFrame(X, columns=["x", "y"])
    stored = zarr.create_array(tmp_path / "rows.zarr", data=X, chunks=(150, 1))
    expected = GNG(20, algorithm=algorithm, random_state=0).fit(X)
    for table in (stored, dask.array.from_array(X, (99, 2)), frame, dask.dataframe.from_pandas(frame, 3)):
        model = GNG(20, algorithm=algorithm, random_state=0).fit(table)
        assert np.array_equal(model.prototypes_, expected.prototypes_)
        assert np.array_equal(model.predict(table), expected.labels_)
        assert np.allclose(model.transform(table), cdist(X, model.prototypes_), atol=1e-6)
        assert len(model.partial_fit(table).prototypes_) == 20
    with pytest.raises(VisfaError, match="same order"):
        model.predict(table[["y", "x"]])


class Generated:
    """A lazy table of four blobs, one after another, as a file sorted by class would be."""

    dtype, chunks, ndim = np.dtype("float32"), (1024, 64), 2

    def __init__(self, rows):
        self.shape = (rows, 64)
        self.noise = blob(0, 1024, 64)[0].astype(np.float32)

    def __getitem__(self, index):
        rows = np.arange(*index[0].indices(self.shape[0]))
        return self.noise[rows % 1024] + (20 * (4 * rows // self.shape[0])).astype(np.float32)[:, None]


@pytest.mark.parametrize("through_dask", [False, True])
def test_a_lazy_table_is_fitted_in_bounded_memory(through_dask):
    import dask.array

    table = Generated(1_200_000)
    GNG(16, algorithm="batch", device="cpu").fit(table.noise)
    table = (
        dask.array.from_array(table, (10_000, 64), meta=table.noise, name=False) if through_dask else table
    )
    tracemalloc.start()
    model = GNG(16, device="cpu", random_state=0).fit(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * np.prod(table.shape) / 2
    assert np.bincount(model.components_[model.labels_]).tolist() == [300_000] * 4


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.empty((0, 3)), "0 sample"),
        (np.ones((1, 3)), "1 sample"),
        (np.empty((9, 0)), "0 feature"),
        ([[0, 1], [np.nan, 2], [3, 4]], "NaN or infinite values, first in column 0"),
        ([["a", "b"], ["c", "d"]], "convert string"),
        (Generated(1), r"rows \(2 or more\)"),
    ],
)
def test_bad_tables_are_refused(X, message):
    with pytest.raises(VisfaError, match=message):
        GNG().fit(X)


@pytest.mark.parametrize(
    "arguments",
    [
        {"max_units": 1},
        {"max_units": 10**6},
        {"max_units": 2.5},
        {"algorithm": "fast"},
        {"insert_every": 0},
        {"winner_step": 0},
        {"neighbour_step": 2},
        {"max_edge_age": -1},
        {"split_decay": "half"},
        {"error_decay": np.nan},
        {"utility_ratio": 0},
        {"tol": 1},
        {"device": "tpu"},
        {"random_state": -1},
    ],
    ids=str,
)
def test_arguments_out_of_range_are_named(arguments):
    with pytest.raises(VisfaError, match=next(iter(arguments))):
        GNG(**arguments).fit(blob(0, 30)[0])


def test_gaps_of_any_kind_and_dates_are_refused():
    import pandas as pd

    for table, message in [
        (
            np.ma.masked_equal([[1.0, 2], [3, -999], [5, 6]], -999),
            "NaN or infinite values, first in column 1",
        ),
        (pd.DataFrame({"a": [1.0, pd.NA, 3]}), "NaN or infinite values"),
        (pd.DataFrame({"a": [1.0, 2], "seen": pd.date_range("2020", periods=2)}), "'seen' holds dates"),
    ]:
        with pytest.raises(VisfaError, match=message):
            GNG().fit(table)
