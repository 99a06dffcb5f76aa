"""Each summary against a plain computation in memory, on every device."""

import shutil
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import visfa_gpu as vf

QUANTILES = [0.1, 0.3, 0.5, 0.7, 0.9]


def filtered(plain, run):
    """A focus with every kind of filter, and its events."""
    focus = run.focus(ranges=[(0.2, 0.35), (0.7, 1)], time=(13, 28), where={"ward": ["north", "east"]})
    chosen = np.isin(plain.data["ward"], ["north", "east"])
    window = (plain.data["time"].values >= 13) & (plain.data["time"].values <= 28)
    mask = ((plain.top(0.8) & ~plain.top(0.65)) | plain.top(0.3)) & chosen[:, None] & window
    return focus, mask, chosen, window


def bin_of(values, result):
    """Each value's bin by the edges that a result states, or -1."""
    low = result["bin_low"].values
    return np.where(np.isnan(values), -1, np.searchsorted(low[~np.isnan(low)], values, side="right") - 1)


def test_the_mask_is_the_top_share_of_events_and_stays_lazy(plain, run):
    mask = run.focus(top=0.1).mask
    assert mask.chunks is not None and mask.dims == ("instance", "time")
    np.testing.assert_array_equal(mask, plain.top(0.1))
    assert mask.sum() == round(0.1 * plain.used.sum())
    np.testing.assert_array_equal(run.focus(top=1).mask, plain.used)


def test_filters_never_move_the_threshold(plain, run):
    focus, mask, chosen, _ = filtered(plain, run)
    np.testing.assert_array_equal(focus.mask, mask)
    np.testing.assert_array_equal(focus.selected, chosen)


def test_ranges_by_weight_are_shares_of_the_greatest(plain, run):
    scaled = plain.weight / np.nanmax(plain.weight)
    mask = run.focus(ranges=[(0.25, 0.4), (0.6, 1)], by="weight").mask
    np.testing.assert_array_equal(mask, ((scaled >= 0.25) & (scaled < 0.4)) | (scaled >= 0.6))


def test_rank_sums_contributions_per_selected_instance(plain, run):
    focus, mask, chosen, window = filtered(plain, run)
    ranking = focus.rank()
    assert list(ranking.index) == ["visits", "pulse", "ventilated", "lactate", "noise"]
    ranking = ranking.loc[plain.data["feature"].values]
    expected = plain.magnitude[chosen][:, window].sum(axis=(0, 1)) / chosen.sum()
    np.testing.assert_allclose(ranking["contribution"], expected, rtol=1e-5)
    np.testing.assert_allclose(ranking["in_focus"], plain.magnitude[mask].sum(0) / chosen.sum(), rtol=1e-5)
    whole = run.focus().rank().loc[ranking.index, "contribution"]
    np.testing.assert_allclose(whole, plain.magnitude.sum(axis=1).mean(axis=0), rtol=1e-5)


def test_the_score_is_c_times_v_of_each_class_against_the_rest(plain, run):
    focus, mask, _, _ = filtered(plain, run)
    for name in ("pulse", "visits", "lactate"):
        grid = focus.grid(features=[name]).sel(feature=name)
        bins = bin_of(plain.data["value"].sel(feature=name).values, grid)
        events = [bins[mask & (plain.label == c)[:, None]] for c in plain.classes]
        share = np.array([[np.mean(own == b) for b in range(int(grid["n_bins"]))] for own in events])
        ds = [share[c] - np.delete(share, c, axis=0).mean(axis=0) for c in range(3)]
        scores = [
            (d[d > 0].sum() / max(1, sum(d > 0)) - d[d <= 0].sum() / max(1, sum(d <= 0))) * d.var()
            for d in ds
        ]
        assert focus.rank().loc[name, "score"] == pytest.approx(np.mean(scores))
        np.testing.assert_allclose(grid["difference"].dropna("bin"), ds, atol=1e-12)


def test_attributions_by_event_rank_by_score_and_a_flag_can_win(plain, run):
    ranking = run.study.runs["events"].focus(top=0.5).rank()
    assert list(ranking.columns) == ["score"]
    assert ranking.index[0] == "ventilated" and set(ranking.index[:3]) == {"ventilated", "pulse", "visits"}


def test_grid_cells_equal_a_plain_count(plain, run):
    focus, mask, _, _ = filtered(plain, run)
    grid = focus.grid(n_features=4)
    assert list(grid["feature"].values) == list(focus.rank().index[:4])
    bins = {
        n: bin_of(plain.data["value"].sel(feature=n).values, grid.sel(feature=n))
        for n in grid["feature"].values
    }
    for name in plain.classes:
        own = mask & (plain.label == name)[:, None]
        of_class = grid.sel({"class": name})
        assert (of_class["events"], of_class["instances"]) == (own.sum(), own.any(axis=1).sum())
        for first in bins:
            for second in bins:
                counts = np.histogram2d(bins[first][own], bins[second][own], [np.arange(9)] * 2)[0]
                found = of_class["pair_share"].sel(feature=first, other=second).fillna(0)
                np.testing.assert_allclose(found, counts / own.sum(), atol=1e-12)


def test_variation_marks_the_pair_whose_difference_changes_over_time(tmp_path):
    rng = np.random.default_rng(0)
    label = np.arange(3000) % 2
    value = rng.normal(size=(3000, 16, 3))
    value[:, :, 0] += label[:, None]
    value[:, 12:, 1] += 4 * label[:, None]
    data = vf.from_arrays(value, label, features=["steady", "late", "noise"])
    run = vf.Study.create(tmp_path / "s.zarr", data).add_attributions(np.ones((3000, 16)))
    strongest = abs(run.focus(top=1).grid()["variation"].sel(other="noise")).max(
        ["class", "bin", "other_bin"]
    )
    assert strongest.sel(feature="late") > 3 * strongest.sel(feature="steady")


def test_histogram_counts_the_selection_whatever_the_ranges(plain, run):
    focus, mask, chosen, window = filtered(plain, run)
    found = focus.histogram()
    scaled = plain.weight / np.nanmax(plain.weight)
    tenth = sum(plain.top(share / 10).astype(int) for share in range(1, 10))
    np.testing.assert_allclose(
        found["percentile_edge"], np.nanquantile(scaled, np.linspace(0, 1, 11)), atol=2e-3
    )
    for code, name in enumerate(plain.classes):
        rows = chosen & (plain.label == name)
        own = plain.used & rows[:, None] & window
        np.testing.assert_array_equal(
            found["events"][code], np.histogram(scaled[own], np.linspace(0, 1, 11))[0]
        )
        np.testing.assert_array_equal(found["percentile_events"][code], np.bincount(tenth[own], minlength=10))
        np.testing.assert_array_equal(found["in_focus"][code], mask[rows].sum(axis=0)[window])
        np.testing.assert_allclose(
            found["mean_weight"][code], np.nanmean(scaled[rows][:, window], 0), rtol=1e-5
        )


@pytest.mark.parametrize("name", ["visits", "lactate"])
def test_flows_count_moves_between_neighbouring_events_in_focus(plain, run, name):
    focus, mask, _, window = filtered(plain, run)
    flows = focus.flows(name)
    bins = np.where(mask, bin_of(plain.data["value"].sel(feature=name).values, flows), -1)[:, window]
    count, events = np.zeros(flows["count"].shape, int), np.zeros(flows["events"].shape, int)
    for row, step in zip(*np.nonzero(bins >= 0), strict=True):
        node = (list(plain.classes).index(plain.label[row]), step, bins[row, step])
        events[node] += 1
        if step + 1 < bins.shape[1] and bins[row, step + 1] >= 0:
            count[(*node, bins[row, step + 1])] += 1
    assert count.sum() > 20
    np.testing.assert_array_equal(flows["count"], count)
    np.testing.assert_array_equal(flows["events"], events)


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["visits"], {}),
        (["lactate"], {"n_clusters": 3, "noise": 0.1}),
        (["pulse", "lactate"], {"n_clusters": 2}),
        (["visits"], {"stage": "focus"}),
        (["lactate"], {"stage": "raw"}),
    ],
)
def test_bands_are_nanquantiles_of_the_members_values_in_focus(plain, run, names, options):
    focus, mask, chosen, window = filtered(plain, run)
    if options.get("stage") == "raw":
        mask = plain.used & chosen[:, None]
    found = focus.patterns(*names, **options)
    values = np.where(mask[..., None], plain.data["value"].sel(feature=names), np.nan)[:, window].astype(
        float
    )
    assignment = found["assignment"].values
    np.testing.assert_array_equal(assignment == -2, np.isnan(values).all(axis=(1, 2)))
    for cluster in found["cluster"].values:
        members, one = values[assignment == cluster], found.sel(cluster=cluster)
        with warnings.catch_warnings(action="ignore"):
            np.testing.assert_allclose(
                one["band"], np.nanquantile(members, QUANTILES, 0).transpose(2, 0, 1), 1e-9
            )
        np.testing.assert_array_equal(one["contributing"], (~np.isnan(members)).sum(axis=0).T)
        assert one["members"] == len(members)
        assert set(plain.label[assignment == cluster]) == {one["label"].item()}
        assert one["share"] == len(members) / (chosen & (plain.label == one["label"].item())).sum()
    for name in plain.classes:
        sizes, of_class = found["members"].values[found["label"] == name], found.sel({"class": name})
        assert len(sizes) == options.get("n_clusters", len(sizes)) and list(sizes) == sorted(
            sizes, reverse=True
        )
        assert sizes.sum() + of_class["noise"] == of_class["with_values"]
    assert (found["noise"].sum() > 0) or "noise" not in options


def test_a_zero_in_focus_counts_and_padding_never_does(plain, run):
    found = run.focus(top=1).patterns("visits", stage="focus")
    np.testing.assert_array_equal(found["contributing"].sum("cluster")[0], plain.used.sum(axis=0))
    assert found["band"].min() == 0 and found["band"].max() < 10


def test_sparse_features_are_marked(run):
    assert run.focus(top=0.1).patterns("lactate").attrs["sparse"]
    assert not run.focus(top=0.9).patterns("pulse").attrs["sparse"]


def test_typical_members_lie_nearest_the_band(plain, run):
    focus = run.focus(top=1)
    found = focus.patterns("pulse", stage="focus")
    ids = focus.typical(found, 0, n=1000)
    assert len(ids) == found["members"][0] and list(focus.typical(found, 0, n=3)) == list(ids[:3])
    values = run.study.data["value"].sel(instance=ids, feature="pulse")
    gaps = abs(values - found["band"].sel(cluster=0, quantile=0.5, feature="pulse")).mean("time").values
    assert gaps[:20].max() < gaps[-20:].min()


@pytest.mark.parametrize("settings", [{"where": {"age": (200, 300)}}, {"ranges": []}])
def test_an_empty_focus_gives_empty_summaries(run, settings):
    focus = run.focus(**settings)
    assert focus.rank()["score"].isna().all()
    assert focus.grid()["events"].sum() == focus.flows("pulse")["count"].sum() == 0
    assert focus.histogram()["in_focus"].sum() == 0
    found = focus.patterns("pulse")
    assert found.sizes["cluster"] == 0 and (found["assignment"] == -2).all()
    assert focus.describe("pulse") == "pulse has no value among the events in focus."


def test_a_class_with_no_instance_left_drops_out_of_the_comparison(run):
    focus = run.focus(top=0.5, where={"label": ["none", "severe"]})
    grid = focus.grid()
    assert grid["difference"].sel({"class": "mild"}).isnull().all()
    np.testing.assert_allclose(grid["difference"][0], grid["share"][0] - grid["share"][2], atol=1e-12)
    assert set(focus.patterns("pulse")["label"].values) == {"none", "severe"}


def test_ties_still_give_the_share_asked_for_spread_over_instances_and_time(tmp_path, device):
    data = vf.from_arrays(np.zeros((500, 20, 1)), np.arange(500) // 250)
    run = vf.Study.create(tmp_path / "s.zarr", data).add_attributions(np.ones((500, 20)))
    mask = run.focus(top=0.1).mask.values
    assert abs(mask.sum() - 1000) <= 5
    assert np.ptp(mask.sum(axis=0)) <= 15 and abs(mask[:250].sum() - 500) <= 5
    assert run.focus(top=0.1).grid()["events"].sum() == mask.sum()
    bars = sum(run.focus(ranges=[(i / 10, (i + 1) / 10)]).mask.values.astype(int) for i in range(10))
    assert (bars == 1).all()


def test_class_sizes_do_not_sway_the_score(tmp_path):
    rng = np.random.default_rng(3)
    label = (np.arange(4400) < 400).astype(int)
    value = np.stack(
        [rng.exponential(size=(4400, 8)), rng.poisson(0.1, (4400, 8)), rng.normal(size=(4400, 8))], 2
    )
    value[..., 2] += 0.5 * label[:, None]
    data = vf.from_arrays(value, label, features=["skewed decoy", "zeros decoy", "planted"])
    ranking = (
        vf.Study.create(tmp_path / "s.zarr", data).add_attributions(rng.random((4400, 8))).focus(0.5).rank()
    )
    assert ranking.index[0] == "planted" and ranking["score"].iloc[0] > 10 * ranking["score"].iloc[1]


def test_copying_a_class_ten_times_changes_neither_the_top_nor_its_bands(plain, tmp_path):
    rows = np.concatenate([np.arange(330), np.tile(np.flatnonzero(plain.label == "mild"), 9)])
    data = plain.data.isel(instance=rows).assign_coords(instance=np.arange(len(rows)))
    study = vf.Study.create(tmp_path / "s.zarr", data)
    study.add_attributions(plain.attribution[rows], name="values")
    study.add_attributions(np.abs(plain.attribution[rows]).sum(axis=2), name="events")
    for name in ("values", "events"):
        before, after = (s.runs[name].focus(top=0.7) for s in (vf.Study.open(plain.path), study))
        assert list(after.rank().index[:3]) == list(before.rank().index[:3])
    # By weight, the same events are in focus in both.
    focuses = [focus.replace(ranges=[(0.3, 1)], by="weight") for focus in (before, after)]
    once, copied = (focus.replace(where={"label": "mild"}).patterns("pulse") for focus in focuses)
    np.testing.assert_array_equal(copied["contributing"], 10 * once["contributing"])
    # Copies change only how a quantile interpolates between the two values beside it.
    values = np.where(focuses[0].mask, plain.value[..., 0], np.nan)[plain.label == "mild"]
    for step in range(values.shape[1]):
        ordered = np.sort(values[:, step])
        ranks = [np.searchsorted(ordered, found["band"][0, 0, :, step]) for found in (once, copied)]
        assert np.abs(ranks[0] - ranks[1]).max() <= 1


@pytest.fixture
def large(plain, run, tmp_path, monkeypatch):
    """The same run in a copy of the study, counted as large."""
    monkeypatch.setattr("visfa_gpu.study.evidence.SAMPLE_INSTANCES", 120)
    monkeypatch.setattr("visfa_gpu.study.evidence.LEAST_SAMPLE", 120)
    monkeypatch.setattr("visfa_gpu.study.exploring.Explorable.projection", lambda self: None)
    return shutil.copytree(plain.path, tmp_path / "large.zarr")


@pytest.mark.parametrize("name", ["values", "events"])
def test_stored_tallies_equal_fresh_counts_and_read_no_values(run, large, name):
    vf.Study.open(large).runs[name].prepare()
    shutil.rmtree(large / "value" / "c")
    for ranges in ([(0.9, 1)], [(0, 0.3), (0.6, 0.7)], []):
        fresh, stored = (s.runs[name].focus(ranges=ranges) for s in (run.study, vf.Study.open(large)))
        pd.testing.assert_frame_equal(stored.rank(exact=False), fresh.rank())
        xr.testing.assert_allclose(stored.histogram(), fresh.histogram())
        for options in ({"n_features": 3}, {"features": ["noise", "visits", "lactate"]}):
            xr.testing.assert_allclose(stored.grid(exact=False, **options), fresh.grid(**options))
        assert stored.grid(exact=False).attrs["exact"]


def test_an_answer_from_a_sample_is_marked_and_close(plain, run, large):
    focus = vf.Study.open(large).runs["values"].focus(top=0.5, where={"smoker": False})
    quick, exact = focus.rank(exact=False), focus.rank()
    assert (
        focus.is_large and exact.attrs["exact"] and not quick.attrs["exact"] and quick.attrs["sample"] == 120
    )
    assert not quick.equals(exact)
    np.testing.assert_allclose(quick["contribution"], exact["contribution"], rtol=0.15)
    found = focus.patterns("pulse", exact=False)
    placed = found["assignment"].values >= 0
    assert 50 < placed.sum() <= 120 and not plain.data["smoker"].values[placed].any()
    np.testing.assert_array_equal(
        found["label"].values[found["assignment"].values[placed]], plain.label[placed]
    )
    assert "sampled instances" in focus.describe("pulse", exact=False)


def test_results_are_the_same_when_nothing_fits_in_memory(plain, run, monkeypatch):
    kept = filtered(plain, run)[0].grid()
    monkeypatch.setattr("visfa_gpu.study.memory.CPU_BYTES", 0)
    monkeypatch.setattr("visfa_gpu.study.memory.GPU_SHARE", 0)
    xr.testing.assert_identical(filtered(plain, vf.Study.open(plain.path).runs["values"])[0].grid(), kept)


def test_a_run_trained_on_a_window_has_nothing_in_focus_outside_it(plain, tmp_path):
    run = vf.Study.create(tmp_path / "s.zarr", plain.data).train("lstm", time=(20, 24), epochs=1)
    mask, window = run.focus(top=0.25).mask.values, slice(5, 8)
    assert mask.sum() == mask[:, window].sum() == round(plain.used[:, window].sum() / 4)
    contributing = run.focus(top=0.9).patterns("pulse")["contributing"].sum(["cluster", "feature"])
    assert contributing.time[contributing > 0].values.tolist() == [20, 22, 24]
    assert "over all events from hour 20 to hour 24 the" in run.focus().describe("pulse")


def test_typical_follows_the_clusters_of_a_result_that_was_cut_down(run):
    focus = run.focus(top=0.5)
    found = focus.patterns("pulse", stage="focus")
    for part in (found.sel(cluster=[2]), found.sel(cluster=2)):
        assert focus.typical(part, 2).equals(focus.typical(found, 2))
        with pytest.raises(vf.VisfaError, match="Unknown cluster"):
            focus.typical(part, 0)
    with pytest.raises(vf.VisfaError, match="takes the result"):
        focus.typical("pulse", 0)


def test_a_sentence_names_the_window_of_its_overall_figures(run):
    assert "over all events the" in run.focus().describe("pulse")
    assert "over all events from hour 14 to hour 20 the" in run.focus(time=(13, 20)).describe("pulse")


def test_a_raw_sentence_keeps_the_raw_patterns_sequences(run):
    focus = run.focus()
    kept = focus.query().sequences([0], any_weight=True)
    focus.describe("pulse", stage="raw")
    assert focus.query().sequences([0], any_weight=True) is kept
