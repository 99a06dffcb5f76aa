"""Loading a table's columns compactly: as numbers or times where that is plain, else as coded text."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from visfa_gpu.blocks import progress_bar
from visfa_gpu.blocks.remote import active_client
from visfa_gpu.data import cells
from visfa_gpu.data.dates import LOOKS_LIKE_DATE, Times, parse_times
from visfa_gpu.data.options import TableOptions
from visfa_gpu.data.sharing import read_shares
from visfa_gpu.data.table import Batches, Table
from visfa_gpu.device import cores
from visfa_gpu.device.threads import in_parallel
from visfa_gpu.errors import VisfaError

Role = Literal["text", "numbers", "times"]
PIECE_ROWS = 2**17
BATCH_CELLS = 2**20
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


def load(table: Table, roles: Mapping[str, Role], floats: Any = np.float64) -> dict[str, Any]:
    """Read columns whole. A "numbers" or "times" column is `Coded` unless every cell of it is plain."""
    converter, columns = _Converter(table.dialect, dict(roles)), None
    if (client := active_client()) and len(shares := table.shares()) > 1:
        # What stops a worker is either no fault of the file's, or is met again below.
        with suppress(VisfaError):
            columns = _gathered(table, roles, floats, read_shares(client, converter.whole, shares))
    if columns is None:
        columns = _gathered(table, roles, floats, _converted(table, converter))
    if mixed := [name for name in roles if name not in columns]:
        columns |= load(table, dict.fromkeys(mixed, "text"))
    pa.default_memory_pool().release_unused()
    return {name: columns[name] for name in roles}


def _gathered(
    table: Table, roles: Mapping[str, Role], floats: Any, batches: Iterator[list[pa.Array]]
) -> dict[str, Column]:
    """Without the columns whose batches turn out to be of different kinds."""
    growing = {
        name: _Growing(role, table, floats if role == "numbers" else np.float64)
        for name, role in roles.items()
    }
    with progress_bar("Reading", 0, "rows") as advance:
        for arrays in batches:
            advance(len(arrays[0]))
            for column, array in zip(growing.values(), arrays, strict=True):
                column.append(array)
    return {name: column.whole() for name, column in growing.items() if not column.mixed}


def _joined(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Each batch has its cost, above all in finding again the texts that the last one had."""
    for _, alike in groupby(filter(len, batches), key=lambda batch: batch.schema):
        waiting, cells_waiting = [], 0
        for batch in alike:
            waiting.append(batch)
            if (cells_waiting := cells_waiting + len(batch) * batch.num_columns) >= BATCH_CELLS:
                yield pa.concat_tables(waiting)
                waiting, cells_waiting = [], 0
        if waiting:
            yield pa.concat_tables(waiting)


def _converted(table: Table, converter: "_Converter") -> Iterator[list[pa.Array]]:
    """Other threads convert batches while this one parses the next."""
    workers = min(4, max(1, cores() - 1))
    waiting: deque[Future[list[pa.Array]]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for batch in _joined(table.batches(list(converter.roles))):
            waiting.append(pool.submit(converter, batch))
            if len(waiting) > workers + 1:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


@dataclass
class _Converter:
    dialect: cells.Dialect
    roles: dict[str, Role]
    with_gaps: set[str] = field(default_factory=set)

    def __call__(self, batch: pa.Table) -> list[pa.Array]:
        return [
            self._convert(name, column) for name, column in zip(list(self.roles), batch.columns, strict=True)
        ]

    def whole(self, batches: Batches) -> list[list[pa.Array]]:
        return [self(batch) for batch in _joined(batches(list(self.roles)))]

    def _convert(self, name: str, column: pa.ChunkedArray) -> pa.Array:
        # Text is read where it lies; only what it turns into is joined.
        array = column if column.type == pa.string() else _in_one(column)
        try:
            if pa.types.is_dictionary(array.type):
                array = array.dictionary_decode()
            if (role := self.roles[name]) != "text":
                if (plain := self._plain(name, array, role)) is not None:
                    plain = self._decoded(_in_one(plain), role)
                    return pa.nulls(len(plain)) if plain.null_count == len(plain) else plain
                self.roles[name] = "text"
            return _encoded(array, self.dialect.options)
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
            raise self.dialect.error(
                name, f"its cells are {array.type}, not numbers, times or text."
            ) from error

    def _decoded(self, plain: pa.Array, role: Role) -> pa.Array:
        if not pa.types.is_floating(plain.type):
            return plain
        options = self.dialect.options
        if not options.codes:
            return plain.cast(pa.float64())
        options = options.without_codes() if role == "times" else options
        return pa.array(cells.decoded(plain.to_numpy(zero_copy_only=False), options), from_pandas=True)

    def _plain(self, name: str, array: pa.Array, role: Role) -> pa.Array | None:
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
            return array if pa.types.is_floating(kind) else array.cast(pa.float64(), safe=False)
        if options.replace and role == "numbers":
            return None
        return self._from_text(name, array.cast(pa.string()), role)

    def _from_text(self, name: str, texts: pa.Array, role: Role) -> pa.Array | None:
        if name not in self.with_gaps:
            if (plain := self._cast(texts, role)) is not None:
                return plain
            self.with_gaps.add(name)
        return self._cast(pc.if_else(pc.is_in(texts, _USUAL_GAPS), None, texts), role)

    def _cast(self, texts: pa.Array, role: Role) -> pa.Array | None:
        """Arrow reports a failed cast only after trying every cell, slowly. So a few cells go first."""
        if role == "times" and not self.dialect.options.missing:
            for zone in (None, "UTC"):
                with suppress(pa.ArrowInvalid):
                    texts.slice(0, 64).cast(pa.timestamp("us", zone))
                    if zone is None or pc.all(pc.ends_with(texts, "Z")).as_py():
                        return _stamps(texts, pa.timestamp("us", zone))
        if self.dialect.point_means != "." and pc.any(pc.match_substring(texts, ".")).as_py():
            return None
        if self.dialect.comma_means == "," and self.dialect.point_means != ".":
            texts = pc.replace_substring(texts, ",", ".")
        with suppress(pa.ArrowInvalid):
            texts.slice(0, 64).cast(pa.float64())
            return texts.cast(pa.float64())
        return None


def _in_one(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(array, pa.Array):
        return array
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()


def _stamps(texts: pa.Array, kind: pa.DataType) -> pa.Array:
    """Where times repeat, as dates do, each is parsed once."""
    if len(texts.slice(0, 1024).unique()) > 128:
        return texts.cast(kind)
    coded = _in_one(texts.dictionary_encode())
    return coded.dictionary.cast(kind).take(coded.indices)


def _encoded(array: pa.Array, options: TableOptions) -> pa.Array:
    """Numbers and dates are spelled so that `options` read them back unchanged."""
    if pa.types.is_floating(array.type):
        array = pc.if_else(pc.is_nan(array), None, array)
        with suppress(pa.ArrowInvalid):
            array = array.cast(pa.int64())
    if pa.types.is_null(array.type) or array.type == pa.string_view():
        array = array.cast(pa.string())
    coded = _in_one(array.dictionary_encode(null_encoding="encode"))
    texts = coded.dictionary
    if options.decimal == "," and (pa.types.is_floating(texts.type) or pa.types.is_decimal(texts.type)):
        texts = pc.replace_substring(texts.cast(pa.string()), ".", ",")
    elif options.date_format and (pa.types.is_date(texts.type) or pa.types.is_timestamp(texts.type)):
        texts = texts.cast(pa.timestamp("us", getattr(texts.type, "tz", None)), safe=False)
    elif pa.types.is_duration(texts.type):
        texts = pa.array(texts.to_pandas().map(lambda span: str(pd.Timedelta(span))), pa.string())
    return pa.DictionaryArray.from_arrays(coded.indices, texts.cast(pa.string()).fill_null(""), safe=False)


class _Growing:
    """A column's batches in one array. Room that is set aside costs no memory until it is written."""

    def __init__(self, role: Role, table: Table, floats: Any) -> None:
        self._role, self._table, self._floats = role, table, floats
        self._kind: pa.DataType | None = None
        self._values, self._size = np.empty(0, np.int8), 0
        # Until the end, each batch of text has codes into its own texts.
        self._texts: list[tuple[slice, pa.Array]] = []
        self.mixed = False

    def append(self, array: pa.Array) -> None:
        if self.mixed or (array.type == pa.null() and self._kind is None):
            self._size += len(array)
        elif self._kind is None:
            self._kind, gaps, self._size = array.type, self._size, 0
            for part in filter(len, (pa.nulls(gaps), array)):
                self._write(part)
        elif array.type in (self._kind, pa.null()):
            self._write(array)
        else:
            self.mixed = True

    def _write(self, array: pa.Array) -> None:
        rows = slice(self._size, self._size + len(array))
        if pa.types.is_dictionary(self._kind):
            blank = array.type == pa.null()
            self._texts.append((rows, texts := pa.array([""]) if blank else array.dictionary))
            values = np.int8(0) if blank else array.indices.to_numpy()
            dtype = np.promote_types(self._values.dtype, np.int8 if len(texts) < 128 else np.int32)
        elif (values := array.cast(self._kind).to_numpy(zero_copy_only=False)).dtype.kind == "f":
            dtype = self._floats
        else:
            dtype = values.dtype
        if rows.stop > len(self._values) or dtype != self._values.dtype:
            room = np.empty(max(self._table.likely_rows, rows.stop + rows.start), dtype)
            if rows.start:
                room[: rows.start] = self._values[: rows.start]
            self._values = room
        with np.errstate(over="ignore"):
            self._values[rows] = values
        self._size = rows.stop

    def whole(self) -> Column:
        if self._kind is None and self._role == "text":
            return Coded(np.zeros(self._size, np.int8), pa.array([""]))
        if self._texts:
            return self._unified()
        values = np.full(self._size, np.nan) if self._kind is None else self._values[: self._size]
        return Times(values, getattr(self._kind, "tz", None)) if self._role == "times" else values

    def _unified(self) -> Coded:
        merged = pa.chunked_array([texts for _, texts in self._texts]).dictionary_encode()
        tidy = cells.clean(merged.chunk(merged.num_chunks - 1).dictionary).dictionary_encode()
        codes = self._values[: self._size]
        codes = codes if len(tidy.dictionary) < 128 else codes.astype(np.int32, copy=False)
        final = tidy.indices.to_numpy().astype(codes.dtype)

        def recode(first: int, last: int) -> None:
            for (rows, _), own in zip(self._texts[first:last], merged.chunks[first:last], strict=True):
                codes[rows] = final.take(own.indices.to_numpy()).take(codes[rows])

        in_parallel(recode, len(self._texts), 4)
        return Coded(codes, tidy.dictionary)


def look_up(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """`values[codes]` for a long column, where NumPy would first copy the codes at 8 bytes each."""
    found = np.empty(len(codes), values.dtype)
    in_pieces(lambda rows: values.take(codes[rows], out=found[rows], mode="wrap"), len(codes))
    return found


def in_pieces(function: Callable[[slice], Any], size: int) -> None:
    """Work through rows on every core, in pieces that stay in the CPU's cache."""

    def share(start: int, stop: int) -> None:
        for first in range(start, stop, PIECE_ROWS):
            function(slice(first, min(stop, first + PIECE_ROWS)))

    in_parallel(share, size, PIECE_ROWS)


def as_times(column: Coded | Times, dialect: cells.Dialect, name: str) -> Times:
    if isinstance(column, Times):
        return column
    if not dialect.options.date_format and cells.matches(column.texts[:16], LOOKS_LIKE_DATE).sum() < 12:
        values, words = cells.numbers(column.texts, dialect.without_codes(), name)
        words &= ~cells.is_missing(column.texts, dialect.options)
        if not words.any():
            return Times(look_up(values, column.codes))
        if 2 * words.sum() <= (~np.isnan(values)).sum():
            word = cells.example(column.texts, words)
            raise dialect.error(name, f"{word} is text among numbers. Mend it, or pass missing=[{word}].")
    found = parse_times(column.texts, dialect, name)
    return Times(look_up(found.values, column.codes), found.zone)
