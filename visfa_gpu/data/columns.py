"""Loading a table's columns compactly: as numbers or times where that is plain, else as coded text."""

from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from visfa_gpu.data import cells
from visfa_gpu.data.dates import Times, parse_times
from visfa_gpu.data.table import Table
from visfa_gpu.device import cores

Role = Literal["text", "numbers", "times"]
# Tried before any careful reading, so exact spellings only.
_USUAL_GAPS = pa.array(["", "NA", "N/A", "n/a", "?", "null", "NULL", "None", "\\N", "-", "."])


@dataclass(frozen=True)
class Coded:
    """A column as each row's position among its distinct texts, which are clean and never null."""

    codes: np.ndarray
    texts: pa.Array

    def __len__(self) -> int:
        return len(self.codes)

    def at(self, rows: Any) -> "Coded":
        """Some rows, with only their own texts."""
        codes, used = pd.factorize(self.codes[rows])
        return Coded(codes, self.texts.take(used))

    def only(self, kept: np.ndarray) -> "Coded":
        """The column with its other rows blank."""
        codes, used = pd.factorize(np.where(kept, self.codes.astype(np.int32), len(self.texts)))
        return Coded(codes, pa.concat_arrays([self.texts, pa.array([""])]).take(used))


Column = Coded | Times | np.ndarray


def load(table: Table, roles: Mapping[str, Role]) -> dict[str, Any]:
    """Read columns whole. A "numbers" or "times" column is `Coded` unless every cell of it is plain."""
    converter = _Converter(table.dialect, dict(roles))
    parts: dict[str, list[pa.Array]] = {name: [] for name in roles}
    for arrays in _converted(table, converter):
        for name, array in zip(roles, arrays, strict=True):
            parts[name].append(array)
    columns: dict[str, Any] = {}
    for name in roles:
        arrays = parts.pop(name)
        types = {array.type for array in arrays} - {pa.null()}
        if len(types) < 2:
            columns[name] = _joined(arrays, types.pop() if types else None, roles[name], table.dialect)
    if mixed := [name for name in roles if name not in columns]:
        columns |= load(table, dict.fromkeys(mixed, "text"))
    pa.default_memory_pool().release_unused()
    return {name: columns[name] for name in roles}


def _converted(table: Table, converter: "_Converter") -> Iterator[list[pa.Array]]:
    """Other threads convert batches while this one parses the next."""
    workers = min(4, max(1, cores() - 1))
    waiting: deque[Future[list[pa.Array]]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for batch in table.batches(list(converter.roles)):
            waiting.append(pool.submit(converter, batch))
            if len(waiting) > workers + 1:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


@dataclass
class _Converter:
    dialect: cells.Dialect
    roles: dict[str, Role]

    def __call__(self, batch: pa.Table) -> list[pa.Array]:
        return [
            self._convert(name, column) for name, column in zip(list(self.roles), batch.columns, strict=True)
        ]

    def _convert(self, name: str, column: pa.ChunkedArray) -> pa.Array:
        array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        try:
            if pa.types.is_dictionary(array.type):
                array = array.dictionary_decode()
            if self.roles[name] != "text":
                if (plain := self._plain(array, self.roles[name])) is not None:
                    return pa.nulls(len(plain)) if plain.null_count == len(plain) else plain
                self.roles[name] = "text"
            return _encoded(array)
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
            raise self.dialect.error(
                name, f"its cells are {array.type}, not numbers, times or text."
            ) from error

    def _plain(self, array: pa.Array, role: Role) -> pa.Array | None:
        kind, options = array.type, self.dialect.options
        if role == "times" and pa.types.is_temporal(kind):
            if pa.types.is_time(kind):
                return None
            if pa.types.is_duration(kind):
                return array.cast(pa.duration("us"), safe=False)
            return array.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False)
        if pa.types.is_temporal(kind) or (role == "times" and options.date_format):
            return None
        if role == "times" and pa.types.is_float32(kind):
            return array.cast(pa.string()).cast(pa.float64())  # 0.1, not 0.10000000149.
        if kind not in (pa.string(), pa.large_string(), pa.string_view()):
            return array.cast(pa.float64(), safe=False)
        if options.replace and role == "numbers":
            return None
        return self._from_text(array.cast(pa.string()), role)

    def _from_text(self, texts: pa.Array, role: Role) -> pa.Array | None:
        """Arrow reports a failed cast only after trying every cell, slowly. So a few cells go first."""
        if (gaps := pc.is_in(texts, _USUAL_GAPS)).true_count:
            texts = pc.if_else(gaps, None, texts)
        if role == "times" and not self.dialect.options.missing:
            for zone in (None, "UTC"):
                with suppress(pa.ArrowInvalid):
                    texts.slice(0, 64).cast(pa.timestamp("us", zone))
                    if zone is None or pc.all(pc.ends_with(texts, "Z")).as_py():
                        return texts.cast(pa.timestamp("us", zone))
        if self.dialect.point_means != "." and pc.any(pc.match_substring(texts, ".")).as_py():
            return None
        if self.dialect.comma_means == "," and self.dialect.point_means != ".":
            texts = pc.replace_substring(texts, ",", ".")
        with suppress(pa.ArrowInvalid):
            texts.slice(0, 64).cast(pa.float64())
            return texts.cast(pa.float64())
        return None


def _encoded(array: pa.Array) -> pa.Array:
    if pa.types.is_floating(array.type):
        array = pc.if_else(pc.is_nan(array), None, array)
        with suppress(pa.ArrowInvalid):
            array = array.cast(pa.int64())
    if pa.types.is_null(array.type) or array.type == pa.string_view():
        array = array.cast(pa.string())
    coded = array.dictionary_encode(null_encoding="encode")
    texts = coded.dictionary
    if pa.types.is_duration(texts.type):
        texts = pa.array(texts.to_pandas().map(lambda span: str(pd.Timedelta(span))), pa.string())
    return pa.DictionaryArray.from_arrays(coded.indices, texts.cast(pa.string()).fill_null(""), safe=False)


def _joined(arrays: list[pa.Array], kind: pa.DataType | None, role: Role, dialect: cells.Dialect) -> Column:
    """One array from the batches, each of which is let go once it is copied."""
    size = sum(map(len, arrays))
    if kind is None and role == "text":
        return Coded(np.zeros(size, np.int8), pa.array([""]))
    if kind is not None and pa.types.is_dictionary(kind):
        return _unified(arrays, size)
    kind = kind or pa.float64()
    values, stop = np.empty(size, pa.nulls(0, kind).to_numpy(zero_copy_only=False).dtype), size
    while arrays:
        array = arrays.pop()
        values[stop - len(array) : stop] = array.cast(kind).to_numpy(zero_copy_only=False)
        stop -= len(array)
    if values.dtype.kind == "f":
        values = cells.blank_codes(values, dialect.options)
    return Times(values, getattr(kind, "tz", None)) if role == "times" else values


def _unified(arrays: list[pa.Array], size: int) -> Coded:
    own = [array.dictionary if array.type != pa.null() else pa.array([""]) for array in arrays]
    merged = pa.chunked_array(own).dictionary_encode()
    tidy = cells.clean(merged.chunk(merged.num_chunks - 1).dictionary).dictionary_encode()
    final = tidy.indices.to_numpy().astype(np.int8 if len(tidy.dictionary) < 128 else np.int32)
    places = np.concatenate([chunk.indices.to_numpy() for chunk in merged.chunks])
    codes, row, text = np.empty(size, final.dtype), 0, 0
    for array, texts in zip(arrays, own, strict=True):
        lookup = final.take(places[text : text + len(texts)])
        codes[row : row + len(array)] = (
            lookup.take(array.indices.to_numpy()) if array.type != pa.null() else lookup
        )
        row, text = row + len(array), text + len(texts)
    return Coded(codes, tidy.dictionary)


def as_times(column: Coded | Times, dialect: cells.Dialect, name: str) -> Times:
    if isinstance(column, Times):
        return column
    if not dialect.options.date_format:
        values, words = cells.numbers(column.texts, dialect, name)
        if not words.any():
            return Times(values[column.codes])
        if 2 * words.sum() <= (~np.isnan(values)).sum():
            word = cells.example(column.texts, words)
            raise dialect.error(name, f"{word} is text among numbers. Mend it, or pass missing=[{word}].")
    found = parse_times(column.texts, dialect, name)
    return Times(found.values[column.codes], found.zone)
