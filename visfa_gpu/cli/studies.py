"""Commands that work on a study: train, rank and info."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from visfa_gpu.cli.options import AsJson, DeviceName, RunName, Scheduler, StudyPath
from visfa_gpu.cli.tables import print_table
from visfa_gpu.errors import VisfaError

if TYPE_CHECKING:
    from visfa_gpu.study import Run, Study

CHANCE = "This model is no better than chance on held-out instances, so its attributions mean little."


def open_run(study: str, name: str | None, device: str = "auto") -> "Run":
    from visfa_gpu.study import Study

    runs = Study.open(study, device).runs
    if name is None and not runs:
        raise VisfaError(f"{study} has no run yet. Make one with `visfa train`.")
    return runs[list(runs)[-1] if name is None else name]


def _times(words: tuple[str, str], study: "Study") -> tuple[Any, ...]:
    """Dates stay text, which the time coordinate reads for itself; so does whatever it will refuse."""
    if study.data["time"].dtype.kind in "iuf":
        with suppress(ValueError):
            return tuple(map(float, words))
    return words


def train(
    study: StudyPath,
    model: Annotated[str, typer.Option(help="lstm, bilstm or retain.")] = "bilstm",
    name: Annotated[str | None, typer.Option(help="The new run's name.", show_default="the model's")] = None,
    seed: Annotated[int, typer.Option(help="Fixes the split and the starting weights.")] = 0,
    folds: Annotated[int | None, typer.Option(help="Cross-validate over this many folds.")] = None,
    group: Annotated[str | None, typer.Option(help="An attribute whose instances stay in one split.")] = None,
    snapshots: Annotated[bool, typer.Option(help="Keep each epoch, to step through later.")] = False,
    time: Annotated[
        tuple[str, str] | None, typer.Option(metavar="FIRST LAST", help="Train on these times only.")
    ] = None,
    feature: Annotated[
        list[str] | None, typer.Option(help="Train on this one only; repeat for more.")
    ] = None,
    static: Annotated[
        list[str] | None, typer.Option(help="An attribute to take as input; repeat for more.")
    ] = None,
    integrated_gradients: Annotated[
        bool, typer.Option("--integrated-gradients", help="Add that slower attribution.")
    ] = False,
    epochs: Annotated[int | None, typer.Option(help="The most to train for.")] = None,
    device: DeviceName = "auto",
    scheduler: Scheduler = None,
) -> None:
    """Train a model, and store its attributions for every instance as a new run."""
    from visfa_gpu.study import Study

    opened = Study.open(study, device)
    options: dict[str, Any] = {
        "folds": folds,
        "group": group,
        "features": feature,
        "static": static,
        "epochs": epochs,
    }
    if time:
        options["time"] = _times(time, opened)
    given = {key: value for key, value in options.items() if value is not None}
    run = opened.train(
        model, name, seed, snapshots=snapshots, integrated_gradients=integrated_gradients, **given
    )
    run.prepare()
    quality = run.quality()
    typer.echo(f"Added the run {run.name!r}. Its quality on {quality.attrs['covers']}:")
    print_table(["metric", *quality.columns], quality.itertuples())
    typer.echo(f"Default attribution: {run.default_method}.")
    if run.no_better_than_chance:
        typer.echo(CHANCE, err=True)


def rank(
    study: StudyPath,
    run: RunName = None,
    top: Annotated[float, typer.Option(help="The share of events in focus.")] = 0.1,
    method: Annotated[str | None, typer.Option(help="The attribution.", show_default="the run's")] = None,
    as_json: AsJson = False,
    device: DeviceName = "auto",
    scheduler: Scheduler = None,
) -> None:
    """Print the features, most important first."""
    chosen = open_run(study, run, device)
    ranking = chosen.focus(top=top, method=method).rank()
    if as_json:
        rows = ranking.astype(object).where(ranking.notna(), None).reset_index()
        typer.echo(json.dumps(rows.to_dict("records"), indent=2))
    else:
        print_table(
            ["", "feature", *ranking.columns], ((i, *row) for i, row in enumerate(ranking.itertuples(), 1))
        )
    if chosen.no_better_than_chance:
        typer.echo(CHANCE, err=True)


def info(study: StudyPath) -> None:
    """Describe a study and its runs."""
    import numpy as np

    from visfa_gpu.data import attribute_names
    from visfa_gpu.study import Study

    opened = Study.open(study)
    data, cohort = opened.data, opened.cohort
    sizes = zip(cohort.classes, np.bincount(cohort.label), strict=True)
    time = data.indexes["time"]
    facts = {
        "Study": opened.path,
        "Data": data.attrs.get("title"),
        "Simulated": "yes" if data.attrs.get("simulated") else None,
        "Shape": " x ".join(f"{size:,}" for size in cohort.shape) + " (instance x time x feature)",
        "Time": f"{time[0]} to {time[-1]} {data['time'].attrs.get('units', '')}",
        "Classes": ", ".join(f"{name} ({size:,})" for name, size in sizes),
        "Features": ", ".join(cohort.features),
        "Attributes": ", ".join(attribute_names(data)),
    }
    print_table(["", ""], ((name, fact) for name, fact in facts.items() if fact))
    if not (runs := opened.runs):
        typer.echo("\nNo run yet. Make one with `visfa train`.")
        return
    typer.echo()
    print_table(
        ["run", "AUROC", "attributions", "ran on", "note"],
        (
            (
                name,
                run.metrics.get("auroc", np.nan),
                ", ".join(f"{m} (default)" if m == run.default_method else m for m in run.methods),
                ", ".join(f"{stage}: {device}" for stage, device in run.devices.items()),
                "no better than chance" if run.no_better_than_chance else "",
            )
            for name, run in runs.items()
        ),
    )
