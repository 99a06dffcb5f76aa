"""A focus's findings as one offline HTML file, which holds summaries only."""

import os
import platform
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu import __version__
from visfa_gpu.errors import VisfaError, listing
from visfa_gpu.plot.export import rendered
from visfa_gpu.plot.matrix import grid
from visfa_gpu.plot.panel import message
from visfa_gpu.plot.temporal import patterns
from visfa_gpu.plot.weights import ranking
from visfa_gpu.study import Focus, Run, disclosure, display
from visfa_gpu.study.design import Design
from visfa_gpu.study.disclosure import LEAST
from visfa_gpu.study.settings import literal
from visfa_gpu.study.staging import staged

SIGNATURE = '<meta name="generator" content="visfa-gpu report">'
TOP_FEATURES = 3
MOST_VIEWS = 32
LIBRARIES = ("torch", "numpy", "scipy", "scikit-learn", "numba", "xarray", "zarr", "holoviews", "matplotlib")

Features = Sequence[str | Sequence[str]]


@dataclass(frozen=True)
class View:
    """The patterns of one feature, or of a pair."""

    title: str
    sentences: list[str]
    figure: str
    caption: str


def _svg(figure: Any) -> str:
    with warnings.catch_warnings():
        # The reader's browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        text = rendered(figure, "svg").decode()
    # Every figure numbers its groups from 1, and a page may hold an id only once.
    return re.sub(r'<g id="[^"]*"', "<g", text[text.index("<svg") :])


def _count(count: int) -> str:
    return f"fewer than {LEAST}" if 0 < count < LEAST else f"{count:,}"


def _caption(result: xr.Dataset, names: Sequence[Any], noun: str) -> str:
    sentences = []
    for name in names:
        of_class = result.sel({"class": name})
        members = result["members"].values[result["label"].values == name]
        parts = [
            f"{_count(int(of_class['with_values']))} of {int(of_class['selected']):,} {noun} have values here"
        ]
        if noise := int(of_class["noise"]):
            parts.append(f"{_count(noise)} are set aside as noise")
        if small := int(members[members < LEAST].sum()):
            parts.append(f"{_count(small)} are in groups too small to show")
        sentences.append(f"{name}: {'; '.join(parts)}.")
    return " ".join(sentences)


def _view(focus: Focus, feature: str | Sequence[str], options: dict[str, Any]) -> View:
    result, note = focus.patterns(feature, **options), ""
    if result.attrs["sparse"] and "stage" not in options:
        result = focus.patterns(feature, stage="raw")
        note = "Under half of a class has two values in focus, so this shows all measured values. "
    names, safe = result["feature"].values.tolist(), disclosure.patterns(result)
    figure = patterns(safe) if safe.sizes["cluster"] else message("Too few values to show.")
    classes = result["class"].values[result["selected"].values > 0]
    return View(
        " and ".join(names),
        [disclosure.sentence(focus, name, result.attrs["stage"]) for name in names],
        _svg(figure),
        note + _caption(result, classes, display.noun(focus.run.study)),
    )


def _settings(run: Run) -> dict[str, str]:
    record, cohort = run.group.record, run.study.cohort
    settings = {"Model": display.model_name(run)}
    if run.model:
        inputs = record["inputs"]
        settings |= {
            "Seed": str(record["seed"]),
            "Folds": str(record.get("folds") or ""),
            "Epochs trained": str(len(run.history) or ""),
            "Hidden size": str(record.get("architecture", {}).get("hidden", "")),
            "Time taken in": display.time_span(run.study, range(inputs["start"], inputs["stop"])),
            "Features taken in": "All"
            if len(inputs["features"]) == cohort.shape[2]
            else listing(inputs["features"], 50),
            "Attributes taken in": listing(inputs["static"], 50) or "None",
        }
    versions = {"visfa-gpu": __version__, "Python": platform.python_version()}
    versions |= {name: version(name) for name in LIBRARIES}
    settings["Devices"] = ", ".join(f"{stage} on {device}" for stage, device in run.devices.items())
    settings["Versions"] = ", ".join(f"{name} {number}" for name, number in versions.items())
    return {name: text for name, text in settings.items() if text}


def _script(focus: Focus, expression: str, arguments: dict[str, Any]) -> str:
    # The folder's name alone: its path says who made the report, and where.
    folder = str(focus.run.study.path).partition("?")[0].rstrip("/\\")
    name, _, epoch = (
        focus.run.name.rpartition(", epoch ") if hasattr(focus.run, "epoch") else (focus.run.name, "", "")
    )
    run = f"runs[{name!r}]" + (f".snapshots[{int(epoch) - 1}]" if epoch else "")
    return "\n".join(
        [
            *["import pandas as pd"] * ("pd." in expression),
            "import visfa_gpu as vf",
            "",
            f"run = vf.Study.open({Path(folder).name!r}).{run}",
            f"focus = {expression}",
            f"focus.report('report.html'{''.join(f', {key}={literal(value)}' for key, value in arguments.items())})",
        ]
    )


def _about(focus: Focus, shown: Focus) -> dict[str, Any]:
    """The template's fields on the data and the model."""
    run, study = focus.run, focus.run.study
    attrs, noun = study.cohort.data.attrs, display.noun(study)
    selected = display.class_sizes(study, shown.selected)
    classes = pd.DataFrame({noun.capitalize(): display.class_sizes(study), "Selected": selected})[
        selected > 0
    ]
    scored = bool(run.model) and np.count_nonzero(Design.read(run.group).scored) >= LEAST
    return {
        "title": attrs.get("title") or "ViSFA report",
        "description": attrs.get("description", ""),
        "noun": noun,
        "warnings": [display.CHANCE] * run.no_better_than_chance,
        "classes": classes.map(_count).rename_axis("Class"),
        "left_out": np.count_nonzero(display.class_sizes(study, focus.selected)) - len(classes),
        "data": {
            **({"Source": "Simulated"} if attrs.get("simulated") else {}),
            "Features": f"{study.cohort.shape[2]:,}",
            "Time": display.time_span(study, range(study.cohort.shape[1])),
            **({} if focus.time is None else {"Time in focus": display.time_span(study, focus._steps)}),
        },
        "quality": display.quality_table(run) if scored else None,
        "faithfulness": display.faithfulness_table(run) if scored else None,
        "settings": _settings(run),
    }


def report_html(focus: Focus, features: Features | str | None = None, **options: Any) -> str:
    """The text of the report. The arguments are those of `Focus.report`."""
    features = [features] if isinstance(features, str) else None if features is None else list(features)
    if features is not None and not 1 <= len(features) <= MOST_VIEWS:
        raise VisfaError(f"A report shows the patterns of 1 to {MOST_VIEWS} features, not {len(features)}.")
    if not options.pop("exact", True):
        raise VisfaError("A report is always exact. Leave out exact=False.")
    shown = disclosure.large_classes(focus)
    ranks = shown.rank()
    views = [_view(shown, feature, options) for feature in features or ranks.index[:TOP_FEATURES]]
    expression, withheld = disclosure.code(focus)
    leaders = ", ".join(ranks.index[:TOP_FEATURES])
    basis = "The attribution lies most on" if "contribution" in ranks else "The classes differ most in"
    findings = [f"{basis}: {leaders}."] * bool(ranks.iloc[:, 0].notna().any())
    page = display.templates().get_template("report.html")
    return page.render(
        signature=SIGNATURE,
        run=focus.run,
        least=LEAST,
        today=date.today().isoformat(),
        events=display.events_in_focus(focus),
        findings=[*findings, *dict.fromkeys(sentence for view in views for sentence in view.sentences)],
        ranking=_svg(ranking(ranks)),
        grid=_svg(grid(disclosure.grid(shown))),
        views=views,
        code=_script(focus, expression, ({"features": features} if features else {}) | options),
        withheld=withheld,
        **_about(focus, shown),
    )


def _check_replaceable(target: Path) -> None:
    if not target.exists():
        return
    if target.is_file():
        with target.open("rb") as file:
            start = file.read(512)
        if not start or SIGNATURE.encode() in start:
            return
    raise VisfaError(f"{target} exists and is not a report, so it was left as it is. Choose another name.")


def write_report(
    focus: Focus, path: str | os.PathLike[str], features: Features | None, **options: Any
) -> Path:
    """The file appears whole or not at all, and replaces nothing but an earlier report."""
    target = Path(path).expanduser().resolve()
    try:
        _check_replaceable(target)
        with staged(target) as staging:
            draft = staging.new / "report.html"
            draft.write_text(report_html(focus, features, **options), encoding="utf-8")
            staging.flush()
            _check_replaceable(target)
            draft.replace(target)
    except OSError as error:
        raise VisfaError(f"Could not write {target}: {error.strerror}. Nothing was changed.") from error
    return target
