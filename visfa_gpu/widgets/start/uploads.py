"""Files that come from the page. They land in one folder, within a size limit, and replace nothing."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from visfa_gpu.errors import VisfaError

FOLDER = "visfa-uploads"
MOST_MEGABYTES = 500
MEGABYTE = 10**6
# In characters, so that a name stays under 255 bytes in any script.
_LONGEST_STEM, _LONGEST_SUFFIX = 40, 16


def plain_name(name: str) -> str:
    """The last part of a path, with nothing in it that a file system or a glob gives a meaning to."""
    last = re.split(r"[/\\]", name)[-1]
    return re.sub(r"[^\w .,()'+=@#&-]", "_", last).strip(" .") or "upload"


def split_name(name: str) -> tuple[str, str]:
    """As in ("log", ".csv.gz")."""
    found = re.search(r"(?<=.)(\.\w{1,8})?\.(gz|bz2|xz|zst|zip)$|(?<=.)\.\w{1,8}$", name, re.IGNORECASE)
    start = found.start() if found else len(name)
    return name[:start][:_LONGEST_STEM], name[start:][:_LONGEST_SUFFIX]


def free_paths(folder: Path, name: str) -> Iterator[Path]:
    """Of log.csv, log-2.csv and so on, those that are not taken."""
    stem, suffix = split_name(plain_name(name))
    paths = (folder / f"{stem}{f'-{number}' if number > 1 else ''}{suffix}" for number in count(1))
    return (path for path in paths if not os.path.lexists(path))


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise VisfaError(f"The upload cannot be saved in {folder}: {error.strerror}.") from error


class Upload:
    """A file on its way. It has no name until it is whole, so a broken upload leaves nothing behind."""

    def __init__(self, folder: Path, name: str, size: int, most_megabytes: int) -> None:
        if size > most_megabytes * MEGABYTE:
            raise VisfaError(
                f"{name} is {-(-size // MEGABYTE):,} MB, and the upload limit is {most_megabytes:,} MB. "
                "Compress it (.gz or .zip), or save it as Parquet."
            )
        if not size:
            raise VisfaError(f"{name} is empty.")
        self.folder, self.name, self.size, self.received = folder, name, size, 0
        with _writing(folder):
            folder.mkdir(mode=0o700, exist_ok=True)
            self._content = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115

    def add(self, offset: int, part: bytes) -> None:
        if not part or offset != self.received or offset + len(part) > self.size:
            raise VisfaError(f"{self.name} did not arrive as it was sent. Upload it again.")
        with _writing(self.folder):
            self._content.write(part)
        self.received += len(part)

    def keep(self) -> Path:
        """Give the file the first free name."""
        with _writing(self.folder), self._content:
            self._content.seek(0)
            paths = free_paths(self.folder, self.name)
            while True:
                # Another visitor may take the name first.
                with suppress(FileExistsError), (path := next(paths)).open("xb") as file:
                    try:
                        shutil.copyfileobj(self._content, file)
                        file.flush()
                    except OSError:
                        path.unlink()
                        raise
                    return path

    def discard(self) -> None:
        self._content.close()
