"""Driving the dashboard as a user does, and reading back what it has drawn."""

import re
from contextlib import contextmanager

import numpy as np
from playwright.sync_api import expect

from tests.support.browser import region

_SETTLED = """([root, before]) => +root.dataset.revision > before && root.dataset.busy === ''"""

_PANELS = """(region) => [...region.querySelectorAll(".panel")].map((panel) => {
    const ticks = (parent, selector, place) =>
        [...parent.querySelectorAll(selector)].map((at) => [+at.getAttribute(place), +at.dataset.value]);
    return {
        cluster: +panel.dataset.cluster,
        size: panel.querySelector(".size text").textContent,
        sizeBar: +panel.querySelector(".size .bar").getAttribute("width"),
        x: ticks(panel, ".time-axis [data-value]", "x1"),
        halves: [...panel.querySelectorAll(".half")].map((half) => ({
            y: ticks(half, ".rule", "y1"),
            bars: half.querySelector(".contributing").getAttribute("d"),
            ...Object.fromEntries(["solid", "thin"].map((kind) =>
                [kind, [...half.querySelectorAll(`.${kind} .band`)].map((band) => band.getAttribute("d"))])),
        })),
    };
})"""

_DOTS = """(canvas) => {
    const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const lit = [];
    for (let i = 0; 4 * i < data.length; i++) {
        if (data[4 * i + 3] > 120) lit.push([i % width, Math.floor(i / width)]);
    }
    return lit;
}"""


class Dashboard:
    """The `index`th explorer on a page. Each action returns once every view has its exact answer."""

    def __init__(self, page, index=0):
        self.page = page
        self.root = page.locator(".vf-root").nth(index)

    def __getitem__(self, name):
        return region(self.root, name)

    @property
    def map(self):
        return self["Projection"].locator("canvas")

    def settle(self, after=0):
        self.page.wait_for_function(_SETTLED, arg=[self.root.element_handle(), after])
        # What arrived while the pointer was down, or for a new size, is drawn a frame later.
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        return self

    def ready(self):
        expect(self.map).to_have_attribute("data-final", "true")
        return self.settle()

    @contextmanager
    def changing(self):
        before = int(self.root.get_attribute("data-revision"))
        yield
        self.settle(before)

    def button(self, name, within=None):
        return (self[within] if within else self.root).get_by_role("button", name=name, exact=True)

    def press(self, name, within=None):
        with self.changing():
            self.button(name, within).click()

    def choose(self, label, option):
        with self.changing():
            self.root.get_by_label(label, exact=True).select_option(option)

    def slide(self, label, value):
        with self.changing():
            self.root.get_by_label(label, exact=True).fill(str(value))

    def trace(self, target, *points, steps=3):
        """Drag through points that are given as shares of the target's width and height."""
        target.scroll_into_view_if_needed()
        box, mouse = target.bounding_box(), self.page.mouse
        first, *rest = [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in points]
        mouse.move(*first)
        mouse.down()
        for point in rest:
            mouse.move(*point, steps=steps)
        mouse.up()

    def drag(self, target, *points):
        with self.changing():
            self.trace(target, *points)

    def tooltip(self, target, x=0.5, y=0.5):
        box = target.bounding_box()
        target.hover(position={"x": x * box["width"], "y": y * box["height"]}, force=True)
        return self.root.get_by_role("tooltip")

    def download(self, button):
        with self.page.expect_download() as started:
            button.click()
        return started.value.path().read_bytes()

    def saved(self, name, format):
        self[name].get_by_label(f"Save {name}", exact=True).click()
        return self.download(self.button(f"Save as {format}", name))

    def python(self):
        """The names that the lines behind "Show Python" define, which tell the kernel's state."""
        self.button("Show Python").click()
        lines = self.root.get_by_role("dialog").locator("pre")
        expect(lines).to_contain_text("focus")
        names = {}
        exec(lines.text_content(), names)
        self.button("Close").click()
        return names

    @property
    def chips(self):
        return self.root.locator(".vf-chip .vf-clipped").all_text_contents()

    @property
    def left(self):
        """The count of instances that pass the filters."""
        return number(self.root.locator(".vf-left").text_content())

    def marks(self, name, selector="svg [role=button]"):
        return self[name].locator(selector).evaluate_all("(all) => all.map((mark) => mark.ariaLabel)")

    def attribute(self, name, selector, attribute):
        read = "(all, name) => all.map((mark) => mark.getAttribute(name))"
        return self[name].locator(selector).evaluate_all(read, attribute)

    def dots(self):
        """The places, in the projection's coordinates, of the pixels that are drawn in a class's colour."""
        x0, x1, y0, y1 = self.in_view
        box, lit = self.map.bounding_box(), np.array(self.map.evaluate(_DOTS)).reshape(-1, 2) + 0.5
        return [x0, y1] + lit / [box["width"], box["height"]] * [x1 - x0, y0 - y1]

    @property
    def in_view(self):
        return np.array(self.map.get_attribute("data-covers").split(), float)

    def panels(self):
        return sorted(self["Patterns"].evaluate(_PANELS), key=lambda panel: panel["cluster"])


def number(text):
    return float(re.search(r"-?[\d,]*\.?\d+(e[-+]\d+)?", text.replace("−", "-"))[0].replace(",", ""))


def _reader(ticks):
    """From pixels to values, as someone reads a chart by its axis."""
    return np.poly1d(np.polyfit(*np.array(ticks).T, 1))


def _drawn_quantiles(paths, time_of, value_of, times):
    """(quantile, time) from the four bands' outlines, with NaN where nothing is drawn."""
    drawn = np.full((5, len(times)), np.nan)
    for layer, path in enumerate(paths):
        for outline in path.split("z")[:-1]:
            points = np.array(re.findall(r"(-?[\d.]+),(-?[\d.]+)", outline), float)
            for side, edge in enumerate(np.split(points, 2)):
                steps = np.abs(time_of(edge[1:-1, 0])[:, None] - times).argmin(axis=1)
                drawn[layer + side, steps] = value_of(edge[1:-1, 1])
    return drawn


def assert_patterns_drawn(dash, patterns):
    panels, times = dash.panels(), patterns["time"].values
    members = patterns["members"].values
    assert [number(panel["size"].split("·")[-1]) for panel in panels] == members.tolist()
    lengths = np.array([panel["sizeBar"] for panel in panels])
    np.testing.assert_allclose(lengths / lengths.max(), np.log1p(members) / np.log1p(members.max()))
    tallest = np.log1p(patterns["contributing"].values.max())
    for panel, bands, counts in zip(
        panels, patterns["band"].values, patterns["contributing"].values, strict=True
    ):
        assert panel["x"] == panels[0]["x"]
        for index, (half, band, count) in enumerate(zip(panel["halves"], bands, counts, strict=True)):
            assert half["y"] == panels[0]["halves"][index]["y"]
            value_of = _reader(half["y"])
            # The first feature rises, and the second mirrors it.
            assert np.sign(value_of[1]) == (-1, 1)[index]
            for kind, where in (("solid", count >= 5), ("thin", count < 5)):
                drawn = _drawn_quantiles(half[kind], _reader(panel["x"]), value_of, times)
                np.testing.assert_allclose(drawn, np.where(where, band, np.nan), 1e-5, abs(value_of[1]) / 10)
            heights = np.abs(np.array(re.findall(r"v(-?[\d.]+)", half["bars"]), float))
            np.testing.assert_allclose(heights, 20 * np.log1p(count[count > 0]) / tallest, atol=0.06)


def assert_ranking_drawn(dash, ranking):
    assert dash.marks("Ranking") == ranking.index.tolist()
    scores = ranking.iloc[:, 0].to_numpy()
    shown = [number(text) for text in dash["Ranking"].locator(".total").all_text_contents()]
    np.testing.assert_allclose(shown, scores, atol=scores.max() / 190)


def assert_grid_drawn(dash, grid):
    features, sizes = grid["feature"].values.tolist(), grid["n_bins"].values
    assert dash.marks("Matrix grid")[:: len(features) + 1] == features
    lead = np.nan_to_num(grid["difference"].values).max(axis=0)
    lead = np.concatenate([row[:size] for row, size in zip(lead, sizes, strict=True)])
    heights = np.array(dash.attribute("Matrix grid", ".diagonal .bar", "height"), float)
    np.testing.assert_allclose(heights / heights.max(), lead / lead.max(), atol=1e-4)


def assert_in_step(dash):
    """Check the drawn views against the lines behind "Show Python", and return those lines' names."""
    names = dash.python()
    assert dash.left == names["focus"].selected.sum()
    assert_ranking_drawn(dash, names["ranking"])
    assert_grid_drawn(dash, names["grid"])
    assert_patterns_drawn(dash, names["patterns"])
    return names


_CLASHES = """(root) => {
    const faults = [];
    for (const svg of root.querySelectorAll("div > svg")) {
        const frame = svg.getBoundingClientRect();
        const texts = [...svg.querySelectorAll("text:not([transform])")]
            .map((text) => [text.textContent, text.getBoundingClientRect()])
            .filter(([, box]) => box.width > 0);
        texts.forEach(([words, a], index) => {
            if (a.left < frame.left - 1 || a.right > frame.right + 1 || a.bottom > frame.bottom + 2) {
                faults.push(`${words} is cut off`);
            }
            for (const [other, b] of texts.slice(0, index)) {
                const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
                const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
                if (across > 1 && down > 3) faults.push(`${words} overlaps ${other}`);
            }
        });
    }
    for (const region of root.querySelectorAll(".vf-region")) {
        if (region.scrollWidth > region.clientWidth + 1) faults.push(`${region.ariaLabel} overflows`);
    }
    return faults;
}"""


def assert_tidy(dash):
    """No label lies on another or runs off its chart, and no region spills over."""
    assert dash.root.evaluate(_CLASHES) == []
