"""Several files as one table: the parts of a log, or a file for each instance."""

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from visfa_gpu.blocks import progress_bar
from visfa_gpu.data.cells import fold
from visfa_gpu.data.files import File, existing
from visfa_gpu.data.options import TableOptions
from visfa_gpu.data.sources import open_table
from visfa_gpu.data.table import Share, Table, share_out
from visfa_gpu.errors import VisfaError


def matching_files(source: Any, besides: Any = None) -> list[File] | None:
    """The files of a pattern or a list, without the file `besides`. None for any other source."""
    if isinstance(source, list | tuple):
        paths = [existing(path) for path in source]
    elif isinstance(source, str | os.PathLike) and glob.has_magic(pattern := os.path.expanduser(source)):  # noqa: PTH111
        if Path(pattern).exists():
            return None
        paths = sorted(map(Path, glob.glob(pattern, recursive=True)))  # noqa: PTH207
    else:
        return None
    other = existing(besides).resolve() if isinstance(besides, str | os.PathLike) else None
    once = {path.resolve(): path for path in paths if path.is_file() and not path.name.startswith("~$")}
    if not (files := [File(path) for place, path in once.items() if place != other]):
        raise VisfaError(f"No file matches {source}. Check the pattern.")
    return files


def open_files(
    files: list[File], title: str, options: TableOptions, needed: Sequence[str], key: Sequence[str]
) -> Table:
    """Every file must have the `needed` columns. If they lack the one column of `key`, it is their names."""
    tables: list[Table] = []
    known: dict[str, Table] = {}
    with progress_bar("Opening files", len(files), "files") as advance:
        for file in files:
            tables.append(open_table(file, options, [*needed, *key], known))
            advance(1)
    by_name = len(key) == 1 and not any(key[0] in table for table in tables)
    columns = {fold(key[0]): key[0]} if by_name else {}
    for table in tables:
        for name in needed if by_name else [*needed, *key]:
            table.column(name)
        for name in table.columns:
            columns.setdefault(fold(name), name)
    ids = [{key[0]: name} for name in _ids(files)] if by_name else [{}] * len(files)

    def shares() -> list[Share]:
        paths = [file.path for file in files]
        runs = share_out([path.stat().st_size for path in paths])
        return [Share(partial(_batches, tables[run], ids[run]), paths[run]) for run in runs]

    shown = {table.dialect.decimal for table in tables} - {None}
    disputed = len({table.dialect.point_means for table in tables} - {None}) > 1
    decimal = shown.pop() if len(shown) == 1 and not disputed else None
    dialect = replace(tables[0].dialect, source=title, decimal=decimal, disputed=disputed)
    likely = sum(table.likely_rows for table in tables)
    return Table(list(columns.values()), dialect, partial(_batches, tables, ids), likely, shares=shares)


def _batches(tables: list[Table], ids: list[dict[str, str]], names: list[str]) -> Iterator[pa.Table]:
    """Each table's `ids` has the column that its file's name fills, if any."""
    for table, named in zip(tables, ids, strict=True):
        own = [name for name in names if name in table]
        for batch in table.batches([table.column(name) for name in own]):
            arrays = dict(zip(own, batch.columns, strict=True))
            arrays |= {column: pa.repeat(name, len(batch)) for column, name in named.items()}
            gap = pa.nulls(len(batch), pa.string())
            yield pa.table([arrays.get(name, gap) for name in names], names=names)


def _ids(files: list[File]) -> list[str]:
    """The files' names without their endings or, where those repeat, the parts of their paths that differ."""
    names = [Path(file.name).stem for file in files]
    if len(set(names)) == len(names):
        return names
    root = os.path.commonpath([file.path.absolute().parent for file in files])
    folders = [file.path.absolute().parent.relative_to(root) for file in files]
    if len(set(names)) == 1 and len(set(folders)) == len(files):
        return [folder.as_posix() for folder in folders]
    ids = [(folder / name).as_posix() for folder, name in zip(folders, names, strict=True)]
    if len(set(ids)) < len(ids):
        twice = max(ids, key=ids.count)
        raise VisfaError(
            f"More than one file is called {twice!r}. Narrow the pattern to one file an instance."
        )
    return ids
