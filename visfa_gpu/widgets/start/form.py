"""From a file and the user's choices so far to the form, the preview and the reader's arguments."""

import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.data import class_codes, read_events, read_table
from visfa_gpu.data.options import TableOptions
from visfa_gpu.data.sources import open_table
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
        table = read_table(self.path, **arguments(self.fields))
        table.attrs["title"] = self.path.name
        return table

    def ask_about_events(self) -> None:
        self.fields, self.previews = [], []
        options = self._open()
        if self.outcomes:
            # As in read_events, the layout that the user gave is the log's own.
            self.previews.append(Preview.of(self.outcomes, {"encoding": options.get("encoding")}))
        own, labelled = self.previews[0].columns, self.previews[-1].columns
        likely = guess(own, [part for part in _WORDS if part != "label" or not self.outcomes])
        likely_labelled = guess(labelled, ["label", "instance"]) if self.outcomes else likely

        def column(name: str, label: str, hint: str, empty: tuple[str, str] = CHOOSE) -> Any:
            return self._add(name, label, hint, options=[empty, *named(own)], value=likely.get(name, ""))

        instance = column("instance", "Who", "The id of each student, patient or other instance.")
        time = column("time", "When", "Dates, times or numbers.")
        feature = column("feature", "What", "", ("", "None: each feature has its own column"))
        label = Field(
            "label",
            "Outcome",
            "What the model learns to tell apart.",
            options=[CHOOSE, *named(labelled)],
            value=likely_labelled.get("label", ""),
        ).holding(self.chosen)
        taken = {instance, time, feature, label.value}
        if feature:
            values = column("value", "How much", "", ("", "None: count the rows"))
            taken.add(values)
        else:
            facts = [self.chosen.get("outcome_time"), *self.chosen.get("attributes", ())]
            spare = [name for name in own if name not in {*taken, *facts, *self.chosen.get("also", ())}]
            hint = "Untick any that gives the outcome away."
            values = spare and self._add("features", "Features", hint, options=named(spare), value=spare)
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
        add("align", "Count time", options=starts)
        add("window", "Time observed", "Such as 48h, 90D or 30. Empty means the whole log.")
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

    def read_events(self) -> xr.Dataset:
        given = arguments(each for each in self.fields if each.name not in ("model", "explain"))
        also = given.pop("also", [])
        for name in given.keys() & {"instance", "labels_instance"}:
            given[name] = [given[name], *also]
        if "features" in given:
            given["value"] = given.pop("features")
        given["features"] = given.pop("only", None)
        data = read_events(self.path, labels=self.outcomes, quiet=True, **given)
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
    words = table.select_dtypes(["str", "bool"]).nunique()
    fitting = words[(words > 1) & (words <= min(MOST_LABELS, len(table) // 2))]
    return str(fitting.index[0]) if len(fitting) == 1 else None
