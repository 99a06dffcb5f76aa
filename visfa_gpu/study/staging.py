"""Making a folder appear whole or not at all: build it under a hidden name, then rename it."""

import asyncio
import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

from filelock import FileLock, Timeout
from zarr.core.sync import sync

from visfa_gpu.errors import VisfaError

SECONDS_TO_AWAIT_A_SWAP = 10
FLUSHES_AT_ONCE = 16


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@dataclass(frozen=True)
class Staging:
    """A hidden folder beside the target. Its owner holds the lock, which the system frees if it dies."""

    folder: Path

    @property
    def new(self) -> Path:
        return self.folder / "new"

    @property
    def old(self) -> Path:
        return self.folder / "old"

    def lock(self, timeout: float = -1) -> FileLock:
        return FileLock(self.folder / "lock", timeout=timeout)

    def flush(self) -> None:
        # A disk takes many flushes at once in little more time than one.
        with ThreadPoolExecutor(FLUSHES_AT_ONCE) as pool:
            list(pool.map(_flush, [path for path in self.new.rglob("*") if path.is_file()]))

    def publish(self, target: Path) -> bool:
        """Rename the new folder to `target`. False, with nothing changed, if something is there already."""
        try:
            self.new.rename(target)
        except OSError:
            if os.path.lexists(target):
                return False
            raise
        return True

    def replace(self, target: Path) -> bool:
        target.rename(self.old)
        return self.publish(target)

    def undo_half_a_swap(self, target: Path) -> None:
        if self.old.exists() and self.new.exists() and not os.path.lexists(target):
            self.old.rename(target)


def _prefix(target: Path) -> str:
    return f".visfa-{crc32(os.fsencode(target.name)):08x}-"


def tidy(target: Path) -> None:
    """Clear what killed writers left beside `target`, and put it back if one died while replacing it."""
    for folder in target.parent.glob(".visfa-*-*"):
        left = Staging(folder)
        ours = folder.name.startswith(_prefix(target))
        swapping = left.old.exists()
        # Without either folder, its owner may be just about to take the lock.
        if folder.is_symlink() or not (ours if swapping else left.new.exists()):
            continue
        with suppress(Timeout, OSError):
            with left.lock(SECONDS_TO_AWAIT_A_SWAP if swapping else 0):
                if ours:
                    left.undo_half_a_swap(target)
                elif left.old.exists():
                    continue
            shutil.rmtree(folder)


async def _other_writes() -> None:
    """When one chunk fails, Zarr goes on with the rest, which would make the removed folder again."""
    if own := asyncio.current_task():
        own.set_name(__name__)  # So that two of these never wait for each other.
    if others := [task for task in asyncio.all_tasks() if task.get_name() != __name__]:
        await asyncio.wait(others)


@contextmanager
def staged(target: Path) -> Iterator[Staging]:
    """Yields a place to build `target` in. Whatever is not published by the end is removed."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        tidy(target)
        staging = Staging(Path(tempfile.mkdtemp(prefix=_prefix(target), dir=target.parent)))
    except OSError as error:
        raise _cannot_write(target, error) from error
    try:
        with staging.lock():
            try:
                staging.new.mkdir()
                yield staging
            except BaseException:
                sync(_other_writes())
                raise
            finally:
                staging.undo_half_a_swap(target)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise _cannot_write(target, error) from error
        raise
    finally:
        if os.path.lexists(target) or not staging.old.exists():
            shutil.rmtree(staging.folder, ignore_errors=True)


class CannotWrite(VisfaError):
    """The disk is full or read-only."""


def _cannot_write(target: Path, error: OSError) -> CannotWrite:
    return CannotWrite(f"Could not write {target}: {error.strerror}. Nothing was changed.")
