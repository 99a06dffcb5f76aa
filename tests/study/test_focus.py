"""The arguments of a focus."""

import dataclasses
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import visfa_gpu as vf


@pytest.fixture(scope="module")
def run(plain):
    return vf.Study.open(plain.path).runs["values"]


@pytest.fixture(scope="module")
def frame(plain):
    return plain.data[["age", "ward", "smoker", "admitted", "label"]].to_dataframe()


FILTERS = [
    ({"ward": "north"}, lambda f: f.ward == "north"),
    ({"ward": ("north", "south")}, lambda f: f.ward.isin(["north", "south"])),
    ({"ward": None}, lambda f: f.ward == ""),
    ({"age": (30, 60.5), "smoker": True}, lambda f: f.age.between(30, 60.5) & f.smoker),
    ({"age": (None, 40)}, lambda f: f.age <= 40),
    ({"age": slice(80, None)}, lambda f: f.age >= 80),
    ({"age": [pd.Interval(20, 30, "left"), np.nan]}, lambda f: f.age.between(20, 30, "left") | f.age.isna()),
    ({"admitted": ("2024-03-01", "2024-06-30")}, lambda f: f.admitted.between("2024-03-01", "2024-06-30")),
    ({"label": {"severe"}}, lambda f: f.label == "severe"),
]


@pytest.mark.parametrize(("where", "expected"), FILTERS)
def test_where_selects_as_pandas_does_and_its_code_reproduces_it(run, frame, where, expected):
    focus = run.focus(ranges=[(0.1, 0.2), (0.5, 1)], by="weight", time=(12, None), where=where)
    assert 0 < expected(frame).sum() < len(frame)
    np.testing.assert_array_equal(focus.selected, expected(frame))
    assert list(focus.table().index) == list(frame.index[expected(frame)])
    xr.testing.assert_equal(eval(focus.code(), {"run": run, "pd": pd}).mask, focus.mask)


def test_labelled_booleans_are_matched_by_id(run, frame):
    shuffled = frame["smoker"].sample(frac=1, random_state=0)
    for where in (shuffled, shuffled.to_xarray(), frame["smoker"].to_numpy(), list(frame["smoker"])):
        focus = run.focus(where=where)
        np.testing.assert_array_equal(focus.selected, frame["smoker"])
    np.testing.assert_array_equal(eval(focus.code(), {"run": run}).selected, frame["smoker"])


def test_booleans_combine_with_attributes(run, frame):
    focus = run.focus(where={"instance": frame["smoker"], "ward": "north"})
    np.testing.assert_array_equal(focus.selected, frame["smoker"] & (frame["ward"] == "north"))
    np.testing.assert_array_equal(eval(focus.code(), {"run": run}).selected, focus.selected)


def test_a_lasso_selects_the_points_inside_it(run):
    x, y = run.projection().values.T
    (left, right), (bottom, top) = np.quantile(x, [0.2, 0.8]), np.quantile(y, [0.1, 0.7])
    focus = run.focus(lasso=[(left, bottom), (right, bottom), (left, top)])
    expected = (x > left) & (y > bottom) & ((x - left) / (right - left) + (y - bottom) / (top - bottom) < 1)
    assert expected.any()
    np.testing.assert_array_equal(focus.selected, expected)
    assert focus.replace(run=run.study.runs["events"]).lasso is None


def test_the_projection_is_stored_for_the_next_visitor(plain, run):
    points = run.projection()
    again = vf.Study.open(plain.path).runs["values"]
    assert again.has_projection and points.shape == (330, 2)
    xr.testing.assert_identical(again.projection(), points)


def test_each_attribute_bar_is_a_filter_that_selects_its_own_count(run, frame):
    focus = run.focus(where={"ward": "north"})
    tables = focus.attributes()
    assert list(tables) == ["age", "ward", "smoker", "admitted"]
    assert tables["ward"].to_numpy().sum() == len(frame)
    for name, table in tables.items():
        assert len(table) <= 13 and table.to_numpy().sum() == (
            len(frame) if name == "ward" else focus.selected.sum()
        )
        for bar, counts in zip(table.index, table.to_numpy(), strict=True):
            labels = frame["label"][focus.replace(where={**focus.where, name: [bar]}).selected]
            assert [(labels == c).sum() for c in table.columns] == list(counts)


def test_a_focus_cannot_be_changed(run, frame):
    wards, flags = ["north"], frame["smoker"].to_numpy().copy()
    by_dict, by_array = run.focus(where={"ward": wards}), run.focus(where=flags)
    wards.append("south")
    flags[:] = True
    assert by_dict.where["ward"] == ["north"] and by_array.selected.sum() == frame["smoker"].sum()
    with pytest.raises(dataclasses.FrozenInstanceError):
        by_dict.ranges = ()
    by_dict.histogram()["events"][:] = 0
    assert by_dict.histogram()["events"].sum() > 0
    assert by_dict.replace(top=0.3).ranges == ((0.7, 1.0),) and by_dict.ranges == ((0.9, 1.0),)


def test_overlapping_ranges_are_joined(run):
    assert run.focus(ranges=[(0.5, 0.7), (0.1, 0.2), (0.6, 0.9), (0.2, 0.3)]).ranges == (
        (0.1, 0.3),
        (0.5, 0.9),
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"top": 10}, "top must be"),
        ({"top": 0}, "top must be"),
        ({"top": 0.1, "ranges": [(0, 1)]}, "not both"),
        ({"ranges": (0.8, 1.0)}, "list of"),
        ({"ranges": [(90, 100)]}, "0 <= low"),
        ({"by": "rank"}, "'rank'"),
        ({"method": "saliency"}, "'saliency'"),
        ({"time": (100, 200)}, "10 to 32"),
        ({"time": ("a", "b")}, "time must be"),
        ({"time": 5}, "time must be"),
        ({"where": {"Age": (1, 2)}}, "Did you mean 'age'"),
        ({"where": {"ward": "North"}}, "Did you mean 'north'"),
        ({"where": {"age": "old"}}, "'old'"),
        ({"where": {"age": (60, 30)}}, "backwards"),
        ({"where": {"smoker": "yes"}}, "True or False"),
        ({"where": [0, 1, 2]}, "330 instances"),
        ({"where": pd.Series(True, index=[f"q{i}" for i in range(330)])}, "instance ids"),
        ({"lasso": [(0, 0), (1, 1)]}, "three or more"),
    ],
)
def test_bad_settings_name_the_cause(run, settings, cause):
    with pytest.raises(vf.VisfaError, match=cause):
        run.focus(**settings)


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda f: f.patterns("Pulse"), "Unknown feature 'Pulse'. Did you mean 'pulse'"),
        (lambda f: f.flows("HR"), "Unknown feature 'HR'"),
        (lambda f: f.patterns(["pulse", "visits", "noise"]), "one or two"),
        (lambda f: f.patterns("pulse", stage="clean"), "'clean'"),
        (lambda f: f.patterns("pulse", n_clusters=0), "n_clusters"),
        (lambda f: f.patterns("pulse", noise=2), "noise"),
        (lambda f: f.grid(n_features=0), "n_features"),
    ],
)
def test_bad_requests_name_the_cause(run, ask, cause):
    with pytest.raises(vf.VisfaError, match=cause):
        ask(run.focus())


def test_dates_work_as_times(tmp_path):
    value = np.random.default_rng(0).normal(size=(40, 10, 1))
    data = vf.from_arrays(
        value, np.arange(40) % 2, features=["x"], time=pd.date_range("2024-02-25", periods=10)
    )
    run = vf.Study.create(tmp_path / "s.zarr", data).add_attributions(value)
    focus = run.focus(top=1, time=("2024-02-28", "2024-03-01"))
    assert focus.mask.sum() == 40 * 3 and focus.patterns("x").sizes["time"] == 3
    assert "from 2024-02-28 to 2024-03-01" in focus.describe("x")


def test_a_table_as_where_keeps_the_instances_in_its_index(run, frame):
    north = frame[frame.ward == "north"].sample(frac=1, random_state=0)
    np.testing.assert_array_equal(run.focus(where=north).selected, frame.ward == "north")
    with pytest.raises(vf.VisfaError, match="instance ids"):
        run.focus(where=north.reset_index())
    with pytest.raises(vf.VisfaError, match="one of its columns"):
        run.focus(where=frame[["smoker"]])


def test_an_attribute_never_stands_in_for_the_runs_own_split(plain, tmp_path):
    theirs = np.where(np.arange(330) < 100, "test", "train")
    study = vf.Study.create(tmp_path / "s.zarr", plain.data.assign(split=("instance", theirs)))
    run = study.train("lstm", epochs=1)
    held_out = run.focus(where={"split": "test"})
    np.testing.assert_array_equal(held_out.selected, run.instances["split"] == "test")
    np.testing.assert_array_equal(run.focus(where={"split (data)": "test"}).selected, theirs == "test")
    assert set(held_out.table()["split"]) == {"test"} and held_out.table()["split (data)"].nunique() == 2


def small_run(folder, **options):
    rng = np.random.default_rng(0)
    data = vf.from_arrays(rng.normal(size=(60, 6, 1)), np.arange(60) % 2, features=["x"], **options)
    return vf.Study.create(folder / "s.zarr", data).add_attributions(rng.random((60, 6)))


@pytest.fixture(scope="module")
def dated(tmp_path_factory):
    attributes = {
        "seen": pd.date_range("2024-01-01 10:00", periods=60, freq="D"),
        "stay": pd.to_timedelta(np.arange(60), "D"),
        "code": ["1", "2", "x"] * 20,
        "flag": [True, None, False] * 20,
        "half": np.arange(60, dtype=np.float16),
    }
    time = pd.date_range("2024-01-30", periods=6, freq="12h")
    return small_run(tmp_path_factory.mktemp("dated"), attributes=attributes, time=time)


@pytest.mark.parametrize(
    ("where", "count"),
    [
        ({"seen": ("2024-01-01", "2024-01-31")}, 31),
        ({"seen": (None, date(2024, 1, 31))}, 31),
        ({"seen": (None, datetime(2024, 1, 31))}, 30),
        ({"seen": (None, "2024-01-31 09:00")}, 30),
        ({"seen": ["2024-01-05", "2024-02"]}, 30),
        ({"seen": pd.Timestamp("2024-01-05 10:00")}, 1),
        ({"stay": (timedelta(1), "3D")}, 3),
        ({"stay": np.timedelta64(2, "D")}, 1),
        ({"code": 1}, 20),
        ({"code": {"1": 0, "x": 0}.keys()}, 40),
        ({"flag": True}, 20),
        ({"half": (1, 4)}, 4),
    ],
)
def test_filters_mean_what_they_say_and_their_code_runs(dated, where, count):
    focus = dated.focus(where=where)
    assert focus.selected.sum() == count
    np.testing.assert_array_equal(eval(focus.code(), {"run": dated, "pd": pd}).selected, focus.selected)


@pytest.mark.parametrize(
    "where", [{"seen": (2024, 2025)}, {"stay": (0, 3)}, {"seen": pd.Timestamp("2024-01-05", tz="UTC")}]
)
def test_bare_numbers_and_zoned_times_are_refused_for_dates(dated, where):
    with pytest.raises(vf.VisfaError, match="cannot match"):
        dated.focus(where=where)


def test_a_day_ends_a_window_with_its_last_step(dated):
    focus = dated.focus(time=(None, date(2024, 1, 31)))
    for same in (focus, eval(focus.code(), {"run": dated})):
        assert same.histogram().sizes["time"] == 4


def test_a_window_takes_in_a_step_that_rounding_has_moved(tmp_path):
    focus = small_run(tmp_path, time=np.arange(6) * 0.1, time_units="s").focus(time=(0.1, 0.3))
    assert focus.histogram().sizes["time"] == 3
    assert "from 0.1 s to 0.3 s the" in focus.describe("x")


def test_a_sentence_gives_large_times_in_full(tmp_path):
    run = small_run(tmp_path, time=20240101 + np.arange(6), time_units="days")
    assert "at day 20240103" in run.focus(time=(20240103, 20240103)).describe("x")
