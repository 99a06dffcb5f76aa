"""The commands that turn files into a study."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from visfa_gpu.cli.options import Scheduler, StudyPath
from visfa_gpu.errors import VisfaError

if TYPE_CHECKING:
    import xarray as xr

app = typer.Typer(help="Turn files into a study.", no_args_is_help=True, rich_markup_mode=None)


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


DOWNLOAD = "download"
Published = Annotated[
    str, typer.Argument(metavar="SOURCE", help=f"The data set's zip or folder, or the word '{DOWNLOAD}'.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the study and all its runs.")]
Encoding = Annotated[str, typer.Option(help="The text's encoding, such as cp1252.")]
Dayfirst = Annotated[bool | None, typer.Option("--dayfirst/--monthfirst", help="How to read 03/04/2024.")]
Step = Annotated[str | None, _option("SIZE", "A step's length: a number, or 6h, 1D, 1M.")]
Attributes = Annotated[list[str] | None, _option("NAMES", "What to keep of each instance, for filtering.")]
ClassOrder = Annotated[list[str] | None, _option("NAMES", "Their order. Of two, the second is explained.")]


def _names(given: list[str] | None) -> list[str] | None:
    """Names come by repeating an option, or with commas. A comma before a space is part of a name."""
    return None if not given else [name for each in given for name in re.split(",(?! )", each)]


def _pairs(given: list[str] | None) -> list[list[str]]:
    return [re.split("(?<![<>])=", name, maxsplit=1) for name in given or ()]


def _choice(given: list[str] | None) -> Any:
    """A list or, where any entry is OLD=NEW or OLD=, a mapping."""
    pairs = _pairs(names := _names(given))
    return {pair[0]: pair[-1] or None for pair in pairs} if any(len(pair) > 1 for pair in pairs) else names


def _as_options(message: str, context: typer.Context) -> str:
    """A message that advises Python's arguments, with this command's options in their place."""
    message = message.replace("dayfirst=True", "--dayfirst").replace("dayfirst=False", "--monthfirst")
    message = re.sub(r"replace=\{'(.*?)': a number\}", r"--replace '\1=NUMBER'", message)
    names = "|".join(parameter.name or "" for parameter in context.command.params)

    def option(match: re.Match[str]) -> str:
        value = match[2] or match[3]
        return f"--{match[1].replace('_', '-')} {value or ''}".strip()

    return re.sub(rf"(?<![\w'\"/-])({names})=(?:\[(.*?)\]|(['\d]))?", option, message)


def _create(context: typer.Context, read: Callable[[], "xr.Dataset"]) -> None:
    from visfa_gpu.data.account import describe
    from visfa_gpu.study.store import check_target, create

    study, overwrite = context.params["study"], context.params["overwrite"]
    check_target(study, overwrite)
    try:
        data = read()
    except VisfaError as error:
        raise VisfaError(_as_options(str(error), context)) from error
    typer.echo(_as_options(describe(data), context))
    create(study, data, overwrite)
    typer.echo(f"Created {study}. Next: visfa train {study}")


@app.command()
def events(
    context: typer.Context,
    source: Annotated[list[str], typer.Argument(metavar="SOURCE...", help="Tables, or a pattern of them.")],
    study: StudyPath,
    time: Annotated[str, _option("COLUMN", "Numbers, dates, timestamps or durations.")],
    label: Annotated[str, _option("COLUMN", "Each instance's class.")],
    instance: Annotated[
        list[str] | None, _option("COLUMNS", "The id. Files that lack it are one instance each.")
    ] = None,
    feature: Annotated[str | None, _option("COLUMN", "Long form: names each row's feature.")] = None,
    value: Annotated[
        list[str] | None,
        _option("COLUMNS", "Long form: the values, else rows are counted. Wide: the features."),
    ] = None,
    kind: Annotated[
        list[str] | None,
        _option("[NAME=]KIND", "counts add up and leave 0; readings average and leave a gap."),
    ] = None,
    step: Step = None,
    align: Annotated[str, typer.Option(help="calendar, first, or a column of starting times.")] = "calendar",
    window: Annotated[str | None, _option("LENGTH|START..STOP", "The time observed, without STOP.")] = None,
    outcome_time: Annotated[
        str | None, _option("COLUMN", "Leave out instances whose outcome comes before the window's end.")
    ] = None,
    length: Annotated[str | None, _option("COLUMN", "The steps that each instance was observed for.")] = None,
    labels: Annotated[str | None, _option("FILE", "A table with the label. It defines the cohort.")] = None,
    labels_instance: Annotated[
        list[str] | None, _option("COLUMNS", "The id in that table, if other.")
    ] = None,
    attributes: Attributes = None,
    classes: Annotated[
        list[str] | None, _option("NAMES", "Keep these, in order. OLD=NEW merges, and OLD= leaves out.")
    ] = None,
    features: Annotated[list[str] | None, _option("NAMES", "The same, for features.")] = None,
    units: Annotated[list[str] | None, _option("NAME=UNIT", "A feature's unit.")] = None,
    text: Annotated[list[str] | None, _option("NAMES", "Features whose numbers are categories.")] = None,
    conflict: Annotated[str | None, _option("first|last", "Which of an instance's labels to take.")] = None,
    delimiter: Annotated[str | None, _option("MARK", "What divides cells.")] = None,
    header: Annotated[bool | None, typer.Option(help="Whether the first row holds names.")] = None,
    skip: Annotated[int | None, _option("N", "Lines above the table.")] = None,
    sheet: Annotated[str | None, _option("NAME", "A workbook's sheet.")] = None,
    encoding: Encoding = "utf-8",
    decimal: Annotated[str | None, _option("MARK", "The decimal mark.")] = None,
    dayfirst: Dayfirst = None,
    date_format: Annotated[str | None, _option("FORMAT", "Such as '%d/%m/%Y %H:%M'.")] = None,
    missing: Annotated[
        list[str] | None, _option("TEXT", "A cell that means not known, such as -999.")
    ] = None,
    replace: Annotated[list[str] | None, _option("TEXT=NUMBER", "A number for a cell such as <0.1.")] = None,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
) -> None:
    """An event log, or a wide table with a row for each instance and time."""
    from visfa_gpu.data import read_events

    kinds = {pair[0] if len(pair) > 1 else "*": pair[-1] for pair in _pairs(_names(kind))}
    arguments: dict[str, Any] = {
        **{name: given for name, given in context.params.items() if given not in (None, (), [])},
        "instance": _names(instance) or "file",
        "value": _names(value),
        "kind": kinds or None,
        "window": window.split("..") if window and ".." in window else window,
        "labels_instance": _names(labels_instance),
        "attributes": _names(attributes),
        "classes": _choice(classes),
        "features": _choice(features),
        "units": {pair[0]: pair[-1] for pair in _pairs(_names(units))} or None,
        "text": _names(text),
        "delimiter": "\t" if delimiter == r"\t" else delimiter,
        "replace": {each.rpartition("=")[0]: each.rpartition("=")[2] for each in replace or ()},
        "source": source[0] if len(source) == 1 else source,
    }
    for name in ("study", "overwrite", "scheduler"):
        arguments.pop(name, None)
    _create(context, lambda: read_events(**arguments, quiet=True))


@app.command()
def ts(
    context: typer.Context,
    source: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help="One .ts file, or several to join.")
    ],
    study: StudyPath,
    features: Annotated[list[str] | None, _option("NAMES", "A name for each dimension.")] = None,
    classes: ClassOrder = None,
    step: Step = None,
    align: Annotated[str, typer.Option(help="For time stamps: calendar or first.")] = "calendar",
    encoding: Encoding = "utf-8",
    dayfirst: Dayfirst = None,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
) -> None:
    """A classification problem in the .ts format of the UEA archive, aeon and sktime."""
    from visfa_gpu.data import read_ts

    names: dict[str, Any] = {"features": _names(features), "classes": _names(classes)}
    _create(
        context,
        lambda: read_ts(source, step=step, align=align, encoding=encoding, dayfirst=dayfirst, **names),
    )


@app.command()
def arrays(
    context: typer.Context,
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A Zarr store or a NetCDF file.")],
    study: StudyPath,
    value: Annotated[
        list[str] | None,
        _option("NAMES", "One variable of three dimensions, or one of two for each feature."),
    ] = None,
    label: Annotated[str, typer.Option(metavar="NAME", help="The variable of classes.")] = "label",
    time: Annotated[str | None, _option("NAME", "The dimension of time.")] = None,
    length: Annotated[str | None, _option("NAME", "The variable of steps in use.")] = None,
    attributes: Attributes = None,
    classes: ClassOrder = None,
    group: Annotated[str | None, _option("NAME", "A group within the store or file.")] = None,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
) -> None:
    """Your own Zarr store or NetCDF file, whatever its dimensions are called."""
    from visfa_gpu.data import read_arrays

    names: dict[str, Any] = {
        "value": _names(value),
        "attributes": _names(attributes),
        "classes": _names(classes),
    }
    _create(context, lambda: read_arrays(source, label=label, time=time, length=length, group=group, **names))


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
    features: Annotated[list[str] | None, _option("NAMES", "Default features, item ids or labels.")] = None,
    overwrite: Overwrite = False,
    scheduler: Scheduler = None,
) -> None:
    """MIMIC-III or MIMIC-IV, demo or full, against death in hospital."""
    from visfa_gpu import datasets

    _create(context, lambda: datasets.mimic(source, hours, features=_names(features)))
