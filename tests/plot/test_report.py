from importlib.metadata import version

import numpy as np
import pytest
from bs4 import BeautifulSoup
from typer.testing import CliRunner

import visfa_gpu as vf
from visfa_gpu.cli import app
from visfa_gpu.plot import report


def read(path):
    page = BeautifulSoup(path.read_text(), "html.parser")
    parts = {part["aria-labelledby"]: " ".join(part.get_text(" ").split()) for part in page("section")}
    return page, parts


def test_the_command_writes_all_that_a_reader_needs(simulated_study, tmp_path):
    result = CliRunner().invoke(app, ["report", str(simulated_study.path), "-o", str(tmp_path / "r.html")])
    assert result.exit_code == 0, result.output
    assert [path.name for path in tmp_path.iterdir()] == ["r.html"]
    (page, parts), run = read(tmp_path / "r.html"), simulated_study.runs["bilstm"]
    ranks, planted = run.focus().rank(), simulated_study.data.attrs["planted"]
    assert all(name in parts["findings"] and name in parts["grid"] for name in planted["features"])
    assert (
        f"{ranks.index[0]} ({ranks['contribution'].iloc[0] / ranks['contribution'].sum():.0%})"
        in parts["findings"]
    )
    effect = run.faithfulness()["effect"]
    assert f"{effect[run.default_method] / effect['random']:.1f} times" in parts["findings"]
    first, last = (int(word) for word in parts["findings"].split(" steps, ")[1].split()[:3:2])
    assert planted["window"][0] <= first <= last <= planted["window"][1]
    assert all(f"{value:.3f}" in parts["model"] for value in [*run.metrics.values(), *effect])
    assert all(name in parts["ranking"] for name in ranks.index)
    assert [title.text for title in page("h3")] == list(ranks.index[:3])
    assert parts["patterns"].count("over all events") == 3
    assert "Stable 900 Deteriorated 300" in parts["data"]
    assert all(fact in parts["settings"] for fact in ("BiLSTM", "Seed 0", f"torch {version('torch')}"))
    assert not page.find(role="alert")


def test_its_code_makes_the_same_file_again(simulated_study, tmp_path, monkeypatch):
    snapshot = simulated_study.runs["bilstm"].snapshots[0]
    focus = snapshot.focus(ranges=[(0.7, 1)], method="attention", time=(4, 20), where={"split": "train"})
    first = focus.report(tmp_path / "first.html", [["Heart rate", "Glucose"]], stage="raw")
    (tmp_path / simulated_study.path.name).symlink_to(simulated_study.path)
    monkeypatch.chdir(tmp_path)
    exec(read(first)[0].find("pre").text, {})
    made_on = read(first)[0].find("header").text.rpartition("Made on ")[2][:10]
    again = (tmp_path / "report.html").read_text()
    assert again.replace(again.partition("Made on ")[2][:10], made_on) == first.read_text()


def test_a_model_no_better_than_chance_is_announced(shared_study, tmp_path):
    def unrelated():
        rng = np.random.default_rng(0)
        return vf.from_arrays(rng.normal(size=(200, 6, 2)), np.arange(200) % 2)

    run = shared_study("unrelated", unrelated, epochs=1).runs["bilstm"]
    page, _ = read(run.focus(top=0.5).report(tmp_path / "r.html", run.focus().rank().index[:1], stage="raw"))
    assert "no better than chance" in page.find(role="alert").text
    assert all("no better than chance" in svg.get_text() for svg in page("svg"))


def test_a_focus_too_thin_to_draw_shows_all_values_and_says_so(cohort):
    few = cohort.run.focus(top=0.3, where=(cohort.label == 0) & (np.cumsum(cohort.label == 0) <= 11))
    assert not few.patterns("pulse").attrs["sparse"]
    text = report.report_html(few, "pulse")
    assert "too few to show, so this shows all measured values" in text
    assert "pulse: all measured values" in text


def test_one_class_by_attention_takes_the_ranking_of_all(simulated_study):
    focus = simulated_study.runs["bilstm"].focus(method="attention")
    page = BeautifulSoup(
        report.report_html(focus.replace(where={"label": "Stable"}), stage="raw"), "html.parser"
    )
    assert [title.text for title in page("h3")] == list(focus.rank().index[:3])
    assert "the ranking is that of all classes" in page.text


def test_only_an_earlier_report_is_replaced(cohort, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "report_html", lambda focus, features: f"{report.SIGNATURE}{features}")
    focus, notes = cohort.run.focus(), tmp_path / "notes.html"
    focus.report(tmp_path / "r.html", "one")
    assert focus.report(tmp_path / "r.html", "two").read_text().endswith("two")
    notes.write_text("<p>A year's work</p>")
    for taken in (notes, tmp_path, cohort.run.study.path / "zarr.json"):
        with pytest.raises(vf.VisfaError, match="is not a report"):
            focus.report(taken)
    assert notes.read_text() == "<p>A year's work</p>"
    with pytest.raises(vf.VisfaError, match=r"notes\.html"):
        focus.report(notes / "r.html")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["notes.html", "r.html"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"features": ["puls"]}, "Did you mean 'pulse'"),
        ({"features": []}, "1 to 32"),
        ({"features": 3}, "features must"),
        ({"exact": False}, "always exact"),
        ({"stage": "clean"}, "stage"),
        ({"top": 0.2}, "Unknown option 'top'"),
    ],
)
def test_bad_arguments_leave_the_earlier_report(cohort, tmp_path, arguments, complaint):
    (earlier := tmp_path / "r.html").write_text(report.SIGNATURE)
    with pytest.raises(vf.VisfaError, match=complaint):
        cohort.run.focus().report(earlier, **arguments)
    assert earlier.read_text() == report.SIGNATURE
    assert list(tmp_path.iterdir()) == [earlier]


def test_the_busiest_time_says_that_a_small_class_counts_as_much_as_a_large_one(tmp_path):
    label, attribution = np.arange(220) >= 200, np.zeros((220, 20))
    attribution[~label, 2:4], attribution[label, 15] = 1, 1
    data = vf.from_arrays(np.random.default_rng(0).normal(size=(220, 20, 1)), label)
    run = vf.Study.create(tmp_path / "s.zarr", data).add_attributions(attribution)
    findings = read(run.focus(ranges=[(0.4, 1)], by="weight").report(tmp_path / "r.html"))[1]["findings"]
    assert "With the classes counted alike, half of the events in focus fall in 1 step, at 15." in findings
