"""The command that serves Visual GNG on a file."""

import json
from pathlib import Path
from typing import Annotated

import typer

from visfa_gpu.cli.options import Browser, Host, MaxKernels, Port, Prefix


def gng(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="A CSV, text, Excel or Parquet file.")],
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column to colour units by.")
    ] = None,
    transpose: Annotated[
        bool, typer.Option("--transpose", help="Swap rows and columns, as for genes.")
    ] = False,
    scale: Annotated[str, typer.Option(help="auto, standard, none, or log (counts per million).")] = "auto",
    port: Port = None,
    browser: Browser = True,
    host: Host = "127.0.0.1",
    prefix: Prefix = "/",
    max_kernels: MaxKernels = 8,
) -> None:
    """Serve Visual GNG on a table, and print its URL with the token."""
    from visfa_gpu.cli import voila
    from visfa_gpu.widgets.gng.given import Choices, given
    from visfa_gpu.widgets.gng.table import Prepared

    # A bad table is refused here, not in the browser.
    Prepared(given(table, {}, transpose and label is not None), Choices(label, None, transpose, scale))
    path = str(Path(table).expanduser().absolute())
    arguments = {"table": path, "label": label, "transpose": transpose, "scale": scale}
    voila.serve("gng", {"VISFA_GNG": json.dumps(arguments)}, port, browser, host, prefix, max_kernels)
