"""Finding and opening files: plain, compressed, or inside a zip archive."""

import os
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from lzma import LZMAError
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa
from fsspec.compression import compr
from fsspec.utils import infer_compression

from visfa_gpu.errors import VisfaError
from visfa_gpu.paths import user_path

PathLike = str | os.PathLike[str]
UNREADABLE = (OSError, EOFError, zlib.error, LZMAError, zipfile.BadZipFile, tarfile.TarError)


@dataclass(frozen=True)
class File:
    """A file on disk or, with `member`, in a zip archive."""

    path: Path
    member: str | None = None

    def __str__(self) -> str:
        return str(self.path / (self.member or ""))

    @property
    def name(self) -> str:
        """The file's name without a compression suffix."""
        name = PurePosixPath(self.member or self.path.name)
        return name.stem if infer_compression(name.name) else name.name

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with reading(self), ExitStack() as stack:
            stream: Any = stack.enter_context(self.path.open("rb"))
            if self.member is not None:
                stream = stack.enter_context(stack.enter_context(zipfile.ZipFile(stream)).open(self.member))
            if compression := infer_compression(self.member or self.path.name):
                stream = stack.enter_context(compr[compression](stream, mode="rb"))
            yield stream

    @property
    def is_plain(self) -> bool:
        return self.member is None and infer_compression(self.path.name) is None

    def for_arrow(self, stream: IO[bytes], span: tuple[int, int] | None = None) -> Any:
        """A plain file, or a `span` of its bytes, is read without holding up Python's threads."""
        if not self.is_plain:
            return stream
        whole = pa.OSFile(str(self.path))
        return whole if span is None else whole.get_stream(span[0], span[1] - span[0])


@contextmanager
def reading(file: object) -> Iterator[None]:
    try:
        yield
    except UNREADABLE as error:
        cause = getattr(error, "strerror", None) or error
        raise VisfaError(
            f"{file} cannot be read: {cause}. Check that it is whole, and yours to read."
        ) from error


def existing(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise VisfaError(f"Expected the path of a file or folder; got {path!r:.60}.")
    found = user_path(path)
    with reading(path):
        if not found.exists():
            advice = "Download it first." if "://" in str(path) else "Check the path."
            raise VisfaError(f"{path} does not exist. {advice}")
    return found


def files_in(path: PathLike) -> list[File]:
    """Every file in a folder or a zip archive, at any depth, but no hidden one. A file stands for itself."""
    root = existing(path)
    if root.is_dir():
        found = sorted(root.rglob("*"))
        return [File(file) for file in found if file.is_file() and _shown(file.relative_to(root).parts)]
    if root.suffix.lower() != ".zip":
        return [File(root)]
    with reading(root), zipfile.ZipFile(root) as archive:
        names = sorted(name for name in archive.namelist() if not name.endswith("/"))
    return [File(root, name) for name in names if _shown(PurePosixPath(name).parts)]


def _shown(parts: tuple[str, ...]) -> bool:
    return not any(part.startswith((".", "~$", "__MACOSX")) for part in parts)
