import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import visfa_gpu as vf
from benchmarks.planted_sequences import PATTERNS, SINGLE_POPULATIONS, Case, outcome, shaped
from visfa_gpu.cluster import census, norce
from visfa_gpu.cluster.assigning import Clusters
from visfa_gpu.cluster.checks import LINKAGES
from visfa_gpu.device import cuda, to_device, to_host

SEEDS = (500, 501, 502)
THREE = Case("Three shapes", shaped, 3, outliers=0.03)
awkward = arrays(
    float, array_shapes(min_dims=2, max_dims=2, max_side=14), elements=st.sampled_from([0, 1, 2, 7.5, np.nan])
)


@parametrize_with_checks([vf.NoRCE()])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("count", [40, 150, 900])
def test_single_populations_are_one_cluster(count):
    found = np.array([outcome(case, seed, count) for case in SINGLE_POPULATIONS for seed in SEEDS])
    assert np.mean(found[:, 0] == 1) >= 0.95
    assert found[:, 2].mean() < 0.005


@pytest.mark.parametrize("case", PATTERNS, ids=lambda case: f"{case.name}, {case.null:.0%} NULL")
def test_planted_patterns_are_found(case):
    assert np.median([outcome(case, seed)[1] for seed in SEEDS]) >= 0.9


@pytest.mark.parametrize("linkage", LINKAGES)
def test_patterns_and_outliers_are_told_apart(device, linkage):
    values, truth = THREE.draw(SEEDS[0])
    fitted = vf.NoRCE(linkage=linkage).fit(to_device(values, device))
    assert fitted.n_clusters_ == 3 and adjusted_rand_score(truth, fitted.labels_) > 0.98
    assert np.mean(fitted.labels_[truth < 0] == -1) > 0.9
    assert np.all(np.diff(np.bincount(fitted.labels_ + 1)[1:]) <= 0)
    assert fitted.typicality_[truth < 0].max() < np.quantile(fitted.typicality_[truth >= 0], 0.01)


def test_rows_beyond_the_sample_are_assigned_and_stay_on_the_device(device, monkeypatch):
    values, truth = THREE.draw(SEEDS[1], 12_000)
    fetched, download = [], cuda.download
    monkeypatch.setattr(cuda, "download", lambda array: (fetched.append(array.shape), download(array))[1])
    assert adjusted_rand_score(truth, vf.NoRCE().fit_predict(to_device(values, device))) > 0.98
    tables = [shape for shape in fetched if len(shape) > 1]
    assert tables == ([(norce.SAMPLE_ROWS, 48)] if device == "cuda" else [])


@pytest.mark.parametrize(
    "change",
    [lambda x: x * 1e-20, lambda x: x.astype(float) * 1e200, lambda x: 1e4 - x],
    ids=["tiny", "huge", "far"],
)
def test_the_unit_does_not_matter(change):
    values, truth = THREE.draw(SEEDS[2])
    assert adjusted_rand_score(truth, vf.NoRCE().fit_predict(change(values))) > 0.98


def test_order_and_copies_of_the_rows_change_nothing(device):
    values = THREE.draw(SEEDS[0], 300)[0]
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(300), 10))
    expected = vf.NoRCE().fit_predict(values)
    np.testing.assert_array_equal(vf.NoRCE().fit_predict(to_device(values[rows], device)), expected[rows])


def test_a_second_feature_in_a_small_unit_counts():
    values, truth = Case("Two shapes", shaped, 2).draw(SEEDS[0])
    both = np.hstack([np.random.default_rng(0).normal(500, 1000, values.shape), values / 1000])
    assert adjusted_rand_score(truth, vf.NoRCE(channels=2).fit_predict(both)) > 0.98


@pytest.mark.parametrize("method", ["valley", "paper"])
@pytest.mark.parametrize("wanted", [1, 2, 3, 7])
def test_a_share_of_noise_and_a_number_of_clusters_are_obeyed(method, wanted):
    values, truth = THREE.draw(SEEDS[0], 600)
    fitted = vf.NoRCE(noise=0.1, n_clusters=wanted, method=method).fit(values)
    kept = fitted.labels_ >= 0
    assert fitted.n_clusters_ == wanted and (~kept).sum() == 60
    if wanted == 3:
        assert adjusted_rand_score(truth[kept], fitted.labels_[kept]) > 0.95


def test_the_papers_elbow_finds_outliers_and_its_gap_statistic_misses_the_patterns(device):
    values, truth = THREE.draw(SEEDS[0])
    fitted = vf.NoRCE(method="paper", linkage="single").fit(to_device(values, device))
    assert np.mean(fitted.labels_[truth < 0] == -1) > 0.5 > 10 * np.mean(fitted.labels_[truth >= 0] == -1)
    found = [outcome(THREE, seed, method="paper", linkage="single")[0] for seed in SEEDS]
    assert found != [3] * len(SEEDS)


@pytest.mark.parametrize(
    "options", [{}, {"method": "paper"}, {"n_clusters": 2, "linkage": "single"}], ids=str
)
@given(rows=awkward)
def test_ties_and_constant_empty_and_few_rows_get_sound_labels(device, options, rows):
    rows = np.vstack([rows, rows[:1]]) if "n_clusters" in options else rows
    fitted = vf.NoRCE(**options).fit(to_device(rows, device))
    labels, empty = fitted.labels_, np.isnan(rows).all(axis=1)
    assert set(labels) - {-1} == set(range(fitted.n_clusters_))
    assert (fitted.n_clusters_ == 0) == empty.all() and np.all(labels[empty] == -1)
    assert np.isfinite(fitted.typicality_[~empty]).all()
    equal = np.all(np.nan_to_num(rows, nan=-1)[:, None] == np.nan_to_num(rows, nan=-1), axis=2)
    assert np.all((labels[:, None] == labels)[equal])


def test_placing_is_the_gaussian_likelihood_of_the_values_seen(device):
    rng = np.random.default_rng(0)
    means, loadings, noise = rng.normal(size=(3, 9)), rng.normal(size=(9, 4)), rng.uniform(0.5, 2, 9)
    seen = rng.random((200, 9)) < 0.7
    values = rng.normal(size=(200, 9)) * 2 * seen
    clusters = Clusters(means, loadings, noise, np.zeros(3), np.zeros((3, 9)))
    labels = to_host(clusters.place(*(to_device(x.astype(np.float32), device) for x in (values, seen)))[0])
    covariance = loadings @ loadings.T + np.diag(noise)
    for row, mask, label in zip(values, seen, labels, strict=True):
        gaps = (row - means)[:, mask]
        assert label == np.sum(gaps @ np.linalg.inv(covariance[np.ix_(mask, mask)]) * gaps, axis=1).argmin()


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_fingerprints_are_equal_only_for_equal_rows_and_alike_on_both_devices(device, kind):
    rng = np.random.default_rng(0)
    rows = rng.choice([0.0, -0.0, 1, -1, 2, np.nan], (3000, 5)).astype(kind)
    salts = rng.integers(2**64, size=5, dtype=np.uint64) | np.uint64(1)
    present, prints = census.survey(to_device(rows, device), salts)
    np.testing.assert_array_equal(present, np.sum(rows == rows, axis=1))
    np.testing.assert_array_equal(prints, census.survey(rows, salts)[1])
    same = np.unique(np.nan_to_num(rows, nan=9) + 0, axis=0, return_inverse=True)[1]
    assert adjusted_rand_score(same, prints) == 1


def test_a_data_frame_keeps_its_column_names():
    import pandas as pd

    frame = pd.DataFrame(THREE.draw(SEEDS[0], 200)[0]).add_prefix("hour ")
    fitted = vf.NoRCE().fit(frame)
    assert fitted.n_clusters_ == 3 and fitted.feature_names_in_[0] == "hour 0"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise": 1}, "noise must be"),
        ({"noise": "none"}, "noise must be"),
        ({"n_clusters": 0}, "n_clusters"),
        ({"n_clusters": 2.5}, "n_clusters"),
        ({"n_clusters": 9}, "n_samples=8"),
        ({"method": "papr"}, "Did you mean 'paper'"),
        ({"linkage": "complete"}, "Unknown linkage"),
        ({"channels": 2}, "3 columns"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(vf.VisfaError, match=message):
        vf.NoRCE(**options).fit(np.ones((8, 3)))


def test_an_infinite_value_is_named(device):
    with pytest.raises(vf.VisfaError, match="infinite value in row 1"):
        vf.NoRCE().fit(to_device(np.array([[1, 2], [3, -np.inf]]), device))


def test_a_trained_model_shows_the_simulated_cohorts_two_patterns(tmp_path):
    data = vf.datasets.synthetic(1500, features=4, seed=SEEDS[0], imbalance=10)
    planted, truth = data.attrs["planted"], vf.datasets.planted_patterns(data).values
    focus = vf.Study.create(tmp_path / "study.zarr", data).train("lstm").focus(top=0.1)
    found = focus.patterns(planted["pattern_feature"])
    assert found["label"].values.tolist() == ["Stable", *[planted["pattern_class"]] * 2]
    assert adjusted_rand_score(truth[truth >= 0], found["assignment"].values[truth >= 0]) >= 0.9
