import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from visfa_gpu.device import to_device
from visfa_gpu.gng import search
from visfa_gpu.gng.nearest import Frame, distinct_edges, tally


@given(
    st.integers(1, 150),
    st.integers(2, 70),
    st.sampled_from([1, 2, 7, 64, 70]),
    st.sampled_from("fd"),
    st.booleans(),
)
def test_agrees_with_a_table_of_all_distances(device, rows, units, features, dtype, picked):
    random = np.random.default_rng([rows, units, features])
    X = random.normal(5, 3, (rows, features)).astype(dtype)
    prototypes, frame = random.normal(5, 3, (units, features)), Frame.around(X)
    picks = random.integers(0, rows, 40) if picked else None
    found = tally(to_device(X, device), prototypes, frame, picks)

    signals = X[picks] if picked else X
    squares = cdist(signals, prototypes, "sqeuclidean")
    assert np.array_equal(found.winners.T, np.argsort(squares, axis=1)[:, :2])
    assert np.allclose(found.squares.T * frame.length**2, np.sort(squares, axis=1)[:, :2], 1e-4, 1e-5)
    means = prototypes + found.offsets(prototypes, frame)
    for unit in range(units):
        own = signals[found.winners[0] == unit]
        assert np.allclose(means[unit], own.mean(axis=0) if len(own) else prototypes[unit], atol=1e-4)


@given(st.integers(0, 999), st.sampled_from([2, 5, 40]), st.booleans())
def test_skipping_far_units_changes_no_answer(seed, features, whole_numbers):
    random = np.random.default_rng(seed)
    X = 20 * random.normal(size=(15, features))[random.integers(0, 15, 2000)]
    X += random.normal(size=X.shape)
    X[:20] *= random.uniform(0, 3, (20, 1))  # Between the groups, and beyond them
    X = np.round(X) if whole_numbers else X  # Many ties
    prototypes, frame = X[-400:], Frame.around(X)
    assert search._landmarks(prototypes.astype(np.float32)) is not None
    found = tally(X, prototypes, frame)
    # Too few signals at a time to be worth sorting
    full = [tally(part, prototypes, frame) for part in np.split(X, 2)]
    assert np.array_equal(found.winners, np.hstack([part.winners for part in full]))
    assert np.array_equal(found.squares, np.hstack([part.squares for part in full]))
    assert np.allclose(found.sums, full[0].sums + full[1].sums)
    assert np.allclose(
        found.squares[1] * frame.length**2, np.sort(cdist(X, prototypes))[:, 1] ** 2, 1e-3, 1e-3
    )


def test_a_tie_goes_to_the_lower_unit_and_a_lone_unit_is_its_own_runner_up(device):
    X = np.array([[0.0], [2.0]])
    rows, frame = to_device(X, device), Frame.around(X)
    assert tally(rows, np.ones((6, 1)), frame).winners.tolist() == [[0, 0], [1, 1]]
    assert tally(rows, np.ones((1, 1)), frame).winners.tolist() == [[0, 0], [0, 0]]


@pytest.mark.parametrize("units", [5, 500])
def test_distinct_edges(units):
    a, b = np.random.default_rng(0).integers(0, units, (2, 300))
    expected = sorted({(min(pair), max(pair)) for pair in zip(a, b, strict=True) if pair[0] != pair[1]})
    assert list(map(tuple, distinct_edges(np.stack([a, b]), units))) == expected
