"""The explorer from Python, and its answers to messages such as the page sends."""

import io
import threading

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.preprocessing import scale

from tests.gng.shapes import blob, concentric_rings
from tests.support.browser import until
from visfa_gpu import VisfaError, VisualGNG
from visfa_gpu.gng.network import components
from visfa_gpu.widgets.gng import app, live

IRIS = load_iris(as_frame=True).frame.set_axis([f"plant {number % 140}" for number in range(150)])
# With a unit every 100,000 rows, growth lasts until the test ends it.
ENDLESS = {"table": blob(0, 30_000)[0], "max_units": 10_000, "insert_every": 100_000, "tol": 1e-9}


@pytest.fixture
def gng():
    return VisualGNG(IRIS, label="target").fit()


@pytest.fixture
def unpaced(monkeypatch):
    monkeypatch.setattr(live, "MOST_ROUND_SECONDS", 0.004)


def tell(gng, kind, **fields):
    gng.receive({"type": kind, "view": "test", **fields})
    gng.wait()


def signals(gng):
    return gng.latest("progress")["signals"]


def downloaded(gng, what):
    sent = []
    gng.send = lambda envelope, buffers: sent.extend(buffers if envelope["topic"] == "file/test" else ())
    tell(gng, "download", what=what)
    return pd.read_csv(io.BytesIO(b"".join(sent)))


def test_predictions_give_every_row_its_nearest_unit_under_the_tables_index(gng):
    labels, predictions = gng.kmeans(3).labels, gng.predictions()
    rows = IRIS.iloc[:, :4]
    nearest = cdist(rows, gng.prototypes(), "seuclidean", V=rows.var()).argmin(axis=1)
    assert predictions.index.equals(IRIS.index)
    assert predictions.to_dict("list") == {"unit": nearest.tolist(), "cluster": labels[nearest].tolist()}
    assert gng.units()["rows"].tolist() == np.bincount(nearest).tolist()
    assert np.array_equal(gng.model.predict(scale(rows)), nearest)


def test_the_error_curve_is_the_typical_distance_to_a_unit(gng):
    shown, (seen, squares) = gng.latest("progress"), gng.model.error_curve_.T
    assert np.array_equal(shown["seen"], seen) and np.allclose(shown["error"], np.sqrt(squares))


def test_a_step_then_a_reset():
    gng = VisualGNG(IRIS)
    assert gng.status == "ready"
    for ask in (gng.predictions, gng.components):
        with pytest.raises(VisfaError, match="has not grown yet"):
            ask()
    for units in (3, 4):
        gng.step()
        assert (gng.status, len(gng.prototypes()), gng.units()["rows"].sum()) == ("paused", units, 150)
    gng.reset()
    assert (gng.status, len(gng.prototypes()), signals(gng)) == ("ready", 2, 0)


@pytest.mark.parametrize("algorithm", ["online", "batch"])
def test_growing_in_the_background_ends_where_fit_does(algorithm, unpaced):
    watched, fitted = (VisualGNG(IRIS, algorithm=algorithm, max_units=20) for _ in range(2))
    watched.run()
    watched.wait()
    assert watched.status == "done"
    pd.testing.assert_frame_equal(watched.prototypes(), fitted.fit().prototypes())


def test_a_small_table_is_shown_a_unit_or_two_at_a_time():
    gng, sizes, rests = VisualGNG(IRIS), [], []
    gng._wake.wait = lambda seconds: (sizes.append(gng.latest("progress")["units"]), rests.append(seconds))
    gng.run()
    gng.wait()
    assert sizes[0] == 3 and max(sizes) == 50 and np.diff(sizes).max() <= 2
    assert max(rests) > 0.05


def test_several_run_at_once_and_closing_one_ends_its_thread(unpaced):
    before = set(threading.enumerate())
    first, second = VisualGNG(**ENDLESS), VisualGNG(**ENDLESS)
    first.run()
    (thread,) = set(threading.enumerate()) - before
    second.run()
    until(lambda: signals(first) and signals(second), "both to grow")
    assert len(second.predictions()) == 30_000 and second.status == "running"

    first.close()
    thread.join(60)
    assert not thread.is_alive() and first.status == "paused"
    with pytest.raises(VisfaError, match="closed"):
        first.run()

    second.pause()
    second.wait()
    paused_at = signals(second)
    assert second.status == "paused" and second.latest("network")["counts"].sum() == 30_000
    second.resume()
    until(lambda: signals(second) > paused_at, "it to go on")
    second.steer(max_units=12, insert_every=10, tol=0.01)
    second.wait()
    assert second.status == "done" and len(second.prototypes()) == 12


def test_steering_a_finished_network_lets_it_go_on(gng):
    gng.steer(max_units=10, algorithm="batch")
    assert gng.status == "paused" and len(gng.fit().prototypes()) == 10
    with pytest.raises(VisfaError, match="winner_step must be"):
        gng.steer(max_units=20, winner_step=7)
    assert gng.status == "done" and gng.model.max_units == 10


def test_another_label_keeps_the_network_and_other_numbers_start_afresh():
    gng = VisualGNG(IRIS.iloc[:, :4]).fit()
    gng.configure(label=IRIS["target"])
    assert gng.status == "done" and set(gng.units()["label"]) == {"0", "1", "2"}
    with pytest.raises(VisfaError, match="No column can be used"):
        gng.configure(columns=[])
    assert gng.status == "done"
    gng.configure(scale="none")
    assert gng.status == "ready"


def test_each_way_to_cluster_finds_planted_groups_and_is_scored(device):
    X, truth = make_blobs([500, 300, 200], centers=30 * np.eye(3), random_state=0)
    gng = VisualGNG(X, max_units=30, algorithm="batch").fit()
    assert gng.latest("progress")["device"] == device
    for way, *arguments in [
        ("kmeans", 3),
        ("ward", 3),
        ("single_linkage", 3),
        ("dbscan", 0.5),
        ("components",),
    ]:
        found = getattr(gng, way)(*arguments)
        assert np.array_equal(gng.predictions()["cluster"], truth), way
        assert found.silhouette == pytest.approx(silhouette_score(gng.model.prototypes_, found.labels))
    assert len(gng.latest("network")["tried"]) == 5
    assert np.isnan(gng.kmeans(1).silhouette)


def test_the_ways_to_cluster_differ_as_they_should():
    X, ring = concentric_rings(0, 1500)
    gng = VisualGNG(X).fit()
    for follows_shapes in (gng.dbscan, lambda: gng.single_linkage(2)):
        follows_shapes()
        assert adjusted_rand_score(ring, gng.predictions()["cluster"]) == 1
    by_scipy = fcluster(linkage(gng.model.prototypes_, "ward"), 4, "maxclust")
    assert adjusted_rand_score(by_scipy, gng.ward(4).labels) == 1
    gng.steer(max_units=40)
    assert gng.fit().predictions()["cluster"].nunique() == 4


@pytest.mark.parametrize(
    ("way", "argument", "message"),
    [
        ("kmeans", 0, "1 or more"),
        ("ward", 2.5, "whole"),
        ("kmeans", 51, "only 50"),
        ("dbscan", -1, "above 0"),
    ],
)
def test_a_bad_clustering_keeps_the_last(gng, way, argument, message):
    gng.kmeans(3)
    with pytest.raises(VisfaError, match=message):
        getattr(gng, way)(argument)
    assert gng.predictions()["cluster"].nunique() == 3


def test_selection_and_groups_made_by_hand(gng):
    units = gng.predictions()["unit"].to_numpy()
    assert gng.selection.empty
    with pytest.raises(VisfaError, match="No unit is selected"):
        gng.group_selection()
    for chosen in ([1, 2, 3], [3, 9]):
        gng.select(chosen)
        pd.testing.assert_frame_equal(gng.selection, IRIS[np.isin(units, chosen)])
        labels = gng.group_selection().labels
    assert {unit: label for unit, label in enumerate(labels) if label >= 0} == {1: 0, 2: 0, 3: 1, 9: 1}
    with pytest.raises(VisfaError, match="no unit 50"):
        gng.select([50])


def test_outlying_units_are_those_of_far_rows():
    gng = VisualGNG(
        np.vstack([np.random.default_rng(0).random((2000, 3)), 6 * np.eye(3)]), scale="none"
    ).fit()
    assert set(np.flatnonzero(gng.units()["outlying"])) == set(gng.predictions()["unit"][-3:])


def test_of_thousands_of_features_those_that_separate_are_shown():
    X = blob(0, 120, 3000)[0]
    telling = np.arange(7, 3000, 60)
    X[:60, telling] += 5
    gng = VisualGNG(X).fit()
    assert len(gng.latest("network")["axes"]) == 12 and set(gng.latest("network")["axes"]) <= set(telling)
    tell(gng, "view", axes=[2999, 0], fill=5)
    shown = gng.latest("network")
    assert np.array_equal(shown["values"], gng.prototypes()[["2999", "0"]])
    assert np.array_equal(shown["fillValues"], gng.prototypes()[["5"]])


def test_a_crowded_graph_is_drawn_with_fewer_edges_and_the_same_pieces():
    gng = VisualGNG(make_blobs(30_000, 8, centers=5, random_state=0)[0], max_units=800).fit()
    shown, model = gng.latest("network"), gng.model
    assert len(shown["edges"]) < len(model.edges_) == shown["allEdges"]
    assert np.array_equal(components(shown["edges"], model.counts_), model.components_)
    assert np.allclose(shown["lengths"], cdist(model.prototypes_, model.prototypes_)[tuple(shown["edges"].T)])


def test_downloads_hold_the_rows_keys_and_keep_text_as_text():
    table = IRIS.reset_index(drop=True).assign(id=[f"=A{number}" for number in range(150)])
    gng = VisualGNG(table, label="target").fit()
    gng.select([0, 5])
    predictions = downloaded(gng, "predictions")
    assert predictions[["unit", "cluster"]].equals(gng.predictions())
    assert predictions["id"].tolist() == ("'" + table["id"]).tolist()
    selection = downloaded(gng, "selection").set_index("index")
    assert selection.iloc[:, :5].equals(gng.selection.iloc[:, :5]) and set(selection["unit"]) == {0, 5}
    assert np.allclose(downloaded(gng, "prototypes").iloc[:, -4:], gng.prototypes())


@pytest.mark.parametrize(
    ("kind", "fields", "region", "message"),
    [
        ("steer", {"name": "max_units", "value": 1}, "settings", "“Most units” must be a whole number"),
        ("steer", {"name": "tol", "value": "x"}, "settings", "must be a number"),
        ("steer", {"name": "device", "value": 1}, "message", "name must be one of"),
        ("configure", {"columns": [0, 1, 2, 3], "chosen": False}, "table", "No column can be used"),
        ("configure", {"label": 99}, "table", "from 0 to 4"),
        ("cluster", {"method": "kmeans", "k": 1e9}, "clusters", "only 50 units"),
        ("view", {"fill": 4}, "view", "from 0 to 3"),
        ("select", {"ids": "all"}, "message", "list of whole numbers"),
        ("download", {"what": "secrets"}, "growth", "what must be one of"),
    ],
)
def test_a_bad_message_is_answered_on_the_page_and_changes_nothing(gng, kind, fields, region, message):
    before = gng.predictions()
    tell(gng, kind, **fields)
    assert message in gng.latest(f"status/{region}")["message"]
    assert gng.status == "done" and gng.predictions().equals(before)


def test_grows_over_a_run_and_its_selection_narrows_a_focus(simulated_study):
    run = simulated_study.runs["bilstm"]
    gng = VisualGNG(run).fit()
    assert np.allclose(
        cdist(run.representation(), gng.prototypes()).argmin(axis=1), gng.predictions()["unit"]
    )
    assert gng.predictions().index.equals(run.instances.index)
    gng.select(np.flatnonzero(gng.units()["label"] == "Deteriorated"))
    assert (gng.selection["label"] == "Deteriorated").mean() > 0.75
    whole = run.focus().mask.values
    for where in (gng.where, gng.selection):
        assert np.array_equal(run.focus(where=where).mask, whole & gng.where[:, None])


def test_the_demo_page_needs_no_file(monkeypatch):
    monkeypatch.delenv("VISFA_GNG", raising=False)
    assert set(app.page().fit().units()["label"]) == {"benign", "malignant"}
