import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.metrics.pairwise import nan_euclidean_distances

import visfa_gpu as vf
from visfa_gpu.cluster import distance
from visfa_gpu.cluster.checks import LINKAGES
from visfa_gpu.device import cuda, to_device, to_host

methods = pytest.mark.parametrize("method", LINKAGES)
awkward = arrays(
    float, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=st.sampled_from([0, 1, 2, 7.5, np.nan])
)


def sequences(count, steps, null=0.0, seed=0):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(count, steps)) + rng.normal(size=(4, steps))[rng.integers(4, size=count)]
    return np.where(rng.random(rows.shape) < null, np.nan, rows)


def assert_same_tree(tree, expected, rtol=1e-5):
    assert hierarchy.is_valid_linkage(tree)
    np.testing.assert_allclose(tree[:, 2], expected[:, 2], rtol=rtol)
    np.testing.assert_allclose(hierarchy.cophenet(tree), hierarchy.cophenet(expected), rtol=rtol)


@methods
def test_rows_without_nulls_give_scipys_matrix(device, method):
    rows = sequences(130, 21)
    np.testing.assert_allclose(vf.linkage(rows, method), hierarchy.linkage(rows, method), rtol=1e-5)


@methods
def test_rows_with_nulls_follow_scikit_learns_distance(device, method):
    rows = sequences(150, 70, null=0.5)
    expected = hierarchy.linkage(squareform(nan_euclidean_distances(rows), checks=False), method)
    assert_same_tree(vf.linkage(to_device(rows, device), method), expected)


@methods
@pytest.mark.parametrize(("double_rows", "rtol"), [(4000, 1e-9), (0, 1e-4)])
def test_many_tiles_in_either_precision(monkeypatch, method, double_rows, rtol):
    monkeypatch.setattr(distance, "MOST_DOUBLE_ROWS", double_rows)
    monkeypatch.setattr(distance, "TILE", 64)
    rows = sequences(300, 130, null=0.4)
    expected = hierarchy.linkage(squareform(nan_euclidean_distances(rows), checks=False), method)
    assert_same_tree(vf.linkage(rows, method, device="cpu"), expected, rtol)


@pytest.mark.parametrize("scale", [1e-150, 1, 1e150])
def test_tight_groups_far_apart_do_not_cancel_in_float32(device, monkeypatch, scale):
    monkeypatch.setattr(distance, "MOST_DOUBLE_ROWS", 0)
    rows = sequences(60, 5) + 1e7 * (1 + np.arange(60)[:, None] % 2)
    assert_same_tree(vf.linkage(rows * scale), hierarchy.linkage(rows, "ward") * [1, 1, scale, 1])


def test_rows_that_share_no_step_are_as_far_apart_as_random_rows(device):
    rows = sequences(80, 12)
    rows[0, 6:] = rows[1, :6] = rows[2] = np.nan
    found = distance.pairwise(to_device(rows, device), squared=True)
    squares = to_host(found.matrix) * found.unit**2
    typical = np.mean(squareform(nan_euclidean_distances(rows[3:], squared=True), checks=False))
    np.testing.assert_allclose(squares[[0, 2, 2], [1, 0, 50]], typical, rtol=0.03)
    assert vf.linkage([[1, np.nan], [np.nan, 1]])[0, 2] > 0


@methods
@given(rows=awkward)
def test_among_ties_and_empty_rows_every_merge_joins_a_nearest_pair(device, method, rows):
    tree = vf.linkage(rows, method)
    assert tree.shape == (len(rows) - 1, 4)
    found = distance.pairwise(rows, squared=False)
    plain = np.where(np.eye(len(rows), dtype=bool), 0, found.matrix * found.unit)
    known = nan_euclidean_distances(rows)
    np.testing.assert_allclose(plain[known == known], known[known == known], atol=1e-6)

    def between(one, other):
        cross = plain[np.ix_(one, other)]
        if method != "ward":
            return cross.min() if method == "single" else cross.mean()
        within = sum(np.mean(plain[np.ix_(part, part)] ** 2) for part in (one, other)) / 2
        return np.sqrt(max(0, 2 * cross.size / sum(cross.shape) * (np.mean(cross**2) - within)))

    clusters = {row: [row] for row in range(len(rows))}
    for number, (one, other, height, size) in enumerate(tree, len(rows)):
        least = min(between(clusters[a], clusters[b]) for a in clusters for b in clusters if a < b)
        assert [height, between(clusters[one], clusters[other])] == pytest.approx([least] * 2, 1e-4, 1e-4)
        clusters[number] = clusters.pop(one) + clusters.pop(other)
        assert size == len(clusters[number])


def test_single_linkage_of_many_tied_counts(device):
    rows = np.random.default_rng(0).poisson(0.7, size=(200, 5)).astype(float)
    assert_same_tree(vf.linkage(rows, "single"), hierarchy.linkage(rows, "single"))


@pytest.mark.parametrize("device", ["emulated"], indirect=True)
def test_equal_rows_pair_off_in_few_gpu_rounds(device, monkeypatch):
    launched, launch = [], cuda.launch
    monkeypatch.setattr(
        cuda, "launch", lambda kernel, *rest: (launched.append(kernel), launch(kernel, *rest))
    )
    assert not vf.linkage(np.ones((128, 3)))[:, 2].any()
    assert 0 < sum(kernel.name == "merge_pairs" for kernel in launched) <= 8


@pytest.mark.parametrize("device", ["emulated"], indirect=True)
def test_what_does_not_fit_the_gpu_runs_on_the_cpu_unless_the_gpu_was_demanded(device, monkeypatch):
    monkeypatch.setattr(cuda, "free_bytes", lambda: 1000)
    rows = sequences(40, 4)
    assert_same_tree(vf.linkage(rows), hierarchy.linkage(rows, "ward"), 1e-12)
    with pytest.raises(vf.VisfaError, match="at most 14"):
        vf.linkage(rows, device="cuda")


@pytest.mark.parametrize("device", ["emulated"], indirect=True)
def test_only_the_merges_leave_the_gpu(device, monkeypatch):
    fetched, download = set(), cuda.download
    monkeypatch.setattr(cuda, "download", lambda array: (fetched.add(array.shape), download(array))[1])
    vf.linkage(to_device(sequences(40, 9, null=0.3), device))
    assert fetched == {(40,)}


def test_input_is_left_alone_and_a_mask_is_null():
    rows = np.asfortranarray(sequences(30, 20, null=0.2))
    before = rows.copy()
    masked = np.ma.masked_equal(np.nan_to_num(rows, nan=-999), -999)
    np.testing.assert_allclose(vf.linkage(masked), vf.linkage(rows))
    np.testing.assert_array_equal(rows, before)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (np.zeros((50_001, 2)), {}, "50,001 rows.*stratified_sample"),
        ([[0, 1], [2, np.inf]], {}, "infinite value in row 1"),
        ([1, 2, 3], {}, "a row for each sequence"),
        (np.zeros((0, 3)), {}, "0 sample"),
        ([["a", "b"]], {}, "table of numbers"),
        ([[1], [2]], {"method": "wards"}, "Did you mean 'ward'"),
        ([[1], [2]], {"device": "tpu"}, "Unknown device"),
    ],
)
def test_bad_input_is_named(rows, options, message):
    with pytest.raises(vf.VisfaError, match=message):
        vf.linkage(rows, **options)


def test_the_na_of_pandas_is_null_and_its_dates_are_refused():
    import pandas as pd

    table = pd.DataFrame([[0, 0], [3, 4], [pd.NA, 4]])
    np.testing.assert_array_equal(vf.linkage(table), vf.linkage([[0, 0], [3, 4], [np.nan, 4]]))
    with pytest.raises(vf.VisfaError, match="'seen' holds dates"):
        vf.linkage(pd.DataFrame({"a": [1, 2], "seen": pd.date_range("2020", periods=2)}))
