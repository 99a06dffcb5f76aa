"""Bins, kernels and percentiles against plain definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from visfa_gpu.blocks import Source
from visfa_gpu.device import to_device, to_host
from visfa_gpu.summary import percentiles
from visfa_gpu.summary.bins import BINS, NULL, fit_bins, survey
from visfa_gpu.summary.cells import absolute_sums, count_cells
from visfa_gpu.summary.codes import bin_codes
from visfa_gpu.summary.mask import reaching
from visfa_gpu.summary.weights import event_weights


def binned(column):
    value = np.asarray(column, np.float32).reshape(-1, 1, 1)
    bins = fit_bins([survey(value, 0, value.shape)])
    return bins, bin_codes(value, bins.cuts).ravel()


def test_measurements_get_even_bins_with_round_edges():
    bins, codes = binned(np.random.default_rng(0).normal(80, 10, 20_000))
    np.testing.assert_allclose(np.bincount(codes) / len(codes), 1 / BINS, atol=0.02)
    assert all(len(label) <= len("76.8 to 80.1") for label in bins.labels(0))


@pytest.mark.parametrize("common", [0, 5, 100])
def test_a_dominant_value_has_a_bin_of_its_own(common):
    rng = np.random.default_rng(0)
    column = np.where(rng.random(9000) < 0.9, common, rng.uniform(0, 100, 9000))
    bins, codes = binned(column)
    own = codes[column == common][0]
    assert (column[codes == own] == common).all() and bins.labels(0)[own] == str(common)
    assert bins.sizes[0] == BINS


def test_counts_are_labelled_by_the_whole_numbers_they_hold():
    column = np.random.default_rng(0).negative_binomial(0.2, 0.05, 9000)
    bins, codes = binned(column)
    labels = bins.labels(0)
    assert labels[0] == "0" and labels[-1] == f"≥ {column[codes == BINS - 1].min()}"
    for code in range(1, BINS - 1):
        low, high = column[codes == code].min(), column[codes == code].max()
        assert labels[code] == (str(low) if low == high else f"{low} to {high}")


def test_a_rare_value_that_the_survey_misses_is_not_counted_as_zero(monkeypatch):
    monkeypatch.setattr("visfa_gpu.summary.bins.SURVEY_CELLS", 50)
    _, codes = binned(np.arange(100_000) == 77_777)
    assert np.bincount(codes).tolist() == [99_999, 1]


@given(
    arrays(np.float32, st.integers(1, 60), elements=st.floats(width=32, allow_infinity=False) | st.just(0))
)
def test_any_values_get_rising_bins_that_hold_them(column):
    bins, codes = binned(column)
    known = ~np.isnan(column)
    assert (codes[~known] == NULL).all() and (codes[known] < bins.sizes[0]).all()
    assert (bins.edges[0][codes[known]] <= column[known]).all()
    assert (column[known] <= bins.edges[0][codes[known] + 1]).all()
    assert sum(map(bool, bins.labels(0))) == bins.sizes[0]


def test_codes_equal_a_search(device):
    rng = np.random.default_rng(0)
    value = rng.integers(-4, 5, (50, 7, 3)).astype(np.float32)
    value[rng.random(value.shape) < 0.2] = np.nan
    cuts = np.sort(rng.integers(-4, 5, (3, BINS - 1))).astype(np.float32)
    expected = np.stack([np.searchsorted(cuts[f], value[..., f], side="right") for f in range(3)], axis=2)
    found = to_host(bin_codes(to_device(value, device), cuts))
    np.testing.assert_array_equal(found, np.where(np.isnan(value), NULL, expected))


@pytest.mark.parametrize(("size", "groups"), [(0, 2), (1, 2), (70_000, 16), (900, 200)])
def test_the_cell_kernels_equal_a_plain_count(device, size, groups):
    rng = np.random.default_rng(size)
    codes = rng.integers(0, BINS + 1, (80_000, 3), dtype=np.uint8)
    events, group = np.sort(rng.choice(80_000, size, replace=False)), rng.integers(0, groups, size, np.int32)
    pairs = np.array([[0, 1], [2, 0], [1, 1]])
    expected = np.zeros((3, groups, BINS + 1, BINS + 1), int)
    for pair, (first, second) in enumerate(pairs):
        np.add.at(expected[pair], (group, codes[events, first], codes[events, second]), 1)
    found = count_cells(*(to_device(array, device) for array in (codes, events, group)), groups, pairs)
    np.testing.assert_array_equal(to_host(found), expected)
    values = codes.astype(np.float32) - 4
    sums = absolute_sums(to_device(values, device), to_device(events, device))
    np.testing.assert_array_equal(to_host(sums), np.abs(values[events]).sum(axis=0, dtype=float))


def test_weights_do_not_favour_short_sequences(device):
    magnitude = np.float32([[1, 1, 9, 9], [5, 5, 5, 5], [0, 3, 1, 9], [0, 0, 0, 0]])
    found = event_weights(to_device(magnitude, device), to_device(np.int32([2, 4, 3, 4]), device))
    expected = [[1, 1, np.nan, np.nan], [1, 1, 1, 1], [0, 2.25, 0.75, np.nan], [0, 0, 0, 0]]
    np.testing.assert_array_equal(to_host(found), expected)


@pytest.mark.parametrize("sample", [3, 400, 10**6])
@pytest.mark.parametrize("kind", ["smooth", "tied", "sorted"])
def test_percentile_cuts_are_exact_however_poor_the_sample(device, monkeypatch, sample, kind):
    monkeypatch.setattr(percentiles, "SAMPLE_EVENTS", sample)
    rng = np.random.default_rng(sample)
    weight = rng.lognormal(size=6000).astype(np.float32)
    weight = {"smooth": weight, "tied": np.floor(weight), "sorted": np.sort(weight)}[kind].reshape(500, 12)
    weight[::3, 8:] = np.nan
    source = Source({"weight": weight}, 128, device)
    ordered = np.sort(weight[~np.isnan(weight)])
    cuts = percentiles.percentile_cuts(
        source, percentiles.weight_spread(source), [0, 0.001, 0.3, 0.9, 0.9999999, 1]
    )
    for share, cut in cuts.items():
        rank = round(share * len(ordered)) if share != 0.9999999 else len(ordered) - 1
        assert not 0 < share < 1 or cut.weight == ordered[rank]
        tied = (ordered == cut.weight).sum()
        assert (ordered < cut.weight).sum() + cut.tied_below * tied == pytest.approx(rank)
        mask = np.concatenate(
            [to_host(reaching(cut, source.read(a, b)["weight"], a)) for a, b in source.bounds()]
        )
        assert mask[weight > cut.weight].all() and not mask[~(weight >= cut.weight)].any()
        assert abs(mask.sum() - (len(ordered) - rank)) <= np.sqrt(tied) * (tied > 1)


def test_a_score_with_a_few_averages_between_its_points_is_cut_at_its_points():
    rng = np.random.default_rng(0)
    score = rng.choice(np.arange(3, 16), 20_000, p=rng.dirichlet(np.ones(13) * 3)).astype(np.float32)
    score[:1500] = (score[:1500] + rng.uniform(-1, 1, 1500)).clip(3, 15)
    value = score.reshape(-1, 4, 1)
    bins = fit_bins([survey(value, 0, value.shape)])
    assert bins.sizes[0] >= 6 and (bins.edges[0, : bins.sizes[0]] % 1 == 0).all()


def test_steps_that_a_model_never_took_are_no_events(device):
    magnitude = np.float32([[0, 1, 3, 0], [0, 2, 9, 0], [0, 0, 0, 0]])
    weights = event_weights(to_device(magnitude, device), to_device(np.int32([4, 2, 1]), device), range(1, 3))
    nan = np.nan
    np.testing.assert_allclose(to_host(weights), [[nan, 0.5, 1.5, nan], [nan, 1, nan, nan], [nan] * 4])
