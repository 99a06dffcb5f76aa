"""The dashboard in Chromium under Voilà, from a click to the paint that answers it.

`python -m benchmarks.bench_dashboard STUDY` times any study, such as that of `visfa demo million`.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import psutil

import visfa_gpu as vf
from benchmarks.harness import FRAME, Row
from tests.support import browser
from tests.support.dashboard import Dashboard

ANSWER, DECILE, FIRST_PICTURE = 0.3, 0.1, 3.0
MOST_BYTES = 4e9
LOOP = [(0.05, 0.05), (0.6, 0.05), (0.6, 0.85), (0.05, 0.85)]

# Each promise gives the seconds from the user's last input to the paint after its views are answered.
_ARM = """(root) => {
    const before = +root.dataset.revision;
    let start = performance.now();
    const stop = new AbortController();
    for (const type of ["pointerup", "input", "wheel"]) {
        addEventListener(type, (event) => (start = event.timeStamp), { capture: true, signal: stop.signal });
    }
    const until = (isAwaited) => new Promise((done) => {
        let begun = false;
        const observer = new MutationObserver(() => {
            const busy = root.dataset.busy.split(" ").filter(Boolean);
            begun ||= +root.dataset.revision > before || (window.stateless && busy.length > 0);
            if (!begun || busy.some(isAwaited)) return;
            observer.disconnect();
            requestAnimationFrame(() => setTimeout(() => done((performance.now() - start) / 1000)));
        });
        observer.observe(root, { attributeFilter: ["data-busy", "data-revision"] });
    });
    window.painted = Promise.all([
        until((key) => /^(ranking|grid)(\\/exact)?$/.test(key)),
        until((key) => !key.endsWith("/exact")),
        until(() => true),
    ]).then(([ranking, sample, exact]) => (stop.abort(), { ranking, sample, exact }));
}"""

# Moves the pointer once a frame, back and forth over the mark, and gives the mean time of a frame.
_SWEEP = """async (mark) => {
    const [box, frames] = [mark.getBoundingClientRect(), 120];
    const frame = () => new Promise(requestAnimationFrame);
    const start = await frame();
    let now = start;
    for (let i = 0; i < frames; i++) {
        const clientX = box.left + box.width * (0.3 + 0.6 * Math.abs((i % 60) / 30 - 1));
        const move = { clientX, clientY: box.top + box.height / 2, buttons: 1, pointerId: 1, bubbles: true };
        mark.dispatchEvent(new PointerEvent("pointermove", move));
        now = await frame();
    }
    return (now - start) / frames / 1000;
}"""

# Counted from the page's first byte. The kernel is then still starting, so this errs on the long side.
_WATCH_OPENING = """
    window.opening = {};
    const marks = { grid: ".diagonal", patterns: ".panel .half", projection: "canvas[data-covers]" };
    new MutationObserver(() => {
        opening.kernel ??= performance.getEntriesByType("navigation")[0].responseStart;
        for (const [name, mark] of Object.entries(marks)) {
            if (!opening[name] && document.querySelector(mark)) opening[name] = performance.now();
        }
    }).observe(document, { subtree: true, childList: true, attributeFilter: ["data-covers"] });
"""


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Dashboard, browser.Server]]:
    with (
        browser.visfa("serve", path) as server,
        browser.chromium() as chromium,
        browser.watched_page(chromium) as page,
    ):
        page.add_init_script(_WATCH_OPENING)
        page.goto(server.url)
        yield Dashboard(page).ready(), server


def _time(
    dash: Dashboard, act: Callable[[int], Any], turns: int = 6, stateless: bool = False
) -> list[dict[str, float]]:
    """`act(turn)` several times. A `stateless` action, such as a zoom, changes nothing in the focus."""
    seconds = []
    dash.page.evaluate("(flag) => { window.stateless = flag }", stateless)
    for turn in range(turns):
        dash.root.evaluate(_ARM)
        act(turn)
        seconds.append(dash.page.evaluate("painted"))
        dash.settle()
    if dash.button("Clear filters").count():
        dash.press("Clear filters")
    return seconds


def _row(work: str, seconds: list[dict[str, float]], until: str, target: float | None) -> Row:
    first, *later = (each[until] for each in seconds)
    return Row(
        work, median(later), target, first_call=first, note=f"slowest of {len(later)}: {max(later):.2f} s"
    )


def _main_actions(dash: Dashboard) -> dict[str, Callable[[int], Any]]:
    def bar(name: str, index: int) -> None:
        dash[name].locator("svg [role=button]").nth(index).click()

    features = len(dash.marks("Ranking"))
    histogram = dash["Attribution"].locator(".histogram .draggable")
    return {
        "percentile bar": lambda turn: bar("Attribution", 8 - turn % 2),
        "lasso": lambda turn: dash.trace(dash.map, *[(x + turn / 20, y) for x, y in LOOP]),
        "attribute filter": lambda turn: bar("Attributes", turn % 2),
        "free range": lambda turn: dash.trace(histogram, (0.83 + turn / 50, 0.5), (1.02, 0.5)),
        "opening a pattern": lambda turn: bar("Ranking", (turn + 1) % features),
    }


def _other_actions(dash: Dashboard) -> dict[str, Callable[[int], Any]]:
    def alternate(label: str, *options: str) -> Callable[[int], Any]:
        return lambda turn: dash.root.get_by_label(label, exact=True).select_option(options[turn % 2])

    def fill(label: str, value: float) -> None:
        dash.root.get_by_label(label, exact=True).fill(f"{value:g}")
        dash.page.keyboard.press("Enter")

    over_time = dash["Attribution"].locator(".over-time .surface")
    return {
        "time window": lambda turn: dash.trace(over_time, (0.1 + turn / 30, 0.5), (0.9, 0.5)),
        "noise": lambda turn: fill("Noise", (turn + 2) / 100),
        "number of clusters": lambda turn: fill("Clusters", 3 + turn % 2),
        "raw / in focus": lambda turn: dash.button(["Raw", "In focus"][turn % 2]).click(),
        "opening a pair's patterns": lambda turn: dash["Matrix grid"].locator(".cell").nth(turn + 1).click(),
        "grid size": lambda turn: fill("Features in the grid", [12, 8][turn % 2]),
        "method": alternate("Method", "attention", "contribution"),
        "run": alternate("Run", "lstm", "bilstm"),
        "Flows / Instances": lambda turn: dash.button(["Instances", "Flows"][turn % 2]).click(),
    }


def _opening(dash: Dashboard, server: browser.Server, name: str) -> Row:
    """Ask for it last, since it also holds the kernel's peak memory."""
    at = {key: value / 1000 for key, value in dash.page.evaluate("opening").items()}
    grid, patterns, projection = (at[view] - at["kernel"] for view in ("grid", "patterns", "projection"))
    peak = max(map(_peak_bytes, server.kernels))
    note = (
        f"patterns at {patterns:.1f} s and projection at {projection:.1f} s; the first byte took "
        f"{at['kernel']:.1f} s, and the kernel {peak / 1e9:.2f} GB at its peak"
    )
    work = f"{name}: first byte to first picture (ranking and grid)"
    return Row(work, grid, FIRST_PICTURE, note=note, conditions_met=peak <= MOST_BYTES)


def _frames(dash: Dashboard, name: str) -> Iterator[Row]:
    def row(work: str, seconds: float) -> Row:
        return Row(f"{name}: a frame of {work}", seconds, FRAME, note=f"{1 / seconds:.0f} frames a second")

    yield row("linked hover", dash["Patterns"].locator(".surface").first.evaluate(_SWEEP))
    yield row("hover in the grid", dash["Matrix grid"].locator(".cell").nth(1).evaluate(_SWEEP))
    window = dash["Patterns"].locator(".window")
    window.hover(position={"x": 20, "y": 6})
    dash.page.mouse.down()
    seconds = window.evaluate(_SWEEP)
    with dash.changing():
        dash.page.mouse.up()
    dash.press("Clear filters")
    yield row("the time slider", seconds)


def study_rows(path: Path) -> Iterator[Row]:
    """First picture, focus change, filters, patterns, frame rates and memory, for the study's newest run."""
    study = vf.Study.open(path)
    name = f"Dashboard, {study.cohort.shape[0]:,}"
    list(study.runs.values())[-1].prepare()
    del study
    with _opened(path) as (dash, server):
        for work, act in _main_actions(dash).items():
            seconds = _time(dash, act, turns=4)
            if work == "percentile bar":
                yield _row(f"{name}: {work}, to the exact ranking and grid", seconds, "ranking", DECILE)
            yield _row(f"{name}: {work}, to every view from a sample", seconds, "sample", ANSWER)
            yield _row(f"{name}: {work}, to every view exactly", seconds, "exact", None)
        yield from _frames(dash, name)
        yield _opening(dash, server, name)


def _peak_bytes(process: psutil.Process) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def interaction_rows(path: Path) -> Iterator[Row]:
    """Every interaction, to its exact answer, on a study with the runs "lstm" and "bilstm"."""
    name = f"Dashboard, {vf.Study.open(path).cohort.shape[0]:,}"
    with _opened(path) as (dash, server):
        yield from _frames(dash, name)
        for work, act in (_main_actions(dash) | _other_actions(dash)).items():
            yield _row(f"{name}: {work}", _time(dash, act), "exact", ANSWER)
            if work == "opening a pattern":
                dash.press(dash.marks("Ranking")[0], "Ranking")
        dash.press("Instances")
        seconds = _time(dash, lambda turn: dash.button("Next page").click())
        yield _row(f"{name}: next page of instances", seconds, "exact", ANSWER)
        dash.slide("Clusters", 10)
        yield from _frames(dash, f"{name}, 20 panels")
        dash.map.hover()
        seconds = _time(dash, lambda turn: dash.page.mouse.wheel(0, -100), stateless=True)
        yield _row(f"{name}: zoom", seconds, "exact", ANSWER)
        yield _opening(dash, server, name)


def build(path: Path, instances: int = 10_000) -> Path:
    study = vf.Study.create(path, vf.datasets.synthetic(instances))
    for model in ("lstm", "bilstm"):
        study.train(model, epochs=4).prepare()
    return path


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        yield from interaction_rows(build(Path(folder) / "study.zarr"))


if __name__ == "__main__":
    for found in study_rows(Path(sys.argv[1])):
        print(f"{found.work}: {found.ours:.3f} s ({found.note})", flush=True)
