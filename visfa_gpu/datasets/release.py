"""A published data set's files: finding its tables, and downloading it."""

import gzip
import os
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from visfa_gpu.data.files import UNREADABLE, File, PathLike, files_in
from visfa_gpu.errors import VisfaError
from visfa_gpu.paths import user_path

SECONDS_TO_WAIT = 30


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


def download(name: str, publisher: str, files: Iterable[str]) -> Path:
    """Fetch files once into the user's cache, or into VISFA_DATA, and return their folder."""
    import pooch

    folder = user_path(os.environ.get("VISFA_DATA") or pooch.os_cache("visfa-gpu")) / name
    fetch = pooch.HTTPDownloader(progressbar=True, timeout=SECONDS_TO_WAIT, chunk_size=2**16)

    def checked(url: str, target: str, cache: Any) -> None:
        """With no checksum to go by, a login page or half an archive must not be kept as the data."""
        fetch(url, target, cache)
        with Path(target).open("rb") as stream:
            if url.endswith(".zip"):
                zipfile.ZipFile(stream).close()
            elif url.endswith(".gz"):
                gzip.decompress(stream.read())
            elif stream.read(256).lstrip()[:1] in (b"<", b""):
                raise OSError("the answer is a web page, not the file")

    for file in files:
        try:
            pooch.retrieve(publisher + file, None, file, folder, downloader=checked)
        except UNREADABLE as error:
            if (answer := getattr(error, "response", None)) is not None:
                answer.close()
            cause = "there is no connection" if "Connection" in type(error).__name__ else error
            raise VisfaError(
                f"{publisher + file} could not be downloaded into {folder}: {cause}. "
                "Try again, or fetch the data set by hand and give its path."
            ) from error
    return folder
