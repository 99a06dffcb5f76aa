import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from visfa_gpu.models.scaling import Scaler, robust_mean


def scaled(column, at=None):
    scaler = Scaler(1)
    scaler.fit(np.asarray(column, np.float32)[None])
    value = torch.tensor(column if at is None else at, dtype=torch.float32)
    return [part.numpy().ravel() for part in scaler(value[:, None, None])]


def test_a_wild_value_does_not_flatten_the_rest():
    column = np.r_[np.random.default_rng(0).normal(7.4, 0.05, 2000), 735]
    value = scaled(column)[0]
    assert value[:-1].std() == pytest.approx(1, abs=0.05)
    assert 3 < value[-1] < 10
    assert robust_mean(column) == pytest.approx(7.4, abs=0.005)


def test_a_rare_count_survives_clipping():
    column = np.r_[np.zeros(5000), [1, 2, 3, 5, 8] * 2]
    assert (np.diff(scaled(column, at=[0, 1, 3, 8])[0]) > 0.5).all()


@pytest.mark.parametrize(("factor", "offset"), [(1e-6, 0), (1e12, 0), (1, 1e3), (-1, 0)])
def test_the_unit_of_a_measurement_does_not_matter(factor, offset):
    column = np.random.default_rng(0).normal(5, 1, 500)
    np.testing.assert_allclose(
        scaled(column * factor + offset)[0], np.sign(factor) * scaled(column)[0], atol=2e-3
    )


def test_presence_is_centred_on_the_measured_share():
    value, presence, gap = scaled([1, np.nan, np.nan, 3])
    np.testing.assert_array_equal(presence, [0.5, -0.5, -0.5, 0.5])
    np.testing.assert_array_equal(gap, [0, 1, 1, 0])
    assert not value[1:3].any()


NUMBERS = st.floats(width=32, allow_infinity=False, allow_nan=False)


@given(hnp.arrays(np.float32, st.integers(1, 30), elements=NUMBERS | st.just(np.nan)), NUMBERS)
def test_any_values_give_finite_inputs_in_their_own_order(column, unseen):
    at = np.sort(np.r_[column[~np.isnan(column)], unseen])
    value = scaled(column, at)[0]
    assert np.isfinite(value).all()
    assert (np.diff(value) >= 0).all()
