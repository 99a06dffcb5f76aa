"""The dashboard's Python side, driven by the messages that its page sends."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import visfa_gpu as vf
from visfa_gpu.widgets.dashboard.actions import ACTIONS
from visfa_gpu.widgets.dashboard.answers import VIEWS
from visfa_gpu.widgets.dashboard.scene import Scene
from visfa_gpu.widgets.wire import Message, pack


def imported(path, value, label, by_event=False, **names):
    study = vf.Study.create(path, vf.from_arrays(value, label, **names))
    return study.add_attributions(np.random.default_rng(1).normal(size=value.shape[: 2 if by_event else 3]))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    rng = np.random.default_rng(0)
    value = rng.normal(size=(90, 40, 3))
    value[:, 2:, 2] = np.nan
    attributes = {
        "site": ["north", "south", ""] * 30,
        "age": np.where(np.arange(90) % 9, rng.uniform(20, 90, 90), np.nan),
        "seen": pd.date_range("2020-01-01", periods=90).values,
        "dose": np.float32([0.1, 2, 0.25] * 30),
        "smoker": np.arange(90) % 4 == 0,
    }
    path = tmp_path_factory.mktemp("study") / "study.zarr"
    return imported(path, value, ["a", "b"] * 45, features=["x", "y", "rare"], attributes=attributes)


@pytest.fixture
def explorer(run):
    explorer = vf.explore(run)
    yield explorer
    explorer.wait()
    explorer.close()


def send(explorer, type, **fields):
    explorer.receive({"type": type, "view": "test", **fields})
    explorer.wait()


def errors(explorer):
    statuses = {
        key: explorer.latest(f"status/{key}") or {} for key in [*VIEWS, "message", "projection", "layout"]
    }
    return {key: status["message"] for key, status in statuses.items() if status.get("state") == "error"}


@given(st.lists(st.integers(0, 9), max_size=12))
def test_percentile_bars_toggle_like_a_set(run, clicks):
    scene, chosen, everything = Scene.opening(run.focus()), {9}, set(range(10))
    for bar in clicks:
        scene = ACTIONS["toggle_bar"](scene, Message({"bar": bar}))
        # No bar means all events, and from all events a click picks out that bar.
        chosen = ((set() if chosen == everything else chosen) ^ {bar}) or everything
    assert {
        bar for low, high in scene.focus.ranges for bar in range(round(10 * low), round(10 * high))
    } == chosen


@pytest.mark.parametrize("name", ["site", "age", "seen", "dose", "smoker"])
def test_each_bar_selects_what_it_counts_and_its_code_does_too(run, name):
    opening = Scene.opening(run.focus()).but(stage="focus")
    for bar, count in enumerate(opening.focus.attributes()[name].sum(axis=1)):
        click = Message({"name": name, "bar": bar})
        scene = ACTIONS["toggle_attribute"](opening, click)
        assert scene.focus.selected.sum() == count
        assert ACTIONS["toggle_attribute"](scene, click).focus.where is None
    names = {}
    exec(scene.code(), names)
    np.testing.assert_array_equal(names["focus"].selected, scene.focus.selected)


def test_bars_are_named_as_people_write_their_values(explorer):
    explorer.wait()
    bars = {table["name"]: table["bars"] for table in explorer.latest("attributes")["attributes"]}
    assert bars["dose"] == ["0.1", "0.25", "2"]
    assert bars["smoker"] == ["no", "yes"]
    assert (bars["age"][0], bars["age"][-1]) == ("20 to <30", "(missing)")


def test_instances_chosen_in_python_combine_with_bars(explorer, run):
    explorer.focus = run.focus(where=np.arange(90) < 30)
    send(explorer, "toggle_attribute", name="site", bar=1)
    assert [chip["text"] for chip in explorer.latest("state")["chips"]][1:] == [
        "30 chosen in Python",
        "site: north",
    ]
    assert np.flatnonzero(explorer.focus.selected).tolist() == list(range(0, 30, 3))
    send(explorer, "release", name="where/instance")
    assert explorer.focus.selected.sum() == 30


def test_a_rare_measurement_opens_on_all_its_values_and_says_so(explorer):
    explorer.open_patterns("rare")
    explorer.wait()
    assert "all measured values" in explorer.latest("patterns")["note"]
    assert explorer.patterns.attrs["stage"] == "raw"
    assert "stage='raw'" in explorer.code()
    send(explorer, "stage", stage="denoised")
    assert explorer.patterns.attrs["stage"] == "denoised"


@pytest.mark.parametrize(
    "message",
    [
        {"type": "unheard of"},
        {"type": "toggle_bar", "bar": 10},
        {"type": "toggle_attribute", "name": "site", "bar": "0"},
        {"type": "range", "low": 0.8, "high": 0.2},
        {"type": "time", "first": 5, "last": 40},
        {"type": "lasso", "layout": "another", "points": [0, 0, 1, 1, 0, 1]},
        {"type": "open", "features": [0, 1, 2]},
        {"type": "clusters", "clusters": 2.5},
        {"type": "run", "name": "absent"},
        {"type": "download", "name": "other.txt"},
        {
            "type": "viewport",
            "layout": "",
            "covers": [0, 1, 0, 1],
            "width": 10**6,
            "height": 9,
            "colours": [0, 0],
        },
    ],
    ids=lambda message: message["type"],
)
def test_a_bad_message_is_refused_and_changes_nothing(explorer, message):
    focus = explorer.focus
    send(explorer, **message)
    assert list(errors(explorer)) == ["message"]
    assert "Something went wrong" not in errors(explorer)["message"]
    assert explorer.focus is focus
    send(explorer, "toggle_bar", bar=8)
    assert errors(explorer) == {}


def test_bad_arguments_name_their_cause(explorer, run, tmp_path):
    other = imported(tmp_path / "other.zarr", np.ones((4, 2, 1)), [0, 1] * 2)
    with pytest.raises(vf.VisfaError, match=r"Study\.create"):
        vf.explore(xr.Dataset())
    with pytest.raises(vf.VisfaError, match="absent"):
        vf.explore(run.study, run="absent")
    with pytest.raises(vf.VisfaError, match="must be a focus"):
        explorer.focus = 0.2
    with pytest.raises(vf.VisfaError, match=r"other\.zarr"):
        explorer.focus = other.focus()
    with pytest.raises(vf.VisfaError, match="pulse"):
        explorer.open_patterns("pulse")


@pytest.mark.parametrize(
    ("shape", "names"),
    [
        ((4, 1, 1), {}),
        ((30, 6, 2), {"time": pd.date_range("2021-03-01", periods=6).values}),
        ((30, 6, 2), {"time": pd.to_timedelta(range(6), "h").values, "by_event": True}),
        ((30, 6, 40), {"time": [0, 0.5, 1, 3, 8, 20], "length": [2, 6, 4] * 10}),
    ],
    ids=["tiny", "dates", "durations", "uneven"],
)
def test_every_view_answers_for_unusual_studies(tmp_path, shape, names):
    value = np.random.default_rng(0).poisson(1, shape).astype(float)
    value[:, :, 1:2] = np.nan
    run = imported(tmp_path / "study.zarr", value, np.arange(shape[0]) % 2, **names)
    run.study.add_attributions(np.ones(shape), "even")
    explorer = vf.explore(run)
    for kind, fields in [
        ("time", {"first": shape[1] // 2, "last": shape[1] - 1}),
        ("tab", {"tab": "instances"}),
        ("compare", {"name": "even"}),
        ("open", {"features": [0, min(1, shape[2] - 1)]}),
        ("clusters", {"clusters": 10}),
        ("run", {"name": "even"}),
    ]:
        send(explorer, kind, **fields)
        assert errors(explorer) == {}
    for topic in ["study", "state", "projection", *VIEWS]:
        assert pack(topic, explorer.latest(topic))[0]["payload"]
    exec(explorer.code(), {})
    explorer.close()
