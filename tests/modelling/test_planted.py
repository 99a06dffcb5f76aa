"""Trained models on simulated cohorts give back what was planted."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import visfa_gpu as vf
from benchmarks.captum_peer import integrated_gradients
from tests.support.studies import copied
from visfa_gpu.datasets.simulated import planted_patterns


@pytest.fixture(
    scope="module", params=[("bilstm", 21), ("bilstm", 22), ("lstm", 23), ("retain", 24)], ids=str
)
def run(request, tmp_path_factory):
    model, seed = request.param
    data = vf.datasets.synthetic(seed=seed, imbalance=10)
    return vf.Study.create(tmp_path_factory.mktemp("planted") / "s.zarr", data).train(model, seed=seed)


def test_the_planted_truth_is_found_at_ten_to_one(run):
    data, focus = run.study.data, run.focus(top=0.1)
    planted = data.attrs["planted"]
    assert run.metrics["auroc"] > 0.97
    assert set(focus.rank().index[:2]) == set(planted["features"])
    assert focus.mask.sel(time=slice(*planted["window"])).sum() / focus.mask.sum() >= 0.8

    patterns = focus.patterns(planted["pattern_feature"])
    assert (patterns["label"] == planted["pattern_class"]).sum() == len(planted["patterns"])
    truth, found = planted_patterns(data).values, patterns["assignment"].values
    assigned = (truth >= 0) & (found >= 0)
    assert assigned.sum() >= 0.85 * (truth >= 0).sum()
    assert adjusted_rand_score(truth[assigned], found[assigned]) >= 0.9


def test_each_of_five_classes_has_its_own_feature_first(five_class_study):
    run, data = five_class_study.runs["bilstm"], five_class_study.data
    planted = data.attrs["planted"]["features"]
    assert set(run.focus().rank().index[:5]) == set(planted)
    for name, feature in zip(data["class"].values[2:], planted[2:], strict=True):
        assert run.focus(where={"label": name}).rank().index[0] == feature


def test_one_gradient_is_nearly_as_faithful_as_captums_fifty(simulated_study, tmp_path):
    study = copied(simulated_study, tmp_path)
    run = study.runs["bilstm"]
    effect = run.faithfulness(study.add_attributions(integrated_gradients(run), name="captum"))["effect"]
    assert effect["contribution"] >= 0.85 * effect["captum"]
    assert effect["contribution"] > 2 * effect["random"]


@pytest.mark.parametrize("name", ["Stable", "Deteriorated"])
def test_copying_a_class_tenfold_changes_neither_the_top_nor_its_bands(name, simulated_study, tmp_path):
    once, data = simulated_study.runs["bilstm"], simulated_study.data.compute()
    rows = np.repeat(np.arange(data.sizes["instance"]), np.where(data["label"] == name, 10, 1))
    copies = data.isel(instance=rows).assign_coords(instance=np.arange(len(rows)))
    study = vf.Study.create(tmp_path / "s.zarr", copies)
    tenfold = study.add_attributions(once.attribution().values[rows])
    retrained = study.train(group=rows, epochs=4)
    top = set(once.focus().rank().index[:2])
    for run in (tenfold, retrained):
        ranking = run.focus().rank()
        assert set(ranking.index[:2]) == top
        assert set(ranking["score"].nlargest(2).index) == top

    # By weight: a percentile serves all classes, and so moves with the copies.
    focuses = [run.focus(ranges=[(0.2, 1)], by="weight") for run in (once, tenfold)]
    before, after = (focus.patterns("Heart rate") for focus in focuses)
    in_focus = data["value"].sel(feature="Heart rate").where(focuses[0].mask).values
    its_own = [np.flatnonzero(patterns["label"] == name) for patterns in (before, after)]
    for old, new in zip(*its_own, strict=True):
        members = before["assignment"].values == old
        np.testing.assert_array_equal(after["assignment"] == new, members[rows])
        # Quantiles interpolate between two neighbouring values, and copies move only that interpolation.
        for step in np.flatnonzero(before["contributing"][old, 0]):
            low, high = (
                np.nanquantile(in_focus[members, step], before["quantile"].values, method=method)
                for method in ("lower", "higher")
            )
            band = after["band"].values[new, 0, :, step]
            assert ((low - 1e-3 <= band) & (band <= high + 1e-3)).all()
