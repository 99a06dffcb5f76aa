"""The runs of a study on disk: their names, and adding one whole."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, count

from visfa_gpu.errors import VisfaError
from visfa_gpu.study.group import Group, GroupWriter

_NAME = re.compile(r"[^\W_]([\w .,+=()-]{0,62}[\w+=)-])?")


def run_groups(root: Group) -> dict[str, Group]:
    """Oldest first."""
    groups = [root.child(f"runs/{name}") for name in root.children("runs")]
    return {group.name: group for group in sorted(groups, key=lambda group: group.record["created"])}


def _taken(name: str) -> VisfaError:
    return VisfaError(f"The study already has a run called {name!r}. Choose another name.")


@contextmanager
def new_run(root: Group, name: str | None, stem: str) -> Iterator[GroupWriter]:
    """Write a run called `name` or, with none, the first free of `stem`, `stem-2`, and so on.

    Enter it before the slow work, so that a bad name fails at once. Afterwards the writer has the `name`.
    """
    if name is not None:
        if not isinstance(name, str) or not _NAME.fullmatch(name) or name == "zarr.json":
            raise VisfaError(
                f"A run cannot be called {name!r}. Start with a letter or digit, and use at most 64 "
                "letters, digits, spaces and . , _ - + = ( )."
            )
        if name.casefold() in {other.casefold() for other in root.children("runs")}:
            raise _taken(name)
    names = [name] if name is not None else chain([stem], (f"{stem}-{number}" for number in count(2)))
    with root.adding("runs", names) as writer:
        yield writer
    if not writer.name:
        raise _taken(str(name))
