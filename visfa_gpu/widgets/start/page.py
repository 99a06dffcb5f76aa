"""The start page: from a file or an example to an explorer, with no code."""

import base64
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike, sep
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ipywidgets

from visfa_gpu.errors import VisfaError, unknown, whole_number
from visfa_gpu.paths import user_path
from visfa_gpu.widgets.base import STATIC, LiveWidget, handles
from visfa_gpu.widgets.start import examples
from visfa_gpu.widgets.start.fields import Value
from visfa_gpu.widgets.start.uploads import FOLDER, MOST_MEGABYTES, Upload, free_paths, split_name
from visfa_gpu.widgets.wire import Message
from visfa_gpu.widgets.worker import Job

# Whatever is slow to import is imported on the worker thread, so that the page shows at once.
if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from visfa_gpu.study import Run, Study

TOOLS = ("visfa", "gng")
PHASES = ("Saving the study", "Training and explaining the model", "Laying out the instances")
MOST_LISTED = 50


def start(
    tool: str = "visfa",
    file: str | PathLike[str] | None = None,
    *,
    folder: str | PathLike[str] = ".",
    max_upload: int = MOST_MEGABYTES,
) -> "Start":
    """The start page, as a widget: pick an example or upload a file, confirm its columns, train, explore.

    Parameters
    ----------
    tool : "visfa" or "gng", the explorer that it offers first
    file : an event log, or a table for "gng", to begin with. It is read where it is
    folder : uploads, and the studies made on the page, go into `visfa-uploads` in this folder
    max_upload : the largest upload, in megabytes
    """
    if tool not in TOOLS:
        raise unknown("tool", tool, TOOLS)
    whole_number("max_upload", max_upload)
    return Start(tool, None if file is None else Path(file), user_path(folder).absolute(), max_upload)


class Start(ipywidgets.VBox):
    """The start page and, once the user gets there, its `explorer`. Made by `start`."""

    def __init__(self, tool: str, file: Path | None, folder: Path, max_upload: int) -> None:
        self.steps = Steps(tool, folder / FOLDER, max_upload, self._show)
        super().__init__([self.steps])
        if file is not None:
            self.steps.begin_with(file)

    @property
    def explorer(self) -> Any:
        """The open dashboard or `VisualGNG`, or None."""
        return self.children[1] if len(self.children) > 1 else None

    def close(self) -> None:
        for child in self.children:
            child.close()
        super().close()

    def _show(self, explorer: LiveWidget | None) -> None:
        before = self.explorer
        self.children = [self.steps, explorer] if explorer else [self.steps]
        if before:
            before.close()


@dataclass(frozen=True, eq=False)
class Draft:
    """A file and what the user has said about it. `asked` counts the page's changes."""

    path: Path
    outcomes: Path | None = None
    chosen: dict[str, Value] = field(default_factory=dict)
    asked: int = 0


class Steps(LiveWidget):
    """All of the start page that comes before an explorer."""

    _esm = STATIC / "start.js"
    _css = STATIC / "start.css"

    def __init__(
        self, tool: str, folder: Path, max_upload: int, show: Callable[[LiveWidget | None], None]
    ) -> None:
        super().__init__()
        self._tool, self._folder, self._max_upload, self._show = tool, folder, max_upload, show
        self._draft: Draft | None = None
        self._read: tuple[Draft, xr.Dataset, str] | None = None
        self._classes: list[str] = []
        self._uploads: dict[str, tuple[Upload, str]] = {}
        offers = {
            tool: [{"key": key, "title": title, "about": about} for key, (title, about) in own.items()]
            for tool, own in examples.OFFERS.items()
        }
        self.publish("welcome", {"limit": max_upload, "folder": FOLDER, "examples": offers})
        self._start_over()

    def begin_with(self, path: Path) -> None:
        self._stage("columns" if self._tool == "visfa" else "opening", path.name)
        self._classes = []
        self._revise(Draft(path))

    def close(self) -> None:
        self._drop_uploads()
        super().close()

    def _stage(self, name: str, title: str = "") -> None:
        self.publish("stage", {"name": name, "tool": self._tool, "title": title})

    def _start_over(self) -> None:
        self._worker.cancel()
        self._draft = self._read = None
        self.publish("form", {"fields": [], "previews": [], "asked": 0})
        self._stage("choose")
        if any(self._folder.glob("*.zarr")):
            self.submit("studies", self._list_studies, priority=1)

    def _list_studies(self, job: Job) -> None:
        from visfa_gpu.study import Study

        offers = []
        newest = sorted(self._folder.glob("*.zarr"), key=lambda path: -path.stat().st_mtime)
        for path in newest[:MOST_LISTED]:
            job.check()
            with suppress(VisfaError):
                if (study := Study.open(path)).runs:
                    about = "{:,} instances, {:,} steps, {:,} features".format(*study.cohort.shape)
                    offers.append({"key": path.name, "title": path.stem, "about": about})
        self.publish("studies", offers)

    @handles("tool")
    def _switch_tool(self, message: Message) -> None:
        self._tool = message.choice("tool", TOOLS)
        self._start_over()

    @handles("back")
    def _go_back(self, message: Message) -> None:
        self._drop_uploads()
        if self._draft and self.latest("stage")["name"] == "training":
            self._worker.cancel()
            self._stage("columns", self._draft.path.name)
        else:
            self._show(None)
            self._start_over()

    @handles("upload")
    def _begin_upload(self, message: Message) -> None:
        self._drop_uploads()
        key, role = message.text("id"), message.choice("role", ["data", "outcomes"])
        upload = Upload(self._folder, message.text("name"), message.integer("size"), self._max_upload)
        self._uploads[key] = upload, role
        self.publish("upload", {"id": key, "received": 0})

    @handles("part")
    def _take_part(self, message: Message) -> None:
        if (key := message.text("id")) not in self._uploads:
            return
        upload, role = self._uploads[key]
        try:
            upload.add(message.integer("offset"), base64.b64decode(message.text("content")))
        except ValueError:
            self._drop_uploads()
            raise
        self.publish("upload", {"id": key, "received": upload.received})
        if upload.received == upload.size:
            del self._uploads[key]
            if role == "outcomes" and self._draft:
                self._revise(replace(self._draft, outcomes=upload.keep()))
            else:
                self.begin_with(upload.keep())

    def _drop_uploads(self) -> None:
        while self._uploads:
            self._uploads.popitem()[1][0].discard()

    @handles("example")
    def _open_example(self, message: Message) -> None:
        key = message.choice("key", examples.OFFERS[self._tool])
        title = examples.OFFERS[self._tool][key][0]

        def cohort(job: Job) -> None:
            self._explore(job, examples.cohort_study(key, partial(self._fit, job, "bilstm")), title)

        def log(job: Job) -> None:
            content, kept = examples.event_log(), self._folder / "example-log.csv"
            if not (kept.is_file() and kept.read_bytes() == content):
                upload = Upload(self._folder, kept.name, len(content), MOST_MEGABYTES)
                upload.add(0, content)
                kept = upload.keep()
            self._unless_superseded(job, partial(self.begin_with, kept))

        if key == "cohort":
            self._begin_training(title, cohort)
        else:
            self._stage("opening", title)
            self.submit(
                "open", log if key == "log" else lambda j: self._grow(j, examples.table(key), "class")
            )

    @handles("study")
    def _open_study(self, message: Message) -> None:
        path = self._folder / message.choice("key", [offer["key"] for offer in self.latest("studies") or ()])

        def work(job: Job) -> None:
            from visfa_gpu.study import Study

            self._explore(job, Study.open(path), f"{FOLDER}/{path.name}")

        self._stage("opening", path.name)
        self.submit("open", work)

    @handles("set")
    def _set(self, message: Message) -> None:
        name = message.choice("name", [each["name"] for each in self.latest("form")["fields"]])
        value = message.texts("value") if message.flag("several") else message.text("value")
        if draft := self._draft:
            self._revise(replace(draft, chosen={**draft.chosen, name: value}, asked=message.integer("asked")))

    def _revise(self, draft: Draft) -> None:
        self._draft, self._read = draft, None
        self.publish("verdict", {"ready": False, "lines": [f"Reading {draft.path.name}…"]})
        read = self._read_log if self._tool == "visfa" else self._read_table

        def work(job: Job) -> None:
            try:
                read(draft, job)
            except VisfaError as error:  # Visitors know the file by its name, not by its place on the server.
                raise VisfaError(str(error).replace(f"{self._folder}{sep}", "")) from error

        self.submit("read", work)

    def _read_log(self, draft: Draft, job: Job) -> None:
        from visfa_gpu.data.account import describe
        from visfa_gpu.widgets.start.form import Form

        form = Form(draft.path, draft.outcomes, draft.chosen, self._classes)

        def ask() -> None:
            try:
                form.ask_about_events()
            finally:
                job.check()
                self.publish("form", {**form.shown(), "asked": draft.asked})

        ask()
        if form.questions:
            lines = ["Still to choose: " + ", ".join(f"“{label}”" for label in form.questions) + "."]
        else:
            data = form.read_events()
            if form.classes != self._classes:
                ask()
                self._classes = form.classes
            self._read, lines = (draft, data, form.model), describe(data).splitlines()
        job.check()
        self.publish("verdict", {"ready": not form.questions, "lines": lines})

    def _read_table(self, draft: Draft, job: Job) -> None:
        """A table that can be read needs no confirming: Visual GNG has controls for its columns."""
        from visfa_gpu.widgets.gng.given import Choices, Given
        from visfa_gpu.widgets.gng.table import Prepared
        from visfa_gpu.widgets.start.form import Form, likely_label

        form = Form(draft.path, None, draft.chosen)
        try:
            label = likely_label(table := form.read_table())
            Prepared(Given(table), Choices(label))
        except Exception:
            job.check()
            self.publish("form", {**form.shown(), "asked": draft.asked})
            self._stage("columns", draft.path.name)
            raise
        self._grow(job, table, label)

    @handles("train")
    def _train(self, message: Message) -> None:
        if self._read is None or self._read[0] is not self._draft:
            raise VisfaError("The file has not been read with these choices yet.")
        draft, data, model = self._read

        def work(job: Job) -> None:
            from visfa_gpu.study import Study

            self._folder.mkdir(mode=0o700, exist_ok=True)
            path = next(free_paths(self._folder, f"{split_name(draft.path.name)[0]}.zarr"))
            study = Study.create(path, data)
            try:
                run = self._fit(job, model, study)
            except BaseException:
                shutil.rmtree(path)  # It was made a moment ago, and holds no more than the file does.
                raise
            run.prepare()
            self._explore(job, study, f"Saved as {FOLDER}/{path.name}")

        self._begin_training(draft.path.name, work)

    def _begin_training(self, title: str, work: Callable[[Job], None]) -> None:
        self.publish("training", {"phases": PHASES, "phase": 0, "epochs": []})
        self._stage("training", title)
        self.submit("train", work)

    def _fit(self, job: Job, model: str, study: "Study") -> "Run":
        epochs: list[dict[str, float]] = []

        def tell(phase: int, *rows: dict[str, float]) -> None:
            epochs.extend(rows)
            if not job.superseded:
                self.publish("training", {"phases": PHASES, "phase": phase, "epochs": list(epochs)})

        tell(1)
        run = study.train(model, on_epoch=partial(tell, 1))
        tell(2)
        return run

    def _explore(self, job: Job, study: "Study", title: str) -> None:
        from visfa_gpu.widgets.dashboard import explore

        self._unless_superseded(job, lambda: self._arrive(explore(study), title))

    def _grow(self, job: Job, table: "pd.DataFrame", label: str | None) -> None:
        from visfa_gpu.widgets.gng import VisualGNG

        self._unless_superseded(job, lambda: self._arrive(VisualGNG(table, label), ""))

    def _arrive(self, explorer: LiveWidget, title: str) -> None:
        self._draft = self._read = None
        self._show(explorer)
        self._stage("exploring", title)

    def _unless_superseded(self, job: Job, action: Callable[[], None]) -> None:
        """Widgets are made on the kernel's loop, and only if the user has not moved on meanwhile."""
        stage = self.latest("stage")
        job.check()
        self.on_loop(lambda: self.guarded(action) if self.latest("stage") is stage else None)
