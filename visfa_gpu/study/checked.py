"""A read-only Zarr store that raises where Zarr would quietly give wrong numbers."""

import re
from pathlib import Path
from typing import Any

import fsspec
import google_crc32c
from fsspec.implementations.local import LocalFileSystem
from zarr.abc.store import ByteRequest
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.storage import FsspecStore, LocalStore, WrapperStore

from visfa_gpu.errors import VisfaError

_CHUNK_KEY = re.compile(r"(^|/)c(/\d+)+$")


class CheckedStore(WrapperStore[Any]):
    """Refuses an absent chunk, a damaged one, and one from a study that has since replaced this one."""

    def __init__(self, location: Path | str) -> None:
        self.location = location
        if isinstance(location, Path):
            self.files, self.root = LocalFileSystem(), location.as_posix()
            super().__init__(LocalStore(location, read_only=True))
        else:
            self.files, self.root = fsspec.url_to_fs(location, use_listings_cache=False)
            super().__init__(FsspecStore.from_url(location, read_only=True))
        # It holds the study's unique id, and is never rewritten.
        self.header = self.read_file("zarr.json")

    def __dask_tokenize__(self) -> tuple[str, bytes | None]:
        return str(self.location), self.header

    def read_file(self, key: str) -> bytes | None:
        try:
            return self.files.cat_file(f"{self.root}/{key}")
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None

    def folders(self, key: str) -> list[str]:
        try:
            entries = self.files.ls(f"{self.root}/{key}", detail=True)
        except FileNotFoundError:
            return []
        paths = (entry["name"].rstrip("/") for entry in entries if entry["type"] == "directory")
        return [name for path in paths if not (name := path.rpartition("/")[2]).startswith(".")]

    def check_unchanged(self) -> None:
        if self.read_file("zarr.json") != self.header:
            raise VisfaError(
                f"The study {self.location} was replaced or removed after it was opened. Open it again."
            )

    def damaged(self, what: str) -> VisfaError:
        self.check_unchanged()
        return VisfaError(f"The study {self.location} is damaged: {what}. Restore it from a copy.")

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        found = await self._store.get(key, prototype, byte_range)
        if isinstance(self.location, Path):
            self.check_unchanged()
        if _CHUNK_KEY.search(key):
            self.check_chunk(key, None if found is None else found.as_numpy_array())
        return found

    def check_chunk(self, key: str, stored: Any) -> None:
        """`stored` is its bytes, or None if there are none."""
        if stored is None:
            raise self.damaged(f"the chunk {key} is missing")
        if len(stored) <= 4 or google_crc32c.value(stored[:-4]) != int.from_bytes(
            bytes(stored[-4:]), "little"
        ):
            raise self.damaged(f"the chunk {key} fails its checksum")
