"""One split of each data set. benchmarks/bench_real_data.py has the means over five."""

import numpy as np
import pytest

from benchmarks.bench_real_data import LEAST_AGREEMENT, agreement


@pytest.fixture(params=["oulad", "physionet"])
def run(request):
    return request.getfixturevalue(f"{request.param}_study").runs["bilstm"]


def test_the_bilstm_reaches_its_auroc(run):
    assert run.metrics["auroc"] >= {1884: 0.89, 8000: 0.85}[len(run.instances)]


def test_the_ranking_agrees_with_permutation_importance(run):
    held_out = np.flatnonzero(run.instances["split"] == "test")[:600]
    assert agreement(run, held_out)["log_odds"] >= LEAST_AGREEMENT


def test_contributions_beat_random_events(run):
    table = run.faithfulness()
    assert table.loc["contribution", "low"] > table.loc["random", "effect"]
    assert run.default_method == "contribution"


def test_held_out_probabilities_are_calibrated(run):
    tested = (run.instances["split"] == "test").to_numpy()
    probability = run.probabilities()[tested, 1]
    error = probability.values - (run.instances["label"][tested] == probability["class"].item())
    thirds = np.digitize(probability, np.quantile(probability, [1 / 3, 2 / 3]))
    assert np.abs(np.bincount(thirds, error)).sum() / tested.sum() < 0.05


def test_no_outcome_is_an_input(run):
    inputs = run.group.record["inputs"]
    outcomes = {"final_result", "date_unregistration", "SAPS-I", "SOFA", "Length_of_stay", "Survival"}
    assert not {"label", "In-hospital_death", *outcomes} & {*inputs["features"], *inputs["static"]}
