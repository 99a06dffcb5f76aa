"""Every control of the dashboard under Voilà: what is drawn, and what Python receives."""

import html
import io
import re
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path as Polygon
from PIL import Image
from playwright.sync_api import expect
from scipy.spatial import KDTree

from tests.support import browser as support
from tests.support.dashboard import Dashboard, assert_in_step, assert_patterns_drawn, assert_tidy, number
from tests.support.studies import copied

CHARTS = ["Model", "Projection", "Attributes", "Attribution", "Ranking", "Matrix grid", "Patterns", "Flows"]


@pytest.fixture(scope="module")
def study(simulated_study, tmp_path_factory):
    study = copied(simulated_study, tmp_path_factory.mktemp("dashboard"))
    study.train("lstm", epochs=3)
    return study


@pytest.fixture(scope="module")
def run(study):
    return study.runs["bilstm"]


@pytest.fixture(scope="module")
def opened(browser, study):
    with (
        support.visfa("serve", study.path, "--run", "bilstm") as server,
        support.watched_page(browser) as page,
    ):
        page.goto(server.url)
        yield Dashboard(page).ready()


@pytest.fixture
def dash(opened, run):
    """The one page that these tests share, put back as it opened after each."""
    yield opened
    if opened.root.get_by_label("Run", exact=True).input_value() != "bilstm":
        opened.choose("Run", "bilstm")
    for name in ("Clear filters", "Percentile", "Flows", "Auto"):
        if opened.button(name).count() and opened.button(name).get_attribute("aria-pressed") != "true":
            opened.press(name)
    if (
        opened.button(top := run.focus().rank().index[0], "Matrix grid").get_attribute("aria-pressed")
        != "true"
    ):
        opened.press(top, "Ranking")
    support.assert_clean(opened.page)


def test_it_opens_on_the_top_tenth_and_the_top_feature(dash, run):
    names = assert_in_step(dash)
    top = run.focus(top=0.1).rank().index[0]
    assert names["focus"].ranges == ((0.9, 1.0),)
    assert names["patterns"]["feature"].values.tolist() == [top]
    expect(dash["Patterns"].locator(".vf-sentences")).to_have_text(run.focus().describe(top))
    assert dash.chips == ["Top 10% of events"]
    expect(dash.root.get_by_text("association, not cause")).to_have_count(1)
    expect(dash["Model"]).to_contain_text("Simulated data")
    assert dash.root.bounding_box()["height"] <= 900
    assert_tidy(dash)


def assert_model_shown(scope, run):
    assert number(scope.locator("[data-metric=auroc]").text_content()) == round(run.metrics["auroc"], 2)
    for method, effect in run.faithfulness()["effect"].items():
        expect(scope.locator(f"[data-method={method}]")).to_have_text(f"{effect:.2f}")
    expect(scope).to_contain_text(re.compile("Device[CG]PU"))


def test_switching_run_and_method(dash, study, run):
    assert_model_shown(dash["Model"], run)
    dash.choose("Method", "attention")
    assert assert_in_step(dash)["focus"].method == "attention"
    dash.choose("Method", "contribution")
    dash.choose("Run", "lstm")
    assert assert_in_step(dash)["run"].name == "lstm"
    assert_model_shown(dash["Model"], study.runs["lstm"])


def test_stepping_through_epochs(dash, run):
    dash.choose("Epoch", "1")
    assert assert_in_step(dash)["run"].epoch == 1
    assert_model_shown(dash["Model"], run.snapshots[0])
    expect(dash.button("Earlier epoch")).to_be_disabled()
    dash.press("Later epoch")
    assert dash.python()["run"].epoch == 2
    dash.choose("Epoch", "")
    assert dash.python()["run"].name == "bilstm"


def test_two_runs_side_by_side_share_their_axes(dash, study):
    dash.choose("Compare with", "lstm")
    sides = dash["Two runs"].locator(".vf-side")
    for side, run in zip(sides.all(), study.runs.values(), strict=True):
        assert_model_shown(side, run)
        expect(side).to_contain_text(f"1. {run.focus().rank().index[0]}")
    ticks = dash.attribute("Two runs", ".rule", "data-value")
    assert ticks[: len(ticks) // 2] == ticks[len(ticks) // 2 :] != []
    assert_tidy(dash)
    dash.choose("Compare with", "")
    expect(dash["Two runs"]).to_be_hidden()


def assert_dots_are(dash, points, lasso=()):
    """Each of the points that are in view has a dot, and each dot is a point or on the lasso."""
    x0, x1, y0, y1 = dash.in_view
    reach = 5 * (x1 - x0) / dash.map.bounding_box()["width"]
    seen = points[((points > [x0, y0]) & (points < [x1, y1])).all(axis=1)]
    dots = dash.dots()
    assert len(seen)
    assert KDTree(dots).query(seen)[0].max() < reach
    outline = [np.linspace(start, end, 60) for start, end in pairwise([*lasso, *lasso[:1]])]
    assert KDTree(np.concatenate([points, *outline])).query(dots)[0].max() < reach


def test_zooming_and_panning_shade_the_part_in_view(dash, run):
    def fits():
        (x0, x1, y0, y1), box = dash.in_view, dash.map.bounding_box()
        return (x1 - x0) / (y1 - y0) == pytest.approx(box["width"] / box["height"], rel=1e-3)

    support.until(fits, "the picture for the map's present size")
    points, whole = run.projection().values, dash.in_view
    assert_dots_are(dash, points)

    def moved(act):
        before = dash.map.get_attribute("data-covers")
        act()
        expect(dash.map).not_to_have_attribute("data-covers", before)
        return dash.settle().in_view

    dash.map.hover()
    near = moved(lambda: dash.page.mouse.wheel(0, -250))
    assert near[1] - near[0] == pytest.approx((whole[1] - whole[0]) / 2**0.5)
    assert_dots_are(dash, points)
    dash.button("Pan").click()
    aside = moved(lambda: dash.trace(dash.map, (0.6, 0.5), (0.4, 0.5), steps=1))
    assert (aside[0] - near[0]) / (near[1] - near[0]) == pytest.approx(0.2, abs=0.01)
    assert_dots_are(dash, points)
    np.testing.assert_allclose(moved(dash.button("Reset zoom").click), whole)
    dash.button("Lasso").click()


def test_the_lasso_selects_what_it_encloses(dash, run):
    x0, x1, y0, y1 = dash.in_view
    points = run.projection().values
    # A slanting band through the middle of both classes.
    middles = pd.DataFrame((points - [x0, y1]) / [x1 - x0, y0 - y1]).groupby(run.instances["label"].values)
    one, other = middles.median().to_numpy()
    across = 0.12 * (other - one)[::-1] * [1, -1] / np.linalg.norm(other - one)
    corners = np.clip([one + across, other + across, other - across, one - across], 0.01, 0.9)
    dash.drag(dash.map, *corners)
    focus = assert_in_step(dash)["focus"]
    selected = focus.selected
    enclosed = Polygon([x0, y1] + corners * [x1 - x0, y0 - y1]).contains_points(points)
    assert 50 < selected.sum() < len(points) - 50
    # The pointer moves by whole pixels.
    assert (selected != enclosed).sum() < 0.05 * enclosed.sum()
    assert_dots_are(dash, points[selected], focus.lasso)
    dash.press("Remove Inside the lasso")
    assert dash.left == len(points)


def test_attribute_bars_filter_every_view_and_release(dash, study, run):
    ward, sex, correct = study.data["ward"].values, study.data["sex"].values, run.instances["correct"].values
    dash.press("ward: Medical")
    dash.press("ward: Cardiac")
    dash.press("Prediction is right: yes")
    chosen = np.isin(ward, ["Medical", "Cardiac"]) & correct
    np.testing.assert_array_equal(assert_in_step(dash)["focus"].selected, chosen)
    assert dash.chips[1:] == ["ward: Cardiac, Medical", "Prediction is right: yes"]
    women = pd.Series(study.data["label"].values[chosen & (sex == "female")]).value_counts()
    tooltip = dash.tooltip(dash.button("sex: female"))
    for name, count in women.items():
        expect(tooltip).to_contain_text(f"{name}{count} (")
    assert number(dash.button("sex: female").locator(".total").text_content()) == women.sum()
    assert_dots_are(dash, run.projection().values[chosen])
    held_out = (chosen & (run.instances["split"] == "test")).sum()
    expect(dash["Model"]).to_contain_text(f"Right, as filtered100% of {held_out}")

    dash.press("ward: Medical")
    assert dash.left == ((ward == "Cardiac") & correct).sum()
    dash.press("Percentile 50–60")
    dash.press("Clear filters")
    assert (dash.left, dash.chips) == (len(ward), ["Top 10% of events"])


def test_attribution_bars_and_ranges_in_both_modes(dash, run):
    dash.press("Percentile 70–80")
    assert assert_in_step(dash)["focus"].ranges == ((0.7, 0.8), (0.9, 1.0))
    dash.press("Percentile 90–100")
    assert dash.chips == ["Percentiles 70–80"]
    bars = dash["Attribution"].locator(".histogram .draggable")
    dash.drag(bars, (0.55, 0.5), (0.85, 0.5))
    np.testing.assert_allclose(assert_in_step(dash)["focus"].ranges, [(0.55, 0.85)], atol=0.011)

    dash.press("Weight")
    events = np.log1p(run.focus().histogram()["events"].values.T.ravel())
    heights = np.array(dash.attribute("Attribution", ".bar", "height"), float)
    np.testing.assert_allclose(heights / heights.max(), events / events.max(), atol=1e-6)
    dash.press("Weight 0.1–0.2")
    dash.press("Weight 0.2–0.3")
    focus = assert_in_step(dash)["focus"]
    assert (focus.by, focus.ranges) == ("weight", ((0.1, 0.3),))


def test_weight_over_time_reads_out_and_sets_the_window(dash, run):
    surface = dash["Attribution"].locator(".over-time .surface")
    shown = dash.tooltip(surface, 12.5 / 24).locator("b").all_text_contents()
    expected = run.focus().histogram()["mean_weight"].sel(time=12)
    np.testing.assert_allclose(list(map(number, shown)), expected, rtol=0.006)
    dash.drag(surface, (6.5 / 24, 0.5), (18.5 / 24, 0.5))
    assert assert_in_step(dash)["focus"].time == (6, 18)


def test_the_ranking_sizes_the_grid_and_searches(dash, run):
    order, size = run.focus().rank().index, dash.root.get_by_label("Features in the grid")
    for count in (3, 8):
        with dash.changing():
            size.fill(str(count))
            size.press("Enter")
        assert assert_in_step(dash)["grid"]["feature"].values.tolist() == order[:count].tolist()
    search = dash.root.get_by_label("Search features")
    search.fill("RATE")
    assert dash.marks("Ranking") == [name for name in order if "rate" in name] != []
    search.fill("no such")
    expect(dash["Ranking"]).to_contain_text("No feature has that in its name.")
    search.fill("")


def test_hovering_the_grid_gives_bins_and_shares(dash, run):
    grid = run.focus().grid()
    first, second = grid["feature"].values[:2]
    for name, shares in (
        (first, grid["share"].isel(feature=0, bin=0)),
        (f"{second} and {first}", grid["pair_share"].isel(feature=1, other=0, bin=0, other_bin=0)),
    ):
        tooltip = dash.tooltip(dash.button(name, "Matrix grid"), 0.06, 0.95)
        expect(tooltip).to_contain_text(grid["bin_label"].values[0, 0])
        shown = list(map(number, tooltip.locator("b").all_text_contents()))
        np.testing.assert_allclose(shown, 100 * shares, rtol=0.05, atol=0.1)


def test_a_cell_opens_one_feature_or_two_mirrored(dash, run):
    order = run.focus().rank().index
    dash.press(order[2], "Matrix grid")
    assert assert_in_step(dash)["patterns"]["feature"].values.tolist() == [order[2]]
    dash.press(f"{order[1]} and {order[0]}", "Matrix grid")
    assert assert_in_step(dash)["patterns"]["feature"].values.tolist() == [order[1], order[0]]
    expect(dash["Patterns"].locator(".vf-sentences p")).to_have_count(2)
    assert_tidy(dash)


def test_hovering_a_pattern_reads_out_every_panel(dash):
    dash.slide("Clusters", 2)
    patterns = dash.python()["patterns"]
    dash.tooltip(dash["Patterns"].locator(".surface").first, 12.5 / 24)
    expect(dash["Patterns"].locator(".readout")).to_have_count(4)
    for cluster in range(4):
        texts = dash["Patterns"].locator(f"[data-cluster='{cluster}'] .readout text").all_text_contents()
        at = patterns.isel(cluster=cluster, feature=0).sel(time=12)
        assert texts[:2] == ["hour 12", f"n={int(at['contributing'])}"]
        np.testing.assert_allclose(list(map(number, texts[3::2])), at["band"].dropna("quantile")[::-1], 0.006)
    sizes = dash.tooltip(dash["Patterns"].locator(".size").first).locator("b").all_text_contents()
    assert list(map(number, sizes)) == patterns["members"].values.tolist()


def test_the_time_window_is_drawn_resized_and_moved(dash):
    track, end = dash["Patterns"].locator(".track"), dash.root.get_by_label("End of the time window")
    dash.drag(track, (8.5 / 24, 0.5), (15.5 / 24, 0.5))
    assert assert_in_step(dash)["focus"].time == (8, 15)
    assert "From hour 8 to hour 15" in dash.chips
    dash.drag(track, (16 / 24, 0.5), (18.5 / 24, 0.5))
    dash.drag(track, (12.5 / 24, 0.5), (10.5 / 24, 0.5))
    with dash.changing():
        end.press("ArrowRight")
    assert assert_in_step(dash)["focus"].time == (6, 17)


def test_noise_clusters_auto_and_stages(dash, run):
    top = run.focus().rank().index[0]
    dash.slide("Noise", 0.2)
    dash.slide("Clusters", 3)
    expected = run.focus().patterns(top, noise=0.2, n_clusters=3)
    assert_patterns_drawn(dash, expected)
    assert dash.python()["patterns"].identical(expected)
    expect(dash["Patterns"]).to_contain_text(f"{int(expected['noise'][0])} noise")
    dash.press("Auto")
    assert_patterns_drawn(dash, run.focus().patterns(top))
    for name, stage in (("Raw", "raw"), ("In focus", "focus"), ("Denoised", "denoised")):
        dash.press(name)
        assert_patterns_drawn(dash, run.focus().patterns(top, stage=stage))
        expect(dash["Patterns"].locator(".vf-sentences")).to_have_text(run.focus().describe(top, stage))


def test_enlarged_patterns_take_the_room_of_other_views(dash):
    width = dash["Patterns"].bounding_box()["width"]
    dash.button("Enlarge").click()
    assert dash.settle()["Patterns"].bounding_box()["width"] > 1.5 * width
    assert_patterns_drawn(dash, dash.python()["patterns"])
    dash.button("Enlarge").click()
    expect(dash.settle()["Matrix grid"]).to_be_visible()


def test_hovering_a_flow_gives_its_counts(dash):
    flows = dash.python()["flows"]
    widest = dash["Flows"].locator(".edges").last.locator("path").last
    dash.page.mouse.move(
        *widest.evaluate("""(path) => {
            const { x, y } = path.getPointAtLength(8).matrixTransform(path.getScreenCTM());
            return [x, y];
        }""")
    )
    tooltip = dash.root.get_by_role("tooltip")
    title = tooltip.locator(".vf-tooltip-title").text_content()
    named = re.fullmatch(
        rf"Hour (\d+) to hour (\d+)\n{flows['feature'].item()} (.+), then (.+) a step later", title
    )
    bins = flows["bin_label"].values.tolist()
    moves = flows["count"].sel(time=slice(int(named[1]), int(named[2]) - 1)).sum("time")
    expected = moves.isel(bin=bins.index(named[3]), next_bin=bins.index(named[4])).values
    assert list(map(number, tooltip.locator("b").all_text_contents())) == expected.tolist()
    assert expected[-1] > 0


def test_paging_through_typical_members_and_downloading_the_selection(dash, study, run):
    dash.press("sex: male")
    dash.press("Deteriorated: Cluster 1", "Patterns")
    names = dash.python()
    focus, patterns = names["focus"], names["patterns"]
    cluster = patterns["label"].values.tolist().index("Deteriorated")
    typical, shown = focus.typical(patterns, cluster, 6), dash["Instances"].locator(".member > .strong")
    expect(shown).to_have_text(list(map(str, typical[:3])))
    dash.press("Next page")
    expect(shown).to_have_text(list(map(str, typical[3:])))
    one = run.instance(typical[3]).sel(feature=patterns["feature"].item())
    step = int(one["value"].dropna("time")["time"][5])
    figures = dash.tooltip(dash["Instances"].locator(".surface").first, (step + 0.5) / 24).locator("b")
    expected = [one[name].sel(time=step) for name in ("value", "attribution")]
    np.testing.assert_allclose(list(map(number, figures.all_text_contents())), expected, rtol=0.006)
    dash.press("Previous page")
    expect(shown).to_have_text(list(map(str, typical[:3])))
    assert_tidy(dash)

    table = pd.read_csv(io.BytesIO(dash.download(dash.button("Download CSV"))), index_col="instance")
    assert table.index.tolist() == study.data["instance"].values[study.data["sex"] == "male"].tolist()
    assert (table["cluster"] == "Deteriorated: Cluster 1").sum() == patterns["members"][cluster]
    assert b"attribution" in dash.saved("Instances", "SVG")


@pytest.mark.parametrize("name", CHARTS)
def test_each_chart_saves_as_svg_and_png(dash, name):
    svg = ElementTree.fromstring(dash.saved(name, "SVG"))
    words = "".join(svg.itertext())
    assert all(
        text in words for text in dash[name].locator("svg:not(.vf-unsaved):visible text").all_text_contents()
    )
    assert "Deteriorated" in words
    assert "simulated" in words
    png = Image.open(io.BytesIO(dash.saved(name, "PNG")))
    assert png.size == (2 * int(svg.get("width")), 2 * int(svg.get("height")))
    above_the_caption = np.asarray(png.convert("RGB"), int)[: -2 * 16 * len(svg.findall("{*}text"))]
    assert (np.ptp(above_the_caption, axis=2) > 40).sum() > 300


def test_the_report_is_of_the_current_view(dash, run):
    feature = run.focus().rank().index[3]
    dash.press("admission: Emergency")
    dash.press(feature, "Ranking")
    dash.press("Raw")
    assert b"Every measured value" in dash.saved("Patterns", "SVG")
    report = html.unescape(dash.download(dash.button("Download report")).decode())
    assert run.focus(where={"admission": "Emergency"}).describe(feature, "raw") in report
    dash.press("Auto")


def test_an_empty_selection_and_an_empty_class_each_get_a_sentence(dash):
    dash.press("Predicted as: Stable")
    dash.press("Prediction is right: yes")
    expect(dash["Matrix grid"]).to_contain_text("No event of Deteriorated is in focus")
    expect(dash["Patterns"]).to_contain_text("No patients ofthis class are left.")
    dash.drag(dash.map, (0.005, 0.005), (0.04, 0.005), (0.005, 0.04))
    assert dash.left == 0
    for name in ("Attribution", "Ranking", "Matrix grid", "Patterns", "Flows"):
        expect(dash[name].get_by_role("status")).to_contain_text("No patients pass these filters")
        expect(dash[name].locator("svg").first).to_be_hidden()
    dash.press("Clear filters")
    assert_in_step(dash)


def test_the_dark_theme_a_narrow_window_and_a_reload(dash):
    dash.page.emulate_media(color_scheme="dark")
    dash.page.set_viewport_size({"width": 900, "height": 900})
    expect(dash["Patterns"]).to_have_css("background-color", "rgb(28, 32, 41)")
    assert_tidy(dash.settle())
    assert_in_step(dash)
    dash.page.emulate_media(color_scheme="light")
    dash.page.set_viewport_size({"width": 1440, "height": 900})
    dash.page.reload()
    dash.ready().press("Percentile 80–90")
    assert assert_in_step(dash)["focus"].ranges == ((0.8, 1.0),)


def test_a_page_whose_kernel_is_gone_says_so(dash):
    # What Voilà hears when a visitor starts to leave.
    dash.page.evaluate("dispatchEvent(new Event('beforeunload'))")
    dash.button("Percentile 80–90").click()
    expect(dash.root.get_by_role("alert")).to_contain_text("no longer connected to Python")
    dash.page.reload()
    assert_in_step(dash.ready())
