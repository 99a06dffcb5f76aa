"""Visual GNG in Chromium, under Voilà and JupyterLab. Each host has one page, which the tests share."""

import json
import re
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.datasets import load_iris

from tests.support.browser import assert_clean, in_kernel, region, until, visfa, voila, watched_page

SPECIES = ["setosa", "versicolor", "<b>virginica</b>"]
IRIS = load_iris(as_frame=True).data.rename(columns=lambda name: name.removesuffix(" (cm)"))
IRIS = IRIS.assign(species=np.repeat(SPECIES, 50), id=np.arange(150) * 3, site="Gaspé")
PINK, ORANGE, GREY, GREEN = (238, 95, 180), (248, 140, 18), (144, 151, 165), (27, 158, 119)

# The colour at each unit's centre, and at its rim, after the next frame
_PAINT = """async (canvas) => {
    await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const start = (x, y) => 4 * (Math.floor(y) * canvas.width + Math.floor(x));
    const at = (x, y) => [0, 1, 2, 3].map((part) => data[start(x, y) + part] ?? 0);
    const rim = (x, y, r) => [...Array(40).keys()].map((a) => at(x + r * Math.cos(a), y + r * Math.sin(a)));
    const solid = (colours) => colours.sort((a, b) => b[3] - a[3])[0];
    return canvas.places().map(([x, y, radius]) => [at(x, y), solid(rim(x, y, radius - 1))]);
}"""
_INKED = """async (canvas) => {
    await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((value, index) => index % 4 === 3 && value > 0).length;
}"""


class Explorer:
    """One explorer on a page, as a user meets it."""

    def __init__(self, page, number=0):
        self.page, self.root = page, page.locator(".gng-page").nth(number)
        self.status = self.root.get_by_role("status", name="Status")
        self.graph = self["Graph"].get_by_role("img")
        self.tooltip = self.root.locator("..").get_by_role("tooltip")
        expect(self.status).to_contain_text("·")

    def __getitem__(self, name):
        return region(self.root, name)

    def press(self, name):
        self.root.get_by_role("button", name=name, exact=True).click()

    def field(self, name):
        return self.root.get_by_label(name, exact=True)

    def enter(self, name, value):
        self.field(name).fill(str(value))
        self.field(name).press("Enter")

    def signals(self):
        found = re.search(r"([\d,]+) rows shown", self.status.text_content())
        return int(found[1].replace(",", "")) if found else 0

    def finish(self):
        if self.status.get_attribute("data-state") != "done":
            self.root.locator(".gng-main").click()
        expect(self.status).to_contain_text("Done")
        self.places()
        return self

    def places(self):
        """Each unit's x, y and radius on the page, once the graph is at rest."""
        self.graph.scroll_into_view_if_needed()
        self.paint()
        expect(self.graph).to_have_attribute("data-moving", "false")
        box = self.graph.bounding_box()
        return np.array(self.graph.evaluate("canvas => canvas.places()")) + np.array([box["x"], box["y"], 0])

    def paint(self):
        return np.array(self.graph.evaluate(_PAINT))

    def highlighted(self):
        return self["Prototypes"].locator("canvas").last.evaluate(_INKED)

    def drag(self, *points):
        self.page.mouse.move(*points[0])
        self.page.mouse.down()
        for point in points[1:]:
            self.page.mouse.move(*point, steps=3)
        self.page.mouse.up()

    def download(self, name):
        with self.page.expect_download() as saved:
            self.press(name)
        return pd.read_csv(saved.value.path(), index_col=0)


@pytest.fixture(scope="module", params=["voila", "jupyterlab"])
def opened(request, browser, tmp_path_factory):
    path = tmp_path_factory.mktemp("gng") / "iris.csv"
    IRIS.to_csv(path, index=False)
    with ExitStack() as stack:
        if request.param == "voila":
            url = stack.enter_context(visfa("gng", path, "--label", "species")).url
            page = stack.enter_context(watched_page(browser))
            page.goto(url)
        else:
            lab = request.getfixturevalue("lab")
            page = stack.enter_context(watched_page(browser, 1500, 1500))
            lab.run_notebook(page, f"import visfa_gpu as vf\nvf.VisualGNG({str(path)!r}, label='species')")
        yield Explorer(page)


@pytest.fixture
def ui(opened):
    yield opened
    opened.graph.press("Escape")
    opened.graph.blur()
    opened.page.mouse.move(0, 0)
    assert_clean(opened.page)


def test_growing_stepping_pausing_and_steering(ui):
    if ui.status.get_attribute("data-state") != "ready":
        ui.press("Reset")
    expect(ui.status).to_contain_text("Ready")
    for units in (3, 4):
        ui.press("Step")
        expect(ui.status).to_contain_text(f"Paused · {units} of 50 units")
        assert len(ui.paint()) == units

    # So slow that it cannot end before it is paused
    ui.field("Method").select_option("batch")
    ui.enter("Add a unit every … rows", 100_000)
    expect(ui.field("Pull on the nearest unit")).to_be_disabled()
    ui.press("Resume")
    until(lambda: ui.signals() > 500, "the network to learn")
    ui.press("Pause")
    expect(ui.status).to_contain_text("Paused · 4 of 50 units")
    paused_at = ui.signals()
    ui.press("Step")
    until(lambda: ui.signals() == paused_at + 150, "one more round, and no other")
    expect(ui["Error"]).to_contain_text("Not level yet")

    ui.press("Resume")
    ui.enter("Most units", 40)
    expect(ui.status).to_contain_text("Growing · 4 of 40 units")
    ui.enter("Add a unit every … rows", 20)
    expect(ui.status).to_contain_text("Done · 40 units")
    expect(ui["Error"]).to_contain_text("Levelled off")
    assert ui["Error"].locator(".gng-trace").get_attribute("d").count("L") > 8
    assert len(ui.paint()) == 40
    ui.press("Reset")
    expect(ui.status).to_contain_text("Ready")
    assert len(ui.paint()) == 2


def test_the_four_encodings(ui):
    units = ui.finish().download("Download prototypes")
    ui.field("Colour by").select_option(label="petal width")
    expect(ui.field("Legend")).to_contain_text("petal width")
    ui.press("Label")
    expect(ui.field("Legend")).to_contain_text(SPECIES[2])
    places, paint = ui.places(), ui.paint()[..., :3]
    assert np.allclose(
        paint[[units["petal width"].argmin(), units["petal width"].argmax()], 0], [PINK, ORANGE], atol=2
    )
    green = np.abs(paint[:, 1] - GREEN).max(axis=1) < 45
    assert np.array_equal(green, units["label"] == min(SPECIES))
    radii = np.interp(units["rows"], [units["rows"].min(), units["rows"].max()], [5, 15])
    assert np.allclose(places[:, 2] / places[:, 2].max(), radii / 15)

    a, b = np.array(ui.graph.evaluate("canvas => canvas.links()")).reshape(-1, 2).T
    scaled = (units[IRIS.columns[:4]] / IRIS.iloc[:, :4].std()).to_numpy()
    apart = [np.linalg.norm(points[a] - points[b], axis=1) for points in (scaled, places[:, :2])]
    assert np.corrcoef(apart)[0, 1] > 0.6


def test_hover_and_click_highlight_in_both_views(ui):
    predictions, places = ui.finish().download("Download predictions"), ui.places()
    unit = predictions["unit"].mode()[0]
    behind = predictions.index[predictions["unit"] == unit]
    assert ui.highlighted() == 0
    ui.page.mouse.move(*places[unit, :2])
    expect(ui.tooltip).to_contain_text(f"Unit {unit} · {len(behind)} rows")
    assert ui.highlighted() > 0
    ui.page.mouse.click(*places[unit, :2])
    ui.page.mouse.move(0, 0)
    expect(ui["Selection"]).to_contain_text(f"1 unit · {len(behind)} rows")
    assert ui.highlighted() > 0 and np.flatnonzero(ui.paint()[:, 0, 3] == 255).tolist() == [unit]
    pd.testing.assert_frame_equal(
        ui.download("Download rows")[IRIS.columns], IRIS.loc[behind], check_names=False
    )
    ui.press("Clear")
    assert ui.highlighted() == 0

    # The topmost line at the second axis
    widest = ui.download("Download prototypes")["sepal width"]
    axis = ui["Prototypes"].locator(".gng-axis").nth(1)
    axis.scroll_into_view_if_needed()
    box, top = axis.locator(".gng-track").bounding_box(), axis.get_by_role("slider").last
    low, high = (float(top.get_attribute(f"aria-value{end}")) for end in ("min", "max"))
    at = box["x"] - 2, box["y"] + box["height"] * (high - widest.max()) / (high - low) + 3
    ui.page.mouse.move(*at)
    expect(ui.tooltip).to_contain_text(f"Unit {widest.argmax()} ·")
    ui.page.mouse.click(*at)
    expect(ui["Selection"]).to_contain_text("1 unit ·")
    assert np.flatnonzero(ui.paint()[:, 0, 3] == 255).tolist() == [widest.argmax()]


def test_dragging_a_bound_greys_out_units_in_both_views(ui):
    units = ui.finish().download("Download prototypes")
    lines = ui["Prototypes"].locator("canvas").first
    before = lines.evaluate("canvas => canvas.toDataURL()")
    handle = ui.root.get_by_role("slider", name="Lower bound of petal length")
    handle.scroll_into_view_if_needed()
    box = handle.locator("rect").bounding_box()
    ui.drag((box["x"] + 8, box["y"] + 3), (box["x"] + 8, box["y"] - 55))
    paint = ui.paint()[:, 0]
    kept = units["petal length"] >= float(handle.get_attribute("aria-valuenow"))
    assert 0 < kept.sum() < len(units)
    expect(ui["Prototypes"]).to_contain_text(f"{kept.sum()} of {len(units)} units within the bounds")
    assert (
        np.array_equal(paint[:, 3] == 255, kept)
        and np.abs(np.median(paint[~kept, :3], axis=0) - GREY).max() < 30
    )
    assert lines.evaluate("canvas => canvas.toDataURL()") != before
    ui.press("Select these")
    expect(ui["Selection"]).to_contain_text(f"{kept.sum()} units · {units['rows'][kept].sum()} rows")
    ui.press("Clear filters")
    ui.press("Clear")
    assert (ui.paint()[:, 0, 3] == 255).all()


def test_clustering_by_method_and_by_hand(ui):
    latest = ui.finish()["Clusters"].locator("tbody tr").first
    for method, count in [
        ("Ward", 4),
        ("Single linkage", 2),
        ("DBSCAN", 2),
        ("Connected pieces", 2),
        ("k-means", 3),
    ]:
        ui.field("Clustering method").select_option(label=method)
        if ui.field("Number of clusters").is_visible():
            ui.field("Number of clusters").fill(str(count))
        ui.press("Find")
        expect(latest).to_have_text(re.compile(rf"^{method}.*{count}0\.\d\d$"))
    predictions = ui.download("Download predictions")
    assert predictions["id"].tolist() == IRIS["id"].tolist() and predictions["cluster"].nunique() == 3
    setosa = predictions["cluster"] == predictions["cluster"][0]
    assert setosa.tolist() == (IRIS["species"] == "setosa").tolist()
    places, rims = ui.places(), ui.paint()[:, 1, :3]
    units = np.unique(predictions["unit"][setosa])
    assert np.flatnonzero(np.abs(rims - rims[units[0]]).max(axis=1) < 45).tolist() == units.tolist()

    x, y, _ = places[units[0]]
    ui.page.keyboard.down("Shift")
    ui.drag((x - 6, y - 6), (x + 6, y - 6), (x + 6, y + 6), (x - 6, y + 6))
    ui.page.keyboard.up("Shift")
    ui.press("Make a cluster")
    expect(latest).to_contain_text("By hand")
    by_hand = ui.download("Download predictions")
    assert by_hand["cluster"].tolist() == np.where(by_hand["unit"] == units[0], 0, -1).tolist()


def test_a_unit_can_be_dragged_and_the_view_zooms(ui):
    start = ui.finish().places()[0, :2]
    ui.page.mouse.move(*start)
    ui.page.mouse.down()
    ui.page.mouse.move(*(start + 30), steps=3)
    ui.paint()
    box = ui.graph.bounding_box()
    held = np.add(ui.graph.evaluate("canvas => canvas.places()[0].slice(0, 2)"), (box["x"], box["y"]))
    ui.page.mouse.up()
    assert np.allclose(held, start + 30, atol=2)
    size = ui.places()[0, 2]
    ui.press("Zoom in")
    assert ui.places()[0, 2] == pytest.approx(1.4 * size)
    ui.graph.hover()
    ui.page.keyboard.down("Control")
    ui.page.mouse.wheel(0, -100)
    ui.page.keyboard.up("Control")
    until(lambda: ui.places()[0, 2] > 1.5 * size, "the wheel to zoom")
    ui.press("Fit")
    places, box = ui.places()[:, :2], ui.graph.bounding_box()
    assert (np.abs((places - (box["x"], box["y"])) / (box["width"], box["height"]) - 0.5) < 0.5).all()


def test_the_table_is_explained_and_mistakes_are_named(ui):
    for said in ("4 of 7 columns used", "it identifies rows", "the same in every row", "only for colour"):
        expect(ui["Table"]).to_contain_text(said)
    ui.finish().enter("Stop when the gain is under", 5)
    expect(ui["Parameters"].get_by_role("alert")).to_contain_text("“Stop when the gain is under” must be")
    expect(ui.field("Stop when the gain is under")).to_have_value("0.01")
    ui.field("Clustering method").select_option(label="Ward")
    ui.enter("Number of clusters", 999)
    expect(ui["Clusters"].get_by_role("alert")).to_contain_text("Ask for fewer")
    ui["Table"].get_by_label("Label", exact=True).select_option(label="None")
    expect(ui["Table"]).to_contain_text("text, as 3 yes-or-no features")
    expect(ui.status).to_contain_text("Ready")
    ui["Table"].get_by_label("Label", exact=True).select_option(label="species")
    expect(ui["Table"]).to_contain_text("4 of 7 columns used")


def test_several_explorers_grow_while_the_notebook_answers(lab, browser):
    setup = (
        "import threading, numpy as np, visfa_gpu as vf\nX = np.random.default_rng(0).normal(size=(600, 3))"
    )
    slow = "{0} = vf.VisualGNG(X, algorithm='batch', insert_every=100_000); {0}.run(); {0}"
    workers = "print(sum(thread.name == 'visfa-worker' for thread in threading.enumerate()))"
    with watched_page(browser, 1440, 2600) as page:
        lab.run_notebook(page, setup, slow.format("a"), slow.format("b"))
        first, second = Explorer(page), Explorer(page, 1)
        until(lambda: first.signals() > 1000 and second.signals() > 1000, "both to grow")
        assert in_kernel(page, f"print(a.status, b.status); {workers}") == "running running\n2"
        in_kernel(page, "b.steer(max_units=9, insert_every=10); b.fit().kmeans(4)")
        expect(second["Clusters"]).to_contain_text("k-means4")
        page.mouse.click(*second.places()[5, :2])
        until(
            lambda: in_kernel(page, "print(b.selected_units, a.selected_units)") == "[5] []", "the selection"
        )
        for key in ("Escape", "ArrowRight", "Enter", "d", "d"):  # The last two would delete the cell.
            page.keyboard.press(key)
        until(lambda: in_kernel(page, "print(b.selected_units)") == "[6]", "the selection by keyboard")
        expect(page.locator(".jp-CodeCell .gng-page")).to_have_count(2)
        expect(first.status).to_contain_text("Growing")
        in_kernel(page, "a.close()")
        expect(page.locator(".gng-page")).to_have_count(1)
        until(lambda: in_kernel(page, workers) == "0", "the thread to end")


def test_genes_as_rows_on_a_narrow_page_and_files_that_cannot_be_used(browser, tmp_path):
    path = tmp_path / "genes.csv"
    means = np.where(np.arange(500)[:, None] < 40, np.where(np.arange(12) < 6, 900, 10), 50)
    counts = pd.DataFrame(np.random.default_rng(0).poisson(means)).add_prefix("S").add_prefix("G", axis=0)
    counts.to_csv(path)
    with (
        voila("gng", {"VISFA_GNG": json.dumps({"table": str(path)})}) as server,
        watched_page(browser, 900) as page,
    ):
        page.goto(server.url)
        ui = Explorer(page)
        ui.field("Swap rows and columns").check()
        expect(ui.root).to_contain_text("12 rows · 500 features")
        expect(ui.field("Scale")).to_have_value("log")
        expect(ui.finish()["Prototypes"]).to_contain_text("The 12 of 500 features that best separate")
        ui.enter("Add a feature", "G499")
        expect(ui.root.get_by_role("slider", name="Upper bound of G499")).to_be_attached()
        ui.field("Find a column").fill("G499")
        ui["Table"].get_by_role("checkbox", name="G499").uncheck()
        expect(ui.root).to_contain_text("12 rows · 499 features")
        ui.field("Scale").select_option("standard")
        expect(ui["Table"]).not_to_contain_text("it is on the log scale")
        spill = "cards => cards.map((card) => card.scrollWidth - card.clientWidth)"
        assert max(ui.root.locator(".vf-region").evaluate_all(spill)) == 0

        path.write_text("a,b\n1,2\n3,inf\n5,6\n")
        page.reload()
        expect(page.get_by_role("alert")).to_contain_text("Column 'b' has an infinite value")
