"""A study written by the first release. It must open, whole, in every later one: never write it anew."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import visfa_gpu as vf

MODELS = ("lstm", "bilstm", "retain")


def contents():
    """What went into the study, by formulas that no library's version can change."""
    instance, step, feature = np.ogrid[:60, :6, :3]
    value = np.sin(instance * 1.7 + step * 0.9 + feature * 2.3) + 2 * (instance % 2) * (feature == 1)
    length = 6 - np.arange(60) % 3
    value[((instance + 2 * step + feature) % 7 == 0) | (step >= length[:, None, None])] = np.nan
    data = vf.from_arrays(
        value,
        ["well", "ill"] * 30,
        features=["pulse", "température", "lactate"],
        units=["bpm", "°C", ""],
        time=np.arange(6) * 2,
        time_units="hours",
        length=length,
        classes=["well", "ill"],
        instances=[f"{number:03}" for number in range(60)],
        attributes={
            "age": 20.5 + np.arange(60),
            "ward": ["north", "south", "east"] * 20,
            "admitted": pd.date_range("2024-01-01", periods=60),
        },
    )
    return data, np.nan_to_num(data["value"].values) * np.float32([1, 3, 2])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format-1")
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), folder)
    return vf.Study.open(folder)


def test_its_tensor_is_whole(study):
    data = contents()[0]
    np.testing.assert_allclose(study.data["value"], data["value"], rtol=1e-6)
    assert study.data.drop_vars("value").identical(data.drop_vars("value"))
    assert list(study.runs) == [*MODELS, "folds", "epochs", "imported"]


def test_its_imported_attributions_are_summarised(study):
    run, sizes = study.runs["imported"], np.abs(contents()[1])
    ranking = run.focus(where={"ward": "south"}).rank()["contribution"]
    np.testing.assert_allclose(
        ranking[["pulse", "température", "lactate"]], sizes[1::3].sum(1).mean(0), rtol=1e-5
    )
    assert run.has_projection and run.projection().shape == (60, 2)


@pytest.mark.parametrize("model", MODELS)
def test_its_networks_still_predict_what_they_did(study, model):
    run = study.runs[model]
    assert run.probabilities().std("instance").min() > 0.01
    np.testing.assert_allclose(run.predict(study.data), run.probabilities(), atol=1e-4)
    assert set(run.metrics) == {"auroc", "balanced_accuracy", "accuracy"} and len(run.faithfulness()) == 3
    assert run.focus(top=0.5).patterns("température")["members"].sum() > 0


def test_its_folds_and_snapshots_open(study):
    assert sorted(study.runs["folds"].instances["fold"].unique()) == [1, 2]
    assert study.runs["folds"].predict(study.data).shape == (60, 2)
    run = study.runs["epochs"]
    assert len(run.snapshots) == len(run.history) and len(run.snapshots[0].focus().rank()) == 3
