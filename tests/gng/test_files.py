import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris

from visfa_gpu import VisfaError
from visfa_gpu.gng import GNG

X = load_iris().data


@pytest.fixture
def model():
    return GNG(np.int64(12), random_state=0).fit(X)


@pytest.mark.parametrize("algorithm", ["online", "batch"])
def test_a_loaded_model_predicts_and_goes_on_as_the_saved_one(algorithm, tmp_path):
    model = GNG(12, algorithm=algorithm, random_state=0).fit(X)
    model.save(tmp_path / "model")
    loaded = GNG.load(tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert loaded.get_params() == model.get_params()
    assert np.array_equal(loaded.predict(X), model.labels_) and np.array_equal(loaded.edges_, model.edges_)
    assert np.array_equal(loaded.partial_fit(X).prototypes_, model.partial_fit(X).prototypes_)


def test_a_file_of_version_1_still_loads():
    """Written by GNG(12, random_state=0).fit(load_iris().data).save(...)."""
    loaded = GNG.load(Path(__file__).with_name("iris-v1.npz"))
    assert loaded.prototypes_.shape == (12, 4)
    assert np.array_equal(loaded.predict(X), loaded.labels_)
    assert np.flatnonzero(loaded.components_[loaded.labels_] == 1).tolist() == list(range(50))


def test_files_that_cannot_be_read_say_why(model, tmp_path):
    path = tmp_path / "model.npz"
    with pytest.raises(VisfaError, match="No such file"):
        GNG.load(path)
    with pytest.raises(VisfaError, match="Cannot write"):
        model.save(tmp_path / "absent" / "model.npz")
    model.save(path)
    whole = path.read_bytes()
    with np.load(path) as stored:
        arrays = dict(stored)
    newer = json.dumps(json.loads(arrays["header"].item()) | {"version": 2})
    for changes, message in [
        ({"header": newer}, "version 2.*Upgrade"),
        ({"edges": arrays["edges"] + 12}, "damaged"),
        ({"error": np.array([{}] * 12)}, "damaged"),  # A pickle
    ]:
        np.savez(path, **arrays | changes)
        with pytest.raises(VisfaError, match=message):
            GNG.load(path)
    for content in (b"", b"text", whole[: len(whole) // 2]):
        path.write_bytes(content)
        with pytest.raises(VisfaError, match="damaged"):
            GNG.load(path)


def test_networkx_and_graphml_hold_the_graph(model, tmp_path):
    import networkx  # Comes with torch.

    graph = model.to_networkx()
    assert sorted(map(sorted, graph.edges)) == model.edges_.tolist()
    assert networkx.number_connected_components(graph) == model.n_components_ == 2
    model.to_graphml(tmp_path / "iris.graphml")
    read = networkx.read_graphml(tmp_path / "iris.graphml", node_type=int)
    assert set(map(frozenset, read.edges)) == set(map(frozenset, graph.edges))
    assert [read.nodes[3][f"prototype.{feature}"] for feature in range(4)] == model.prototypes_[3].tolist()
    assert sum(count for _, count in read.nodes(data="count")) == 150
