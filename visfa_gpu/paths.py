"""Paths as users give them."""

import os
from pathlib import Path


def user_path(path: str | os.PathLike[str]) -> Path:
    """With `~` expanded. `Path.expanduser` would raise on a file's name such as "~draft.csv"."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
