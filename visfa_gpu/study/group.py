"""Reading and writing one Zarr group of a study: its arrays, its files and its record."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from visfa_gpu.errors import VisfaError
from visfa_gpu.study.by_feature import COMPRESSORS, ByFeature, is_by_feature
from visfa_gpu.study.checked import CheckedStore
from visfa_gpu.study.staging import CannotWrite, staged

# The one Zarr attribute that holds what this package knows about a group.
RECORD = "visfa"
# Reading one feature then takes in little of the others, and a block is few files.
FEATURE_CHUNKS = 16
NARROW_CHUNK_CELLS = 2**20


def plain(value: Any) -> Any:
    """`value` as JSON holds it."""
    return json.loads(json.dumps(value, default=lambda x: x.tolist() if hasattr(x, "tolist") else str(x)))


@dataclass
class GroupWriter:
    """A group under construction. `record` is saved with it, and must fit JSON."""

    folder: Path
    rows_per_block: int
    record: dict[str, Any] = field(default_factory=dict)
    attrs: dict[str, Any] = field(default_factory=dict)
    # The name it was published under.
    name: str = ""
    _filled_in_blocks: list[Any] = field(default_factory=list)

    def rows(self, name: str, dims: Sequence[str], shape: Sequence[int], dtype: Any = np.float32) -> Any:
        """A Zarr array to fill block by block. Threads may write different blocks at once."""
        chunks = [min(self.rows_per_block, shape[0]), *shape[1:]]
        if tuple(dims) == ("instance", "time", "feature"):
            chunks[2] = -(-shape[2] // FEATURE_CHUNKS)
        self._filled_in_blocks.append(self._create(name, dims, shape, chunks, dtype))
        return self._filled_in_blocks[-1]

    def array(self, name: str, dims: Sequence[str], values: np.ndarray) -> None:
        """Write a numeric array that is in memory."""
        rows = min(len(values), NARROW_CHUNK_CELLS // max(1, values[:1].size))
        self._create(name, dims, values.shape, (rows, *values.shape[1:]), values.dtype)[...] = values

    def file(self, name: str, content: bytes) -> None:
        """Write a file that is not an array. It goes in a group of its own, where xarray does not look."""
        self.subgroup("files")
        (self.folder / "files" / name).write_bytes(content)

    def subgroup(self, name: str) -> None:
        zarr.open_group(self.folder / name, mode="a", zarr_format=3)

    def finish(self) -> None:
        # What a killed worker was writing.
        for unfinished in self.folder.rglob("*.partial"):
            if unfinished.is_file():
                unfinished.unlink()
        if any(rows.nchunks_initialized < rows.nchunks for rows in self._filled_in_blocks):
            raise VisfaError(
                "Some blocks never reached the study, so nothing was changed. On a Dask cluster, every "
                "worker must see the study's folder at the same path."
            )
        self.record["created"] = datetime.now(UTC).isoformat(timespec="microseconds")
        group = zarr.open_group(self.folder, mode="a", zarr_format=3)
        group.attrs.put(plain({**self.attrs, RECORD: self.record}))

    def _create(self, name: str, dims: Sequence[str], shape: Any, chunks: Any, dtype: Any) -> Any:
        return zarr.create_array(
            self.folder / name,
            shape=tuple(shape),
            chunks=tuple(max(1, int(size)) for size in chunks),
            dtype=dtype,
            dimension_names=tuple(dims),
            compressors=COMPRESSORS,
            fill_value=np.nan if np.dtype(dtype).kind == "f" else 0,
            config={"write_empty_chunks": True},
        )


@dataclass(frozen=True)
class Group:
    """A finished group. Nothing in it changes, though groups may be added below it."""

    store: CheckedStore
    path: str = ""

    def key(self, name: str) -> str:
        return f"{self.path}/{name}" if self.path else name

    @cached_property
    def record(self) -> dict[str, Any]:
        key = self.key("zarr.json")
        try:
            return json.loads(self.store.read_file(key) or "")["attributes"][RECORD]
        except (ValueError, KeyError, TypeError) as error:
            raise self.store.damaged(f"{key} is missing or unreadable") from error

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @cached_property
    def rows_per_block(self) -> int:
        return int(Group(self.store).record["rows_per_block"])

    def __contains__(self, name: str) -> bool:
        return self.store.files.exists(f"{self.store.root}/{self.key(name)}")

    def child(self, path: str) -> "Group":
        return Group(self.store, self.key(path))

    def children(self, folder: str) -> list[str]:
        self.store.check_unchanged()
        return self.store.folders(self.key(folder))

    def rows(self, name: str) -> Any:
        """The Zarr array, unread."""
        try:
            rows = zarr.open_array(self.store, path=self.key(name), mode="r", zarr_format=3)
            return ByFeature(rows.async_array) if is_by_feature(rows) else rows
        except VisfaError:
            raise
        except (ValueError, KeyError, TypeError, FileNotFoundError) as error:
            raise self.store.damaged(f"{self.key(name)}/zarr.json is missing or unreadable") from error

    def array(self, name: str) -> np.ndarray:
        return self.rows(name)[...]

    def lazy(self, name: str) -> Any:
        """The array as a Dask array."""
        import dask.array
        from dask.base import tokenize

        rows = self.rows(name)
        token = tokenize(self.store, self.key(name), self.record["created"])
        meta = np.empty((0,) * rows.ndim, rows.dtype)
        return dask.array.from_array(rows, chunks=rows.chunks, name=f"{name}-{token}", meta=meta)

    def file(self, name: str) -> bytes:
        key = self.key(f"files/{name}")
        content = self.store.read_file(key)
        self.store.check_unchanged()
        if content is None:
            raise self.store.damaged(f"{key} is missing")
        return content

    @contextmanager
    def adding(self, folder: str, names: Iterable[str]) -> Iterator[GroupWriter]:
        """Write a group below `folder`, under the first of `names` that is free when it is whole.

        If none is free, it is dropped and the writer's `name` stays empty.
        """
        location = self.store.location
        if not isinstance(location, Path):
            raise CannotWrite(f"A study opened from a URL is read-only. Copy {location} to a disk first.")
        parent = location / self.key(folder)
        self.store.check_unchanged()
        if not Path(os.path.realpath(parent)).is_relative_to(location):
            raise CannotWrite(f"{parent} is a link that leads out of the study, so nothing is written there.")
        with staged(parent / "group") as staging:
            if not (parent / "zarr.json").exists():
                zarr.open_group(staging.folder / "parent", mode="w", zarr_format=3)
                (staging.folder / "parent" / "zarr.json").replace(parent / "zarr.json")
            writer = GroupWriter(staging.new, self.rows_per_block)
            yield writer
            writer.finish()
            staging.flush()
            self.store.check_unchanged()
            writer.name = next((name for name in names if staging.publish(parent / name)), "")

    def has_cached(self, name: str) -> bool:
        return f"cache/{name}" in self

    def cached(self, name: str, compute: Callable[[], Mapping[str, np.ndarray]]) -> Mapping[str, np.ndarray]:
        """Arrays that are computed once and then shared through the store, where it can be written."""
        if self.has_cached(name):
            group = self.child(f"cache/{name}")
            return {array: group.array(array) for array in group.record["arrays"]}
        arrays = compute()
        with suppress(CannotWrite), self.adding("cache", [name]) as writer:
            writer.record["arrays"] = list(arrays)
            for array, values in arrays.items():
                writer.array(array, [f"{array}_{axis}" for axis in range(values.ndim)], values)
        return arrays
