import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch
import xarray as xr
from sklearn.metrics import accuracy_score, balanced_accuracy_score, roc_auc_score

import visfa_gpu as vf
from tests.support.studies import copied
from visfa_gpu.blocks import reporting_to


@pytest.mark.parametrize("model", ["lstm", "bilstm", "retain"])
def test_a_run_is_whole_after_reopening(model, study, data):
    study.train(model, epochs=3, static=["age", "ward"], integrated_gradients=4)
    run = vf.Study.open(study.path).runs[model]
    np.testing.assert_allclose(run.predict(data), run.probabilities(), atol=1e-5)
    assert set(run.faithfulness().index) == {"attention", "contribution", "integrated_gradients", "random"}
    np.testing.assert_allclose(run.attribution("attention").sum("time"), 1, rtol=1e-5)
    contribution = run.attribution("contribution").compute()
    assert contribution.shape == data["value"].shape
    assert np.isfinite(contribution).all()
    assert not contribution.where(data["time"] >= data["length"], 0).any()
    assert safetensors.numpy.load_file(study.path / "runs" / model / "files" / "weights.safetensors")


def test_metrics_are_those_of_the_held_out_instances(simulated_study):
    run = simulated_study.runs["bilstm"]
    table = run.instances
    tested = (table["split"] == "test").to_numpy()
    label, prediction = table["label"][tested], table["prediction"][tested]
    assert run.metrics == pytest.approx(
        {
            "auroc": roc_auc_score(label == "Deteriorated", run.probabilities()[tested, 1]),
            "balanced_accuracy": balanced_accuracy_score(label, prediction),
            "accuracy": accuracy_score(label, prediction),
        }
    )
    assert tested.sum() == 240
    quality = run.quality()
    assert quality["baseline"].tolist() == [0.5, 0.5, 0.75]
    assert (quality.eval("baseline < low <= value <= high <= 1")).all()
    assert not run.no_better_than_chance


def test_a_seed_reproduces_a_run_and_another_does_not(study):
    first, again, other = (study.train(seed=seed, epochs=2) for seed in (5, 5, 6))
    assert [first.name, again.name] == ["bilstm", "bilstm-2"]
    xr.testing.assert_equal(first.attribution(), again.attribution())
    pd.testing.assert_frame_equal(first.instances, again.instances, check_exact=True)
    pd.testing.assert_frame_equal(first.faithfulness(), again.faithfulness(), check_exact=True)
    assert (first.instances["split"] != other.instances["split"]).any()


def test_shuffled_labels_are_announced_as_no_better_than_chance(tmp_path, caplog):
    data = vf.datasets.synthetic(600, 12, 5)
    data["label"] = data["label"].copy(data=np.random.default_rng(0).permutation(data["label"].values))
    study = vf.Study.create(tmp_path / "s.zarr", data)
    run = study.train()
    assert run.no_better_than_chance
    assert "no better than chance" in caplog.text
    assert "no better than chance" in repr(run)
    assert study.compare()["no_better_than_chance"].all()
    assert len(run.history) < 20, "it did not stop early"


def test_folds_hold_out_every_instance_and_groups_stay_together(study):
    person = np.arange(240) // 3
    run = study.train("lstm", folds=3, group=person, epochs=2)
    table = run.instances
    assert set(table["split"]) == {"test"}
    assert set(table["fold"]) == {1, 2, 3}
    assert table.groupby(person)["fold"].nunique().max() == 1
    assert run.metrics["accuracy"] == pytest.approx(table["correct"].mean())
    assert run.history.index.names == ["fold", "epoch"]
    assert run.focus(where={"fold": 2}).selected.sum() == (table["fold"] == 2).sum()


def test_a_group_may_be_an_attribute(study, data):
    table = study.train("lstm", group="age", epochs=1).instances
    assert table.groupby(data["age"].values)["split"].nunique().max() == 1


def test_static_attributes_are_inputs_only_when_named(tmp_path):
    rng = np.random.default_rng(0)
    label = np.arange(300) % 2
    attributes = {"ward": np.where(label, "east", "west")}
    data = vf.from_arrays(rng.normal(size=(300, 3, 2)), label, attributes=attributes)
    study = vf.Study.create(tmp_path / "s.zarr", data)
    assert study.train("lstm", epochs=4).no_better_than_chance
    run = study.train("lstm", epochs=4, static=["ward"])
    assert run.metrics["auroc"] > 0.99
    with pytest.raises(vf.VisfaError, match="'ward'"):
        run.predict(data.drop_vars("ward"))


def test_where_takes_the_columns_of_instances(simulated_study):
    run = simulated_study.runs["bilstm"]
    table = run.instances
    for where, expected in [
        ({"correct": False}, table["prediction"] != table["label"]),
        ({"split": "test", "prediction": "Stable"}, table.eval("split == 'test' and prediction == 'Stable'")),
        ({"probability": (0.5, 0.9)}, table["probability"] <= 0.9),
    ]:
        assert 0 < expected.sum() < len(table)
        np.testing.assert_array_equal(run.focus(where=where).selected, expected)


def test_snapshots_show_the_model_learning(simulated_study, tmp_path):
    run = copied(simulated_study, tmp_path).runs["bilstm"]
    assert len(run.snapshots) == len(run.history)
    first, best = run.snapshots[0], run.snapshots[run.history.attrs["kept"][0] - 1]
    xr.testing.assert_equal(best.attribution("contribution"), run.attribution("contribution"))
    assert best.metrics == run.metrics
    assert first.metrics["accuracy"] < best.metrics["accuracy"]
    checked = first.instances.query("split == 'validation'")
    assert checked["correct"].mean() == pytest.approx(run.history.loc[1, "accuracy"])
    assert not first.focus().rank().equals(best.focus().rank())
    assert list(run.study.runs) == ["bilstm"]


def test_the_closed_loop_retrains_on_the_planted_evidence(simulated_study, tmp_path):
    study = copied(simulated_study, tmp_path)
    run, planted = study.runs["bilstm"], study.data.attrs["planted"]
    proposal = run.propose()
    first, last = proposal["time"]
    assert set(proposal["features"][:2]) == set(planted["features"])
    assert len(proposal["features"]) <= 3
    assert first <= planted["window"][0] + 1 and last >= planted["window"][1] - 1 and last - first < 16

    narrow = study.train(name="narrow", epochs=6, **proposal)
    table = study.compare()
    assert table["features"].to_dict() == {"bilstm": 8, "narrow": len(proposal["features"])}
    assert table.loc["narrow", "time"] == (first, last)
    assert table.loc["narrow", "auroc"] > table.loc["bilstm", "auroc_low"]
    data = study.data.compute()
    inside = (data["time"] >= first) & (data["time"] <= last) & data["feature"].isin(proposal["features"])
    assert not narrow.attribution("contribution").where(~inside, 0).any()
    assert not narrow.focus(top=0.9).mask.where(inside.any("feature") == 0, False).any()
    elsewhere_changed = data.assign(value=data["value"].where(inside, 0))
    np.testing.assert_allclose(narrow.predict(elsewhere_changed), narrow.probabilities(), atol=1e-5)


def test_one_instance_comes_with_its_attribution(simulated_study):
    run, data = simulated_study.runs["bilstm"], simulated_study.data
    row = int(data["length"].argmin("instance"))
    one, steps = run.instance(row), slice(int(data["length"][row]))
    np.testing.assert_array_equal(one["value"], data["value"][row, steps])
    np.testing.assert_array_equal(one["attribution"], run.attribution()[row, steps])
    assert one.attrs["prediction"] == run.instances.loc[row, "prediction"]
    with pytest.raises(vf.VisfaError, match="Unknown instance"):
        run.instance("nobody")


def test_runs_cannot_seem_to_be_removed(simulated_study):
    with pytest.raises(vf.VisfaError, match="read-only"):
        del simulated_study.runs["bilstm"]


def test_progress_and_each_epoch_are_reported(study):
    rows, labels = [], set()
    with reporting_to(lambda label, done, total: labels.add(label)):
        run = study.train("lstm", epochs=3, on_epoch=rows.append)
    assert rows == run.history.reset_index().to_dict("records")
    assert {"Training", "Attributing"} <= labels


def test_training_that_is_abandoned_leaves_no_run(study, refused):
    def abandon(row):
        raise vf.VisfaError("enough")

    refused("enough", study.train, on_epoch=abandon)


@pytest.mark.parametrize(
    ("message", "options"),
    [
        ("Did you mean 'bilstm'", {"model": "BiLSTM"}),
        ("Unknown feature 'Pulse'", {"features": ["Pulse"]}),
        ("features is empty", {"features": []}),
        ("time", {"time": (50, 60)}),
        ("Unknown attribute 'label'", {"static": ["label"]}),
        ("Unknown attribute 'person'", {"group": "person"}),
        ("too few groups", {"group": "sex"}),
        ("folds", {"folds": 1}),
        ("snapshots", {"folds": 2, "snapshots": True}),
        ("seed", {"seed": -1}),
        ("cannot be called", {"name": "../out"}),
    ],
)
def test_bad_arguments_are_refused(message, options, study, refused):
    refused(message, study.train, **options)


def test_a_series_of_groups_is_matched_by_its_ids(study):
    group = pd.Series(np.arange(240) // 4)
    run = study.train(group=group.sample(frac=1, random_state=0), epochs=1)
    assert (run.instances.groupby(group)["split"].nunique() == 1).all()


def test_an_index_that_could_be_rows_or_ids_is_refused(tmp_path, data):
    study = vf.Study.create(tmp_path / "s.zarr", data.isel(instance=slice(None, None, -1)))
    group = pd.Series(np.arange(240) // 7)
    with pytest.raises(vf.VisfaError, match="row numbers or instance ids"):
        study.train(group=group, epochs=1)
    run = study.train(group=group.loc[study.data["instance"].values], epochs=1)
    assert (run.instances.groupby(group)["split"].nunique() == 1).all()


def test_the_callers_autocast_changes_nothing(study, data):
    expected = study.train(epochs=1).probabilities()
    with torch.autocast("cpu"):
        run = study.train(epochs=1)
        np.testing.assert_allclose(run.predict(data), expected, atol=1e-6)
    np.testing.assert_array_equal(run.probabilities(), expected)


def test_one_name_or_a_list_in_the_wrong_place(study, data, refused):
    run = study.add_attributions(data["value"])
    assert run.instance(data["instance"][3], features="Glucose")["feature"].values.tolist() == ["Glucose"]
    refused("one id", run.instance, [3, 4])
    refused("one id", run.instance, data["instance"][:2])
    refused("of its own", study.compare, [run.name])
