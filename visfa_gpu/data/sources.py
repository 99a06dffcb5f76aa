"""Opening any source as a `Table`: a text file, a workbook, Parquet or a DataFrame."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, timedelta
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa

from visfa_gpu.data.cells import Dialect, fold
from visfa_gpu.data.files import File, existing, files_in
from visfa_gpu.data.layout import SAMPLE_ROWS, Layout
from visfa_gpu.data.options import TableOptions
from visfa_gpu.data.table import BATCH_ROWS, Share, Table, from_arrow, from_rows, share_out
from visfa_gpu.data.text_files import from_text
from visfa_gpu.errors import VisfaError, listing, unknown

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")


def open_table(
    source: Any, options: TableOptions, expected: Sequence[Any] = (), known: dict[str, Table] | None = None
) -> Table:
    """Open a path, a `File`, a DataFrame or an Arrow table. `expected` names help to find the header."""
    if not isinstance(source, str | os.PathLike | File):
        return _from_memory(source, options)
    file = source if isinstance(source, File) else _only_file(source)
    if file.suffix in PARQUET:
        table = _from_parquet(file, options)
    elif file.suffix in WORKBOOKS:
        table = _from_workbook(file, options, expected)
    else:
        table = from_text(file, options, expected, {} if known is None else known)
    if not table.columns:
        raise VisfaError(f"{file} is empty.")
    return table


def _only_file(path: Any) -> File:
    if existing(path).is_dir():
        raise VisfaError(f"{path} is a folder. Name a table in it.")
    if len(files := files_in(path)) != 1:
        raise VisfaError(
            f"{path} holds {len(files)} files ({listing(file.name for file in files)}). Unpack it."
        )
    return files[0]


def _from_memory(data: Any, options: TableOptions) -> Table:
    if isinstance(data, pd.DataFrame):
        named = [level for level in data.index.names if level is not None and level not in data.columns]
        frame = data.reset_index(named) if named else data
        names, arrays = list(frame.columns), [_arrow(column, options) for _, column in frame.items()]
    elif hasattr(data, "__arrow_c_stream__") and not isinstance(data, pd.Series):
        names, arrays = (whole := pa.table(data)).column_names, whole.columns
    else:
        raise VisfaError(f"Expected a table's path or a DataFrame; got {type(data).__name__}.")
    columns = Layout(0, len(names), [str(name) for name in names]).columns()
    return from_arrow(pa.table(arrays, names=columns), Dialect("The DataFrame", options))


def _arrow(column: pd.Series, options: TableOptions) -> Any:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype.kind == "O":
        column = column.cat.rename_categories(lambda cell: _cell_text(cell, options))
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):  # Numbers and text in one column.
        texts = column.map(lambda cell: _cell_text(cell, options), na_action="ignore")
        return pa.array(texts.astype("str"), from_pandas=True)


def _from_parquet(file: File, options: TableOptions) -> Table:
    import pyarrow.parquet

    @contextmanager
    def opened() -> Iterator[Any]:
        with file.open() as stream:
            try:
                yield pyarrow.parquet.ParquetFile(stream, pre_buffer=False)
            except pa.ArrowException as error:
                raise VisfaError(f"{file} is not a whole Parquet file: {error}") from error

    def batches(names: list[str], groups: range | None = None) -> Iterator[pa.Table]:
        wanted = [stored[name] for name in names]
        with opened() as parquet:
            for batch in parquet.iter_batches(BATCH_ROWS, groups, wanted, use_threads=False):
                yield pa.table(batch.select(wanted).columns, names=names)

    def shares() -> list[Share]:
        with opened() as parquet:
            groups = range(parquet.num_row_groups)
            runs = share_out([parquet.metadata.row_group(group).total_byte_size for group in groups])
        return [Share(partial(batches, groups=groups[run]), [file.path]) for run in runs]

    with opened() as parquet:
        own = [name for name in parquet.schema_arrow.names if not name.startswith("__index_level_")]
    stored = dict(zip(Layout(0, len(own), own).columns(), own, strict=True))
    return Table(list(stored), Dialect(str(file), options), batches, shares=shares)


def _cell_text(cell: Any, options: TableOptions) -> str:
    """A stored number or date is beyond doubt, so it is spelled such that it reads back unchanged."""
    if isinstance(cell, float):
        if cell.is_integer() and abs(cell) < 1e15:
            return str(int(cell))
        if options.decimal:
            return str(cell).replace(".", options.decimal)
        return f"{cell}0" if str(cell)[-4:-3] == "." else str(cell)  # 1.234 could be 1234.
    if isinstance(cell, date) and options.date_format:
        return pd.Timestamp(cell).isoformat(timespec="microseconds")
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return str(cell)


def _unmerged(sheet: Any, trimmed: bool) -> list[list[Any]]:
    """A sheet's cells. One that is merged down its column, as an id often is, stands in each of its rows."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    top, left = sheet.start if trimmed else (0, 0)
    return [row[left:] for row in rows[top:]]


def _from_workbook(file: File, options: TableOptions, expected: Sequence[Any]) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    with file.open() as stream:
        try:
            book = CalamineWorkbook.from_filelike(stream)
            names = [
                name
                for name in book.sheet_names
                if options.sheet is None or fold(name) == fold(options.sheet)
            ]
            found = {
                name: book.get_sheet_by_name(name, load_merged_cells=file.suffix != ".ods") for name in names
            }
            sheets = {name: sheet for name, sheet in found.items() if sheet.height}
        except CalamineError as error:
            raise VisfaError(
                f"{file} is not a workbook that can be read ({error}). Save it as CSV."
            ) from error
    if not names:
        raise VisfaError(f"{file}: {unknown('sheet', options.sheet, book.sheet_names)}")
    if len(sheets) > 1 and expected:
        wanted = set(map(fold, expected))
        tops = {name: sheet.to_python(nrows=SAMPLE_ROWS) for name, sheet in sheets.items()}
        fitting = [name for name, top in tops.items() if any(wanted <= set(map(fold, row)) for row in top)]
        sheets = {name: sheets[name] for name in fitting or sheets}
    if len(sheets) > 1:
        raise VisfaError(f"{file} has the sheets {listing(sheets)}. Pass sheet= to choose one.")
    cells = [row for sheet in sheets.values() for row in _unmerged(sheet, options.skip is None)]
    return from_rows(
        [[_cell_text(cell, options) for cell in row] for row in cells], file, options, expected, ","
    )
