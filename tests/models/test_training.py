import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from visfa_gpu.blocks import Source
from visfa_gpu.models import training
from visfa_gpu.models.attribution import Panel
from visfa_gpu.models.classifier import as_batch, to_array
from visfa_gpu.models.networks import Architecture
from visfa_gpu.models.splits import TEST, TRAIN, split

ARCHITECTURE = Architecture("lstm", 4, 2, 2, hidden=8)


def sorted_by_class(count):
    """One in ten has a first feature that is higher by 1 at each of 4 steps: at best an AUROC of 0.921."""
    label = (np.arange(count) >= 0.9 * count).astype(np.int32)
    value = np.random.default_rng(0).standard_normal((count, 4, 2), np.float32)
    value[..., 0] += label[:, None]
    return {"value": value, "length": np.full(count, 4), "label": label}, split(label, "ab", 0)[0]


class Counted:
    def __init__(self, rows):
        self.rows, self.shape, self.reads = rows, rows.shape, []

    def read(self, start, stop):
        self.reads.append(stop - start)
        return self.rows[start:stop]


def test_a_large_sorted_source_is_learned_from_a_part_of_it_and_calibrated(monkeypatch, place):
    monkeypatch.setattr(training, "POOL_CELLS", 8 * 8192)
    arrays, part = sorted_by_class(600_000)
    counted = Counted(arrays["value"])
    source = Source({**arrays, "value": counted}, 256)
    trained = training.train(source, part, ARCHITECTURE, device=place.type)
    assert max(counted.reads) == 256
    assert sum(counted.reads) < len(source), "training read more than the whole source"
    assert len(trained.history) < 40

    tested = {name: array[part == TEST][::4] for name, array in arrays.items()}
    probability = to_array(Panel([trained.network]).predict(as_batch(tested, place)))[:, 1]
    assert roc_auc_score(tested["label"], probability) > 0.91
    truth = 1 / (1 + 9 * np.exp(2 - tested["value"][..., 0].sum(1)))
    assert probability.mean() == pytest.approx(0.1, abs=0.01)
    assert np.abs(probability - truth).mean() < 0.02


def test_nothing_of_the_test_part_reaches_the_model(place):
    arrays, part = sorted_by_class(300)
    changed = {**arrays, "value": np.where((part == TEST)[:, None, None], 1e3, arrays["value"])}
    first, second = (
        training.train(Source(each, 64), part, ARCHITECTURE, epochs=2, device=place.type).network
        for each in (arrays, changed)
    )
    torch.testing.assert_close(first.state_dict(), second.state_dict())
    mean = to_array(first.scaler.table)[3]
    np.testing.assert_allclose(mean, arrays["value"][part == TRAIN].mean((0, 1)), atol=1e-4)


def test_the_callers_generators_threads_and_gradient_mode_do_not_matter():
    arrays, part = sorted_by_class(300)
    expected = training.train(Source(arrays, 64), part, ARCHITECTURE, epochs=2).network
    torch.manual_seed(99)
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    with torch.inference_mode():
        found = training.train(Source(arrays, 64), part, ARCHITECTURE, epochs=2).network
    torch.testing.assert_close(found.state_dict(), expected.state_dict(), rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads
