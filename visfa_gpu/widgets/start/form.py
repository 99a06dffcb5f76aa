"""From a file and the user's choices so far to the form, the preview and the reader's arguments."""

import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr

from visfa_gpu.data import class_codes, read_events, read_table
from visfa_gpu.data.cells import fold
from visfa_gpu.data.dates import LOOKS_LIKE_DATE
from visfa_gpu.data.log import UNNAMED
from visfa_gpu.data.options import TableOptions
from visfa_gpu.data.sources import WORKBOOKS, open_table
from visfa_gpu.errors import VisfaError
from visfa_gpu.widgets.start.fields import (
    CHOOSE,
    FILE_FIELDS,
    TEXT_FIELD,
    Field,
    Value,
    arguments,
    items,
    named,
    pairs,
    span,
)

PREVIEW_ROWS, PREVIEW_COLUMNS, CELL_CHARACTERS = 6, 60, 80
MOST_LABELS = 20

# Words in a column's name that suggest its part, the surest first. The user confirms them.
_WORDS = {
    "label": ["label outcome result class target", "died death mortality churn churned status y"],
    "time": ["time date timestamp datetime charttime", "day hour week month step t"],
    "feature": ["feature variable parameter action activity", "event measure item type"],
    "value": ["value valuenum", "clicks click count amount reading quantity"],
    "instance": ["instance student patient user subject customer stay", "id"],
}
_ROLES = {
    "instance": "who",
    "also": "who",
    "labels_instance": "who",
    "time": "when",
    "clock": "when",
    "feature": "what",
    "value": "how much",
    "features": "feature",
    "label": "outcome",
    "outcome_time": "outcome's time",
    "attributes": "attribute",
}
_KINDS = [
    CHOOSE,
    ("counts", "Counts: add up; no row means 0"),
    ("readings", "Readings: average; no row means unknown"),
    ("totals", "Totals: add up; no row means unknown"),
]
# The reader's advice, where the form has another way to follow it.
_ON_THE_FORM = {
    "list the features in value=": "untick it in features=",
    "window=(start, stop)": "window= as start..stop",
}
_MODELS = [("", "BiLSTM with attention"), ("lstm", "LSTM with attention"), ("retain", "RETAIN")]


@dataclass(frozen=True)
class Preview:
    title: str
    columns: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, path: Path, options: Mapping[str, Any]) -> "Preview":
        table = open_table(path, TableOptions.of(options))
        batches: Any = table.batches(table.columns[:PREVIEW_COLUMNS])
        with closing(batches):
            first = next(batches, None)
        top = [] if first is None else first.slice(0, PREVIEW_ROWS).to_pylist()
        rows = [["" if c is None else str(c)[:CELL_CHARACTERS] for c in row.values()] for row in top]
        return cls(path.name, table.columns, rows)

    def holds(self, name: str, pattern: str) -> bool:
        """Whether the column's first cells all have this shape."""
        cells = [
            cell.strip()
            for row in self.rows
            for own, cell in zip(self.columns, row, strict=False)
            if own == name
        ]
        return any(cells) and all(re.fullmatch(pattern, cell) for cell in cells if cell)

    def time_of_day(self) -> str:
        """A column of times of day, if the table also has dates for them to go with."""
        if any(self.holds(name, LOOKS_LIKE_DATE) for name in self.columns[:PREVIEW_COLUMNS]):
            for name in self.columns:
                if re.fullmatch(r"time(.?of.?day)?|clock", fold(name)) and self.holds(name, r"\d\d?:\d\d.*"):
                    return name
        return ""


def guess(columns: list[str], parts: list[str]) -> dict[str, str]:
    """A column for each of those parts that some column's name suggests."""
    words = {name: set(map(str.lower, re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))) for name in columns}
    found = {}
    for tier in range(2):
        for part in (part for part in _WORDS if part in parts and part not in found):
            wanted = set(_WORDS[part][tier].split())
            # The shortest name first, so that "time" beats "time of discharge".
            if fitting := [name for name in words if words[name] & wanted]:
                found[part] = min(fitting, key=lambda name: len(words[name]))
                del words[found[part]]
    return found


@dataclass
class Form:
    """Filled in as far as the file allows, so that what it has can be shown beside the reader's refusal."""

    path: Path
    outcomes: Path | None
    chosen: Mapping[str, Value]
    # Those of the last reading, the commonest first.
    classes: list[str] = field(default_factory=list)
    fields: list[Field] = field(default_factory=list)
    previews: list[Preview] = field(default_factory=list)

    def _add(self, *arguments: Any, **more: Any) -> Any:
        self.fields.append(Field(*arguments, **more).holding(self.chosen))
        return self.fields[-1].value

    def _open(self) -> dict[str, Any]:
        self.fields += [each.holding(self.chosen) for each in (*FILE_FIELDS, TEXT_FIELD)]
        options = arguments(self.fields[:-1])
        self.previews.append(Preview.of(self.path, options))
        return options

    def read_table(self) -> pd.DataFrame:
        self._open()
        from visfa_gpu.widgets.gng.given import as_categories  # Slow to import, and a log does not need it.

        given = arguments(self.fields)
        table = as_categories(read_table(self.path, **given), given.get("text", ()))
        table.attrs["title"] = self.path.name
        return table

    def _open_outcomes(self, path: Path, encoding: str | None) -> None:
        """As in read_events, the layout that the user gave is the log's own."""
        sheet = None
        if path.suffix.lower() in WORKBOOKS:
            sheet = self._add("labels_sheet", "Sheet of the outcomes", group="file") or None
        try:
            self.previews.append(Preview.of(path, {"encoding": encoding, "sheet": sheet}))
        except VisfaError as error:
            raise VisfaError(str(error).replace("Pass sheet=", "Pass labels_sheet=")) from error

    def ask_about_events(self) -> None:
        self.fields, self.previews = [], []
        options = self._open()
        if self.outcomes:
            self._open_outcomes(self.outcomes, options.get("encoding"))
        own, labelled = self.previews[0].columns, self.previews[-1].columns
        clock = self.previews[0].time_of_day()
        parts = [part for part in _WORDS if part != "label" or not self.outcomes]
        likely = guess([name for name in own if name != clock], parts)
        likely_labelled = guess(labelled, ["label", "instance"]) if self.outcomes else likely

        def column(name: str, label: str, hint: str, empty: tuple[str, str] = CHOOSE) -> Any:
            return self._add(name, label, hint, options=[empty, *named(own)], value=likely.get(name, ""))

        instance = column("instance", "Who", "The id of each student, patient or other instance.")
        time = column("time", "When", "Dates, times or numbers.")
        clock = self._add(
            "clock",
            "Time of day",
            "If it has a column of its own, beside the date.",
            "columns" if clock else "more",
            options=[("", "None"), *named(name for name in own if name != time)],
            value=clock if self.previews[0].holds(time, LOOKS_LIKE_DATE) else "",
        )
        feature = column("feature", "What", "", ("", "None: each feature has its own column"))
        label = Field(
            "label",
            "Outcome",
            "What the model learns to tell apart.",
            options=[CHOOSE, *named(labelled)],
            value=likely_labelled.get("label", ""),
        ).holding(self.chosen)
        taken = {instance, time, clock, feature, label.value}
        if feature:
            values = column("value", "How much", "", ("", "None: count the rows"))
            taken.add(values)
        else:
            used = {*taken, *self.chosen.get("attributes", ()), *self.chosen.get("also", ())}
            used |= {self.chosen.get("outcome_time"), self.chosen.get("align")} - {"first"}
            # The reader finds the outcomes' columns in the log in any letter case.
            elsewhere = {fold(name) for name in used.difference(own) if name}
            spare = [name for name in own if name not in used and fold(name) not in elsewhere]
            # A first column without a name holds row numbers, which give away a sorted outcome.
            ticked = [name for name in spare if name != own[0] or fold(name) not in UNNAMED]
            hint = "Untick any that gives the outcome away."
            values = ticked and self._add("features", "Features", hint, options=named(spare), value=ticked)
        if values:
            self._add("kind", "The values are", options=_KINDS)
        self._add("step", "One time step", "Such as 6h, 7D or 10. Empty means a day, or 1.")
        self.fields.append(label)
        if len(self.classes) == 2:
            hint = "Attributions count towards this class."
            self._add("explain", "Class to explain", hint, options=named(self.classes), value=self.classes[1])
        if self.outcomes:
            same = instance if instance in labelled else likely_labelled.get("instance", "")
            self._add(
                "labels_instance", "Who, in the outcomes", options=[CHOOSE, *named(labelled)], value=same
            )
        self._ask_for_more([name for name in dict.fromkeys([*own, *labelled]) if name not in taken], own)

    def _ask_for_more(self, spare: list[str], own: list[str]) -> None:
        def add(name: str, label: str, hint: str = "", **more: Any) -> None:
            self._add(name, label, hint, "more", **more)

        starts = [("", "On one calendar"), ("first", "From each instance's first event")]
        starts += [
            (name, f"From the time in “{name}”") for name in spare if name not in ("calendar", "first")
        ]
        add("align", "Count time", options=starts)
        hint = "Such as 48h, 30 or 2024-01-01..2024-04-01. Empty means the whole log."
        add("window", "Time observed", hint, parse=span)
        hint = "Instances whose outcome comes within the time observed are left out."
        add("outcome_time", "Time of the outcome", hint, options=[("", "None"), *named(spare)])
        if spare:
            add("attributes", "Attributes", "Kept for filtering.", options=named(spare), value=[])
        if others := [name for name in spare if name in own]:
            add("also", "More columns of the id", options=named(others), value=[])
        add(
            "classes",
            "Merge or leave out classes",
            "Such as Distinction = Pass; Withdrawn =",
            parse=lambda text: {old: new or None for old, new in pairs(text).items()},
        )
        if not any(each.name == "features" for each in self.fields):
            add("only", "Only these features", "Such as quiz; forum", parse=items)
        conflicts = [("", "Stop and say so"), ("first", "Take the first"), ("last", "Take the last")]
        add("conflict", "If an instance has several outcomes", options=conflicts)
        add("model", "Model", options=_MODELS)

    @property
    def questions(self) -> list[str]:
        """The labels of the controls that need an answer before the log can be read."""
        return [f.label for f in self.fields if f.is_open or (f.name == "features" and not f.value)]

    @property
    def model(self) -> str:
        return arguments(self.fields).get("model", "bilstm")

    def _features(self, ticked: list[str] | None, only: list[str] | None) -> dict[str, Any]:
        """Name the columns to leave out, since the reader checks no listed one for copies of the label."""
        if ticked is None:
            return {"features": only}
        own = self.previews[0].columns
        if len(set(map(fold, own))) < len(own):  # Only value= tells "T" from "t".
            return {"value": ticked}
        offered = next(each.options for each in self.fields if each.name == "features")
        return {"features": dict.fromkeys({name for name, _ in offered or ()}.difference(ticked))}

    def _labels(self, sheet: str | None) -> Path | pa.Table | None:
        if sheet is None:
            return self.outcomes
        table = open_table(self.outcomes, TableOptions(sheet=sheet))
        if not (batches := list(table.batches(table.columns))):
            raise VisfaError(f"The sheet {sheet!r} has no rows of data.")
        return pa.concat_tables(batches)

    def read_events(self) -> xr.Dataset:
        given = arguments(each for each in self.fields if each.name not in ("model", "explain"))
        also = given.pop("also", [])
        for name in given.keys() & {"instance", "labels_instance"}:
            given[name] = [given[name], *also]
        if "clock" in given:
            given["time"] = [given["time"], given.pop("clock")]
        given |= self._features(given.pop("features", None), given.pop("only", None))
        labels = self._labels(given.pop("labels_sheet", None))
        try:
            data = read_events(self.path, labels=labels, quiet=True, **given)
        except VisfaError as error:
            message = str(error).replace("The DataFrame", self.previews[-1].title)
            for old, new in _ON_THE_FORM.items():
                message = message.replace(old, new)
            raise VisfaError(message) from error
        by_size = np.argsort(-np.bincount(class_codes(data)), kind="stable")
        self.classes = [str(name) for name in data["class"].values[by_size]]
        if len(by_size) == 2:  # The second class is the one explained: the rarer, unless the user says.
            data = data.isel(
                {"class": by_size[:: -1 if self.chosen.get("explain") == self.classes[0] else 1]}
            )
        return data.assign_attrs(title=self.path.name)

    def shown(self) -> dict[str, Any]:
        roles = {
            column: _ROLES[each.name]
            for each in self.fields
            if each.name in _ROLES
            for column in (each.value if isinstance(each.value, list) else [each.value])
        }
        previews = [
            {**vars(preview), "columns": preview.columns[:PREVIEW_COLUMNS], "roles": list(roles.items())}
            for preview in self.previews
        ]
        return {"fields": [each.shown() for each in self.fields], "previews": previews}


def likely_label(table: pd.DataFrame) -> str | None:
    """A table's only column of a few repeated words, if it has one."""
    words = table.select_dtypes(["str", "bool", "category"]).nunique()
    fitting = words[(words > 1) & (words <= min(MOST_LABELS, len(table) // 2))]
    return str(fitting.index[0]) if len(fitting) == 1 else None
