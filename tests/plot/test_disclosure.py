"""The report holds summaries only. Each check reads the file itself, and counts from the raw arrays."""

import re

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import visfa_gpu as vf
from tests.plot.cohort import FEATURES, STEPS, WILD
from tests.plot.svg import axes_in
from visfa_gpu.plot.matrix import WITHHELD
from visfa_gpu.plot.palette import class_colours
from visfa_gpu.plot.report import report_html
from visfa_gpu.study import disclosure

TOP = 0.25
CLASSES = ["well", "ill"]


def section(page, name):
    return page.find("section", attrs={"aria-labelledby": name})


def words(page):
    return " ".join(page.find("body").get_text(" ").split())


@pytest.fixture(scope="module")
def text(cohort, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    return cohort.run.focus(top=TOP).report(path, FEATURES[:3], stage="focus").read_text()


@pytest.fixture(scope="module")
def page(text):
    return BeautifulSoup(text, "html.parser")


def test_it_names_no_instance_small_class_wild_value_or_folder(cohort, text, page):
    assert not [name for name in cohort.ids if name in text]
    assert "private-folder" not in text
    assert not re.search(rf"\brare\b|{WILD}|{WILD:,}", words(page))
    assert "in focus are left out: 1." in words(page)
    assert not page.find_all(["script", "image", "img", "metadata"])


def assert_bands_are_where(axes, counts):
    for kinds in (["FillBetweenPolyCollection"], ["line2d"], ["PatchCollection"]):
        assert np.array_equal(axes.steps_under(axes.marks(*kinds), STEPS), counts >= 10), kinds


def test_bands_cover_exactly_the_steps_with_ten_instances(cohort, page):
    thin = 0
    for feature, svg in enumerate(section(page, "patterns").find_all("svg")):
        present = cohort.top(TOP) & ~np.isnan(cohort.value[..., feature])
        for code, axes in zip((0, 1), axes_in(svg), strict=True):
            counts = present[cohort.label == code].sum(axis=0)
            assert CLASSES[code] in axes.text
            assert_bands_are_where(axes, counts)
            thin += np.count_nonzero((counts > 0) & (counts < 10))
    assert thin > 15


def test_each_cluster_is_held_to_the_rule_by_itself(cohort):
    options = {"n_clusters": 10, "noise": 0}
    focus = cohort.run.focus(top=0.6, where={"label": "ill"})
    assignment = focus.patterns("pulse", **options)["assignment"].values
    sizes = np.bincount(assignment[assignment >= 0])
    assert sizes.min() < 10 <= sizes.max()
    page = BeautifulSoup(report_html(focus, "pulse", **options), "html.parser")
    for cluster, axes in zip(np.flatnonzero(sizes >= 10), axes_in(section(page, "patterns")), strict=True):
        assert f"n = {sizes[cluster]} (" in axes.text
        assert_bands_are_where(axes, cohort.top(0.6)[assignment == cluster].sum(axis=0))
    assert "in groups too small to show" in words(page)


def test_the_timing_lines_cover_exactly_the_steps_with_ten_instances(cohort, page):
    axes = axes_in(section(page, "ranking"))[1]
    counts = [cohort.top(TOP)[cohort.label == code].sum(axis=0) for code in range(3)]
    assert 0 < np.count_nonzero(counts[1] >= 10) < np.count_nonzero(counts[1])
    for colour, count in zip(class_colours(3), counts, strict=True):
        lines = [mark for mark in axes.marks("line2d") if mark.stroke == colour]
        assert np.array_equal(axes.steps_under(lines, STEPS), count >= 10)


def test_cells_are_coloured_only_where_their_class_has_ten_instances(cohort, page):
    grid, mask = cohort.run.focus(top=TOP).grid(), cohort.top(TOP)
    assert list(grid["feature"].values) == FEATURES
    lows = [low[~np.isnan(low)] for low in grid["bin_low"].values]
    bins = [(feature, place) for feature, low in enumerate(lows) for place in range(len(low))]
    inside = [
        mask & (np.digitize(cohort.value[..., f], lows[f]) - 1 == place) & ~np.isnan(cohort.value[..., f])
        for f, place in bins
    ]

    def support(across, up):
        """The instances, and the events, of the class in which the cell is commonest."""
        by_class = [(inside[across] & inside[up])[cohort.label == code] for code in (0, 1)]
        shares = [part.sum() / mask[cohort.label == code].sum() for code, part in enumerate(by_class)]
        leading = by_class[np.argmax(shares)]
        return leading.any(axis=1).sum(), leading.sum()

    (axes,) = axes_in(section(page, "grid"))
    x, y = axes.ticks("x"), axes.ticks("y")
    coloured, dotted = [], []
    for mark in axes.marks("PatchCollection"):
        across, up = np.abs(x - mark.centre[0]).argmin(), np.abs(y - mark.centre[1]).argmin()
        up = across if bins[across][0] == bins[up][0] else up
        (dotted if mark.fill == WITHHELD else coloured).append(support(across, up))
    assert len(coloured) > 50
    assert min(instances for instances, _ in coloured) == 10
    assert max(instances for instances, _ in dotted) == 9
    # Counting events, not instances, would have shown these.
    assert max(events for _, events in dotted) >= 10


def test_the_count_of_instances_behind_each_cell(cohort, device):
    focus = vf.Study.open(cohort.run.study.path).runs["mine"].focus(top=TOP, time=(14, 30))
    grid = focus.grid(features=["lactate", "pulse"])
    mask = (
        cohort.top(TOP) & (np.arange(STEPS) >= 2) & (np.arange(STEPS) <= 10) & ~np.isnan(cohort.value[..., 2])
    )
    codes = [
        np.digitize(cohort.value[..., f], low) - 1
        for f, low in zip((2, 0), grid["bin_low"].values, strict=True)
    ]
    expected = np.zeros((3, 8, 8), dtype=int)
    for row, first, second in {(r, codes[0][r, t], codes[1][r, t]) for r, t in np.argwhere(mask)}:
        expected[cohort.label[row], first, second] += 1
    counted = disclosure.cell_support(focus, grid).values
    assert np.array_equal(counted[:, 0, 1], expected)
    assert np.array_equal(counted[:, 1, 0], expected.swapaxes(1, 2))


def test_a_sentence_leaves_out_a_class_with_few_values(cohort):
    focus = disclosure.large_classes(cohort.run.focus(top=0.04, time=(26, 28)))
    present = cohort.top(0.04)[:, 8:10] & ~np.isnan(cohort.value[:, 8:10, 2])
    sizes = np.bincount(cohort.label[present.any(axis=1)])
    assert sizes[1] < 10 <= sizes[0]
    assert "ill (" in focus.describe("lactate")
    safe = disclosure.sentence(focus, "lactate", "focus")
    assert "well (" in safe
    assert "ill" not in safe


@pytest.mark.parametrize(
    ("where", "shown"),
    [
        (lambda: np.arange(400) < 200, "where=..."),
        (lambda: {"instance": np.arange(400) < 200, "ward": "north"}, "{'instance': ..., 'ward': 'north'}"),
        (lambda: {"ward": ["north", "isolation"]}, "{'ward': ...}"),
        (lambda: {"person": ["Person0x", "Person1x"]}, "{'person': ...}"),
        (lambda: {"record": (5070, 7001)}, "{'record': ...}"),
        (
            lambda: {"age": [pd.Interval(80, 99.8)], "record": (5001, None)},
            "'age': ..., 'record': (5001, None)",
        ),
        (lambda: {"age": (40, 60), "ward": "isolation"}, "{'age': (40, 60), 'ward': ...}"),
    ],
)
def test_filters_that_name_instances_are_withheld(cohort, where, shown):
    worded, withheld = disclosure.settings(cohort.run.focus(where=where()))
    assert withheld
    assert shown in worded.code()


def test_a_withheld_filter_is_nowhere_in_the_file(cohort):
    where = {"instance": np.arange(400) < 300, "ward": ["north", "isolation"]}
    text = report_html(cohort.run.focus(top=TOP, where=where), "pulse", stage="focus")
    assert "MRN" not in text
    assert "isolation" not in text
    assert "Ask this report's author" in text


def test_a_focus_on_few_instances_is_refused(cohort, tmp_path):
    with pytest.raises(vf.VisfaError, match="No class has 10 instances"):
        cohort.run.focus(where={"label": "rare"}).report(tmp_path / "report.html")
    assert not list(tmp_path.iterdir())
