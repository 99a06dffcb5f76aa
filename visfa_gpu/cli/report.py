"""The command that writes a report."""

from typing import Annotated

import typer

from visfa_gpu.cli.options import DeviceName, RunName, Scheduler, StudyPath
from visfa_gpu.cli.studies import CHANCE, open_run


def report(
    study: StudyPath,
    output: Annotated[str, typer.Option("--output", "-o", help="The file to write.")] = "report.html",
    run: RunName = None,
    top: Annotated[float, typer.Option(help="The share of events in focus.")] = 0.1,
    method: Annotated[str | None, typer.Option(help="The attribution.", show_default="the run's")] = None,
    feature: Annotated[
        list[str] | None,
        typer.Option(help="Show its patterns; repeat for more.", show_default="the top three"),
    ] = None,
    device: DeviceName = "auto",
    scheduler: Scheduler = None,
) -> None:
    """Write the findings to one offline HTML file, which holds summaries only."""
    chosen = open_run(study, run, device)
    typer.echo(f"Wrote {chosen.focus(top=top, method=method).report(output, feature or None)}")
    if chosen.no_better_than_chance:
        typer.echo(CHANCE, err=True)
