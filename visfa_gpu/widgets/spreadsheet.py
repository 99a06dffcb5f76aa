"""CSV files that are safe to open in a spreadsheet."""

import re

import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def csv_bytes(table: pd.DataFrame) -> bytes:
    """The table with its index. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    flat = table.reset_index(allow_duplicates=True)
    for position, dtype in enumerate(flat.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            flat.isetitem(position, flat.iloc[:, position].map(_as_text))
    flat.columns = [_as_text(name) for name in flat.columns]
    # The byte-order mark makes Excel read the file as UTF-8.
    return flat.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig")
