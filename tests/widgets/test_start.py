"""The start page's side in Python, driven by the messages that the page sends."""

import asyncio
import base64
import gzip
from contextvars import ContextVar
from threading import Thread

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import visfa_gpu as vf
from tests.support.logs import course_log
from visfa_gpu.widgets.start import examples
from visfa_gpu.widgets.start.form import guess
from visfa_gpu.widgets.start.uploads import Upload, free_paths

LOG = course_log(12, 4)
CLICKS = LOG["clicks"].to_numpy().reshape(12, 4, 3)


class Visitor:
    def __init__(self, folder, *arguments, **options):
        self.page = vf.start(*arguments, folder=folder, **options)
        self.steps, self.uploads = self.page.steps, folder / "visfa-uploads"
        self.steps.wait()

    def send(self, type, **fields):
        self.steps.receive({"type": type, **fields})
        self.steps.wait()

    def upload(self, name, content, role="data", size=None):
        content = content.encode() if isinstance(content, str) else content
        self.send("upload", id=name, role=role, name=name, size=len(content) if size is None else size)
        for offset in range(0, len(content), 1000):
            part = base64.b64encode(content[offset : offset + 1000]).decode()
            self.send("part", id=name, offset=offset, content=part)

    def choose(self, **values):
        for name, value in values.items():
            self.send("set", name=name, value=value, several=isinstance(value, list), asked=1)

    def error(self, key):
        status = self.steps.latest(f"status/{key}")
        return status["message"] if status and status["state"] == "error" else None

    @property
    def form(self):
        return {field["name"]: field["value"] for field in self.steps.latest("form")["fields"]}

    @property
    def data(self):
        assert self.steps.latest("verdict")["ready"], self.error("read") or self.steps.latest("verdict")
        return self.steps._read[1]


@pytest.fixture
def visit(tmp_path):
    visitors = []

    def make(*arguments, **options):
        visitors.append(Visitor(tmp_path, *arguments, **options))
        return visitors[-1]

    yield make
    for visitor in visitors:
        visitor.page.close()


def test_columns_are_suggested_but_the_kind_of_value_never_is(visit):
    visitor = visit()
    visitor.upload("log.csv.gz", gzip.compress(LOG.to_csv(index=False).encode()))
    suggested = [visitor.form[name] for name in ("instance", "time", "feature", "value", "label", "kind")]
    assert suggested == ["student", "day", "action", "clicks", "result", ""]
    assert visitor.steps.latest("verdict") == {
        "ready": False,
        "lines": ["Still to choose: “The values are”."],
    }
    visitor.send("train")
    assert "has not been read" in visitor.error("message")
    visitor.choose(kind="counts")
    np.testing.assert_array_equal(visitor.data["value"], CLICKS)


def test_the_rarer_class_is_explained_unless_the_user_picks_the_other(visit):
    visitor = visit()
    visitor.upload("log.csv", LOG.to_csv(index=False))
    visitor.choose(kind="counts")
    assert (visitor.form["explain"], list(visitor.data["class"].values)) == ("fail", ["pass", "fail"])
    visitor.choose(explain="pass")
    assert list(visitor.data["class"].values) == ["fail", "pass"]
    assert list(visitor.data["label"].values) == ["fail", "pass", "pass"] * 4


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (["RecordID", "Time", "Parameter", "Value"], {"instance": 0, "time": 1, "feature": 2, "value": 3}),
        (["id_site", "id_student", "date", "sum_click"], {"instance": 1, "time": 2, "value": 3}),
        (["discharge time", "time", "final_result"], {"time": 1, "label": 2}),
        (["width", "validity", "gaday"], {}),
    ],
)
def test_names_suggest_parts_by_whole_words(columns, expected):
    found = guess(columns, ["instance", "time", "feature", "value", "label"])
    assert found == {part: columns[place] for part, place in expected.items()}


def test_a_wide_table_with_outcomes_in_a_second_file(visit):
    wide = LOG.pivot(index=["student", "day"], columns="action", values="clicks").reset_index()
    outcomes = LOG.drop_duplicates("student")[["student", "result"]].assign(age=range(12))
    visitor = visit()
    visitor.upload("wide.csv", wide.to_csv(index=False))
    visitor.upload("outcomes.csv", outcomes.rename(columns={"student": "id"}).to_csv(index=False), "outcomes")
    visitor.choose(kind="readings", features=["forum", "video"], attributes=["age"], window="3")
    np.testing.assert_array_equal(visitor.data["value"], CLICKS[:, :3, [0, 2]])
    np.testing.assert_array_equal(visitor.data["age"], range(12))
    visitor.choose(features=[])
    assert not visitor.steps.latest("verdict")["ready"]


def test_classes_can_be_merged_and_features_chosen(visit):
    log = LOG.assign(result=LOG["student"].map(lambda student: ["a", "b", "c", "d"][student % 4]))
    visitor = visit()
    visitor.upload("log.csv", log.to_csv(index=False))
    visitor.choose(kind="counts", classes="a = b; d =", only="video")
    assert list(visitor.data["label"].values) == ["b", "b", "c"] * 3
    assert list(visitor.data["feature"].values) == ["video"]


def _with_first_clicks(word):
    return LOG.assign(clicks=[word, *LOG["clicks"][1:]]).to_csv(index=False)


DATED = LOG.assign(day=LOG["day"].map(lambda day: f"0{day + 1}/03/2024")).to_csv(index=False)
UNCLEAR = {
    "dayfirst": (DATED, "day"),
    "encoding": (LOG.replace("video", "vidéo").to_csv(index=False).encode("cp1252"), "cp1252"),
    "replace": (_with_first_clicks("<=few"), f"<=few = {LOG['clicks'][0]}"),
}


@pytest.mark.parametrize("name", UNCLEAR)
def test_what_a_reader_asks_can_be_settled(visit, name):
    content, answer = UNCLEAR[name]
    visitor = visit()
    visitor.upload("log.csv", content)
    if "kind" in visitor.form:
        visitor.choose(kind="counts")
    assert visitor.error("read").startswith("log.csv")
    assert f"{name}=" in visitor.error("read")
    visitor.choose(**{name: answer})
    visitor.choose(kind="counts")
    np.testing.assert_array_equal(visitor.data["value"], CLICKS)


def test_a_sheet_can_be_chosen(visit, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        LOG.head(3).to_excel(book, sheet_name="Notes", index=False)
        LOG.to_excel(book, sheet_name="Log", index=False)
    visitor = visit("visfa", tmp_path / "book.xlsx")
    assert "'Notes', 'Log'. Pass sheet=" in visitor.error("read")
    visitor.choose(sheet="Log", kind="counts")
    np.testing.assert_array_equal(visitor.data["value"], CLICKS)


def test_a_slip_in_a_text_box_is_named_and_can_be_undone(visit):
    visitor = visit()
    visitor.upload("log.csv", LOG.to_csv(index=False))
    visitor.choose(kind="counts", skip="two")
    assert visitor.error("read") == "skip= cannot be 'two'. A whole number."
    visitor.choose(skip="")
    assert visitor.data.sizes["instance"] == 12


def test_a_study_that_cannot_be_trained_is_explained_and_not_kept(visit):
    visitor = visit()
    visitor.upload("log.csv", course_log(2, 3).to_csv(index=False))
    visitor.choose(kind="counts")
    visitor.send("train")
    assert "instance" in visitor.error("train")
    assert [path.name for path in visitor.uploads.iterdir()] == ["log.csv"]
    visitor.send("back")
    assert visitor.steps.latest("stage")["name"] == "columns"


def test_stopping_a_training_returns_to_the_columns_and_keeps_no_study(visit, monkeypatch):
    visitor = visit()
    visitor.upload("log.csv", course_log().to_csv(index=False))
    visitor.choose(kind="counts")

    def stop_at_the_first_epoch(_, topics):
        if dict(topics).get("training", {}).get("epochs"):
            visitor.steps.receive({"type": "back"})

    monkeypatch.setattr(visitor.steps, "_post", stop_at_the_first_epoch)
    visitor.send("train")
    assert visitor.steps.latest("stage")["name"] == "columns"
    assert visitor.page.explorer is None
    assert [path.name for path in visitor.uploads.iterdir()] == ["log.csv"]


def test_an_upload_replaces_nothing(visit):
    visitor = visit()
    visitor.uploads.mkdir()
    (visitor.uploads / "log-2.csv.gz").symlink_to(visitor.uploads.parent / "elsewhere")
    for content in (b"first", b"second"):
        visitor.upload("log.csv.gz", content)
    kept = {path.name: path.read_bytes() for path in visitor.uploads.iterdir() if path.exists()}
    assert kept == {"log.csv.gz": b"first", "log-3.csv.gz": b"second"}
    assert list(visitor.uploads.parent.iterdir()) == [visitor.uploads]


@given(st.text() | st.sampled_from(["../a.csv", "/a", "..", "C:\\a\\b.csv", ".hidden", "界" * 300 + ".csv"]))
def test_any_name_lands_in_the_folder(tmp_path_factory, name):
    folder = tmp_path_factory.mktemp("uploads")
    upload = Upload(folder, name, 1, 1)
    upload.add(0, b"x")
    path = upload.keep()
    assert list(folder.iterdir()) == [path]
    assert not path.name.startswith(".")


def test_a_name_keeps_its_letters_and_its_endings(tmp_path):
    assert next(free_paths(tmp_path, "Zoë's log (2).csv.gz")).name == "Zoë's log (2).csv.gz"
    assert next(free_paths(tmp_path, "x" * 300 + ".parquet")).suffix == ".parquet"


def test_a_file_over_the_limit_is_refused_before_any_of_it_is_sent(visit):
    visitor = visit(max_upload=1)
    visitor.send("upload", id="a", role="data", name="big.csv", size=1_000_001)
    assert "big.csv is 2 MB, and the upload limit is 1 MB" in visitor.error("message")
    assert not visitor.uploads.exists()


def test_a_file_that_grows_or_breaks_off_leaves_nothing(visit):
    visitor = visit()
    visitor.upload("grows.csv", b"x" * 10, size=5)
    assert "did not arrive as it was sent" in visitor.error("message")
    visitor.upload("short.csv", b"x" * 10, size=50)
    assert not list(visitor.uploads.iterdir())


def test_an_empty_file_and_a_folder_that_cannot_be_made_are_named(visit):
    visitor = visit()
    visitor.upload("log.csv", b"")
    assert visitor.error("message") == "log.csv is empty."
    visitor.uploads.write_text("in the way")
    visitor.send("upload", id="a", role="data", name="log.csv", size=1)
    assert "cannot be saved in" in visitor.error("message")


@pytest.mark.parametrize("key", examples.OFFERS["gng"])
def test_each_table_is_what_its_card_says(visit, key):
    visitor = visit("gng")
    visitor.send("example", key=key)
    rows = len(visitor.page.explorer.fit().predictions())
    assert examples.OFFERS["gng"][key][1].startswith(f"{rows:,} ")
    visitor.send("back")
    assert visitor.page.explorer is None


def test_the_example_log_reads_back_as_the_cohort_and_is_kept_once(visit):
    visitor = visit()
    for _ in range(2):
        visitor.send("back")
        visitor.send("example", key="log")
    visitor.choose(kind="readings")
    cohort = vf.datasets.synthetic(600, 24, 6)
    read = visitor.data["value"].sel(feature=cohort["feature"].values)
    np.testing.assert_allclose(read, cohort["value"], atol=0.051)
    assert [path.name for path in visitor.uploads.iterdir()] == ["example-log.csv"]


def test_a_table_that_cannot_be_grown_over_says_why(visit):
    visitor = visit("gng")
    visitor.upload("one.csv", "a,b\n1,2\n")
    assert "only one row" in visitor.error("read")
    assert visitor.steps.latest("stage")["name"] == "columns"


def test_work_from_a_thread_reaches_the_page_as_the_cell_that_made_the_widget(tmp_path):
    request = ContextVar("request", default="whichever came last")

    async def cell():
        request.set("the cell")
        page, seen = vf.start(folder=tmp_path), asyncio.Future()
        Thread(target=page.steps.on_loop, args=[lambda: seen.set_result(request.get())]).start()
        await seen
        page.close()
        return seen.result()

    assert asyncio.run(cell()) == "the cell"


WIDE = course_log(40, 4).pivot(index=["student", "day", "result"], columns="action", values="clicks")
WIDE = WIDE.reset_index()
WIDE_CLICKS = WIDE[["forum", "quiz", "video"]].to_numpy().reshape(40, 4, 3)


def test_a_wide_table_leaks_neither_copies_of_the_outcome_nor_row_numbers(visit):
    visitor = visit()
    table = WIDE.assign(failed=WIDE["result"] == "fail", grade=WIDE["result"].str.upper())
    visitor.upload("wide.csv", table.to_csv(lineterminator="\n").replace("\n", ",\n"))
    visitor.choose(kind="counts")
    for copy in ("failed", "grade"):
        assert f"{copy!r}: it never changes" in visitor.error("read")
        assert "untick it in features=" in visitor.error("read")
        visitor.choose(features=[name for name in visitor.form["features"] if name != copy])
    np.testing.assert_array_equal(visitor.data["value"], WIDE_CLICKS)


def test_features_can_differ_in_letter_case_alone(visit):
    visitor = visit()
    visitor.upload("wide.csv", WIDE.rename(columns={"forum": "K", "quiz": "k"}).to_csv(index=False))
    visitor.choose(kind="counts", features=["k", "video"])
    np.testing.assert_array_equal(visitor.data["value"], WIDE_CLICKS[..., 1:])


def test_a_date_and_a_time_of_day_are_one_time(visit):
    stamps = pd.Timestamp("2024-01-01") + WIDE["day"] * pd.Timedelta("12h")
    table = WIDE.drop(columns="day").assign(time=stamps.dt.strftime("%H:%M"), date=stamps.dt.date)
    visitor = visit()
    visitor.upload("wide.csv", table.to_csv(index=False))
    assert (visitor.form["time"], visitor.form["clock"]) == ("date", "time")
    visitor.choose(kind="counts", step="12h")
    np.testing.assert_array_equal(visitor.data["value"], WIDE_CLICKS)


@pytest.mark.parametrize(
    ("first", "advice", "answer"),
    [
        ({}, "window= as start..stop", {"window": "2024-01-01 .. 2024-01-05"}),
        ({"align": "first"}, "a column of starts in align=", {"align": "enrolled"}),
    ],
)
def test_a_stray_first_time_can_be_settled(visit, first, advice, answer):
    log = LOG.assign(day=LOG["day"].map(lambda day: f"2024-01-0{day + 1}"), enrolled="2024-01-01")
    visitor = visit()
    visitor.upload("log.csv", pd.concat([log[:1].assign(day="1970-01-01"), log]).to_csv(index=False))
    visitor.choose(kind="counts", window="4D", **first)
    assert advice in visitor.error("read")
    visitor.choose(**answer)
    np.testing.assert_array_equal(visitor.data["value"], CLICKS)


def test_the_outcomes_can_be_one_sheet_of_several(visit, tmp_path):
    outcomes = WIDE.drop_duplicates("student")[["student", "result"]].rename(columns=str.title)
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        WIDE.to_excel(book, sheet_name="Log", index=False)
        outcomes.replace({"fail": "no", "pass": "yes"}).to_excel(book, sheet_name="Final", index=False)
    visitor = visit("visfa", tmp_path / "book.xlsx")
    visitor.choose(sheet="Log")
    visitor.upload("book.xlsx", (tmp_path / "book.xlsx").read_bytes(), "outcomes")
    assert "Pass labels_sheet=" in visitor.error("read")
    visitor.choose(labels_sheet="Final", kind="counts")
    np.testing.assert_array_equal(visitor.data["value"], WIDE_CLICKS)
    assert list(visitor.data["label"].values[:3]) == ["no", "yes", "yes"]


def test_numbers_named_as_categories_reach_visual_gng_as_categories(visit):
    visitor = visit("gng")
    visitor.upload("table.csv", LOG.assign(day=["ICU", *LOG["day"][1:]]).to_csv(index=False))
    assert "text=" in visitor.error("read")
    visitor.choose(text="day")
    assert visitor.page.explorer.notes["day"] == "text, as 5 yes-or-no features"
