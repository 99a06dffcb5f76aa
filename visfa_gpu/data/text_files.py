"""Tables in text files. Arrow parses them, once their first lines have shown the layout."""

import codecs
import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from visfa_gpu.data.cells import Dialect
from visfa_gpu.data.files import File
from visfa_gpu.data.layout import (
    GAP,
    SAMPLE_ROWS,
    SPACE,
    find_delimiter,
    find_layout,
    split,
)
from visfa_gpu.data.options import TableOptions
from visfa_gpu.data.table import SHARE_BYTES, Share, Table, dialect_of, from_rows, is_note, ragged_line
from visfa_gpu.errors import VisfaError

SAMPLE_BYTES = 2**18
# Arrow reads some thirty batches ahead, which sets the peak of a large import.
BATCH_BYTES = 2**20


def from_text(file: File, options: TableOptions, expected: Sequence[Any], known: dict[str, Table]) -> Table:
    """`known` holds tables whose first line is their header, by that line. Others like them open faster."""
    lines, whole = _lines(file, options, SAMPLE_BYTES)
    if lines and (like := known.get(lines[0])):
        return _parsed(file, lines, whole, 1, like.columns, replace(like.dialect, source=str(file)))
    skip = options.skip or 0
    delimiter = options.delimiter or find_delimiter(lines[skip:] or [""])
    if delimiter in (GAP, SPACE):
        rows = split(lines if whole else _lines(file, options)[0], delimiter)[0]
        return from_rows(rows, file, options, expected, delimiter)
    rows, ends = split(lines[skip:], delimiter, SAMPLE_ROWS)
    layout = find_layout([[]] * skip + rows, options, expected)
    above = ([0, *ends][layout.first - skip] + skip) if layout.width else 0
    dialect = dialect_of(file, options, delimiter, rows[layout.first - skip :])
    table = _parsed(file, lines, whole, above, layout.columns(), dialect)
    if above == 1 < len(rows) and layout.names and len(rows[0]) == layout.width:
        known[lines[0]] = table
    return table


def _parsed(
    file: File, lines: list[str], whole: bool, above: int, columns: list[str], dialect: Dialect
) -> Table:
    """The table below the first `above` lines. `lines` are the file's first, and `whole` if they are all."""
    options, delimiter = dialect.options, dialect.delimiter
    size = max(BATCH_BYTES, 64 * max(map(len, lines[: above + 8]), default=0))
    empty = whole and not any(line.strip() for line in lines[above:])
    size = min(size, 4 * sum(map(len, lines)) + 2**10) if whole else size

    def batches(names: list[str], span: tuple[int, int] | None = None) -> Iterator[pa.Table]:
        if empty:
            return
        ragged: list[VisfaError] = []
        wanted = set(names)

        def judge(row: Any) -> str:
            if not is_note(row.text) and not ragged:
                ragged.append(ragged_line(file, None, row.text, row.actual_columns, row.expected_columns))
            return "skip"

        def texts(batch: pa.RecordBatch) -> pa.Table:
            found = {}
            # Every column is read, since an open quote in any would swallow the rows below unseen.
            for place, (name, cells) in enumerate(zip(columns, batch.columns, strict=True)):
                content = (cells.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
                if b"\n" in content or b"\r" in content:
                    if span:
                        raise VisfaError(
                            f"{file} has cells of several lines, so a line need not start a row."
                        )
                    _check_quotes(cells, file, delimiter, place, len(columns))
                if name in wanted:
                    found[name] = cells.view(pa.string()) if content.isascii() else cells.cast(pa.string())
            if ragged:
                raise ragged[0]
            return pa.table([found[name] for name in names], names)

        with file.open() as stream:
            try:
                reader = pyarrow.csv.open_csv(
                    file.for_arrow(stream, span),
                    pyarrow.csv.ReadOptions(
                        use_threads=False,
                        block_size=size,
                        skip_rows=0 if span and span[0] else above,
                        column_names=columns,
                        encoding=options.encoding,
                    ),
                    pyarrow.csv.ParseOptions(
                        delimiter=delimiter, newlines_in_values=True, invalid_row_handler=judge
                    ),
                    pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.binary())),
                )
                yield from map(texts, reader)
            except (pa.ArrowInvalid, UnicodeError) as error:
                if isinstance(error, UnicodeError) or "UTF8" in str(error):
                    raise undecodable(file, options) from error
                raise VisfaError(
                    f"{file} cannot be parsed: look for a quote that is never closed. ({error})"
                ) from error
        if ragged:
            raise ragged[0]

    # A generous guess, from the share of the file that the sample is.
    likely = len(lines) * (1 if whole else 1 + 2 * file.path.stat().st_size // sum(map(len, lines)))
    return Table(columns, dialect, batches, likely, shares=partial(_shares, file, options, batches))


def _shares(file: File, options: TableOptions, batches: Callable[..., Iterator[pa.Table]]) -> list[Share]:
    """Runs of whole lines. In other encodings the byte of a line feed may be half of another character."""
    if not file.is_plain or codecs.lookup(options.encoding).name != "utf-8":
        return []
    cuts, size = [0], file.path.stat().st_size
    with file.open() as stream:
        while stream.seek(cuts[-1] + SHARE_BYTES) < size and stream.readline(SHARE_BYTES).endswith(b"\n"):
            cuts.append(stream.tell())
    spans = pairwise(sorted({*cuts, size}))
    return [Share(partial(batches, span=span), [file.path]) for span in spans]


def _lines(file: File, options: TableOptions, most_bytes: int = -1) -> tuple[list[str], bool]:
    """The first lines, and whether they are all."""
    with file.open() as stream, io.TextIOWrapper(stream, options.encoding, newline="") as text:
        try:
            lines = text.readlines(most_bytes)
            if most_bytes > 0:  # A very wide table has few lines in a sample of so many bytes.
                lines += islice(text, max(0, 8 + (options.skip or 0) - len(lines)))
            whole = not text.read(1)
        except UnicodeError as error:
            raise undecodable(file, options) from error
    if lines and lines[0].count("\0") > len(lines[0]) // 4:
        raise undecodable(file, options)
    return [line.removeprefix("\ufeff") for line in lines[:1]] + lines[1:], whole


def undecodable(file: File, options: TableOptions) -> VisfaError:
    return VisfaError(
        f"{file} is not {options.encoding} text. Pass its encoding=, such as 'cp1252' or 'utf-16', "
        "or save it as CSV UTF-8."
    )


def _check_quotes(cells: pa.Array, file: File, delimiter: str, place: int, width: int) -> None:
    """Refuse a cell that holds whole rows, or the end of its own row and the start of the next."""
    for content in cells.filter(pc.match_substring_regex(cells, "[\r\n]")).to_pylist():
        cell = content.decode(errors="replace")
        first, *below = (line.count(delimiter) for line in cell.splitlines())
        whole_rows = width > 2 and below.count(width - 1) > len(below) / 2
        if whole_rows or (width > 3 and below and (first, below[-1]) == (width - 1 - place, place)):
            raise VisfaError(
                f"{file}: the quote before {cell[:40]!r} is never closed, and hides the rows below it."
            )
