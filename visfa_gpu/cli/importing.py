"""The commands that turn files into a study."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from visfa_gpu.cli import table_options as table
from visfa_gpu.cli.options import Scheduler, StudyPath
from visfa_gpu.cli.table_options import as_options, names, option
from visfa_gpu.errors import VisfaError

if TYPE_CHECKING:
    import xarray as xr

app = typer.Typer(help="Turn files into a study.", no_args_is_help=True, rich_markup_mode=None)


AS_GIVEN = ("label", "feature", "step", "align", "outcome_time", "length", "labels", "conflict")
DOWNLOAD = "download"
Published = Annotated[
    str, typer.Argument(metavar="SOURCE", help=f"The data set's zip or folder, or the word '{DOWNLOAD}'.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the study and all its runs.")]
Step = Annotated[str | None, option("SIZE", "A step's length: a number, or 6h, 1D, 1M.")]
Attributes = Annotated[list[str] | None, option("NAMES", "What to keep of each instance, for filtering.")]
ClassOrder = Annotated[list[str] | None, option("NAMES", "Their order. Of two, the second is explained.")]


def _pairs(given: list[str] | None) -> list[list[str]]:
    return [re.split("(?<![<>])=", name, maxsplit=1) for name in given or ()]


def _choice(given: list[str] | None) -> Any:
    """A list or, where any entry is OLD=NEW or OLD=, a mapping."""
    pairs = _pairs(listed := names(given))
    return {pair[0]: pair[-1] or None for pair in pairs} if any(len(pair) > 1 for pair in pairs) else listed


def _create(context: typer.Context, read: Callable[[], "xr.Dataset"]) -> None:
    from visfa_gpu.data.account import describe
    from visfa_gpu.study.store import check_target, create

    study, overwrite = context.params["study"], context.params["overwrite"]
    check_target(study, overwrite)
    try:
        data = read()
    except VisfaError as error:
        raise VisfaError(as_options(str(error), context)) from error
    typer.echo(as_options(describe(data), context))
    create(study, data, overwrite)
    typer.echo(f"Created {study}. Next: visfa train {study}")


@app.command()
def events(
    context: typer.Context,
    source: Annotated[list[str], typer.Argument(metavar="SOURCE...", help="Tables, or a pattern of them.")],
    study: StudyPath,
    time: Annotated[
        list[str],
        option("COLUMN", "Numbers, dates, timestamps or durations. Twice: a date and a time of day."),
    ],
    label: Annotated[str, option("COLUMN", "Each instance's class.")],
    instance: Annotated[
        list[str] | None, option("COLUMNS", "The id. Files that lack it are one instance each.")
    ] = None,
    feature: Annotated[str | None, option("COLUMN", "Long form: names each row's feature.")] = None,
    value: Annotated[
        list[str] | None,
        option("COLUMNS", "Long form: the values, else rows are counted. Wide: the features."),
    ] = None,
    kind: Annotated[
        list[str] | None,
        option("[NAME=]KIND", "counts add up and leave 0; readings average and leave a gap."),
    ] = None,
    step: Step = None,
    align: Annotated[str, typer.Option(help="calendar, first, or a column of starting times.")] = "calendar",
    window: Annotated[str | None, option("LENGTH|START..STOP", "The time observed, without STOP.")] = None,
    outcome_time: Annotated[
        str | None, option("COLUMN", "Leave out instances whose outcome comes before the window's end.")
    ] = None,
    length: Annotated[str | None, option("COLUMN", "The steps that each instance was observed for.")] = None,
    labels: Annotated[str | None, option("FILE", "A table with the label. It defines the cohort.")] = None,
    labels_instance: Annotated[list[str] | None, option("COLUMNS", "The id in that table, if other.")] = None,
    attributes: Attributes = None,
    classes: Annotated[
        list[str] | None, option("NAMES", "Keep these, in order. OLD=NEW merges, and OLD= leaves out.")
    ] = None,
    features: Annotated[list[str] | None, option("NAMES", "The same, for features.")] = None,
    units: Annotated[list[str] | None, option("NAME=UNIT", "A feature's unit.")] = None,
    text: table.Text = None,
    conflict: Annotated[str | None, option("first|last", "Which of an instance's labels to take.")] = None,
    delimiter: table.Delimiter = None,
    header: table.Header = None,
    skip: table.Skip = None,
    sheet: table.Sheet = None,
    encoding: table.Encoding = "utf-8",
    decimal: table.Decimal = None,
    dayfirst: table.Dayfirst = None,
    date_format: table.DateFormat = None,
    missing: table.Missing = None,
    replace: table.Replace = None,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
) -> None:
    """An event log, or a wide table with a row for each instance and time."""
    from visfa_gpu.data import read_events

    kinds = {pair[0] if len(pair) > 1 else "*": pair[-1] for pair in _pairs(names(kind))}
    arguments: dict[str, Any] = {
        **{name: context.params[name] for name in AS_GIVEN},
        **table.table_arguments(context),
        "instance": names(instance) or "file",
        "time": time,
        "value": names(value),
        "kind": kinds or None,
        "window": window.split("..") if window and ".." in window else window,
        "labels_instance": names(labels_instance),
        "attributes": names(attributes),
        "classes": _choice(classes),
        "features": _choice(features),
        "units": {pair[0]: pair[-1] for pair in _pairs(names(units))} or None,
    }
    _create(context, lambda: read_events(source[0] if len(source) == 1 else source, **arguments, quiet=True))


@app.command()
def ts(
    context: typer.Context,
    source: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help="One .ts file, or several to join.")
    ],
    study: StudyPath,
    features: Annotated[list[str] | None, option("NAMES", "A name for each dimension.")] = None,
    classes: ClassOrder = None,
    step: Step = None,
    align: Annotated[str, typer.Option(help="For time stamps: calendar or first.")] = "calendar",
    encoding: table.Encoding = "utf-8",
    dayfirst: table.Dayfirst = None,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
) -> None:
    """A classification problem in the .ts format of the UEA archive, aeon and sktime."""
    from visfa_gpu.data import read_ts

    listed: dict[str, Any] = {"features": names(features), "classes": names(classes)}
    _create(
        context,
        lambda: read_ts(source, step=step, align=align, encoding=encoding, dayfirst=dayfirst, **listed),
    )


@app.command()
def arrays(
    context: typer.Context,
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A Zarr store or a NetCDF file.")],
    study: StudyPath,
    value: Annotated[
        list[str] | None,
        option("NAMES", "One variable of three dimensions, or one of two for each feature."),
    ] = None,
    label: Annotated[str, typer.Option(metavar="NAME", help="The variable of classes.")] = "label",
    time: Annotated[str | None, option("NAME", "The dimension of time.")] = None,
    length: Annotated[str | None, option("NAME", "The variable of steps in use.")] = None,
    attributes: Attributes = None,
    classes: ClassOrder = None,
    group: Annotated[str | None, option("NAME", "A group within the store or file.")] = None,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
) -> None:
    """Your own Zarr store or NetCDF file, whatever its dimensions are called."""
    from visfa_gpu.data import read_arrays

    listed: dict[str, Any] = {
        "value": names(value),
        "attributes": names(attributes),
        "classes": names(classes),
    }
    _create(
        context, lambda: read_arrays(source, label=label, time=time, length=length, group=group, **listed)
    )


@app.command()
def oulad(
    context: typer.Context,
    source: Published,
    study: StudyPath,
    days: Annotated[int, typer.Option(help="Days observed, from the module's start.")] = 180,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
) -> None:
    """Open University students' daily clicks, against passing or failing."""
    from visfa_gpu import datasets

    _create(context, lambda: datasets.oulad(None if source == DOWNLOAD else source, days))


@app.command()
def physionet2012(
    context: typer.Context,
    source: Published,
    study: StudyPath,
    clean: Annotated[bool, typer.Option(help="Drop impossible values, such as pH 735.")] = True,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
) -> None:
    """The first 48 hours of intensive-care stays, against death in hospital."""
    from visfa_gpu import datasets

    _create(context, lambda: datasets.physionet2012(None if source == DOWNLOAD else source, clean=clean))


@app.command()
def mimic(
    context: typer.Context,
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="The release's folder or zip.")],
    study: StudyPath,
    hours: Annotated[int, typer.Option(help="Hours observed, from admission to intensive care.")] = 48,
    features: Annotated[list[str] | None, option("NAMES", "Default features, item ids or labels.")] = None,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
) -> None:
    """MIMIC-III or MIMIC-IV, demo or full, against death in hospital."""
    from visfa_gpu import datasets

    _create(context, lambda: datasets.mimic(source, hours, features=names(features)))
