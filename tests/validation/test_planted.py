"""Quick cases of `make validate`, on a seed that its table does not use."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.planted_cohorts import CASES, plant
from benchmarks.validation import score

NAMED = {case.name: case for case in CASES}


@pytest.mark.parametrize("case", CASES, ids=NAMED)
def test_a_planted_cohort_has_no_evidence_outside_its_window_and_features(case):
    truth = plant(replace(case, instances=6000), seed=1)
    value, first = truth.data["value"].values[:, :27], truth.data["label"].values == 0
    planted = np.isin(truth.data["feature"], truth.features) & truth.window[:27, None]
    spread = np.abs(value - np.nanmean(value, axis=(0, 1))) / np.nanstd(value, axis=(0, 1))
    product = np.prod(np.sign(value - np.nanmean(value, axis=(0, 1)))[..., planted.any(0)][..., :2], axis=2)

    def separation(by_instance):
        return abs(roc_auc_score(first, by_instance) - 0.5)

    def signs(cells):
        return [np.nansum(spread * cells, axis=(1, 2)), (np.isnan(value) * cells).sum(axis=(1, 2))]

    before = np.arange(27)[:, None] < truth.window.argmax() + 8
    assert max(map(separation, signs(~planted & before))) < 0.05
    assert max(map(separation, [*signs(planted), np.nansum(product[:, truth.window[:27]], axis=1)])) > 0.1


SUB_PATTERNS = "Up or down: two sub-patterns"
OTHERS = ["Evidence in zeros", "Evidence in missingness", "3 classes, unequal lengths"]
A_KNOWN_LOSS = pytest.mark.xfail(strict=True, reason="Listed in docs/methods.md among the cases that we lose")


@cache
def by_contribution(name):
    return score(replace(NAMED[name], instances=1200), seed=0, captum=False).loc["contribution"]


@pytest.mark.parametrize("name", [SUB_PATTERNS, *OTHERS])
def test_contributions_name_the_planted_features_and_are_faithful(name):
    assert by_contribution(name)["ranking"] == 1
    assert by_contribution(name)["faithfulness"] > 2


@pytest.mark.parametrize("name", [pytest.param(SUB_PATTERNS, marks=A_KNOWN_LOSS), *OTHERS])
def test_their_top_events_lie_in_the_planted_window(name):
    assert by_contribution(name)["window"] >= 0.8


def test_the_sub_patterns_are_found():
    assert by_contribution(SUB_PATTERNS)["clusters"] >= 0.9
