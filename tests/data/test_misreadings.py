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


@pytest.mark.parametrize("day", ["2024-01-0{}", "1{}/01/2024"])
def test_a_timestamp_among_spaces_shifts_no_columns(file, day):
    rows = [f"{who} {day.format(who + 2)} 10:00 quiz {who}" for who in (1, 2)]
    for reader in (vf.read_table, lambda path: read(path, feature="f", kind=None, step="1D")):
        with pytest.raises(vf.VisfaError, match=r"line 2.*has 5 cells.*in quotes"):
            reader(file("|".join(["id t f y", *rows])))
    data = read(file("|".join(["id d t f y", *rows])), time=["d", "t"], feature="f", kind=None, step="1D")
    assert_values(data, [1, 0, 0, 1])


def test_row_names_from_r(file):
    assert_values(read(file('id t y v|"1" 7 0 a 1.5|"2" 8 0 b 2.5')), [1.5, 2.5])


def long_log(*texts):
    rows = [(1, 0, "a", "HR", "80"), *((2, t, "b", "x", text) for t, text in enumerate(texts))]
    return pd.DataFrame(rows, columns=["id", "t", "y", "f", "v"])


@pytest.mark.parametrize("form", ["{}%", "${}"])
def test_a_sign_is_judged_for_each_feature(form):
    data = read(long_log(form.format(97), form.format(95)), feature="f", value="v")
    assert_values(data, [80, nan, nan, nan, nan, 97, nan, 95])


@pytest.mark.parametrize(
    "texts",
    [["<0.1", "<0.2"], ["5 mg"], ["1,5"], ["5mg", "2 g", "held"], ["1 tablet", "2 tablets"], ["3 mmol/L"]],
    ids=str,
)
def test_amounts_are_no_categories_unless_asked(texts):
    given = {"feature": "f", "value": "v", "decimal": "."}
    with pytest.raises(vf.VisfaError, match=rf"'v': for 'x', '{texts[0]}'.*replace=.*text=\['x'\]"):
        read(long_log(*texts), **given)
    assert read(long_log(*texts), **given, text="x").sizes["feature"] == 1 + len(texts)


@pytest.mark.parametrize(
    "texts",
    [
        ["0-10%", "10-20%"],
        ["4 Spontaneously"],
        ["1 No Response", "2 To pain"],
        ["<18", "18-65", ">65"],
        ["+", "-"],
    ],
    ids=str,
)
def test_categories_may_hold_digits_and_signs(texts):
    features = read(long_log(*texts), feature="f", value="v")["feature"].values
    assert set(features) == {"HR", *(f"x={text}" for text in texts)}


@pytest.mark.parametrize(
    ("stray", "arguments"),
    [
        ("1970-01-01", {"window": "30D"}),
        ("2023-06-01", {"window": "30D"}),
        ("1970-01-01", {"window": "2Y", "step": "1Y"}),
        ("1970-01-01", {"window": "30D", "align": "first"}),
    ],
)
def test_a_window_does_not_start_at_a_stray_date(stray, arguments):
    days = [stray, *pd.date_range("2024-01-01", periods=200).astype(str)]
    log = pd.DataFrame({"id": np.arange(201) % 2, "t": days, "y": np.arange(201) % 2})
    with pytest.raises(vf.VisfaError, match=rf"'t': .*{stray}.*2024-01-01.*Mend the stray time"):
        read(log, kind=None, **arguments)
    assert read(log, kind=None, window=("2024-01-01", "2024-01-31"))["value"].sum() == 30
    assert read(log, kind=None, missing=stray, **arguments)["value"].sum() >= 30


def test_instances_may_start_decades_apart(file):
    log = file("id,t,y|1,1970-01-01,a|2,2024-01-01,b|2,2024-01-02,b|3,2024-01-01,b")
    assert_values(read(log, kind=None, align="first", window="2D"), [1, 0, 1, 1, 1, 0])


def test_a_window_holds_a_step_or_more(file):
    with pytest.raises(vf.VisfaError, match=r"window='6m' is shorter than one step.*minutes"):
        read(file("id,t,y,v|1,2024-01-01,a,1|2,2024-01-01,b,1"), window="6m", step="1D")


def test_months_as_numbers(file):
    data = read(file("id,t,y,v|1,202311,a,1|2,202402,b,2"))
    assert data.indexes["time"].strftime("%Y-%m").tolist() == ["2023-11", "2023-12", "2024-01", "2024-02"]


@pytest.mark.parametrize("first", ["24/01/15", "23/12/15"])
def test_a_short_year_could_stand_first(file, first):
    path = file(f"t,v|{first},1|24/11/15,1|24/12/15,1")
    with pytest.raises(vf.VisfaError, match=r"begin or end with the year.*'%y/%m/%d'.*dayfirst="):
        vf.read_table(path)
    assert vf.read_table(path, date_format="%y/%m/%d")["t"][2] == pd.Timestamp("2024-12-15")
    assert vf.read_table(path, dayfirst=True)["t"][2] == pd.Timestamp("2015-12-24")
    assert vf.read_table(file("t,v|01/01/24,1|15/01/24,1"))["t"][1] == pd.Timestamp("2024-01-15")


def test_a_misspelt_feature_is_not_kept(file):
    log = file("id,t,y,f|1,0,a,quiz|2,0,b,withdraw|3,0,,exam")
    with pytest.raises(vf.VisfaError, match=r"features=.*'withdrawal'. Did you mean 'withdraw'"):
        read(log, kind=None, feature="f", features={"quiz": "Quiz", "withdrawal": None})
    data = read(log, kind=None, feature="f", features={"withdraw": None, "exam": None, "quizz": "Quiz"})
    assert data["feature"].values.tolist() == ["quiz"]
    assert "no row has: 'quizz'" in data.attrs["account"]["notes"][0]


@pytest.mark.parametrize("copy", [[0, 1], [nan, 1], ["home", "morgue"]])
@pytest.mark.parametrize("features", [None, {"hr": "Heart rate"}])
def test_an_outcome_on_the_last_row_is_no_feature(copy, features):
    who, step = np.divmod(np.arange(30_000), 100)
    table = pd.DataFrame({"id": who, "t": step, "y": who % 2, "hr": step, "end": np.array(copy)[who % 2]})
    with pytest.raises(vf.VisfaError, match=r"'end'.*gives the label away"):
        read(table.assign(end=table["end"].where(step == 99)), features=features)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("id,procedure,age|1,partial,40|2,partial,50|3,none,60|4,total,70", 4),
        ("procedure,age|partial,40|partial,50|none,60|total,70", 4),
        ("procedure,cost|partial,40|partial,50|none,60|Total,150", 3),
        ("id,procedure,cost|1,partial,40|2,partial,50|3,none,60|,Total,150", 3),
    ],
)
def test_total_may_be_a_category(file, text, rows):
    assert len(vf.read_table(file(text))) == rows


def test_a_dash_among_words_and_a_separator_at_the_end(file):
    data = read(file("id,t,y,r,|1,0,a,AF,|2,0,b,-,|3,0,-,AF,"))
    assert data["feature"].values.tolist() == ["r=AF"]
    assert data["class"].values.tolist() == ["a", "b"]


def test_a_date_and_a_time_of_day(file, tmp_path):
    path = file("id,d,t,y,v|1,13/01/2024,11:30 PM,a,1|2,14/01/2024,00:10,b,2|2,14/01/2024,,b,3")
    clocks = [datetime.time(23, 30), datetime.time(0, 10), None]
    stored = vf.read_table(path).assign(t=clocks)
    for source, layout in ((path, None), (path, "%d/%m/%Y"), (stored, None)):
        data = read(source, time=["d", "t"], step="1h", date_format=layout)
        assert_values(data, [1, nan, nan, 2])
        assert data.indexes["time"][0] == pd.Timestamp("2024-01-13 23:00")
    with pytest.raises(vf.VisfaError, match=r"'t'.*a date and then a time of day"):
        read(path, time=["t", "d"])


@pytest.mark.parametrize("negative", ["(3)", "($1,200.50)", "3-"])
def test_an_accountants_negative_is_no_category(negative):
    with pytest.raises(vf.VisfaError, match=r"'v': for 'x'.*replace="):
        read(long_log(negative), feature="f", value="v")
