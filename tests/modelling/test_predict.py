import numpy as np
import pytest

import visfa_gpu as vf


@pytest.fixture(scope="module")
def run(simulated_study):
    return simulated_study.runs["bilstm"]


@pytest.fixture(scope="module")
def some(simulated_study):
    return simulated_study.data.isel(instance=slice(40)).compute()


def padded(data):
    wider = data.reindex(time=np.arange(40))
    return wider.assign(value=wider["value"].where(wider["time"] < wider["length"], 1e9))


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.isel(feature=slice(None, None, -1)),
        lambda data: data.reindex(feature=["Extra", *data["feature"].values]).drop_vars("units"),
        lambda data: data.transpose("feature", "time", ...).drop_vars("label"),
        lambda data: data.isel(instance=[7, 3]),
        lambda data: data.isel(instance=5),
        lambda data: data.chunk(instance=7),
        padded,
    ],
    ids=["reordered", "extra feature", "transposed", "two", "one", "lazy", "padded"],
)
def test_the_layout_of_new_data_does_not_change_a_prediction(change, run, some):
    found = run.predict(change(some))
    assert found.dims == ("instance", "class")
    np.testing.assert_allclose(found, run.probabilities().sel(instance=found["instance"]), atol=1e-5)


def test_probabilities_are_calibrated_on_a_new_cohort(run):
    new = vf.datasets.synthetic(6000, 24, 8, seed=77)
    probability, ill = run.predict(new).sel({"class": "Deteriorated"}).values, new["label"].values != "Stable"
    assert probability.mean() == pytest.approx(0.25, abs=0.03)
    bins = np.digitize(probability, [0.1, 0.5, 0.9])
    assert np.abs(np.bincount(bins, probability - ill)).sum() / len(ill) < 0.04


@pytest.mark.parametrize(
    ("message", "spoil"),
    [
        ("lacks the features 'Heart rate'", lambda data: data.isel(feature=slice(1, None))),
        ("is in Hz", lambda data: data.assign_coords(units=("feature", ["Hz"] * 8))),
        ("times", lambda data: data.assign_coords(time=data["time"] * 60 + 1)),
        ("infinite", lambda data: data.assign(value=data["value"].fillna(np.inf))),
        ("from_arrays", lambda data: data["value"].values),
    ],
)
def test_data_that_does_not_fit_is_refused(message, spoil, run, some):
    with pytest.raises(vf.VisfaError, match=message):
        run.predict(spoil(some))


def test_data_cut_to_a_models_window_keeps_its_lengths(study, data):
    run = study.train(time=(6, 10), epochs=1)
    for steps in (slice(6, 11), slice(3, None)):
        np.testing.assert_allclose(run.predict(data.isel(time=steps)), run.probabilities(), atol=1e-6)
    with pytest.raises(vf.VisfaError, match="times"):
        run.predict(data.isel(time=[0, 2, 4, 6]))


def test_padding_without_a_length_is_pointed_out(run, some, caplog):
    run.predict(some)
    run.predict(some["value"].fillna(80))
    assert not caplog.records
    run.predict(some["value"])
    assert "no length" in caplog.text
