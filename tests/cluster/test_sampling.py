import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import visfa_gpu as vf
from visfa_gpu.cluster import sampling
from visfa_gpu.device import to_device

awkward = arrays(
    float, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.sampled_from([0, 1, 7.5, np.nan])
)


def mixed(count):
    """A loose crowd (0), a tight pattern (1) and outliers (2)."""
    rng = np.random.default_rng(0)
    kind = rng.choice(3, count, p=[0.8, 0.16, 0.04])
    rows = rng.normal(size=(count, 20)) * np.array([1, 0.05, 6])[kind, None] + 4 * (kind == 1)[:, None]
    return np.where(rng.random(rows.shape) < 0.3, np.nan, rows), kind


def test_the_weights_restore_the_shares_that_the_draw_distorts(device):
    rows, kind = mixed(150)
    picked, weights = vf.stratified_sample(to_device(rows, device), 30)
    shares = np.bincount(kind) / len(kind)
    np.testing.assert_allclose(np.bincount(kind[picked], weights) / len(kind), shares, atol=0.01)
    assert np.mean(kind[picked] == 1) < shares[1] / 3 and np.mean(kind[picked] == 2) > 3 * shares[2]


@pytest.mark.parametrize("size", [100, 1001, 5999])
def test_many_rows_are_sampled_through_pools(monkeypatch, size):
    monkeypatch.setattr(sampling, "POOL_ROWS", 800)
    rows, kind = mixed(6000)
    picked, weights = vf.stratified_sample(rows, size)
    assert len(set(picked)) == size and weights.sum() == pytest.approx(6000)
    np.testing.assert_allclose(np.bincount(kind[picked], weights), np.bincount(kind), atol=0.04 * 6000)


@given(rows=awkward, size=st.integers(1, 13), pool=st.sampled_from([3, 4000]))
def test_ties_and_empty_rows_still_give_that_many_distinct_rows(device, monkeypatch, rows, size, pool):
    monkeypatch.setattr(sampling, "POOL_ROWS", pool)
    picked, weights = vf.stratified_sample(to_device(rows, device), size)
    assert len(picked) == min(size, len(rows)) and np.all(np.diff(picked) > 0)
    assert weights.min() >= 1 and weights.sum() == pytest.approx(len(rows))


def test_the_seed_decides_the_draw():
    first, again, other = (vf.stratified_sample(mixed(200)[0], 20, seed)[0].tolist() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("size", [0, -1, 0.3, "ten"])
def test_a_bad_size_is_named(size):
    with pytest.raises(vf.VisfaError, match="size must be a whole number"):
        vf.stratified_sample(np.ones((5, 2)), size)
