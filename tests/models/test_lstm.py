"""Our CPU kernels, against torch's LSTM in float64 and a plain loop."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from visfa_gpu.models.carrying import carry
from visfa_gpu.models.lstm import states


def with_gradient(function, events, of_states):
    events = events.clone().requires_grad_()
    found = function(events)
    return found, torch.autograd.grad(found, events, of_states.to(events))[0]


@given(
    hidden=st.sampled_from([1, 5, 16, 32, 33, 70]),
    steps=st.integers(1, 30),
    count=st.integers(1, 20),
    size=st.sampled_from([1e-3, 1, 30, 1e6]),
    seed=st.integers(0, 99),
)
def test_states_and_gradients_are_torchs(hidden, steps, count, size, seed):
    generator = torch.Generator().manual_seed(seed)
    layer = torch.nn.LSTM(hidden, hidden).requires_grad_(False)
    for parameter in layer.parameters():
        parameter.normal_(0, hidden**-0.5, generator=generator)
    events, of_states = torch.randn(2, count, steps, hidden, generator=generator).transpose(1, 2)
    exact = copy.deepcopy(layer).double()
    expected = with_gradient(lambda given: exact(given)[0], size * events.double(), of_states)
    found = with_gradient(lambda given: states(layer, given), size * events, of_states)
    assert "Frozen" in str((found[0].grad_fn, found[0].grad_fn.next_functions))
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours.detach(), theirs.detach(), atol=1e-4)
    np.testing.assert_array_equal(states(layer, size * events), found[0].detach())


def test_a_nan_stays_a_nan_and_in_its_own_instance():
    events = torch.ones(4, 3, 8)
    events[2, 1, 0] = torch.nan
    gaps = states(torch.nn.LSTM(8, 8).requires_grad_(False), events).isnan()
    assert gaps[2:, 1].all() and gaps.sum() == 2 * 8


def test_a_layer_under_training_gets_its_gradients():
    layer = torch.nn.LSTM(8, 8)
    states(layer, torch.ones(4, 3, 8)).sum().backward()
    assert all(parameter.grad.any() for parameter in layer.parameters())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_carrying_fills_each_gap_with_the_last_measurement(place, dtype):
    rng = np.random.default_rng(0)
    gap = rng.random((12, 5, 3)) < 0.6
    value = np.where(gap, 0, rng.integers(1, 9, gap.shape))
    last = np.maximum.accumulate(np.where(gap, 0, np.arange(12)[:, None, None]))
    expected = np.take_along_axis(value, last, 0)
    value, gap = (torch.tensor(part, dtype=dtype, device=place) for part in (value, gap))
    found, gradient = with_gradient(lambda given: carry(given, gap), value, torch.ones_like(value))
    np.testing.assert_array_equal(found.detach().cpu(), expected)
    # Each measurement counts once for every step that it stands for.
    np.testing.assert_array_equal((gradient * value).sum(0).cpu(), expected.sum(0))
