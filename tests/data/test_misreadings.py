"""Input that is easy to read wrongly without a word gives the right values, or says why not."""

import datetime

import numpy as np
import pandas as pd
import pytest

import visfa_gpu as vf
from tests.data.logs import saved

nan = np.nan


@pytest.fixture
def file(tmp_path):
    """Saves lines that are divided by bars."""
    return lambda text, name="log.csv": saved(tmp_path, text.replace("|", "\n") + "\n", name)


def read(source, **arguments):
    names = {"instance": "id", "time": "t", "label": "y", "kind": "readings", "quiet": True}
    return vf.read_events(source, **{**names, **arguments})


def assert_values(data, expected):
    np.testing.assert_array_equal(data["value"].values.ravel(), np.float32(expected))


@pytest.mark.parametrize("form", ["csv", "frame", "text"])
@pytest.mark.parametrize("argument", [{"missing": [-1, 0]}, {"replace": {-1: None, 0: None}}])
def test_codes_spare_times_ids_features_and_labels(file, form, argument):
    path = file(
        "id,t,y,f,v,age|0,-1,0,0,5,-1|0,0,0,0,-1,-1|-1,0,-1,0,4,30" + "|0,nil,0,0,1,-1" * (form == "text")
    )
    source = pd.read_csv(path) if form == "frame" else path
    data = read(source, feature="f", value="v", attributes="age", **argument)
    assert_values(data, [nan, 4, 5, nan])
    assert [data[name].values.tolist() for name in ("instance", "time", "feature", "label")] == [
        [-1, 0],
        [-1, 0],
        ["0"],
        [-1, 0],
    ]
    np.testing.assert_array_equal(data["age"], [30, nan])


@pytest.mark.parametrize(
    ("times", "word"), [("0 1", "inf"), ("0 1", "lost"), ("2024-01-01 2024-01-02", "-9")]
)
def test_missing_settles_a_time_that_is_none(file, times, word):
    path = file("id,t,y,v|1,{},a,1|2,{},b,2|2,{},b,3".format(*times.split(), word))
    with pytest.raises(vf.VisfaError, match=rf"missing=\['{word}'\]"):
        read(path)
    assert_values(read(path, missing=word), [1, nan, nan, 2])


def test_a_code_is_no_outcome_unless_the_log_has_such_times(file):
    labels = file("id,y,left|1,a,-999|2,b,-999.0|3,b,0", "labels.csv")
    log = file("id,t,v|1,0,1|2,1,1|3,0,1")
    data = read(log, labels=labels, window=2, outcome_time="left", missing=[-999, 0])
    assert data["instance"].values.tolist() == [1, 2]


@pytest.mark.parametrize("dtype", ["float32", "float64", "str", "object"])
def test_codes_match_numbers_however_they_are_stored(dtype):
    log = pd.DataFrame({"id": [1, 2, 3], "t": 0, "y": list("abb"), "v": [-999.9, -1.0, 2.5]})
    assert_values(read(log.astype({"v": dtype}), missing=[-999.9], replace={-1: 0}), [nan, 0, 2.5])


def test_a_code_with_a_decimal_comma(file):
    assert_values(read(file("id;t;y;v|1;0;a;-99,9|2;0;b;1,5"), missing="-99,9"), [nan, 1.5])


def test_decimal_leaves_stored_numbers_alone(file, tmp_path):
    labels = file("id;y;left;bmi|1;a;;22,1|2;b;9,5;31,5|3;b;1,125;20,125", "labels.csv")
    given = {"window": 2, "outcome_time": "left", "attributes": "bmi", "decimal": ","}
    data = read(file("id;t;v|1;0;1,5|2;0;1|3;0;1"), labels=vf.read_table(labels, decimal=","), **given)
    assert data["bmi"].to_series().to_dict() == {1: 22.1, 2: 31.5}
    log = pd.DataFrame({"id": [1, 2, 3], "t": 0, "y": list("abb"), "v": [1.5, 2.125, "3,25"]})
    log.to_excel(tmp_path / "log.xlsx", index=False)
    for source in (log, tmp_path / "log.xlsx"):
        assert_values(read(source, decimal=","), [1.5, 2.125, 3.25])


@pytest.mark.parametrize(
    ("layout", "day"), [("%d/%m/%Y", "01/02/2024"), ("%Y-%d-%m", "2024-01-02"), ("unix", "1706745600")]
)
def test_date_format_leaves_stored_dates_alone(file, tmp_path, layout, day):
    left = [None, datetime.date(2024, 3, 1), datetime.date(2024, 2, 2)]
    labels = pd.DataFrame({"id": [1, 2, 3], "y": list("abb"), "left": left})
    labels.to_excel(tmp_path / "labels.xlsx", index=False)
    log = file(f"id,t,v|1,{day},1|2,{day},1|3,{day},1")
    for source in (labels, labels.astype({"left": "M8[s]"}), tmp_path / "labels.xlsx"):
        data = read(
            log, labels=source, window="7D", outcome_time="left", attributes="left", date_format=layout
        )
        assert data.indexes["time"][0] == pd.Timestamp("2024-02-01")
        np.testing.assert_array_equal(data["left"], np.array(["NaT", "2024-03-01"], "M8[us]"))


def test_iso_dates_need_no_format(file):
    data = read(file("id,t,y,v|1,1704067200,a,1|2,2024-01-02,b,2"), date_format="unix")
    assert_values(data, [1, nan, nan, 2])


def test_an_instance_without_a_first_event_has_no_window(file):
    labels = file("id,y,left|1,Pass,|2,Fail,|3,Withdrawn,2023-12-01|4,Pass,", "labels.csv")
    log = file("id,t|1,2024-01-01|2,2024-01-01")
    data = read(log, labels=labels, kind=None, align="first", window="7D", outcome_time="left")
    assert data["instance"].values.tolist() == [1, 2]
    assert data.attrs["account"]["left_out"] == {"no first event": 2}


@pytest.mark.parametrize(("mark", "usual", "odd"), [",.,", "\t.,", ";.,", ";,."])
def test_one_odd_cell_makes_no_thousands(file, mark, usual, odd):
    text = f'id t y v|1 0 a 7{usual}412|1 1 a 7{usual}351|2 0 b 7{usual}388|2 1 b "7{odd}4"'
    with pytest.raises(vf.VisfaError, match=r"'v': in '7.412'.*'7.4'.*decimal="):
        read(file(text.replace(" ", mark)))


@pytest.mark.parametrize("order", [1, -1])
def test_files_that_differ_in_their_decimal_mark(file, order):
    files = [file("id,t,y,v|1,0,a,1.234", "a.csv"), file("id;t;y;v|2;0;b;2,5", "b.csv")]
    with pytest.raises(vf.VisfaError, match=r"'v': in '1.234'.*decimal="):
        read(files[::order])
