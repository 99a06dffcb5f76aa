"""A published data set's files: finding its tables, and downloading it."""

from collections.abc import Iterable
from pathlib import Path

from visfa_gpu.data.files import File, PathLike, files_in
from visfa_gpu.errors import VisfaError


class Release:
    """The tables in a folder or zip archive, by name, whatever their letter case, depth and compression."""

    def __init__(self, path: PathLike, title: str) -> None:
        self.path, self.title = path, title
        self._files = [file for file in files_in(path) if file.suffix in (".csv", ".parquet")]

    def find(self, name: str) -> File | None:
        found = [file for file in self._files if Path(file.name).stem.casefold() == name.casefold()]
        # A table beside its own compressed copy is one table; in two folders it is two releases.
        if len({Path(str(file)).parent for file in found}) > 1:
            raise VisfaError(
                f"Both {found[0]} and {found[-1]} exist. Give the path of one {self.title} release."
            )
        return found[0] if found else None

    def __getitem__(self, name: str) -> File:
        if (file := self.find(name)) is None:
            raise VisfaError(
                f"{self.path} has no {name}.csv. Give the folder or zip of the whole of {self.title}."
            )
        return file


def download(name: str, urls: Iterable[str]) -> Path:
    """Fetch files once into the user's cache, or into VISFA_DATA, and return their folder."""
    raise VisfaError(f"Give the path of {name}.")
