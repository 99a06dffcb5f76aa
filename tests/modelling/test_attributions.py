import dask.array
import numpy as np
import pytest
import torch
import xarray as xr
from captum.attr import IntegratedGradients

from tests.modelling.modules import Formula, low_pressure, scale


@pytest.fixture
def array(data):
    return data["value"].copy(data=np.random.default_rng(0).standard_normal(data["value"].shape, np.float32))


def without_padding(array, data):
    return array.where(array["time"] < data["length"], 0)


def test_captums_output_is_summarised_and_judged_on_the_model(study, data):
    module, value = Formula(low_pressure), scale(torch.tensor(data["value"].values)).requires_grad_()
    run = study.add_attributions(IntegratedGradients(module).attribute(value), name="captum")
    assert run.focus().rank().index[0] == "Mean arterial pressure"
    assert set(np.flatnonzero(run.focus().mask.any("instance"))) == {5, 6, 7}
    assert run.metrics == {}
    assert run.faithfulness().empty
    assert list(run.instances) == ["label"]
    effect = study.add_model(module, preprocess=scale).faithfulness(run)["effect"]
    assert effect["captum"] == pytest.approx(effect["contribution"], rel=0.1)
    assert effect["captum"] > 2 * effect["random"]


def shuffled(array):
    rng = np.random.default_rng(1)
    return array.isel({dim: rng.permutation(size) for dim, size in array.sizes.items()}).T


@pytest.mark.parametrize("by_event", [False, True])
@pytest.mark.parametrize(
    "given",
    [
        lambda array: array.values.astype(np.float64),
        lambda array: dask.array.from_array(array.values, 50),
        shuffled,
        lambda array: shuffled(array).chunk(50),
    ],
    ids=["numpy", "dask", "shuffled", "shuffled and lazy"],
)
def test_any_kind_of_array_is_stored_in_the_studys_order(given, by_event, array, study, data):
    array = array.isel(feature=0, drop=True) if by_event else array
    before = array.copy(deep=True)
    run = study.add_attributions(given(array))
    np.testing.assert_array_equal(run.attribution(), without_padding(before, data))
    xr.testing.assert_identical(array, before)


def test_nan_is_taken_as_0_only_where_nothing_was_measured(array, study, data, refused):
    gappy = array.where(data["value"].notnull())
    np.testing.assert_array_equal(study.add_attributions(gappy).attribution(), gappy.fillna(0))
    gappy[200, 3] = np.nan
    refused("instance 200 at time 3", study.add_attributions, gappy)


@pytest.mark.parametrize(
    ("message", "spoil"),
    [
        (r"shape \(239, 12, 5\)", lambda array: array.values[1:]),
        (r"shape \(240, 5, 12\)", lambda array: array.values.mT),
        ("Select one class", lambda array: np.stack([array, array], 3)),
        ("lacks the instance '0'", lambda array: array.assign_coords(instance=np.arange(1, 241))),
        ("lacks the feature 'Glucose'", lambda array: array[..., :4]),
        ("repeats", lambda array: array.assign_coords(time=[0] * 12)),
        ("dimensions", lambda array: array.rename(time="step")),
        ("infinite", lambda array: array.where(array < 3, np.inf)),
        ("all 0", lambda array: 0 * array),
        ("array of numbers", lambda array: "shap.npy"),
    ],
)
def test_attributions_that_do_not_fit_are_refused(message, spoil, array, study, refused):
    refused(message, study.add_attributions, spoil(array))


def test_a_taken_name_is_refused_and_an_unnamed_run_is_numbered(array, study, refused):
    assert [study.add_attributions(array).name for _ in range(2)] == ["attributions", "attributions-2"]
    refused("already has a run", study.add_attributions, array, name="attributions")
