"""The command that serves Visual GNG on a file."""

import json
from typing import Annotated

import typer

from visfa_gpu.cli import table_options as reading
from visfa_gpu.cli.options import Browser, Host, MaxKernels, Port, Prefix
from visfa_gpu.errors import VisfaError
from visfa_gpu.paths import user_path


def gng(
    context: typer.Context,
    table: Annotated[str, typer.Argument(metavar="TABLE", help="A CSV, text, Excel or Parquet file.")],
    label: Annotated[str | None, reading.option("COLUMN", "The column to outline units by.")] = None,
    columns: Annotated[list[str] | None, reading.option("NAMES", "The columns to grow over.")] = None,
    transpose: Annotated[
        bool, typer.Option("--transpose", help="Swap rows and columns, as for genes.")
    ] = False,
    scale: Annotated[str, typer.Option(help="auto, standard, none, or log (counts per million).")] = "auto",
    max_units: Annotated[int, typer.Option(help="The most units.")] = 100,
    text: reading.Text = None,
    delimiter: reading.Delimiter = None,
    header: reading.Header = None,
    skip: reading.Skip = None,
    sheet: reading.Sheet = None,
    encoding: reading.Encoding = "utf-8",
    decimal: reading.Decimal = None,
    dayfirst: reading.Dayfirst = None,
    date_format: reading.DateFormat = None,
    missing: reading.Missing = None,
    replace: reading.Replace = None,
    port: Port = None,
    browser: Browser = True,
    host: Host = "127.0.0.1",
    prefix: Prefix = "/",
    max_kernels: MaxKernels = 8,
) -> None:
    """Serve Visual GNG on a table, and print its URL with the token."""
    from visfa_gpu.cli import voila
    from visfa_gpu.widgets.gng import VisualGNG

    arguments = reading.table_arguments(context)
    arguments |= {"label": label, "columns": reading.names(columns)}
    arguments |= {"transpose": transpose, "scale": scale, "max_units": max_units}
    try:  # A bad table is refused here, not in the browser.
        VisualGNG(table, **arguments).close()
    except VisfaError as error:
        raise VisfaError(reading.as_options(str(error), context)) from error
    arguments["table"] = str(user_path(table).absolute())
    voila.serve("gng", {"VISFA_GNG": json.dumps(arguments)}, port, browser, host, prefix, max_kernels)
