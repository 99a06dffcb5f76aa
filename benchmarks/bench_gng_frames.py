"""The frame rate of Visual GNG with 2,000 units, under Voilà, in Chromium without a GPU."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from playwright.sync_api import Page, expect
from sklearn.datasets import make_blobs

from benchmarks.harness import FRAME, Row
from tests.support import browser

UNITS = 2_000

# The mean time of a frame while the pointer circles around a point of `element`, one move a frame.
_CIRCLING = """async (element, [x, y, pressed]) => {
    const [box, frames] = [element.getBoundingClientRect(), 180];
    const frame = () => new Promise(requestAnimationFrame);
    const send = (type, turn) => {
        const clientX = box.left + x + 40 * Math.sin(turn);
        const clientY = box.top + y + 40 - 40 * Math.cos(turn);
        const move = { clientX, clientY, buttons: +pressed, view: window, bubbles: true };
        element.dispatchEvent(new MouseEvent(type, move));
    };
    if (pressed) send("mousedown", 0);
    const start = await frame();
    let now = start;
    for (let i = 0; i < frames; i++) {
        send("mousemove", i / 10);
        now = await frame();
    }
    if (pressed) send("mouseup", 0);
    return (now - start) / frames / 1000;
}"""

_WHILE_GROWING = """async (status) => {
    const frame = () => new Promise(requestAnimationFrame);
    let [start, now, frames] = [await frame(), 0, 0];
    for (; status.dataset.state === "running"; frames++) now = await frame();
    return (now - start) / frames / 1000;
}"""


def _frames(page: Page) -> Iterator[tuple[str, float]]:
    status, graph = (
        page.get_by_role("status", name="Status"),
        browser.region(page, "Graph").get_by_role("img"),
    )
    page.get_by_role("button", name="Run", exact=True).click()
    expect(status).to_contain_text("Growing")
    yield "growing", status.evaluate(_WHILE_GROWING)
    expect(status).to_contain_text(f"Done · {UNITS:,} units")
    expect(graph).to_have_attribute("data-moving", "false")
    x, y, _ = graph.evaluate("canvas => canvas.places()[0]")
    yield "linked hover", graph.evaluate(_CIRCLING, [x, y, False])
    yield "dragging an axis's bound", page.locator(".gng-end-1").first.evaluate(_CIRCLING, [8, 3, True])
    page.get_by_role("button", name="Clear filters").click()
    yield "dragging a unit", graph.evaluate(_CIRCLING, [x, y, True])


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "blobs.parquet")
        pd.DataFrame(make_blobs(100_000, 10, centers=8, random_state=0)[0]).add_prefix("x").to_parquet(path)
        arguments = {"VISFA_GNG": json.dumps({"table": str(path), "max_units": UNITS})}
        with (
            browser.voila("gng", arguments) as server,
            browser.chromium() as chromium,
            browser.watched_page(chromium) as page,
        ):
            page.goto(server.url)
            expect(page.get_by_role("status", name="Status")).to_contain_text("Ready")
            for work, seconds in _frames(page):
                note = f"{1 / seconds:.0f} frames a second"
                yield Row(f"Visual GNG, {UNITS:,} units: a frame of {work}", seconds, FRAME, note=note)
