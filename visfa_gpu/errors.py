"""The one error that bad input raises, and helpers for wording it."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral


class VisfaError(ValueError):
    """Bad input. The message names the file, column or argument, and what to do."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items for a message."""
    quoted = [repr(str(item)) for item in items]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def unknown(kind: str, name: object, known: Iterable[object]) -> VisfaError:
    """The error for a name that is not among the known ones."""
    choices = [str(choice) for choice in known]
    if not choices:
        return VisfaError(f"Unknown {kind} {str(name)!r}: there are none.")
    by_folded = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(str(name).casefold(), by_folded, n=1)
    hint = f"Did you mean {by_folded[close[0]]!r}? " if close else ""
    return VisfaError(f"Unknown {kind} {str(name)!r}. {hint}Choose from {listing(choices)}.")


def whole_number(name: str, value: object, least: int = 1) -> int:
    """Return the argument `name` as an int, or raise unless it is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise VisfaError(f"{name} must be a whole number, {least} or more; got {value!r}.")
    return int(value)
