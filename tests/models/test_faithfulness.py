import numpy as np
import pytest
import torch

from visfa_gpu.models.attribution import Panel
from visfa_gpu.models.classifier import as_batch
from visfa_gpu.models.faithfulness import Faithfulness, measure, top_events
from visfa_gpu.models.own_module import OwnModule


class ThirdStep(torch.nn.Module):
    def forward(self, value):
        return 2 * value[:, 2, 0]


def test_the_effect_is_that_of_swapping_the_top_events():
    rng = np.random.default_rng(0)
    value = rng.standard_normal((1000, 10, 1), np.float32)
    sample = {"value": value, "length": np.full(1000, 10), "label": np.arange(1000) % 2}
    model = OwnModule(ThirdStep(), None, [], [0, 1])
    model.fit_baseline(as_batch(sample, model.device))
    right, wrong = np.tile(np.eye(10)[[2, 5], None], (1, 1000, 1))
    found = measure(Panel([model]), sample, np.ones(1000), {"contribution": wrong, "attention": right}, 0)
    # Twice the mean distance between two standard normal draws.
    table, expected = found.table(), 4 / np.sqrt(np.pi)
    assert table["attention"]["effect"] == pytest.approx(expected, rel=0.08)
    assert table["random"]["effect"] == pytest.approx(expected / 10, rel=0.35)
    assert table["contribution"]["effect"] == 0
    assert found.default_method() == "attention"


def test_classes_count_alike_and_a_small_lead_does_not_change_the_default():
    label = np.r_[np.zeros(90, int), np.ones(10, int)]
    changes = np.where(label, 3.0, 1.0)
    found = Faithfulness({"contribution": changes, "attention": 1.1 * changes, "random": 9 * changes}, label)
    assert found.table()["contribution"]["effect"] == 2
    assert found.default_method() == "contribution"


def test_top_events_are_a_tenth_of_each_instance_even_when_tied():
    length = np.array([1, 10, 30, 40] * 50)
    magnitude = np.where(np.arange(40) < length[:, None], 1.0, 9.0)
    chosen = top_events(magnitude, length, np.random.default_rng(0))
    assert chosen.sum(1).tolist() == [1, 1, 3, 4] * 50
    assert (magnitude[chosen] == 1).all()
    assert chosen.any(0).sum() > 35
