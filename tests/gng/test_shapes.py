import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from tests.gng.shapes import blob, concentric_rings, interlocked_rings
from visfa_gpu.gng import GNG

pytestmark = pytest.mark.parametrize("algorithm", ["online", "batch"])

# The rules for small tables were chosen on seeds below 200.
SEEDS = range(1000, 1010)


def pieces(X, algorithm, seed):
    model = GNG(algorithm=algorithm, random_state=seed).fit(X)
    units = model.predict(X)
    assert np.bincount(units, minlength=len(model.prototypes_)).min() >= 1
    return model.components_[units]


@pytest.mark.parametrize("rows", [300, 1000, 5000])
@pytest.mark.parametrize("shape", [concentric_rings, interlocked_rings, blob])
def test_components_are_the_shapes(algorithm, shape, rows):
    for seed in SEEDS:
        X, truth = shape(seed, rows)
        assert adjusted_rand_score(truth, pieces(X, algorithm, seed)) == 1, seed


@pytest.mark.parametrize("prepare", [np.asarray, scale])
def test_setosa_is_a_component_of_its_own(algorithm, prepare):
    X, species = load_iris(return_X_y=True)
    for seed in range(1000, 1020):
        piece = pieces(prepare(X), algorithm, seed)
        assert np.array_equal(piece == piece[0], species == 0), seed


def test_stray_rows_do_not_tie_two_rings_together(algorithm):
    X, ring = concentric_rings(0, 6000)
    strays = [[0.72, 0], [0, -0.78]]
    assert adjusted_rand_score(ring, pieces(np.vstack([X, strays]), algorithm, 0)[:-2]) == 1


def test_copies_of_rows_do_not_break_a_blob_apart(algorithm):
    assert pieces(np.repeat(blob(0, 150)[0], 15, axis=0), algorithm, 0).max() == 0


def test_error_is_close_to_that_of_k_means(algorithm):
    X = make_blobs(6000, 6, centers=12, random_state=4)[0]
    best = KMeans(40, random_state=0).fit(X).inertia_ / len(X)
    assert GNG(40, algorithm=algorithm, random_state=0).fit(X).quantization_error_ < 1.05 * best


def test_a_few_far_rows_get_units_of_their_own(algorithm):
    X = np.vstack([blob(0, 2000)[0], 60 * np.eye(3)])
    model = GNG(30, algorithm=algorithm, random_state=0).fit(X)
    assert model.counts_[model.labels_[-3:]].tolist() == [1, 1, 1]
