import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from visfa_gpu.errors import VisfaError
from visfa_gpu.models.splits import BLOCKS_TO_MIX, TEST, TRAIN, VALIDATION, balanced_sample, split

SIZES = st.lists(st.integers(6, 200), min_size=2, max_size=5)


def labels(sizes):
    return np.repeat(np.arange(len(sizes)), sizes)


@given(SIZES, st.integers(0, 99))
def test_each_class_is_split_in_the_same_shares(sizes, seed):
    label = labels(sizes)
    (part,) = split(label, sizes, seed)
    np.testing.assert_allclose(np.bincount(label[part == TEST]), 0.2 * np.array(sizes), atol=0.5)
    for which in (TRAIN, VALIDATION):
        assert np.bincount(label[part == which], minlength=len(sizes)).all()


@given(SIZES, st.integers(2, 5))
def test_folds_test_each_instance_once_and_evenly(sizes, folds):
    label = labels(sizes)
    tested = split(label, sizes, 0, folds=folds) == TEST
    assert (tested.sum(0) == 1).all()
    assert np.ptp([np.bincount(label[rows], minlength=len(sizes)) for rows in tested], axis=0).max() <= 1


@pytest.mark.parametrize("folds", [None, 4])
def test_a_group_is_never_parted(folds):
    rng = np.random.default_rng(0)
    label, group = rng.choice(3, 500, p=[0.8, 0.15, 0.05]), rng.integers(0, 150, 500)
    for part in split(label, "abc", 0, group, folds):
        assert len(set(zip(group, part, strict=True))) == len(set(group))
        assert len(set(zip(label, part, strict=True))) == 9


def test_a_class_too_small_to_split_is_named():
    with pytest.raises(VisfaError, match=r"'rare' has too few instances \(2\)"):
        split(labels([50, 2]), ["usual", "rare"], 0)


@pytest.mark.parametrize("order", ["sorted", "shuffled"])
def test_a_sample_is_balanced_and_reads_few_blocks_of_a_large_source(order):
    rng = np.random.default_rng(0)
    label = labels([80_000, 19_990, 10])
    label = label if order == "sorted" else rng.permutation(label)
    rows, weight = balanced_sample(np.arange(len(label)), label, 1010, rng, block_rows=100)
    assert (np.diff(rows) > 0).all()
    assert np.bincount(label[rows]).tolist() == [500, 500, 10]
    np.testing.assert_allclose(np.bincount(label[rows], weight), np.bincount(label))
    assert BLOCKS_TO_MIX <= len(np.unique(rows // 100)) <= 2 * BLOCKS_TO_MIX + 10
    assert np.ptp(rows[label[rows] == 0]) > 60_000
