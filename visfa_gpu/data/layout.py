"""Where a table sits in its file: the delimiter, the title above it, and whether it has a header."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

import pyarrow as pa

from visfa_gpu.data.cells import NO_VALUE, clean, fold
from visfa_gpu.data.options import TableOptions

Row = list[str]

SAMPLE_ROWS = 200
SAMPLE_COLUMNS = 200
MOST_TITLE_ROWS = 50
# Runs of spaces: a wide gap lets a cell hold single spaces.
GAP, SPACE = "  ", " "
_SPLITTERS: dict[str, Callable[[str], Row]] = {
    GAP: re.compile(r"\s*\t\s*|\s{2,}").split,
    SPACE: re.compile(r'"[^"]*"|\S+').findall,
}
_VALUE = re.compile(r"[-+−<>$€£]?[.,]?\d[\d.,:/ \xa0'TZ+-]*([eE][-+]?\d+)?%?|(?i:true|false|-?inf)")
_TIMESTAMP = re.compile(r"[./-]\d+\0\d\d?:\d\d|:\d\d\0(?i:[ap]m)(\0|$)")
_DECIMAL_COMMA = re.compile(r"(?<![^\s;|])[-+]?[\d.]+,\d+(?![^\s;|])")


@dataclass(frozen=True)
class Layout:
    """`first` is the position of the first row of data. `names` is None without a header."""

    first: int
    width: int
    names: list[str] | None

    def columns(self) -> list[str]:
        names = clean(pa.array(self.names or [], pa.string())).to_pylist() + [""] * self.width
        seen: Counter[str] = Counter()
        columns = []
        for position, given in enumerate(names[: self.width]):
            name = " ".join(given.split()) or f"column {position + 1}"
            seen[name] += 1
            columns.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
        return columns


def split(lines: Sequence[str], delimiter: str, most: int | None = None) -> tuple[list[Row], list[int]]:
    """Rows of cells, and the number of lines up to the end of each."""
    if delimiter in _SPLITTERS:
        cut = _SPLITTERS[delimiter]
        rows = [[cell.strip('"') for cell in cut(line.strip())] for line in lines[:most]]
        return rows, list(range(1, len(rows) + 1))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, ends = [], []
    try:
        for row in islice(reader, most):
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:
        pass  # A huge cell, or the wrong delimiter. The rows so far are sample enough.
    return rows, ends


def filled(row: Row) -> int:
    return len(row) - list(map(str.strip, row)).count("")


def is_blank(row: Row) -> bool:
    return not any(map(str.strip, row))


def _usual_width(rows: list[Row]) -> tuple[int, int]:
    """The width that most cells share, and the number of rows that have it."""
    widths = Counter(len(row) for row in rows if not is_blank(row))
    return max(widths.items(), key=lambda item: (item[0] > 1, item[1], item[0]), default=(1, 0))


def find_delimiter(lines: Sequence[str]) -> str:
    if named := re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE):
        return named[1]
    lines = [line for line in lines[:SAMPLE_ROWS] if line.strip() and not line.startswith("#")] or lines

    def agreement(delimiter: str) -> int:
        width, rows = _usual_width(split(lines, delimiter)[0])
        return rows if width > 1 else 0

    marks = ["\t", ";", "|", ","]
    if not any("," in _DECIMAL_COMMA.sub("", line) for line in lines[-3:]):
        # The last lines' commas all sit inside numbers, so they divide cells only if nothing else does.
        others = max([*marks[:-1], GAP, SPACE], key=agreement)
        if 2 * agreement(others) > len(lines):
            return others
    best = max(marks, key=agreement)
    if 2 * agreement(best) > len(lines) or (agreement(best) >= 2 and best in lines[-1]):
        return best
    spaces = max([GAP, SPACE], key=agreement)
    return spaces if 2 * agreement(spaces) > len(lines) else best if agreement(best) else ","


def find_layout(rows: list[Row], options: TableOptions, expected: Sequence[str] = ()) -> Layout:
    """`expected` are names that the caller looks for: the row that holds most of them is the header."""
    start = options.skip or 0
    places = [place for place in range(start, len(rows)) if not is_blank(rows[place])]
    if not places:
        return Layout(len(rows), 0, None)
    top = places[: MOST_TITLE_ROWS if options.skip is None else 1]
    wanted = {fold(name) for name in expected}
    hits: list[int] = []
    for place in top:
        hits.append(len(wanted & set(map(fold, rows[place]))) if wanted else 0)
        if hits[-1] == len(wanted):
            break
    if options.header is not False and max(hits):
        place = top[hits.index(max(hits))]
        return _with_header(rows, place, _usual_width(rows[place + 1 :] or rows[place:])[0])

    width = _usual_width(rows[start:])[0]
    if 2 * sum(len(rows[place]) == 1 for place in places[1:]) > len(places) and len(rows[places[-1]]) == 1:
        width = 1
    body = [rows[place] for place in places if len(rows[place]) == width]
    used = [i for i in range(min(width, SAMPLE_COLUMNS)) if any(row[i].strip() for row in body)]
    numeric = [i for i in used if _mostly_values([row[i] for row in body[1:]])]

    def is_title(place: int) -> bool:
        row = rows[place]
        if row[0].startswith("#") and not any(len(row) == width and _is_word(row[i]) for i in numeric):
            return not all(other[0].startswith("#") for other in body)
        if any(_is_value(row[i]) for i in numeric if i < len(row)) and not _is_word(row[0]):
            return False
        if len(row) < width - 1 or len(row) > width + 1 or (len(row) == 1 < width):
            return True
        if len(row) == width - 1:  # Too short, unless it is R's header, which leaves out the row names.
            return not all(map(_is_word, row)) or not rows[place + 1 :] or _names(rows[place + 1], numeric)
        sparse = 2 * filled(row[:SAMPLE_COLUMNS]) <= len(used) and bool(row[0].strip() or len(used) > 2)
        if options.header is False or not numeric:
            return sparse and filled(row) == 1 and len(used) > 2
        # Titles and group names come before a fuller row of names; a row of data with gaps does not.
        later = [rows[other] for other in top if other > place]
        named = any(_names(other, numeric) and filled(other) > filled(row) for other in later)
        return named or (sparse and filled(row) == 1 and 0 in numeric and _is_word(row[0]))

    place = next((place for place in top if not is_title(place)), top[0])
    below = [row for row in rows[place + 1 :] if len(row) == width and not is_blank(row)]
    header = options.header
    if header is None:
        header = len(rows[place]) == width - 1 or _is_header(rows[place], below, numeric)
    return _with_header(rows, place, width) if header else Layout(place, width, None)


def _with_header(rows: list[Row], place: int, width: int) -> Layout:
    names = [re.sub(r"^# ", "", rows[place][0]), *rows[place][1:]]
    below = [row for row in rows[place + 1 :] if len(row) == width and not is_blank(row)]
    if len(names) == width - 1 and any(row[-1].strip() for row in below):
        # R's row names, unless the extra cell is half of a number or of a timestamp.
        halved = _split_decimals(below, len(names)) or any(_TIMESTAMP.search("\0".join(row)) for row in below)
        if len({row[0] for row in below}) == len(below) and not halved:
            return Layout(place + 1, width, ["", *names])
    elif below and not filled(names[width:]) and not any(filled(row[len(names) :]) for row in below):
        return Layout(place + 1, width, names)
    return Layout(place + 1, len(names), names)


def _split_decimals(rows: list[Row], width: int) -> bool:
    """Whether the extra cell may be the decimals of a number such as 12,5 in a file divided by commas."""
    return not all(row[0].strip() == str(i) for i, row in enumerate(rows, 1)) and any(
        all(row[i].strip("- ").isdigit() and row[i + 1].isdigit() for row in rows) for i in range(width)
    )


def _is_value(cell: str) -> bool:
    return _VALUE.fullmatch(cell.strip()) is not None


def _is_word(cell: str) -> bool:
    return cell.strip().lower() not in NO_VALUE and not _is_value(cell)


def _mostly_values(cells: list[str]) -> bool:
    lower = cells[len(cells) // 2 :]
    return sum(map(_is_value, lower)) > sum(map(_is_word, lower))


def _share(test: Callable[[str], bool], row: Row, columns: list[int]) -> float:
    return sum(test(row[i]) for i in columns if i < len(row)) / max(1, len(columns))


def _names(row: Row, numeric: list[int]) -> bool:
    return _share(_is_word, row, numeric) > 0.5


def _is_header(row: Row, below: list[Row], numeric: list[int]) -> bool:
    if not numeric or not _share(_is_value, row, numeric):
        return any(map(_is_word, row))
    if _share(_is_word, row, numeric) >= 0.5 or [cell.strip() for cell in row[1:]] in (
        [str(i + shift) for i in range(len(row) - 1)] for shift in (0, 1) if len(row) > 2 + shift
    ):
        return True
    # Years, days or wavelengths as names: they run in order, which the rows below do not.
    return (
        len(numeric) > 1 and _in_order(row, numeric) and not any(_in_order(other, numeric) for other in below)
    ) and (len(numeric) > 7 or _share(_is_word, row, numeric) > 0 or _share(_is_date, row, numeric) == 1)


def _is_date(cell: str) -> bool:
    return re.fullmatch(r"(19|20)\d\d(-\d\d){0,2}", cell.strip()) is not None


def _in_order(row: Row, numeric: list[int]) -> bool:
    cells = [row[i].strip().replace(",", ".") for i in numeric if not _is_word(row[i])]
    try:
        values = [float(cell.replace("-", "") if _is_date(cell) else cell) for cell in cells]
    except ValueError:
        return False
    return {(a < b) - (a > b) for a, b in pairwise(values)} in ({1}, {-1})
