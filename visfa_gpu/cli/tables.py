"""Tables in the terminal."""

from collections.abc import Iterable, Sequence
from numbers import Real


def _cell(value: object) -> str:
    if isinstance(value, Real) and not isinstance(value, int):
        return "-" if value != value else f"{float(value):.3g}"
    # A control character in a name must not reach the terminal as a command.
    return "".join(letter if letter.isprintable() else " " for letter in str(value))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(Text(name), overflow="fold") for name in header)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, show_header=any(header))
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(table)
