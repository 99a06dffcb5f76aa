"""The commands that turn files into a study."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from visfa_gpu.cli.options import Scheduler, StudyPath

if TYPE_CHECKING:
    import xarray as xr

app = typer.Typer(help="Turn files into a study.", no_args_is_help=True, rich_markup_mode=None)

DOWNLOAD = "download"
Published = Annotated[
    str, typer.Argument(metavar="SOURCE", help=f"The data set's files, or the word '{DOWNLOAD}'.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the study and all its runs.")]


def _create(study: str, overwrite: bool, read: Callable[[], "xr.Dataset"]) -> None:
    from visfa_gpu.study.store import check_target, create

    check_target(study, overwrite)
    data = read()
    create(study, data, overwrite)
    typer.echo(f"Created {study}. Next: visfa train {study}")


@app.command()
def oulad(
    source: Published,
    study: StudyPath,
    days: Annotated[int, typer.Option(help="Days observed, from the module's start.")] = 180,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
) -> None:
    """Open University students' daily clicks, against passing or failing."""
    from visfa_gpu import datasets

    _create(study, overwrite, lambda: datasets.oulad(source, days))


@app.command()
def physionet2012(
    source: Published, study: StudyPath, overwrite: Overwrite = False, scheduler: Scheduler = None
) -> None:
    """The first 48 hours of intensive-care stays, against death in hospital."""
    from visfa_gpu import datasets

    _create(study, overwrite, lambda: datasets.physionet2012(None if source == DOWNLOAD else source))
