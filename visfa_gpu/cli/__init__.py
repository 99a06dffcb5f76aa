"""The `visfa` command. Commands import what they need when they run, so that `--help` is quick."""

import sys

import typer

from visfa_gpu.cli import doctor, gng, importing, report, serving, studies
from visfa_gpu.errors import VisfaError

app = typer.Typer(
    help="See what a sequence classifier learned, for whole classes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(serving.demo)
app.add_typer(importing.app, name="import")
app.command()(studies.train)
app.command()(studies.rank)
app.command()(serving.serve)
app.command()(gng.gng)
app.command()(report.report)
app.command()(studies.info)
app.command()(doctor.doctor)


def main() -> None:
    try:
        app(prog_name="visfa")
    except VisfaError as error:
        typer.echo(" ".join(str(error).splitlines()), err=True)
        sys.exit(2)
