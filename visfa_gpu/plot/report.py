"""A focus's findings as one offline HTML file, which holds summaries only."""

import os
import platform
import re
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
from visfa_gpu.errors import VisfaError, unknown
from visfa_gpu.paths import user_path
from visfa_gpu.plot.export import rendered
from visfa_gpu.plot.inputs import heading
from visfa_gpu.plot.matrix import grid
from visfa_gpu.plot.panel import message
from visfa_gpu.plot.temporal import patterns
from visfa_gpu.plot.weights import WHEN, ranking, time_shares, timing_panel
from visfa_gpu.study import Focus, Run, disclosure, display
from visfa_gpu.study.design import Design
from visfa_gpu.study.disclosure import LEAST
from visfa_gpu.study.proposing import shortest_window
from visfa_gpu.study.settings import literal
from visfa_gpu.study.staging import staged

SIGNATURE = '<meta name="generator" content="visfa-gpu report">'
TOP_FEATURES, GRID_FEATURES, RANKED = 3, 6, 15
HALF_WIDTH = 4.6  # inches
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


def _svg(figure: Any, *size: float) -> str:
    text = rendered(figure, "svg", *size).decode()
    # Every figure numbers its groups from 1, and a page may hold an id only once.
    return re.sub(r'<g id="([^"]*?)(_\d+)?"', r'<g class="\1"', text[text.index("<svg") :])


def _count(count: int) -> str:
    return f"fewer than {LEAST}" if 0 < count < LEAST else f"{count:,}"


def _caption(result: xr.Dataset, noun: str) -> str:
    """Who is in no panel."""
    sentences = []
    for name in result["class"].values:
        of_class = result.sel({"class": name})
        members = result["members"].values[result["label"].values == name]
        absent = {
            "with no value here": int(of_class["selected"] - of_class["with_values"]),
            "set aside as noise": int(of_class["noise"]),
            "in groups too small to show": int(members[members < LEAST].sum()),
        }
        if parts := [f"{_count(count)} {why}" for why, count in absent.items() if count]:
            sentences.append(f"{name}: {', '.join(parts)}.")
    return " ".join([f"{noun.capitalize()} not shown.", *sentences]) if sentences else ""


def _too_thin(result: xr.Dataset) -> str:
    """Why the patterns in focus would say little, if they would."""
    if result.attrs["sparse"]:
        return "Under half of a class has two values in focus"
    counts, label = result["contributing"].values, result["label"].values
    if any(2 * own[own >= LEAST].sum() < own.sum() for own in (counts[label == name] for name in set(label))):
        return "Most of a class's values in focus are at steps with too few to show"
    return ""


def _ranking(shown: Focus) -> tuple[pd.DataFrame, str]:
    """With attribution by event, features rank by how classes differ, which one class cannot say."""
    ranks = shown.rank()
    if ranks.iloc[:, 0].notna().any():
        return ranks, ""
    ranks = disclosure.large_classes(shown.replace(where=None, lasso=None)).rank()
    if ranks.iloc[:, 0].notna().any():
        return ranks, "This focus has one class, so the ranking is that of all classes, without the filters."
    return ranks, "With one class, the features cannot be ranked. They come in the study's own order."


def _view(focus: Focus, feature: str | Sequence[str], options: dict[str, Any]) -> View:
    result, note = focus.patterns(feature, **options), ""
    if not options and (reason := _too_thin(result)):
        result, note = focus.patterns(feature, stage="raw"), f"{reason}, so this shows all measured values. "
    names, safe = result["feature"].values.tolist(), disclosure.patterns(result)
    figure = patterns(safe) if safe.sizes["cluster"] else message("Too few values to show.")
    return View(
        " and ".join(names),
        [disclosure.sentence(focus, name, result.attrs["stage"]) for name in names],
        _svg(figure),
        note + _caption(result, display.noun(focus.run.study)),
    )


def _settings(run: Run) -> dict[str, str]:
    record, cohort = run.group.record, run.study.cohort
    settings = {"Model": display.model_name(run)}
    if run.model:
        inputs = record["inputs"]
        settings |= {
            "Seed": str(record["seed"]),
            "Folds": str(record.get("folds") or ""),
            "Split": "Each group is kept together" * ("group" in record["design"]),
            "Epochs trained": display.epochs(run),
            "Epoch kept": display.names(run.history.attrs["kept"]),
            "Hidden size": str(record.get("architecture", {}).get("hidden", "")),
            "Time taken in": display.time_span(run.study, range(inputs["start"], inputs["stop"])),
            "Features taken in": "All"
            if len(inputs["features"]) == cohort.shape[2]
            else display.names(inputs["features"], 50),
            "Attributes taken in": display.names(inputs["static"], 50) or "None",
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
    named = "".join(f", {key}={literal(value)}" for key, value in arguments.items())
    return "\n".join(
        [
            *["import pandas as pd"] * ("pd." in expression),
            "import visfa_gpu as vf",
            "",
            f"run = vf.Study.open({Path(folder).name!r}).{run}",
            f"focus = {expression}",
            f"focus.report('report.html'{named})",
        ]
    )


def _is_scored(run: Run) -> bool:
    return bool(run.model and np.count_nonzero(Design.read(run.group).scored) >= LEAST)


def _trust(focus: Focus) -> list[str]:
    """How far the model, and then its attribution, can be believed."""
    run, method = focus.run, focus.method.replace("_", " ")
    if not _is_scored(run):
        return ["The model is not scored here, so nothing in this report vouches for the attribution."]
    auroc, effects = run.quality().loc["auroc"], run.faithfulness()
    own, random = effects.loc[focus.method], effects.loc["random", "effect"]
    faithful = (
        f"Replacing the top events by {method} moves the model {own['effect'] / random:.1f} times as far "
        "as replacing random ones."
        if own["low"] > random > 0
        else f"Replacing the top events by {method} does not clearly move the model more than replacing "
        "random ones, so what follows may not be what it uses."
    )
    return [
        f"The model has an AUROC of {auroc['value']:.2f} ({auroc['low']:.2f} to {auroc['high']:.2f}) on "
        f"{run.metrics.covers}, where guessing scores 0.5.",
        faithful,
    ]


def _findings(focus: Focus, ranks: pd.DataFrame, shares: xr.DataArray) -> list[str]:
    """Where the attribution lies, by feature and in time."""
    found, top = [], ranks.head(TOP_FEATURES)
    if "contribution" in ranks and (total := ranks["contribution"].sum()) > 0:
        leaders = [f"{name} ({size / total:.0%})" for name, size in top["contribution"].items() if size]
        found.append(f"The attribution lies most on {display.names(leaders)}.")
    elif "contribution" not in ranks and top["score"].notna().any():
        found.append(f"Among the events in focus, the classes differ most in {display.names(top.index)}.")
    first, last = shortest_window(shares.mean("class").values, 0.5)
    steps, half = focus._steps[first : last + 1], len(focus._steps) / 2
    several = np.count_nonzero(shares.notnull().any("time")) > 1
    found.append(
        f"{'With the classes counted alike, half' if several else 'Half'} of the events in focus fall in "
        f"{display.time_span(focus.run.study, steps)}."
        if len(steps) <= 0.8 * half
        else "The events in focus do not gather in one short stretch of time."
    )
    return found


def _about(focus: Focus, shown: Focus) -> dict[str, Any]:
    """The template's fields on the data and the model."""
    run, study = focus.run, focus.run.study
    attrs, noun = study.cohort.data.attrs, display.noun(study)
    selected = display.class_sizes(study, shown.selected)
    sizes = {noun.capitalize(): display.class_sizes(study)}
    classes = pd.DataFrame(sizes if focus.selected.all() else sizes | {"Selected": selected})[selected > 0]
    scored = _is_scored(run)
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


def report_html(focus: Focus, features: Any = None, **options: Any) -> str:
    """The text of the report. The arguments are those of `Focus.report`."""
    if features is not None:
        features = [*features] if pd.api.types.is_list_like(features) else [features]
        if not all(isinstance(name, str | list | tuple) for name in features):
            raise VisfaError(f"features must be names, or pairs of names; got {features!r}.")
        if not 1 <= len(features) <= MOST_VIEWS:
            raise VisfaError(
                f"A report shows the patterns of 1 to {MOST_VIEWS} features, not {len(features)}."
            )
    for name in options.keys() - (known := Focus.patterns.__kwdefaults__ or {}).keys():
        raise unknown("option", name, known)
    if not options.pop("exact", True):
        raise VisfaError("A report is always exact. Leave out exact=False.")
    shown = disclosure.large_classes(focus)
    ranks, remark = _ranking(shown)
    views = [_view(shown, feature, options) for feature in features or ranks.index[:TOP_FEATURES]]
    worded, withheld = disclosure.settings(focus)
    histogram = shown.histogram()
    shares = time_shares(histogram)
    when = timing_panel(
        shares.where(histogram["in_focus"] >= LEAST), (480, 200), heading(WHEN, histogram.attrs)
    ).figure()
    # Side by side, at one height.
    size = (HALF_WIDTH, max(3.1, 1.2 + 0.16 * min(len(ranks), RANKED)))
    page = display.templates().get_template("report.html")
    return page.render(
        signature=SIGNATURE,
        run=focus.run,
        least=LEAST,
        today=date.today().isoformat(),
        events=display.events_in_focus(focus),
        filters=display.filters(worded),
        findings=[*filter(None, [remark]), *_findings(shown, ranks, shares), *_trust(focus)],
        ranking=_svg(ranking(ranks, RANKED), *size),
        timing=_svg(when, *size),
        grid=_svg(grid(disclosure.grid(shown, features=list(ranks.index[:GRID_FEATURES])))),
        views=views,
        code=_script(focus, worded.code(), ({"features": features} if features else {}) | options),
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
    target = user_path(path).resolve()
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
