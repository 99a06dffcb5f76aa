"""A table, wherever it comes from: named columns, read as batches of Arrow arrays."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from visfa_gpu.data.cells import Dialect, clean, decimal_shown, fold
from visfa_gpu.data.files import File
from visfa_gpu.data.layout import (
    SAMPLE_COLUMNS,
    SAMPLE_ROWS,
    Row,
    find_layout,
    is_blank,
)
from visfa_gpu.data.options import TableOptions
from visfa_gpu.errors import VisfaError, unknown

BATCH_ROWS = 2**17
SHARE_BYTES = 2**25

Batches = Callable[[list[str]], Iterator[pa.Table]]


class Share(NamedTuple):
    """A run of a table's rows that another process can read for itself, from the files at `paths`."""

    batches: Batches
    paths: list[Path]


@dataclass(frozen=True)
class Table:
    """`batches(columns)` reads those columns afresh. `categorical` ones come with an order of their own."""

    columns: list[str]
    dialect: Dialect
    batches: Batches
    likely_rows: int = 0
    categorical: dict[str, list[Any]] = field(default_factory=dict)
    # All its rows in order, or no share where it cannot be divided.
    shares: Callable[[], list[Share]] = list

    def __str__(self) -> str:
        return self.dialect.source

    @cached_property
    def _by_folded(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for column in self.columns:
            names.setdefault(fold(column), []).append(column)
        return names

    def __contains__(self, name: object) -> bool:
        return fold(name) in self._by_folded

    def column(self, name: object, argument: str = "") -> str:
        """The column that the user means, whatever its letter case."""
        found = self._by_folded.get(fold(name), [])
        if not found:
            raise VisfaError(
                f"{self}{f', {argument}=' if argument else ''}: {unknown('column', name, self.columns)}"
            )
        if f"{fold(name)} (2)" in self._by_folded or (len(found) > 1 and name not in found):
            raise VisfaError(f"{self} has more than one column called {str(name)!r}. Rename one of them.")
        return str(name) if name in found else found[0]


def share_out(sizes: Sequence[int]) -> list[slice]:
    """Runs of parts, such as files, that each hold about `SHARE_BYTES`."""
    starts = np.cumsum([0, *sizes])[:-1] // SHARE_BYTES
    return [slice(*run) for run in pairwise([*np.unique(starts, return_index=True)[1].tolist(), len(sizes)])]


def from_arrow(whole: pa.Table, dialect: Dialect) -> Table:
    def batches(names: list[str]) -> Iterator[pa.Table]:
        chosen = whole.select(names)
        return (chosen.slice(start, BATCH_ROWS) for start in range(0, len(chosen), BATCH_ROWS))

    orders = {
        name: column.chunk(0).dictionary.to_pylist()
        for name, column in zip(whole.column_names, whole.columns, strict=True)
        if pa.types.is_dictionary(column.type) and column.num_chunks
    }
    return Table(whole.column_names, dialect, batches, len(whole), orders)


def from_rows(
    rows: list[Row], file: File, options: TableOptions, expected: Sequence[Any], delimiter: str
) -> Table:
    layout = find_layout(rows[: SAMPLE_ROWS + (options.skip or 0)], options, expected)
    body = []
    for line, row in enumerate(rows[layout.first :], layout.first + 1):
        if not is_blank(row):
            if len(row) == layout.width:
                body.append(row)
            elif not is_note(text := delimiter.join(row)):
                raise ragged_line(file, line, text, len(row), layout.width)
    columns = list(zip_longest(*body)) or [()] * layout.width
    whole = pa.table([pa.array(column, pa.string()) for column in columns], names=layout.columns())
    return from_arrow(whole, dialect_of(file, options, delimiter, body))


def dialect_of(file: File, options: TableOptions, delimiter: str, rows: list[Row]) -> Dialect:
    cells = [
        cell for row in rows[:SAMPLE_ROWS] for cell in row[:SAMPLE_COLUMNS] if "." in cell or "," in cell
    ]
    return Dialect(
        str(file), options, delimiter, decimal_shown(clean(pa.array(cells, pa.string()))) if cells else None
    )


def ragged_line(file: File, line: int | None, text: str, cells: int, width: int) -> VisfaError:
    return VisfaError(
        f"{file}{f', line {line:,}' if line else ''}: {text.strip()[:80]!r} has {cells} cells, where the "
        f"table has {width}. Mend or remove that line, and put cells that hold the delimiter in quotes; "
        "or pass delimiter= or skip=."
    )


def is_note(text: str) -> bool:
    return not text.strip(" \t,;|\0\x1a") or text.startswith("```")
