"""Growth in the background, and keeping the page up to date."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

from visfa_gpu.errors import VisfaError
from visfa_gpu.gng import GNG
from visfa_gpu.widgets.base import STATIC, LiveWidget
from visfa_gpu.widgets.gng.exploration import Exploration
from visfa_gpu.widgets.gng.given import Choices, Given
from visfa_gpu.widgets.gng.scene import Scene
from visfa_gpu.widgets.gng.table import Prepared
from visfa_gpu.widgets.worker import Job

# However quick the work, a network takes about this long to grow, so that it can be watched.
WATCHED_SECONDS = 5.0
LEAST_ROUND_SECONDS, MOST_ROUND_SECONDS = 0.04, 0.25
# Beyond this, a fit is slow enough by itself.
MOST_PACED_ROWS = 100_000
# Closing waits this long for the present round. After that the thread ends by itself.
MOST_CLOSING_SECONDS = 5.0


class LiveGrowth(LiveWidget):
    """Rounds of growth and the page's requests take turns on one thread, which lives only while needed."""

    _esm = STATIC / "gng.js"
    _css = STATIC / "gng.css"

    def __init__(self, source: Given, choices: Choices, model: GNG) -> None:
        self._source = source
        self._lock = threading.RLock()
        self._running = False
        self._wake = threading.Event()
        self._tickets = count()
        # Before the widget exists, so that bad input leaves nothing behind.
        self._begin(Prepared(source, choices), model)
        super().__init__()
        self._show(everything=True)

    def _begin(self, table: Prepared, model: GNG) -> None:
        exploration = Exploration(table, model)
        self._scene = Scene(exploration, next(self._tickets))
        self._exploration = exploration
        self._set_running(False)

    @property
    def status(self) -> str:
        """One of "ready", "running", "paused" and "done"."""
        if self._exploration.done:
            return "done"
        return "running" if self._running else "paused" if self._exploration.started else "ready"

    def _set_running(self, running: bool) -> None:
        if running and self.comm is None:
            raise VisfaError("This explorer was closed. Make a new one.")
        self._running = running
        if running:
            self._wake.clear()
            self._queue("growth", self._round, key="round")
        else:
            self._wake.set()

    def _queue(self, region: str, work: Callable[[], Any], key: str | None = None) -> None:
        """Run `work` after what is already waiting. Its error shows in the regions that follow `region`."""

        def guarded(job: Job) -> None:
            try:
                work()
            except Exception as error:
                self._fail(region, error)
            else:
                if key is None:
                    self.report(region, "done")

        if key is None:
            self.report(region, "busy")
        self._worker.submit(Job(key or f"request {next(self._tickets)}", guarded))

    def _round(self) -> None:
        began = time.monotonic()
        with self._lock:
            if not self._running:
                return
            growth = self._exploration.growth
            rounds = growth.limit if growth.algorithm == "online" else 20
            seconds = min(max(WATCHED_SECONDS / rounds, LEAST_ROUND_SECONDS), MOST_ROUND_SECONDS)
            most_new = max(1, round(growth.limit * seconds / WATCHED_SECONDS))
            goes_on = False
            try:
                self._exploration.advance(most_new if len(growth.network) < growth.limit else 4 * most_new)
                goes_on = not self._exploration.done and self.comm is not None
            finally:
                if not goes_on:
                    self._set_running(False)
                self._show()
        seconds = seconds if growth.rows.count <= MOST_PACED_ROWS else LEAST_ROUND_SECONDS
        # Always a moment's rest, in which a caller on another thread can take the lock.
        self._wake.wait(max(0.002, seconds - (time.monotonic() - began)))
        if self._running:
            self._queue("growth", self._round, key="round")

    @contextmanager
    def _changing(self, everything: bool = False) -> Iterator[Exploration]:
        """Change the state between rounds, then show it, also after an error."""
        with self._lock:
            try:
                yield self._exploration
            finally:
                self._show(everything)

    def _show(self, everything: bool = False) -> None:
        scene = self._scene
        if everything:
            self.publish("table", scene.about_table(self._source.title))
            self.publish("settings", scene.settings())
            self._show_selection()
        self.publish("network", scene.network(exact=self.status != "running"))
        self.publish("progress", scene.progress(self.status))

    def _show_selection(self, asked: str = "") -> None:
        """`asked` names the page's request, so that the page can pass over the echo of an older one."""
        self.publish("selection", {"ids": self._exploration.selected_ids, "asked": asked})

    def close(self) -> None:
        """Remove the explorer from the page and end its thread."""
        was_open = getattr(self, "comm", None) is not None
        super().close()
        if was_open:
            self._set_running(False)
            self.wait(MOST_CLOSING_SECONDS)
