"""The dashboard widget: it holds a scene, and keeps the page's views in step with it."""

import time
from collections.abc import Hashable, Mapping
from functools import partial
from os import PathLike
from typing import Any

import traitlets
import xarray as xr

from visfa_gpu.device import heap
from visfa_gpu.errors import VisfaError
from visfa_gpu.study import Focus, Run, Study
from visfa_gpu.widgets.base import STATIC, LiveWidget, handles
from visfa_gpu.widgets.dashboard.actions import ACTIONS
from visfa_gpu.widgets.dashboard.answers import VIEWS
from visfa_gpu.widgets.dashboard.files import FILES
from visfa_gpu.widgets.dashboard.outline import state_outline, study_outline
from visfa_gpu.widgets.dashboard.picture import Viewport, picture
from visfa_gpu.widgets.dashboard.scene import Scene, lineage
from visfa_gpu.widgets.wire import Message
from visfa_gpu.widgets.worker import Job, Worker

DRAWING_SECONDS = 0.12
NO_RUN = "This study has no run yet. Make one with study.train() in Python, or with the command visfa train."


def explore(study: Study | Run | Focus | str | PathLike[str], run: str | None = None) -> "Explorer":
    """The dashboard of a study, as a widget for JupyterLab or Voilà.

    It opens on the top 10% of the events of the run named, or of the newest. In place of a study it
    takes the study's path, or a run or a focus to open on.
    """
    if isinstance(study, str | PathLike):
        study = Study.open(study)
    if isinstance(study, Study):
        runs = study.runs
        chosen = runs[run] if run is not None else next(reversed(runs.values()), None)
        return Explorer(study, chosen.focus() if chosen else None)
    if not isinstance(study, Run | Focus):
        raise VisfaError(
            f"explore takes a study, its path, a run or a focus; got {type(study).__name__}. "
            "Make a study of a tensor with Study.create."
        )
    if run is not None:
        raise VisfaError("run= names a run of a study. Leave it out when you pass a run or a focus.")
    focus = study if isinstance(study, Focus) else study.focus()
    return Explorer(focus.run.study, focus)


class Explorer(LiveWidget):
    """The dashboard. Made by `explore`.

    `focus` is what the user has selected. Set it to move the page, or `observe` it to follow the page.
    It is None while the study has no run.
    """

    _esm = STATIC / "visfa.js"
    _css = STATIC / "visfa.css"

    focus = traitlets.Any(None)

    def __init__(self, study: Study, focus: Focus | None) -> None:
        # Long work gets threads of its own, so that it never holds up the answer to a click.
        self._exact, self._painter, self._background, self._writer = (Worker() for _ in range(4))
        super().__init__()
        self.study = study
        self._scene: Scene | None = None
        self._asked: dict[str, Hashable] = {}
        self._viewport: Viewport | None = None
        # The run being switched to, which may take seconds if it is a snapshot.
        self._wanted: Run | None = None
        self._revision = 0
        self._answered_at = 0.0
        # Handlers hold it where there is no event loop. With a second lock, two threads could deadlock.
        self._changing = self._turn
        self._run_names = list(study.runs)
        self.publish("study", study_outline(study))
        if focus is not None:
            self.focus = focus
        else:
            self._publish_state()
            for topic in [*VIEWS, "projection"]:
                self.publish(
                    topic, {"instead": NO_RUN if topic == "model" else "There is no run to show yet."}
                )

    @property
    def patterns(self) -> xr.Dataset:
        """The result of `focus.patterns` that the pattern view shows."""
        return self._current.patterns()

    def open_patterns(self, feature: str, other: str | None = None) -> None:
        """Show the patterns of one or two features, as a click on the matrix grid does."""
        features = [self.study.cohort.feature_index(name) for name in (feature, other) if name is not None]
        self._show(ACTIONS["open"](self._current, Message({"features": features})))

    def code(self) -> str:
        """Python lines that reproduce the current view."""
        return self._current.code()

    def wait(self, timeout: float | None = None) -> bool:
        """Block until every view has its exact answer. Returns False if the time ran out."""
        workers = (self._background, self._worker, self._exact, self._painter, self._writer)
        # Twice, because one thread's work can give another some more.
        return all(worker.wait(timeout) for worker in workers * 2)

    def close(self) -> None:
        for worker in (self._exact, self._painter, self._background, self._writer):
            worker.cancel()
        super().close()

    @property
    def _current(self) -> Scene:
        if self._scene is None:
            raise VisfaError(NO_RUN)
        return self._scene

    @traitlets.validate("focus")
    def _check_focus(self, proposal: Mapping[str, Any]) -> Focus:
        focus = proposal["value"]
        if not isinstance(focus, Focus):
            raise VisfaError(
                f"explorer.focus must be a focus, such as run.focus(top=0.2); got {focus!r:.60}."
            )
        if focus.run.study.path != self.study.path:
            raise VisfaError(
                f"That focus is on {focus.run.study.path}, but this explorer shows {self.study.path}."
            )
        return focus

    @traitlets.observe("focus")
    def _follow_focus(self, change: Mapping[str, Any]) -> None:
        if self._scene is None:
            self._show(Scene.opening(self.focus))
        elif self._scene.focus is not self.focus:
            self._wanted = None
            self._show(self._scene.but(focus=self.focus, mode=self.focus.by))

    @handles(*ACTIONS)
    def _act(self, message: Message) -> None:
        self._show(ACTIONS[message.text("type")](self._current, message))

    def _show(self, scene: Scene) -> None:
        self._scene = scene
        for priority, (topic, view) in enumerate(VIEWS.items()):
            if self._is_new(topic, view.depends(scene)):
                self._forget(topic)
                self.submit(topic, partial(self._answer, topic, scene), priority)
        if self._is_new("projection", scene.filters_key):
            self._repaint()
        if self._is_new("layout", (scene.focus.run, scene.focus.method)):
            self.submit("layout", partial(self._lay_out, scene.focus), 1, self._background)
        self._publish_state()
        self.focus = scene.focus

    def _is_new(self, topic: str, key: Hashable) -> bool:
        failed = "error" in (self._status(topic), self._status(f"{topic}/exact"))
        if key is None or (key == self._asked.get(topic) and not failed):
            return False
        self._asked[topic] = key
        return True

    def _status(self, key: str) -> str:
        return (self.latest(f"status/{key}") or {}).get("state", "done")

    def _forget(self, topic: str) -> None:
        """End the work on a view's earlier question, exact or not."""
        later = f"{topic}/exact"
        with self._changing:
            self._worker.cancel(topic)
            self._exact.cancel(later)
        if self._status(later) != "done":
            self.report(later, "done")

    def _publish_state(self) -> None:
        self._revision += 1
        state = state_outline(self._scene, self._run_names, self.latest("study")["time"]["texts"])
        self.publish("state", state | {"revision": self._revision})

    def _answer(self, topic: str, scene: Scene, job: Job) -> None:
        """On a large study, answer from a sample now and exactly later."""
        payload = VIEWS[topic].payload(scene, exact=not scene.focus.is_large)
        with self._changing:
            self.publish(topic, payload, job)
            self._answered_at = time.monotonic()
            if not payload.get("exact", True):
                exactly = partial(self._answer_exactly, topic, scene)
                self.submit(f"{topic}/exact", exactly, job.priority, self._exact)

    def _answer_exactly(self, topic: str, scene: Scene, job: Job) -> None:
        self._worker.wait()
        # Exact work takes every core, so it lets the page draw the quick answers first.
        time.sleep(max(0.0, self._answered_at + DRAWING_SECONDS - time.monotonic()))
        job.check()
        try:
            self.publish(topic, VIEWS[topic].payload(scene, exact=True), job)
        finally:
            heap.trim()

    @handles("viewport")
    def _look_at(self, message: Message) -> None:
        self._viewport = Viewport.read(message, len(self.study.cohort.classes))
        self._repaint()

    def _repaint(self) -> None:
        self.submit("projection", partial(self._paint, self._current, self._viewport), worker=self._painter)

    def _paint(self, scene: Scene, viewport: Viewport | None, job: Job) -> None:
        if viewport is None:
            # Datashader's compilation, which comes next, would slow the other views' first answers.
            self._worker.wait()
            job.check()
        self.publish("projection", picture(scene, viewport), job)

    def _lay_out(self, focus: Focus, job: Job) -> None:
        self._worker.wait()
        job.check()
        was_ready = focus.run.has_projection
        focus.run.prepare(focus.method)
        if not was_ready:
            self.on_loop(self._repaint)
        # Compiles the lasso's test here, so that the user's first loop does not wait for it.
        focus.replace(lasso=[(0, 0), (1, 0), (0, 1)])

    @handles("download")
    def _download(self, message: Message) -> None:
        scene, name = self._current, message.choice("name", FILES)
        self.submit(name, lambda job: self.send_file(message, name, FILES[name](scene)), worker=self._writer)

    @handles("code")
    def _show_code(self, message: Message) -> None:
        scene = self._current
        self.submit("code", lambda job: self.publish("code", scene.code(), job), len(VIEWS))

    @handles("look_again")
    def _look_again(self, message: Message) -> None:
        """Find the runs that another process has added since."""
        runs, known = self.study.runs, self._run_names
        self._run_names = list(runs)
        if self._scene is None and runs:
            self.focus = runs[self._run_names[-1]].focus()
        elif self._run_names != known:
            self._publish_state()

    @handles("run")
    def _choose_run(self, message: Message) -> None:
        runs = self.study.runs
        self._switch(runs[message.choice("name", runs)])

    @handles("epoch", "step_epoch")
    def _choose_epoch(self, message: Message) -> None:
        parent, epoch = lineage(self._wanted or self._current.focus.run)
        stages = [*parent.snapshots, parent]
        if "by" in message:
            number = min(max((epoch or len(stages)) + message.integer("by", -1, 1), 1), len(stages))
        else:
            number = len(stages) if message.is_null("epoch") else message.integer("epoch", 1, len(stages) - 1)
        self._switch(stages[number - 1])

    def _switch(self, run: Run) -> None:
        def arrive() -> None:
            if self._wanted is not run:
                return
            self._wanted, scene = None, self._current
            where = scene.focus.where
            if isinstance(where, Mapping):
                where = {name: wanted for name, wanted in where.items() if name in (*run.columns, "instance")}
            same = scene.compare is not None and scene.compare.name == run.name
            scene = scene.refocused(run=run, where=where)
            self._show(scene.but(compare=None) if same else scene)

        def load(job: Job) -> None:
            _ = run.columns
            self.on_loop(partial(self.guarded, arrive))

        self._wanted = run
        self.submit("switch", load, -1)
