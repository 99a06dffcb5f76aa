"""The dashboard in JupyterLab, where the tests can also reach into the kernel."""

import io
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import visfa_gpu as vf
from tests.support import browser as support
from tests.support.dashboard import (
    Dashboard,
    assert_grid_drawn,
    assert_in_step,
    assert_patterns_drawn,
    assert_ranking_drawn,
    assert_tidy,
)
from visfa_gpu.plot.palette import PURPLE

OPENING = """
import threading
from unittest import mock

import ipywidgets
import visfa_gpu as vf

study = vf.Study.open({path!r})
run = study.runs["bilstm"]
first, second = vf.explore(study), vf.explore(study)
"""


@pytest.fixture(scope="module")
def notebook(browser, lab, five_class_study):
    """Two explorers of one study, then a box for a test's own. The column is about 900 pixels wide."""
    with support.watched_page(browser, width=1050, height=1000) as page:
        opening = OPENING.format(path=str(five_class_study.path))
        lab.run_notebook(page, opening, "first", "second", "box = ipywidgets.VBox()\nbox")
        for index in (0, 1):
            Dashboard(page, index).ready()
        yield page
        support.in_kernel(page, "first.close(); second.close()")


@pytest.fixture
def python(notebook):
    yield lambda code: support.in_kernel(notebook, code)
    support.assert_clean(notebook)


@pytest.fixture
def dash(notebook, python):
    first = Dashboard(notebook)
    yield first
    with first.changing():
        python("first.focus = run.focus()")


@pytest.fixture
def third(notebook, python):
    """`third(path)` shows an explorer of another study."""

    def show(path):
        python(f"third = vf.explore({str(path)!r}); box.children = [third]")
        return Dashboard(notebook, 2)

    yield show
    python("box.children = []; third.close()")
    expect(notebook.locator(".vf-root")).to_have_count(2)


@contextmanager
def patched(python, target, replacement):
    """`replacement` may call `real`, and wait on `gate`, which opens on leaving the block."""
    python(f"gate, real = threading.Event(), {target}")
    python(f"patch = mock.patch({target.replace('vf.', 'visfa_gpu.')!r}, {replacement}); patch.start()")
    try:
        yield
    finally:
        python("patch.stop(); gate.set()")


def small_study(folder, instances=120, **names):
    """A study of imported attributions, which needs no training."""
    rng = np.random.default_rng(0)
    label = np.arange(instances) % 2
    value = rng.normal(size=(instances, 10, 3)) + label[:, None, None]
    classes = np.array(names.pop("classes", ["low", "high"]))
    study = vf.Study.create(
        folder / "small.zarr", vf.from_arrays(value, classes[label], **names), overwrite=True
    )
    return study, rng.normal(size=value.shape) * [3, 2, 1]


def test_the_main_controls_reach_python_and_leave_the_other_explorer_alone(dash, python, five_class_study):
    other = Dashboard(dash.page, 1)
    before = other.root.get_attribute("data-revision")
    assert 850 < dash.root.bounding_box()["width"] < 950
    assert_tidy(dash)
    python("seen = []; first.observe(lambda change: seen.append(change.new), 'focus')")
    dash.press("Percentile 80–90")
    dash.press("sex: male")
    dash.drag(dash.map, (0.02, 0.02), (0.98, 0.02), (0.98, 0.6), (0.02, 0.6))
    dash.press("Heart rate", "Matrix grid")
    dash.drag(dash["Patterns"].locator(".track"), (4.5 / 24, 0.5), (20.5 / 24, 0.5))
    dash.slide("Clusters", 2)
    assert_in_step(dash)
    assert python("f = first.focus; print(f.ranges, dict(f.where), f.time, f.selected.sum(), len(seen))") == (
        f"((0.8, 1.0),) {{'sex': ['male']}} (4, 20) {dash.left:.0f} 4"
    )
    assert dash.left < (five_class_study.data["sex"] == "male").sum()
    assert python("print(first.patterns.identical(f.patterns('Heart rate', n_clusters=2)))") == "True"
    dash.press("Instances")
    assert len(pd.read_csv(io.BytesIO(dash.download(dash.button("Download CSV"))))) == dash.left
    dash.press("Flows")
    dash.press("Auto")
    assert other.root.get_attribute("data-revision") == before
    assert (other.left, python("print(second.focus.selected.sum())")) == (1000, "1000")


def test_python_moves_the_page_and_a_reload_recovers_it(dash, python, five_class_study):
    arguments = {"top": 0.3, "time": (3, 20), "where": {"age": (40, 80)}, "method": "attention"}
    focus = five_class_study.runs["bilstm"].focus(**arguments)
    with dash.changing():
        python(f"first.focus = run.focus(**{arguments!r}); first.open_patterns('Temperature')")
    for _ in range(2):
        assert dash.settle().chips == ["Top 30% of events", "From hour 3 to hour 20", "age: 40 to 80"]
        expect(dash["Patterns"].locator(".vf-sentences")).to_have_text(focus.describe("Temperature"))
        assert_ranking_drawn(dash, focus.rank())
        assert_patterns_drawn(dash, focus.patterns("Temperature"))
        if not _:
            dash.page.evaluate("jupyterapp.commands.execute('docmanager:save')")
            dash.page.reload()
            dash.ready()
            Dashboard(dash.page, 1).ready()
    dash.press("Remove age: 40 to 80")
    assert python("print(first.focus.where)") == "None"


def test_it_follows_the_theme_of_jupyterlab(dash):
    bars = dash["Attributes"].locator(f".bar[fill='{PURPLE}']")
    for theme in ("Dark", "Light"):
        dash.page.evaluate(
            f"jupyterapp.commands.execute('apputils:change-theme', {{theme: 'JupyterLab {theme}'}})"
        )
        expect(dash.root).to_have_attribute("data-theme", theme.lower())
        expect(dash.page.locator("#jupyterlab-splash")).to_have_count(0)
        # On a dark card the purple is lifted.
        expect(bars.first).to_have_count(int(theme == "Light"))
        assert len(dash.settle().dots()) > 1000


def test_an_error_in_the_kernel_shows_in_place_and_the_page_goes_on(dash, python, five_class_study):
    with patched(python, "vf.Focus.grid", "lambda *given, **named: 1 / 0"):
        dash.press("Percentile 80–90")
        expect(dash["Matrix grid"].get_by_role("alert")).to_contain_text("ZeroDivisionError")
        assert_ranking_drawn(dash, five_class_study.runs["bilstm"].focus(top=0.2).rank())
    dash.press("Percentile 70–80")
    expect(dash.root.get_by_role("alert")).to_have_count(0)
    assert_grid_drawn(dash, five_class_study.runs["bilstm"].focus(top=0.3).grid())


def test_slow_work_shows_progress_and_a_newer_request_replaces_it(dash, python, five_class_study):
    python("asked = []")
    slow = "lambda f, *given, **named: (asked.append(f.ranges), gate.wait(), real(f, *given, **named))[2]"
    with patched(python, "vf.Focus.grid", slow):
        for bar, chip in (("80–90", "Top 20%"), ("70–80", "Top 30%"), ("60–70", "Top 40%")):
            dash.button(f"Percentile {bar}").click()
            expect(dash["Filters"]).to_contain_text(chip)
            support.until(lambda: python("print(len(asked))") == "1", "the first grid to be asked for")
        expect(dash["Matrix grid"]).to_have_attribute("aria-busy", "true")
        python("gate.set(); first.wait()")
    assert python("print(asked)") == "[((0.8, 1.0),), ((0.6, 1.0),)]"
    assert_grid_drawn(dash.settle(), five_class_study.runs["bilstm"].focus(top=0.4).grid())


def test_a_study_with_no_run_and_runs_added_or_replaced_meanwhile(third, tmp_path):
    study, attributions = small_study(tmp_path)
    dash = third(study.path)
    expect(dash["Model"].get_by_role("status")).to_contain_text("This study has no run yet")
    expect(dash["Patterns"].get_by_role("status")).to_contain_text("no run to show")
    study.add_attributions(attributions, "one")
    dash.press("Look for runs again")
    assert assert_in_step(dash.ready())["run"].name == "one"
    expect(dash["Model"]).to_contain_text("No held-out quality")

    study.add_attributions(attributions[:, :, ::-1], "two")
    dash.press("Percentile 80–90")
    dash.root.get_by_label("Run", exact=True).hover()
    expect(dash.root.get_by_label("Run", exact=True).locator("option")).to_have_text(["one", "two"])
    dash.choose("Run", "two")
    assert assert_in_step(dash.ready())["run"].name == "two"

    small_study(tmp_path, instances=60)
    dash.press("Instances")
    expect(dash["Instances"].get_by_role("alert")).to_contain_text("was replaced")


def test_names_from_the_data_stay_text(third, tmp_path):
    tag, formula = "<img src=x onerror=alert(1)>", "=1+1"
    names = {"classes": [tag, formula], "features": [tag, "</svg>", "a'b\"c"], "units": ["<b>", "", ""]}
    study, attributions = small_study(tmp_path, attributes={"@site": ["+x", tag, "-y"] * 40}, **names)
    study.add_attributions(attributions)
    dash = third(study.path).ready()
    dash.press("@site: +x")
    dash.press(f"@site: {tag}")
    expect(dash.tooltip(dash.button(tag, "Ranking"))).to_contain_text(f"{tag} (<b>)")
    dash.press("a'b\"c", "Ranking")
    assert_in_step(dash)
    dash.press("Instances")
    expect(dash.root.locator("img")).to_have_count(0)
    assert b"<img" not in dash.saved("Patterns", "SVG")
    table = pd.read_csv(io.BytesIO(dash.download(dash.button("Download CSV"))))
    assert (set(table["label"]), set(table["'@site"])) == ({tag, "'=1+1"}, {tag, "'+x"})


def test_a_model_no_better_than_chance_is_announced_in_every_view(dash, python):
    with patched(python, "vf.Run.no_better_than_chance", "True"):
        dash.press("Percentile 80–90")
        expect(dash.root.get_by_role("alert")).to_contain_text("no better than chance")
        for name in (
            "Projection",
            "Attributes",
            "Attribution",
            "Ranking",
            "Matrix grid",
            "Patterns",
            "Flows",
        ):
            expect(dash[name]).to_contain_text("Model no better than chance")


def test_a_large_study_shows_pca_and_samples_first_then_the_exact_answers(third, python, tmp_path):
    study, attributions = small_study(tmp_path, instances=1500, attributes={"site": ["a", "b", "c"] * 500})
    run = study.add_attributions(attributions)
    python("import visfa_gpu.study.evidence")
    with patched(python, "vf.study.evidence.SAMPLE_INSTANCES", "500"):
        with patched(python, "vf.Run.prepare", "lambda *given: (gate.wait(), real(*given))"):
            dash = third(study.path)
            expect(dash.map).to_have_attribute("data-final", "false")
            expect(dash["Projection"]).to_contain_text("A first sketch")
            assert len(dash.dots()) > 500
            python("gate.set()")
            dash.ready()

        only_quick = "lambda job, *given: (gate.wait(), real(job, *given))"
        with patched(python, "vf.widgets.dashboard.Explorer._answer_exactly", only_quick):
            # Stored counts answer a choice of percentile bars exactly, with no pass over the data.
            dash.button("Percentile 80–90").click()
            expect(dash["Patterns"]).to_contain_text("From a sample")
            for name in ("Ranking", "Matrix grid"):
                expect(dash[name]).not_to_contain_text("From a sample")
            assert_grid_drawn(dash, run.focus(top=0.2).grid())
            dash.button("site: b").click()
            for name in ("Ranking", "Matrix grid", "Attribution"):
                expect(dash[name]).to_contain_text("From a sample")
                expect(dash[name]).to_have_attribute("aria-busy", "true")
        assert_in_step(dash.settle())
        expect(dash.root.get_by_text("From a sample")).to_have_count(0)
