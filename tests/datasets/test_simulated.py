import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from scipy.stats import chi2_contingency, ttest_ind

import visfa_gpu as vf

# Hours without a single value are expected.
pytestmark = pytest.mark.filterwarnings("ignore:Mean of empty slice")


@pytest.fixture(scope="module", params=[1, 2])
def data(request):
    return vf.datasets.synthetic(4400, seed=request.param, imbalance=10).compute()


def test_it_looks_like_real_work_and_says_that_it_is_not(data):
    assert data.attrs["simulated"] and "Simulated" in data.attrs["description"]
    assert data["units"].sel(feature="Heart rate") == "bpm"
    assert data["label"].to_series().value_counts().to_dict() == {"Stable": 4000, "Deteriorated": 400}
    in_use = data["time"] < data["length"]
    assert data["length"].min() < 40 and data["value"].where(~in_use).isnull().all()
    assert 0.2 < data["value"].count() / (16 * in_use.sum()) < 0.8
    assert data["value"].min() == 0 and data["value"].sel(feature="Oxygen saturation").max() == 100


def test_the_classes_differ_where_it_says_and_nowhere_else(data):
    planted, ill = data.attrs["planted"], (data["label"] == data.attrs["planted"]["pattern_class"]).values
    inside = data["time"].isin(range(planted["window"][0], planted["window"][1] + 1))
    for part, expected in ((inside, planted["features"]), (~inside, [])):
        mean = data["value"].where(part).mean("time")
        distance = abs(mean - mean.median("instance")).values
        unlike = ttest_ind(distance[ill], distance[~ill], nan_policy="omit").pvalue < 1e-4
        assert data["feature"].values[unlike].tolist() == expected
    for name in ("age", "length"):
        assert ttest_ind(data[name][ill], data[name][~ill]).pvalue > 1e-4
    for name in ("sex", "ward", "admission"):
        table = [
            [(data[name].values[own] == each).sum() for each in set(data[name].values)] for own in (ill, ~ill)
        ]
        assert chi2_contingency(table).pvalue > 1e-4


def test_one_class_has_two_patterns(data):
    pattern, planted = vf.datasets.planted_patterns(data), data.attrs["planted"]
    np.testing.assert_array_equal(pattern >= 0, data["label"] == planted["pattern_class"])
    rate = data["value"].sel(feature=planted["pattern_feature"], time=slice(*planted["window"])).mean("time")
    assert planted["patterns"] == ["racing heart", "slowing heart"]
    assert rate[pattern == 1].max() < rate[pattern == -1].median() < rate[pattern == 0].min()


def test_the_seed_fixes_the_values_however_they_are_read(monkeypatch):
    whole = vf.datasets.synthetic(300, 8, 20, seed=5, classes=4).compute()
    assert whole.sizes["class"] == 4
    assert not whole["value"].equals(vf.datasets.synthetic(300, 8, 20, seed=6, classes=4)["value"])
    monkeypatch.setattr("visfa_gpu.blocks.source.MOST_BLOCK_ROWS", 32)
    xr.testing.assert_identical(vf.datasets.synthetic(300, 8, 20, seed=5, classes=4).compute(), whole)


def test_a_million_instances_take_little_memory():
    tracemalloc.start()
    data = vf.datasets.synthetic(1_000_000)
    last = data["value"][-10:].values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert data["value"].nbytes > 3e9 and peak < 2e8 and np.isfinite(last).any()


@pytest.mark.parametrize(
    "arguments", [{"instances": 1}, {"steps": 0}, {"imbalance": 0}, {"instances": 10**12}]
)
def test_refusals(arguments):
    with pytest.raises(vf.VisfaError, match=next(iter(arguments))):
        vf.datasets.synthetic(**arguments)


def test_the_example_table_is_the_cohort_that_its_card_names():
    path = Path(__file__).parents[2] / "datasets" / "ward.csv"
    names = {"instance": "patient", "time": "hour", "label": "outcome", "attributes": ["age", "ward"]}
    found, expected = vf.read_events(path, **names, kind="readings"), vf.datasets.synthetic(60, 12, 4)
    for name in ("value", "feature", "label", "age", "ward"):
        np.testing.assert_array_equal(found[name], expected[name])
