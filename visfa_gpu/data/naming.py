"""Choosing, ordering and merging names, as `classes=` and `features=` do."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from visfa_gpu.data.cells import fold
from visfa_gpu.data.options import as_list
from visfa_gpu.errors import VisfaError, unknown

Choice = Sequence[Any] | Mapping[Any, Any] | None


def spelled(name: Any) -> str:
    """One spelling for 1, 1.0 and "1", and for a word in any letter case."""
    return fold(int(name) if isinstance(name, float) and name.is_integer() else name)


def in_order(names: Iterable[Any]) -> list[Any]:
    """Numbers by size, then words by the alphabet."""

    def place(name: Any) -> tuple[bool, float, str]:
        number = not isinstance(name, str) or name.isdecimal()
        return not number, float(name) if number else 0.0, fold(name)

    return sorted(names, key=place)


def unmatched(names: Iterable[Any], choice: Choice, argument: str) -> list[Any]:
    """A mapping's keys that are no name. One to leave out is refused, since a misspelling would keep it."""
    if not isinstance(choice, Mapping | pd.Series):
        return []
    own = {spelled(name): name for name in names}
    absent = {name: target for name, target in choice.items() if spelled(name) not in own}
    for name, target in absent.items():
        if target is None:
            raise VisfaError(f"{argument}=: {unknown('name', name, own.values())}")
    return list(absent)


def regroup(
    names: Sequence[Any], choice: Choice, argument: str, strict: bool = True
) -> tuple[np.ndarray, list]:
    """Each name's position among the chosen ones, or -1, and the chosen ones.

    A list keeps those names, in its order. A mapping renames, merges, or with None leaves out; names that
    it does not mention stay. Unless `strict`, a mapping may also mention names that do not occur.
    """
    if choice is None:
        return np.arange(len(names), dtype=np.int32), list(names)
    own = {spelled(name): name for name in names}
    mapping = dict(choice.items()) if isinstance(choice, Mapping | pd.Series) else None
    mentioned = as_list(choice) if mapping is None else list(mapping)
    absent = [name for name in mentioned if spelled(name) not in own]
    if absent and (strict or mapping is None or len(absent) == len(mentioned)):
        raise VisfaError(f"{argument}=: {unknown('name', absent[0], names)}")
    if mapping is None:
        targets = {spelled(name): own[spelled(name)] for name in mentioned}
    elif not all(pd.api.types.is_scalar(target) for target in mapping.values()):
        raise VisfaError(f"{argument}= maps each old name to one new name, or to None to leave it out.")
    else:
        targets = own | {spelled(name): target for name, target in mapping.items() if spelled(name) in own}
        if len(mentioned) - len(absent) == len(own):
            targets = {spelled(name): target for name, target in mapping.items() if spelled(name) in own}
    chosen: dict[str, Any] = {}
    for target in targets.values():
        if target is not None:
            chosen.setdefault(spelled(target), target)
    places = {spelling: place for place, spelling in enumerate(chosen)}
    found = (targets.get(spelled(name)) for name in names)
    codes = [-1 if target is None else places[spelled(target)] for target in found]
    return np.array(codes, np.int32), list(chosen.values())
