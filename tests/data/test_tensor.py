import dask.array
import numpy as np
import pandas as pd
import pytest

import visfa_gpu as vf

VALUE, LABEL = np.zeros((4, 3, 2)), ["well", "ill", "well", "ill"]


def holding(number, at=(1, 2, 1)):
    value = VALUE.copy()
    value[at] = number
    return value


def test_the_contract():
    attributes = pd.DataFrame({"age": [1, None, 3, 4], "ward": ["a", None, "b", "a"]}, index=[9, 8, 7, 6])
    data = vf.from_arrays(
        holding(np.nan), LABEL, ["hr", "bp"], {"hr": "bpm"}, [0, 6, 12], [3, 3, 1, 2], attributes
    )
    assert data["value"].dims == ("instance", "time", "feature") and data["value"].dtype == np.float32
    np.testing.assert_array_equal(data["value"], holding(np.nan))
    np.testing.assert_array_equal(data["age"], [1, np.nan, 3, 4])
    assert [data[name].values.tolist() for name in ("units", "time", "length", "ward")] == [
        ["bpm", ""],
        [0, 6, 12],
        [3, 3, 1, 2],
        ["a", "", "b", "a"],
    ]


def test_the_order_of_classes():
    def order(label, **arguments):
        return vf.from_arrays(VALUE, label, **arguments)["class"].values.tolist()

    assert order(LABEL) == ["ill", "well"]
    assert order(LABEL, classes=["well", "ill"]) == ["well", "ill"]
    assert order(pd.Categorical(LABEL, ["well", "unused", "ill"])) == ["well", "ill"]


def test_units_find_their_feature_in_any_letter_case():
    def units(features, given):
        return vf.from_arrays(VALUE, LABEL, features, given)["units"].values.tolist()

    assert units(["MAP", "HR"], {"hr ": "bpm"}) == ["", "bpm"]
    assert units(["t", "T"], {"t": "s", "T": "K"}) == ["s", "K"]
    assert units([50983, 50971], {50983: "mEq/L"}) == ["mEq/L", ""]


def test_a_masked_value_is_a_gap():
    np.testing.assert_array_equal(
        vf.from_arrays(np.ma.masked_equal(holding(9), 9), LABEL)["value"], holding(np.nan)
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"value": VALUE[:, :, 0]}, r"shape \(instance, time, feature\); got \(4, 3\)"),
        ({"value": [[[1], [2]], [[1]]]}, "Pad sequences"),
        ({"label": LABEL[:3]}, "label must have 4 entries"),
        ({"label": None}, "label is missing"),
        ({"label": ["a", None, "b", "a"]}, "missing for 1 of 4 instances, first at position 1"),
        ({"label": [0, 1, np.nan, 1]}, "missing for 1 of 4 instances, first at position 2"),
        ({"label": ["a"] * 4}, "one class only"),
        ({"value": np.zeros((101, 1, 1)), "label": range(101)}, "limit is 100 classes"),
        ({"value": holding(np.inf)}, "'feature 1' is infinite.*instance 1 at time 2"),
        ({"value": holding(-1e300)}, "too large for float32"),
        ({"features": ["hr", "hr"]}, "features must be unique"),
        ({"features": "hr"}, "features must have 2 entries"),
        ({"length": 3}, "length must have 4 entries"),
        (
            {"features": ["hr", "bp"], "units": {"hrr": "bpm"}},
            "units=: Unknown feature 'hrr'. Did you mean 'hr'",
        ),
        ({"time": [0, 2, 1]}, "time must rise"),
        ({"length": [1, 2, 3, 4]}, "from 1 to 3; at position 3"),
        ({"classes": ["well", "sick"]}, "classes lists 'well', 'sick'"),
        ({"attributes": {"../x": range(4)}}, "cannot be called"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(vf.VisfaError, match=message):
        vf.from_arrays(**{"value": VALUE, "label": LABEL, **arguments})


def test_padding_may_hold_anything():
    assert vf.from_arrays(holding(np.inf), LABEL, length=[3, 2, 3, 3])["length"][1] == 2


def test_a_lazy_infinity_is_refused_when_it_is_read(tmp_path):
    data = vf.from_arrays(dask.array.from_array(holding(np.inf)), LABEL)
    with pytest.raises(vf.VisfaError, match="infinite"):
        vf.Study.create(tmp_path / "study.zarr", data)
    assert not (tmp_path / "study.zarr").exists()
