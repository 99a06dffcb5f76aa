"""The options of commands that read a table, and how their text becomes Python's arguments."""

import re
from typing import Annotated, Any

import typer


def option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


Delimiter = Annotated[str | None, option("MARK", "What divides cells.")]
Header = Annotated[bool | None, typer.Option(help="Whether the first row holds names.")]
Skip = Annotated[int | None, option("N", "Lines above the table.")]
Sheet = Annotated[str | None, option("NAME", "A workbook's sheet.")]
Encoding = Annotated[str, typer.Option(help="The text's encoding, such as cp1252.")]
Decimal = Annotated[str | None, option("MARK", "The decimal mark.")]
Dayfirst = Annotated[bool | None, typer.Option("--dayfirst/--monthfirst", help="How to read 03/04/2024.")]
DateFormat = Annotated[str | None, option("FORMAT", "Such as '%d/%m/%Y %H:%M', or excel, unix, unix_ms.")]
Missing = Annotated[list[str] | None, option("TEXT", "A cell that means not known, such as -999.")]
Replace = Annotated[list[str] | None, option("TEXT=NUMBER", "A number for a cell such as <0.1.")]
Text = Annotated[list[str] | None, option("NAMES", "Those whose numbers are categories.")]
_AS_GIVEN = ("header", "skip", "sheet", "encoding", "decimal", "dayfirst", "date_format")


def names(given: list[str] | None) -> list[str] | None:
    """Names come by repeating an option, or with commas. A comma before a space is part of a name."""
    return None if not given else [name for each in given for name in re.split(",(?! )", each)]


def table_arguments(context: typer.Context) -> dict[str, Any]:
    """Those of the options above that were given, as arguments for `read_table`."""
    given = context.params
    replace = (each.rpartition("=") for each in given.get("replace") or ())
    arguments = {
        **{name: given.get(name) for name in _AS_GIVEN},
        "delimiter": "\t" if given.get("delimiter") == r"\t" else given.get("delimiter"),
        "missing": list(given.get("missing") or ()) or None,
        "replace": {cell: number for cell, _, number in replace} or None,
        "text": names(given.get("text")),
    }
    return {name: argument for name, argument in arguments.items() if argument is not None}


def as_options(message: str, context: typer.Context) -> str:
    """A message that advises Python's arguments, with this command's options in their place."""
    message = message.replace("dayfirst=True", "--dayfirst").replace("dayfirst=False", "--monthfirst")
    message = re.sub(r"replace=\{'(.*?)': a number\}", r"--replace '\1=NUMBER'", message)
    known = "|".join(parameter.name or "" for parameter in context.command.params)

    def spelled(match: re.Match[str]) -> str:
        return f"--{match[1].replace('_', '-')} {match[2] or match[3] or ''}".strip()

    return re.sub(rf"(?<![\w'\"/-])({known})=(?:\[(.*?)\]|(['\d]))?", spelled, message)
