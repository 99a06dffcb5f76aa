"""Studies, runs and focuses in words and tables, for notebooks and the report."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from visfa_gpu.data import attribute_names
from visfa_gpu.study.settings import literal

if TYPE_CHECKING:
    from jinja2 import Environment

    from visfa_gpu.study import Focus, Run, Study

CHANCE = "This model is no better than chance, so its attributions explain nothing."
METRICS = {"auroc": "AUROC", "balanced_accuracy": "Balanced accuracy", "accuracy": "Accuracy"}
MODELS = {"lstm": "LSTM", "bilstm": "BiLSTM", "retain": "RETAIN", "module": "The user's own module"}
MOST_LISTED = 12


@cache
def templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    return Environment(
        loader=PackageLoader("visfa_gpu"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def noun(study: "Study") -> str:
    return str(study.cohort.data.attrs.get("instance_noun", "instances"))


def model_name(run: "Run") -> str:
    return MODELS.get(run.model, run.model) if run.model else "None: the attributions were imported"


def epochs(run: "Run") -> str:
    """For each fold."""
    history = run.history
    by_fold = history.groupby("fold").size() if "fold" in history.index.names else [len(history)]
    return names(filter(None, by_fold))


def time_span(study: "Study", steps: range) -> str:
    time = study.cohort.data["time"]
    first, last = time.to_index().astype(str)[[steps[0], steps[-1]]]
    span = f"{len(steps):,} steps, {first} to {last}" if len(steps) > 1 else f"1 step, at {first}"
    units = time.attrs.get("units", "")
    return span if units in ("", "steps") else f"{span} {units}"


def events_in_focus(focus: "Focus") -> str:
    method = focus.method.replace("_", " ")
    if focus.by == "percentile" and len(focus.ranges) == 1 and focus.ranges[0][1] == 1:
        return f"The top {100 * (1 - focus.ranges[0][0]):.6g}% of events by {method}"
    scale = 100 if focus.by == "percentile" else 1
    spans = " and ".join(f"{scale * low:.6g} to {scale * high:.6g}" for low, high in focus.ranges)
    return f"Events with {method} {focus.by}s {spans}" if spans else "No event"


def class_sizes(study: "Study", selected: np.ndarray | None = None) -> pd.Series:
    cohort = study.cohort
    label = cohort.label if selected is None else cohort.label[selected]
    return pd.Series(np.bincount(label, minlength=len(cohort.classes)), cohort.classes)


def _with_interval(table: pd.DataFrame, column: str, name: str) -> dict[str, list[str]]:
    return {
        name: [f"{value:.3f}" for value in table[column]],
        "95% interval": [
            f"{low:.3f} to {high:.3f}" for low, high in zip(table["low"], table["high"], strict=True)
        ],
    }


def quality_table(run: "Run") -> pd.DataFrame:
    table = run.quality().rename(index=METRICS)
    columns = _with_interval(table, "value", "Value") | {"Guessing": [f"{v:.3f}" for v in table["baseline"]]}
    return pd.DataFrame(columns, table.index.rename("Metric"))


def faithfulness_table(run: "Run") -> pd.DataFrame:
    table = run.faithfulness().rename(index=lambda method: method.replace("_", " ").capitalize())
    return pd.DataFrame(_with_interval(table, "effect", "Effect"), table.index.rename("Events chosen by"))


def names(items: Iterable[Any], most: int = MOST_LISTED) -> str:
    texts = list(map(str, items))
    return ", ".join(texts[:most]) + f" and {len(texts) - most:,} more" * (len(texts) > most)


def _classes(sizes: pd.Series) -> str:
    return names(f"{name}: {size:,}" for name, size in sizes.items())


def _card(kind: str, title: str, facts: Mapping[str, str], hint: str, **more: Any) -> str:
    fields = {"tables": {}, "warning": "", "code": "", **more}
    facts = {name: text for name, text in facts.items() if text}
    return (
        templates().get_template("card.html").render(kind=kind, title=title, facts=facts, hint=hint, **fields)
    )


def study_html(study: "Study") -> str:
    cohort, runs = study.cohort, study.runs
    attrs, (instances, steps, features) = cohort.data.attrs, cohort.shape
    facts = {
        "About": attrs.get("description", ""),
        "Path": str(study.path),
        noun(study).capitalize(): f"{instances:,} ({_classes(class_sizes(study))})",
        "Time": time_span(study, range(steps)),
        "Features": f"{features:,}: {names(cohort.features)}",
        "Attributes": names(attribute_names(cohort.data)),
    }
    rows = [
        (
            run.model or "imported",
            run.default_method,
            f"{run.metrics['auroc']:.3f}{' (no better than chance)' * run.no_better_than_chance}"
            if run.model
            else "",
        )
        for run in runs.values()
    ]
    table = pd.DataFrame(rows, pd.Index(list(runs), name="Run"), ["Model", "Attribution", "AUROC"])
    hint = (
        "vf.explore(study) opens the dashboard." if runs else "There is no run yet: study.train() makes one."
    )
    return _card("Study", attrs.get("title", ""), facts, hint, tables={"": table})


def run_html(run: "Run") -> str:
    methods = [f"{method} (default)" if method == run.default_method else method for method in run.methods]
    facts = {
        "Model": model_name(run),
        "Attribution": ", ".join(methods),
        "Epochs": epochs(run),
        "Devices": ", ".join(f"{stage} on {device}" for stage, device in run.devices.items()),
    }
    tables = {f"Quality on {run.metrics.covers}": quality_table(run), "Faithfulness": faithfulness_table(run)}
    hint = "run.focus(top=0.1) chooses the events to summarise."
    return _card("Run", run.name, facts, hint, tables=tables, warning=CHANCE * run.no_better_than_chance)


def filters(focus: "Focus") -> str:
    where = focus.where if isinstance(focus.where, Mapping | None) else {"instance": focus.where}
    parts = [
        "a chosen set" if name == "instance" else f"{name} = {literal(value)}"
        for name, value in (where or {}).items()
    ]
    return "; ".join(parts + ["a lasso"] * bool(focus.lasso))


def focus_html(focus: "Focus") -> str:
    run, selected = focus.run, focus.selected
    facts = {
        "Events": events_in_focus(focus),
        "Time": time_span(run.study, focus._steps),
        noun(run.study).capitalize(): f"{selected.sum():,} of {len(selected):,} "
        f"({_classes(class_sizes(run.study, selected))})",
        "Filters": filters(focus),
    }
    # With a chosen set, the code would list every id.
    code = "" if "instance" in focus._filters else focus.code()
    hint = "Summarise it with rank(), grid(), patterns(feature) or report(path)."
    return _card(
        "Focus", f"on {run.name}", facts, hint, code=code, warning=CHANCE * run.no_better_than_chance
    )
