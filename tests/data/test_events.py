import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import visfa_gpu as vf
from tests.data.logs import LOG, assert_is_the_log, read, saved

nan = np.nan


def events(rows, columns="id date action amount result"):
    return pd.DataFrame(rows, columns=columns.split())


def timed(times, ids=None, **arguments):
    """One event at each time, in turn for two instances."""
    ids = ids or [place % 2 for place in range(len(times))]
    log = pd.DataFrame({"id": ids, "date": times, "action": "a", "amount": 1, "result": ids})
    return read(log, kind="counts", **arguments)


def counts(data):
    return data["value"].values[:, :, 0].tolist()


@pytest.fixture
def log(tmp_path):
    return saved(tmp_path, LOG)


def test_kinds(log):
    def quiz(**arguments):
        return read(log, **arguments)["value"].sel(feature="quiz", instance="007").values

    np.testing.assert_array_equal(quiz(kind="counts"), [1201.75, 0, 0])
    np.testing.assert_array_equal(quiz(kind="readings"), [600.875, nan, nan])
    np.testing.assert_array_equal(quiz(kind="totals"), [1201.75, nan, nan])
    np.testing.assert_array_equal(quiz(kind=None, value=None), [2, 0, 0])
    mixed = read(log, kind={"Quiz": "counts", "*": "readings"})["value"].sel(instance="007")
    np.testing.assert_array_equal(mixed.T, [[nan, nan, nan], [1201.75, 0, 0], [nan, nan, -3]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": None}, "kind='counts' adds up.*kind='readings' averages"),
        ({"kind": None, "feature": None}, "kind='counts' adds up"),
        ({"kind": "count"}, "Did you mean 'counts'"),
        ({"kind": {"quiz": "counts"}}, "no entry for 'forum post'"),
        ({"kind": {"quizz": "counts", "*": "readings"}}, "Did you mean 'quiz'"),
        ({"value": None}, "needs value="),
        ({"value": "result"}, "two uses"),
        ({"time": "dat"}, "time=: Unknown column 'dat'. Did you mean 'date'"),
        ({"step": 7}, "step must be a duration"),
        ({"step": "-1D"}, "above 0"),
        ({"align": None}, "align must be"),
        ({"step": "NaT"}, "step must be"),
        ({"step": "1M", "align": "first"}, "Months differ"),
        ({"window": 30}, "window must be a duration"),
        ({"window": ("2024-02-01", "2024-01-01")}, "a start and a later end"),
        ({"window": ("2025-01-01", "2025-02-01")}, r"no row is left to use: before the window \(6\)"),
        ({"outcome_time": "date"}, "needs window="),
        ({"classes": ["Pass"]}, "only one class is left"),
        ({"classes": {"Fial": None}}, "classes=.*Did you mean 'Fail'"),
        ({"features": ["quis"]}, "features=.*Did you mean 'quiz'"),
        ({"attributes": ["action"]}, "'action': instance '0.*more than one value"),
        ({"dayfrist": True}, "Did you mean 'dayfirst'"),
    ],
)
def test_a_wrong_argument_is_named(log, arguments, message):
    with pytest.raises(vf.VisfaError, match=message):
        read(log, **arguments)


def test_wide_form_with_text():
    table = events(
        [
            (0, 1, 0, 60, "sinus", 70, "a"),
            (1, 1, 0, 80, "AF", 70, "a"),
            (2, 1, 1, None, None, 70, "a"),
            (3, 2, 1, 0, "Sinus", 55, "b"),
            (4, 2, 1, None, "sinus", 55, "b"),
        ],
        "row id date hr rhythm age result",
    ).rename(columns={"row": "Unnamed: 0"})
    data = read(table, feature=None, value=None, attributes="age", units={"hr": "bpm"})
    assert data["feature"].values.tolist() == ["hr", "rhythm=AF", "rhythm=sinus"]
    np.testing.assert_array_equal(data["value"], [[[70, 0.5, 0.5], [nan] * 3], [[nan] * 3, [0, 0, 1]]])
    assert data["age"].values.tolist() == [70, 55]
    assert data["units"].values.tolist() == ["bpm", "", ""]
    assert data.attrs["account"]["unused_rows"] == {"no value": 1}
    counted = read(table, feature=None, value=["rhythm", "age"], text="age", kind="counts")
    assert counted["feature"].values.tolist() == ["rhythm=AF", "rhythm=sinus", "age=55", "age=70"]
    np.testing.assert_array_equal(counted["value"][1], [[0, 0, 0, 0], [0, 2, 2, 0]])


def test_long_form_with_text_and_numbers_by_feature():
    log = events(
        [(1, 0, "NA", "140", 0), (1, 0, "pain", "none", 0), (2, 0, "pain", "mild", 1), (2, 1, "NA", "NA", 1)]
    )
    data = read(log)
    assert data["feature"].values.tolist() == ["NA", "pain=mild", "pain=none"]
    np.testing.assert_array_equal(data["value"][:, 0], [[140, 0, 1], [nan, 1, 0]])


def test_a_column_of_dates_is_no_feature():
    table = events([(1, 0, 5, "2024-03-01", 0), (2, 0, 6, None, 1)], "id date hr died result")
    with pytest.raises(vf.VisfaError, match=r"'died' holds dates.*outcome_time="):
        read(table, feature=None, value=None)


@pytest.mark.parametrize("copy", [[0, 1, 1], ["home", "morgue", "hospice"], [nan, 1, 1]])
def test_a_second_outcome_column_is_no_feature(copy):
    who = np.arange(120) // 2
    table = pd.DataFrame({"id": who, "date": [0, 1] * 60, "hr": np.arange(120), "sex": who % 2})
    table = table.assign(result=who % 3 > 0, end=np.array(copy)[who % 3])
    with pytest.raises(vf.VisfaError, match=r"'end'.*gives the label away"):
        read(table, feature=None, value=None)
    assert read(table, feature=None, value=None, attributes="end")["feature"].values.tolist() == ["hr", "sex"]


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_outcomes_as_dates(log, zone):
    stamps = vf.read_table(log)
    stamps["date"] = stamps["date"].dt.tz_localize(zone)
    died = pd.to_datetime([None, "2024-01-15 00:00", "2024-01-14 23:59"]).tz_localize(zone)
    labels = pd.DataFrame({"id": ["007", "012", "103"], "result": [0, 1, 1], "died": died})
    data = read(stamps, labels=labels, window="2D", outcome_time="died")
    assert data["instance"].values.tolist() == ["007", "012"]


def test_steps_of_numbers():
    assert counts(timed([-1, 0, 6, 7], step=7)) == [[1, 1, 0], [0, 1, 1]]
    assert timed([-1, 0, 6, 7], step=7)["time"].values.tolist() == [-7, 0, 7]
    tenths = timed([0.1, 0.3, 0.7, 0.6999], step=0.1)
    assert tenths["time"].values.tolist() == [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]
    assert counts(tenths) == [[1, 0, 0, 0, 0, 0, 1], [0, 0, 1, 0, 0, 1, 0]]
    with pytest.raises(vf.VisfaError, match="step="):
        timed([0.5, 1])


def test_steps_of_dates():
    stamps = ["2024-01-31 23:59:59.999999", "2024-02-01 00:00", "2024-02-29 12:00", "2024-03-01 06:00"]
    assert counts(timed(stamps[:2], step="1d")) == [[1, 0], [0, 1]]
    assert counts(timed(stamps, step="1M")) == [[1, 1, 0], [0, 1, 1]]
    assert counts(timed(stamps, step="2 weeks")) == [[1, 0, 1], [1, 0, 1]]
    assert timed(stamps[:2], step=pd.Timedelta(hours=6)).indexes["time"][0] == pd.Timestamp(
        "2024-01-31 18:00"
    )
    assert counts(timed(stamps, step="1M", window=("2024-02-01", "2024-04-01"))) == [[1, 0], [1, 1]]


def test_days_are_local_but_elapsed_hours_are_real():
    stamps = pd.to_datetime(["2024-03-31 00:30", "2024-03-30 23:30", "2024-03-31 03:30"]).tz_localize(
        "Europe/Paris"
    )
    assert counts(timed(stamps, step="1D")) == [[0, 2], [1, 0]]
    assert counts(timed(stamps, step="1h", align="first")) == [[1, 0, 1], [1, 0, 0]]


def test_durations():
    data = timed(["00:10", "01:00", "25:59", "00:59"], step="1h", window="26h")
    assert data["time"].attrs["units"] == "hours"
    assert [np.flatnonzero(row).tolist() for row in counts(data)] == [[0, 25], [0, 1]]


def test_from_each_first_event_or_a_start():
    assert counts(timed([10, 500, 12, 501], align="first")) == [[1, 0, 1], [1, 1, 0]]
    log = events(
        [(1, "2024-01-02", "2024-01-01", 0), (2, "2024-06-01", "2024-06-01", 1), (3, "2024-01-01", None, 1)],
        "id date admitted result",
    )
    data = read(log, feature=None, value=None, kind=None, align="admitted")
    assert counts(data) == [[0, 1], [1, 0]]
    assert data.attrs["account"]["left_out"] == {"no starting time": 1}


def test_the_end_of_an_instances_events_does_not_set_its_length():
    data = timed([0, 0, 9, 1])
    assert data["length"].values.tolist() == [10, 10]
    assert "outcome_time=" in data.attrs["account"]["notes"][0]


@pytest.mark.parametrize("align", ["calendar", "first"])
def test_an_outcome_inside_the_window_leaves_the_instance_out(align):
    start = 0 if align == "calendar" else 100
    log = events(
        [(who, start + day, "a", 1) for who in range(5) for day in (0, 2, 3)], "id date action amount"
    )
    labels = pd.DataFrame(
        {"id": range(5), "result": list("abbba"), "left": start + np.array([nan, 2.9, 3, -1, 9])}
    )
    data = read(log, labels=labels, window=3, outcome_time="left", align=align)
    assert data["instance"].values.tolist() == [0, 2, 4]
    assert data.sizes["time"] == 3 and "left" not in data
    assert data.attrs["account"]["left_out"] == {"an outcome before the window's end": 2}
    assert data.attrs["account"]["unused_rows"] == {"an instance that was left out": 6, "after the window": 3}


def test_a_second_table_defines_the_cohort(log, tmp_path):
    labels = (
        "Cohort\nPerson;Result;Age\n500;Fail;20,5\n7;Distinction;\n12;Fail;33\n600;Withdrawn;40\n700;;41\n"
    )
    data = read(
        log,
        kind="counts",
        labels=saved(tmp_path, labels, "labels.csv"),
        labels_instance="person",
        attributes=["age"],
        classes={"Distinction": "Pass", "Fail": "Fail", "Withdrawn": None},
    )
    assert data["instance"].values.tolist() == [500, 7, 12]
    assert data["class"].values.tolist() == ["Pass", "Fail"]
    assert data["value"].sum(["time", "feature"]).values.tolist() == [0, 1198.75, 4]
    np.testing.assert_array_equal(data["age"], [20.5, nan, 33])
    assert data.attrs["account"]["left_out"] == {"no label": 1, "a class that was not chosen": 1}
    assert data.attrs["account"]["unused_rows"]["an instance that is not in the table of labels"] == 1
    with pytest.raises(vf.VisfaError, match="share no instance"):
        read(log, labels=pd.DataFrame({"id": ["x", "y"], "result": [0, 1]}))


def test_ids_that_differ_in_zeros_or_case_stay_apart():
    ids = ["7", "007", "aB", "Ab"]
    log = events([(who, 0, "a", place) for place, who in enumerate(ids)], "id date action amount")
    data = read(log, labels=pd.DataFrame({"id": ["007", "07", "Ab"], "result": [0, 1, 1]}))
    np.testing.assert_array_equal(data["value"].values.ravel(), [1, nan, 3])


def test_a_key_of_several_columns():
    log = events(
        [("B", 1, 0, "a", 1, 0), ("A", 10, 0, "a", 2, 1), ("A", 9, 0, "a", 3, 0)],
        "course id date action amount result",
    )
    data = read(log, instance=["course", "id"], attributes="course")
    assert data["instance"].values.tolist() == ["A/9", "A/10", "B/1"]
    assert data["value"].values.ravel().tolist() == [3, 2, 1]
    assert data["course"].values.tolist() == ["A", "A", "B"]


def test_labels_keep_their_type_and_order():
    def classes(labels, **arguments):
        log = pd.DataFrame({"id": range(3), "date": 0, "action": "a", "amount": 1, "result": labels})
        return read(log, **arguments)["class"].values.tolist()

    assert repr(classes([10.0, 9.0, nan])) == "[9, 10]"
    assert repr(classes([True, False, None])) == "[False, True]"
    assert classes(["None", "Severe", "2b"]) == ["2b", "None", "Severe"]
    assert classes(pd.Categorical(["low", "high", "low"], ["low", "mid", "high"])) == ["low", "high"]
    assert classes([0, 1, 2], classes=["2", 0]) == [2, 0]
    assert classes([0, 1, 2], classes={0: "well", 1: "ill", 2: "ill"}) == ["well", "ill"]


def test_conflicts_go_by_time_and_a_label_may_stand_once():
    log = events(
        [(1, 5, "a", 1, "late"), (1, 0, "a", 1, "early"), (2, 0, "a", 1, None), (2, 1, "a", 1, "once")]
    )
    assert read(log, conflict="first")["label"].values.tolist() == ["early", "once"]
    assert read(log, conflict="last")["label"].values.tolist() == ["late", "once"]
    assert read(log, classes={"early": "late"})["label"].values.tolist() == ["late", "once"]


def test_choosing_and_merging_features(log):
    assert read(log, features=["vidéo", "QUIZ"])["feature"].values.tolist() == ["vidéo", "quiz"]
    merged = read(log, kind="counts", features={"quiz": "work", "vidéo": "work", "forum post": None})
    assert merged["value"].sum("time").values.tolist() == [[1198.75], [0], [0]]


def test_a_file_for_each_instance(tmp_path):
    saved(tmp_path, "t,hr\n0,60\n1,62\n", "01.csv")
    saved(tmp_path, "t,hr\n1,70\n", "02.csv")
    saved(tmp_path, "Ward B\nTemp;T;HR\n36,6;0;80\n", "03.csv")
    saved(tmp_path, "t,hr\n", "04.csv")
    labels = saved(tmp_path, "bed,result\n01,a\n02,b\n03,a\n04,b\n", "labels.csv")
    data = read(tmp_path / "*.csv", instance="bed", time="t", feature=None, value=None, labels=labels)
    assert data["instance"].values.tolist() == ["01", "02", "03", "04"]
    np.testing.assert_array_equal(data["value"][:, :, 0], [[60, 62], [nan, 70], [80, nan], [nan, nan]])
    assert data["value"].sel(feature="Temp").sum() == np.float32(36.6)
    with pytest.raises(vf.VisfaError, match="No file matches"):
        read(tmp_path / "*.tsv")


def test_a_folder_for_each_instance_and_a_log_in_parts(tmp_path):
    header, *rows = LOG.splitlines()
    for row in rows:
        (folder := tmp_path / row[:3]).mkdir(exist_ok=True)
        saved(
            folder,
            "\n".join(line.partition(",")[2] for line in [header, *(r for r in rows if r[:3] == row[:3])]),
        )
    assert_is_the_log(read(tmp_path / "*" / "log.csv"))
    assert_is_the_log(read([saved(tmp_path, "\n".join([header, *rows[i::2]]), f"{i}.csv") for i in (0, 1)]))


def test_the_account_tells_of_every_row(tmp_path, capsys):
    extra = ",2024-01-13,quiz,1,Pass\n007,,quiz,1,Pass\n007,2024-01-13,,1,Pass\n"
    extra += "5,2024-01-13,quiz,1,\n007,2024-02-01,quiz,1,\n"
    assert_is_the_log(read(saved(tmp_path, LOG + extra), window="3D", quiet=False))
    assert capsys.readouterr().out.splitlines() == [
        "Made 3 instances x 3 steps x 3 features.",
        "Steps: 2024-01-13 to 2024-01-15",
        "Features: 'forum post', 'quiz', 'vidéo'",
        "Classes: 'Fail' (1), 'Pass' (2)",
        "Left out 1 instances:",
        "  1: no label",
        "Used 5 of 11 rows. Not used:",
        "  1: no instance (first at data row 7)",
        "  1: no time (first at data row 8)",
        "  1: no feature (first at data row 9)",
        "  1: an instance that was left out (first at data row 10)",
        "  1: after the window (first at data row 11)",
        "  1: no value (first at data row 5)",
    ]


@pytest.mark.parametrize("column", ["id", "date", "action", "amount", "result"])
def test_an_empty_column_is_refused(log, column):
    with pytest.raises(vf.VisfaError, match="no row is left to use"):
        read(vf.read_table(log).assign(**{column: None}))


@pytest.mark.parametrize("step", ["1h", "1D", "1W", "1Y"])
def test_a_stray_date_is_refused(tmp_path, step):
    path = saved(tmp_path, LOG + "007,2999-01-01,quiz,1,Pass\n")
    with pytest.raises(vf.VisfaError, match=r"'date': nothing happens .* to 2999-01-01.*window="):
        read(path, step=step)
    assert_is_the_log(read(path, window="3D"))


def test_limits():
    many = np.arange(30_000)
    log = pd.DataFrame({"id": many, "date": many, "action": many % 100, "amount": 1, "result": many % 2})
    with pytest.raises(vf.VisfaError, match=r"limit is 50,000,000,000 cells.*step="):
        read(log)
    with pytest.raises(vf.VisfaError, match="too large for so short a step"):
        read(log.assign(date=1e300))
    with pytest.raises(vf.VisfaError, match="limit is 100,000 steps"):
        read(log, window=10**15)
    with pytest.raises(vf.VisfaError, match=r"limit is 20,000.*features="):
        read(log.assign(action=many))
    with pytest.raises(vf.VisfaError, match=r"'result'.*limit is 100\b"):
        read(log.assign(result=many))
    with pytest.raises(vf.VisfaError, match="limit is 1,000 categories"):
        read(log.assign(action="note", amount=[f"text {i}" for i in many]))


@pytest.mark.parametrize("kind", ["counts", "readings"])
@pytest.mark.parametrize("lazy", [False, True])
def test_a_shuffled_log_agrees_with_pandas(tmp_path, monkeypatch, kind, lazy):
    if lazy:
        monkeypatch.setattr("visfa_gpu.data.binning.MOST_EAGER_CELLS", 0)
        monkeypatch.setattr("visfa_gpu.blocks.source.BLOCK_BYTES", 2**20)
    rng, size = np.random.default_rng(0), 300_000
    log = pd.DataFrame(
        {name: rng.integers(0, most, size) for name, most in (("id", 3000), ("date", 40), ("action", 5))}
    )
    log = log.assign(amount=rng.normal(size=size).round(3), result=log["id"] % 3)
    log.to_csv(tmp_path / "log.csv", index=False)
    data = read(tmp_path / "log.csv", kind=kind)
    expected = (
        log.groupby(["id", "date", "action"])["amount"].agg("sum" if kind == "counts" else "mean").to_xarray()
    )
    assert (data["value"].chunks is not None) == lazy
    np.testing.assert_allclose(data["value"], expected.fillna(0) if kind == "counts" else expected, atol=1e-6)
    np.testing.assert_array_equal(data["label"], np.arange(3000) % 3)


@st.composite
def tensors(draw):
    shape = draw(st.tuples(st.integers(2, 5), st.integers(1, 5), st.integers(1, 3)))
    value = draw(arrays(np.float32, shape, elements=st.floats(width=32, allow_infinity=False) | st.just(nan)))
    length = np.array(draw(st.lists(st.integers(1, shape[1]), min_size=shape[0], max_size=shape[0])))
    value[np.arange(shape[1]) >= length[:, None]] = nan
    value[0, 0, 0] = 0
    step = draw(st.sampled_from([1, 0.1, 7, pd.Timedelta("1D"), pd.Timedelta("90min")]))
    start = pd.Timestamp("2024-02-28") if isinstance(step, pd.Timedelta) else draw(st.integers(-3, 3))
    edges = [start + step * place for place in range(shape[1] + 1)]
    words = st.text('abé;,"\t=', min_size=1, max_size=4).map(lambda text: f"x{' '.join(text.split())}x")
    names = [
        draw(st.lists(words, min_size=size, max_size=size, unique=True)) for size in (shape[0], shape[2], 2)
    ]
    label = [names[2][place % 2] for place in range(shape[0])]
    data = vf.from_arrays(
        value, label, names[1], time=edges[:-1], length=length, instances=names[0], classes=names[2]
    )
    return data, step, (edges[0], edges[-1])


@given(tensors(), st.booleans(), st.sampled_from([",", ";", "\t", "parquet"]), st.randoms())
def test_from_a_tensor_to_a_log_and_back(tmp_path, drawn, wide, form, random):
    data, step, window = drawn
    log = data["value"].to_series().astype(float)
    log = (
        (log.unstack("feature") if wide else log)
        .reset_index()
        .sample(frac=1, random_state=random.randrange(99))
    )
    path = tmp_path / ("log.parquet" if form == "parquet" else "log.csv")
    if form == "parquet":
        log.to_parquet(path)
    else:
        log.to_csv(path, sep=form, decimal="," if form == ";" else ".", index=False)
    back = vf.read_events(
        path,
        instance="instance",
        time="time",
        **({} if wide else {"feature": "feature", "value": "value"}),
        kind="readings",
        step=step,
        window=window,
        labels=data[["label", "length"]].to_dataframe(),
        label="label",
        length="length",
        classes=data["class"].values,
        features=data["feature"].values,
        decimal="," if form == ";" else ".",
        quiet=True,
    )
    xr.testing.assert_equal(back.drop_vars("time"), data.drop_vars("time"))
    if isinstance(step, pd.Timedelta):
        np.testing.assert_array_equal(back["time"], data["time"])
    else:
        np.testing.assert_allclose(back["time"], data["time"], atol=1e-12)
