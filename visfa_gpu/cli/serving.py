"""Commands that serve a study in the browser: serve and demo."""

import json
from pathlib import Path
from typing import Annotated

import typer

from visfa_gpu.cli.options import Browser, Host, MaxKernels, Port, Prefix, RunName, Scheduler
from visfa_gpu.errors import VisfaError


def serve(
    study: Annotated[
        str | None,
        typer.Argument(metavar="[STUDY]", help="The study's folder.", show_default="the start page"),
    ] = None,
    run: RunName = None,
    port: Port = None,
    browser: Browser = True,
    host: Host = "127.0.0.1",
    prefix: Prefix = "/",
    max_kernels: MaxKernels = 8,
    max_upload: Annotated[
        int | None, typer.Option(min=1, metavar="MB", help="The start page's limit.", show_default="500")
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Serve a study's dashboard, or the start page to upload your own data, and print its URL."""
    from visfa_gpu.cli import voila

    if study is None:
        if run is not None:
            raise VisfaError(
                "--run names a run of a study. Give the study too: visfa serve STUDY --run NAME."
            )
        start = {"folder": str(Path.cwd())} | ({} if max_upload is None else {"max_upload": max_upload})
        environment = {"VISFA_STUDY": "", "VISFA_START": json.dumps(start)}
    else:
        from visfa_gpu.study import Study

        opened = Study.open(study)
        name = "" if run is None else opened.runs[run].name
        environment = {"VISFA_STUDY": str(opened.path), "VISFA_RUN": name}
    voila.serve("visfa", environment, port, browser, host, prefix, max_kernels)


def demo(
    name: Annotated[str, typer.Argument(help="cohort, or million (3 GB of values).")] = "cohort",
    port: Port = None,
    browser: Browser = True,
    host: Host = "127.0.0.1",
    prefix: Prefix = "/",
    max_kernels: MaxKernels = 8,
    scheduler: Scheduler = None,
) -> None:
    """Build a study of a simulated cohort if need be, and serve it beside Visual GNG."""
    from visfa_gpu.cli import voila
    from visfa_gpu.widgets.start.examples import COHORTS, cohort_path, cohort_study

    if not (path := cohort_path(name)).exists():
        typer.echo(f"Building a study of {COHORTS[name]:,} simulated patients in {path}", err=True)
    environment = {"VISFA_STUDY": str(cohort_study(name).path), "VISFA_RUN": "", "VISFA_GNG": ""}
    voila.serve(["visfa", "gng"], environment, port, browser, host, prefix, max_kernels)
