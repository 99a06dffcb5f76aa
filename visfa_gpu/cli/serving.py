"""Commands that serve a study in the browser: serve and demo."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from visfa_gpu import __version__
from visfa_gpu.cli.options import Browser, Host, MaxKernels, Port, Prefix, RunName, Scheduler, StudyPath
from visfa_gpu.errors import VisfaError, unknown

DEMOS = {"cohort": 2_000, "million": 1_000_000}


def serve(
    study: StudyPath,
    run: RunName = None,
    port: Port = None,
    browser: Browser = True,
    host: Host = "127.0.0.1",
    prefix: Prefix = "/",
    max_kernels: MaxKernels = 8,
    scheduler: Scheduler = None,
) -> None:
    """Serve a study's dashboard, and print its URL with the token."""
    from visfa_gpu.cli import voila
    from visfa_gpu.study import Study

    opened = Study.open(study)
    environment = {"VISFA_STUDY": str(opened.path), "VISFA_RUN": "" if run is None else opened.runs[run].name}
    voila.serve("visfa", environment, port, browser, host, prefix, max_kernels)


def demo_study(name: str) -> Path:
    """The path of an example study with a trained run, which is built the first time."""
    from platformdirs import user_cache_path

    from visfa_gpu.study import Study

    if name not in DEMOS:
        raise unknown("demo", name, DEMOS)
    path = Path(
        os.environ.get("VISFA_CACHE") or user_cache_path("visfa-gpu"), f"demo-{name}-{__version__}.zarr"
    )
    study = None
    with suppress(VisfaError):
        study = Study.open(path)
    if study is None:
        from visfa_gpu.datasets import synthetic

        typer.echo(f"Building a study of {DEMOS[name]:,} simulated patients in {path}", err=True)
        study = Study.create(path, synthetic(DEMOS[name]))
    run = next(iter(study.runs.values()), None) or study.train("bilstm")
    if not run.has_projection or name == "million":
        run.prepare()
    return path.resolve()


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

    environment = {"VISFA_STUDY": str(demo_study(name)), "VISFA_RUN": ""}
    voila.serve(["visfa", "gng"], environment, port, browser, host, prefix, max_kernels)
