"""The cuML adapter, against a stand-in with the signatures and the input checks of cuML 26.10."""

import sys
from inspect import Parameter, Signature
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn import cluster, manifold
from sklearn.metrics import adjusted_rand_score
from sklearn.utils import check_array

import visfa_gpu as vf
from benchmarks.planted_sequences import Case, shaped
from visfa_gpu.blocks import Source
from visfa_gpu.cluster import agglomerate, kmeans
from visfa_gpu.device import choice, to_device, to_host
from visfa_gpu.summary import projection


class Estimator:
    positional = ""
    keywords = ""

    def __init__(self, *arguments, **options):
        names = [(name, Parameter.POSITIONAL_OR_KEYWORD) for name in self.positional.split()]
        names += [(name, Parameter.KEYWORD_ONLY) for name in f"{self.keywords} verbose output_type".split()]
        signature = Signature([Parameter(name, kind, default=None) for name, kind in names])
        bound = signature.bind(*arguments, **options)
        bound.apply_defaults()
        vars(self).update(bound.arguments)

    def rows(self, X, **checks):
        self.calls.append(type(self).__name__)
        assert self.output_type == "numpy", "The result would otherwise be on the device of the input."
        return check_array(to_host(X), **checks)


class AgglomerativeClustering(Estimator):
    positional, keywords = "n_clusters", "metric connectivity linkage c"

    def fit_predict(self, X, y=None):
        rows = self.rows(X, dtype=np.float32, ensure_min_samples=2)
        assert self.linkage in (None, "single") and 1 <= self.n_clusters <= len(rows)
        assert self.connectivity == "pairwise", "The default graph is approximate."
        # Its Euclidean distance is the expanded one, which cancels in float32.
        norms = np.sum(rows**2, axis=1)
        distances = np.sqrt(np.maximum(norms[:, None] + norms - 2 * rows @ rows.T, 0))
        model = cluster.AgglomerativeClustering(self.n_clusters, metric="precomputed", linkage="single")
        return model.fit_predict(distances).astype(np.int32)


class KMeans(Estimator):
    keywords = """n_clusters max_iter tol random_state init n_init oversampling_factor max_samples_per_batch
        device_buffer_samples init_size"""

    def fit_predict(self, X, y=None, sample_weight=None):
        assert 0 <= self.random_state < 2**32
        model = cluster.KMeans(self.n_clusters, n_init=self.n_init, random_state=self.random_state)
        rows = self.rows(X, dtype=[np.float32, np.float64])
        return model.fit_predict(rows, sample_weight=sample_weight).astype(np.int32)


class TSNE(Estimator):
    keywords = """n_components perplexity early_exaggeration late_exaggeration learning_rate max_iter
        n_iter_without_progress min_grad_norm metric metric_params init random_state method angle n_neighbors
        perplexity_max_iter exaggeration_iter pre_momentum post_momentum learning_rate_method square_distances
        precomputed_knn"""

    def fit_transform(self, X, y=None, *, knn_graph=None):
        rows = self.rows(X, dtype=np.float32, ensure_min_samples=2, ensure_min_features=2)
        assert self.method == "fft" and self.init in ("random", "pca") and 0 < self.perplexity <= len(rows)
        assert 0 <= self.random_state < 2**32, "Only a seed makes it repeatable."
        model = manifold.TSNE(perplexity=self.perplexity, max_iter=300, random_state=self.random_state)
        return np.asfortranarray(model.fit_transform(rows), np.float32)


@pytest.fixture
def calls(device, monkeypatch):
    """The cuML estimators that ran. On the "cpu" device cuML is present, but must not be used."""
    real, present = choice._available, choice.Choice("cuda", "cuml is a stand-in")
    monkeypatch.setattr(choice, "_available", lambda name: present if name == "cuml" else real(name))
    monkeypatch.setattr(Estimator, "calls", [], raising=False)
    clusterers = SimpleNamespace(AgglomerativeClustering=AgglomerativeClustering, KMeans=KMeans)
    monkeypatch.setitem(sys.modules, "cuml.cluster", clusterers)
    monkeypatch.setitem(sys.modules, "cuml.manifold", SimpleNamespace(TSNE=TSNE))
    return Estimator.calls


def blobs(offset=0.0):
    group = np.repeat([0, 1, 2], [60, 40, 20])
    return offset + 20 * np.eye(3)[group] + np.random.default_rng(0).normal(size=(120, 3)), group


@pytest.mark.parametrize("offset", [0, 1e7])
def test_single_linkage_cuts(device, calls, offset):
    rows, group = blobs(offset)
    np.testing.assert_array_equal(agglomerate(to_device(rows, device), 3), group)
    np.testing.assert_array_equal(agglomerate(to_device(rows, device), 3, "ward"), group)
    assert calls == ["AgglomerativeClustering"] * (device == "cuda")


def test_k_means_puts_the_heaviest_cluster_first(device, calls):
    rows, group = blobs()
    weights = to_device(10.0**group, device)
    np.testing.assert_array_equal(kmeans(to_device(rows, device), 3, weights=weights), 2 - group)
    assert calls == ["KMeans"] * (device == "cuda")


@pytest.mark.parametrize("flat", [agglomerate, kmeans])
def test_equal_rows_stay_together_and_one_row_is_a_cluster(device, calls, flat):
    assert flat(to_device(np.array([[1.0], [1], [1], [4]]), device), 3).tolist() == [0, 0, 0, 1]
    assert flat(to_device(np.ones((1, 2)), device), 2).tolist() == [0]


def test_norce_with_single_linkage(device, calls):
    values, truth = Case("Two shapes", shaped, 2).draw(0, 300)
    assert adjusted_rand_score(truth, vf.NoRCE(linkage="single").fit_predict(to_device(values, device))) == 1
    assert set(calls) == ({"AgglomerativeClustering"} if device == "cuda" else set())
    calls.clear()
    assert vf.NoRCE(linkage="single", device="cpu").fit(values).n_clusters_ == 2 and not calls


@pytest.mark.parametrize("columns", [1, 3])
def test_the_projection_places_the_other_rows_without_a_transform(device, calls, monkeypatch, columns):
    monkeypatch.setattr(projection, "SAMPLE_ROWS", 100)
    rows, group = blobs()
    points = projection.project(Source({"rows": rows[:, :columns].astype(np.float32)}, 64, device), "rows")
    distances = np.linalg.norm(points[:, None] - points, axis=2) + np.diag(np.full(120, np.inf))
    np.testing.assert_array_equal(group[distances.argmin(axis=1)] == 0, group == 0)
    assert calls == ["TSNE"] * (device == "cuda")
