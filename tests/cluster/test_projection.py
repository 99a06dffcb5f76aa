import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.bench_projection import recall, representations
from visfa_gpu.blocks import Source
from visfa_gpu.device import threads, to_device, to_host
from visfa_gpu.summary import neighbours, projection

methods = pytest.mark.parametrize("method", ["tsne", "pca"])


def project(rows, method="tsne", device="cpu", block=256):
    return projection.project(Source({"rows": np.asarray(rows, np.float32)}, block, device), "rows", method)


def separation(points, group):
    return KNeighborsClassifier(5).fit(points[::2], group[::2]).score(points[1::2], group[1::2])


def test_pca_is_scikit_learns(device):
    rows = representations(700)
    found, expected = project(rows, "pca", device), PCA(2).fit_transform(rows)
    scale = np.abs(expected).max() / np.abs(found).max()
    np.testing.assert_allclose(scale * found * np.sign(found[0] * expected[0]), expected, atol=0.01)


def test_tsne_keeps_as_many_neighbours_as_scikit_learns():
    rows = representations(500, seed=1)
    expected = TSNE(max_iter=500, random_state=0, n_jobs=1).fit_transform(rows)
    assert recall(rows, project(rows)) >= 0.97 * recall(rows, expected)


@pytest.mark.parametrize("most_cells", [2**23, 1])
def test_rows_outside_the_sample_land_in_their_own_group(device, monkeypatch, most_cells):
    monkeypatch.setattr(projection, "SAMPLE_ROWS", 400)
    monkeypatch.setattr(projection, "MOST_CELLS", most_cells)
    monkeypatch.setattr(neighbours, "CANDIDATES", 100)
    monkeypatch.setattr(neighbours, "REGIONS", 12)
    rng, group = np.random.default_rng(0), np.repeat(np.arange(8), 193)[:1537]
    rows = 3 * rng.normal(size=(8, 20))[group] + rng.normal(size=(len(group), 20))
    points = project(rows, device=device)
    centres = np.stack([np.median(points[group == number], axis=0) for number in range(8)])
    np.testing.assert_array_equal(cdist(points, centres).argmin(axis=1), group)
    assert len(np.unique(points, axis=0)) == len(points)


def test_placed_rows_keep_their_neighbours_better_than_in_pca(device, monkeypatch):
    monkeypatch.setattr(projection, "SAMPLE_ROWS", 800)
    rows = representations(2400, seed=2)
    assert recall(rows, project(rows, device=device)) > 1.5 * recall(rows, project(rows, "pca", device))


def test_the_picture_is_the_same_on_any_number_of_cores(monkeypatch):
    monkeypatch.setattr(projection, "SAMPLE_ROWS", 4200)
    monkeypatch.setattr("visfa_gpu.summary.tsne.PHASES", ((20, 12.0), (20, 1.0)))
    rows, pictures = representations(5000, 12), []
    for cores in (1, 2):
        monkeypatch.setattr(threads, "cores", lambda cores=cores: cores)
        pictures.append(project(rows))
    np.testing.assert_array_equal(*pictures)


@methods
def test_units_gaps_and_a_wild_value_do_not_hide_a_group(device, method):
    rng, group = np.random.default_rng(3), np.arange(400) // 200
    values = rng.normal(size=(400, 12, 4))
    values[:, :, 0] += 3 * group[:, None]
    values = values * [0.01, 1e4, 1, 0] + [7.4, 1e6, 0, 5]
    values[rng.random(values.shape) < 0.4] = values[:, :, 2] = np.nan
    values[7, 3, 0] = 1e30
    assert separation(project(values, method, device), group) > 0.98


def test_a_rare_count_is_not_clipped_away():
    values = np.zeros((1000, 10, 1))
    values[:3, 4] = 5
    points = project(values, "pca")
    assert np.all(np.abs(points[:3, 0] - points[3, 0]) > 1)


@methods
@pytest.mark.parametrize("shape", [(1, 3), (2, 1), (3, 1, 1), (9, 4), (10, 2), (40, 1), (40, 5, 2)])
def test_few_constant_and_empty_rows_get_finite_points(device, monkeypatch, method, shape):
    monkeypatch.setattr(projection, "SAMPLE_ROWS", 25)
    for rows in (np.random.default_rng(0).normal(size=shape), np.ones(shape), np.full(shape, np.nan)):
        points = project(rows, method, device)
        assert points.shape == (shape[0], 2) and points.dtype == np.float32 and np.isfinite(points).all()


def test_equal_rows_share_a_point_in_and_out_of_the_sample(device, monkeypatch):
    monkeypatch.setattr(projection, "SAMPLE_ROWS", 300)
    rows = representations(900, 10)
    rows[::2] = rows[0]
    points = project(rows, device=device)
    assert np.ptp(points[::2], axis=0).max() < 1e-3 * np.ptp(points)


@pytest.mark.parametrize("count", [1, 7])
def test_nearest_is_a_plain_search(device, monkeypatch, count):
    monkeypatch.setattr(neighbours, "GPU_CELLS", 2**17)
    rows, sample = np.split(np.random.default_rng(0).standard_normal((1600, 9), np.float32), [301])
    squares, positions = map(to_host, neighbours.nearest(to_device(rows, device), sample, count))
    plain = cdist(rows, sample, "sqeuclidean")
    np.testing.assert_allclose(squares, np.sort(plain)[:, :count], atol=1e-4)
    np.testing.assert_allclose(np.take_along_axis(plain, positions, axis=1), squares, atol=1e-4)


def test_regions_find_nearly_every_nearest_neighbour(device):
    rows = representations(11_000, 24, seed=4)
    rows, sample = np.split(rows - rows.mean(axis=0), [1000])
    found = to_host(neighbours.Regions.of(sample).nearest(to_device(rows, device), 3)[1])
    assert np.mean(found[:, 0] == cdist(rows, sample, "sqeuclidean").argmin(axis=1)) > 0.99
