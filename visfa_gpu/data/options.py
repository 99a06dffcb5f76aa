"""The arguments that settle what a file leaves open. Every table reader takes them."""

import codecs
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

from visfa_gpu.errors import VisfaError, unknown, whole_number


@dataclass(frozen=True)
class TableOptions:
    """None means that the file itself must settle it."""

    delimiter: str | None = None
    header: bool | None = None
    skip: int | None = None
    sheet: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None
    dayfirst: bool | None = None
    date_format: str | None = None
    missing: Sequence[Any] = ()
    replace: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "TableOptions":
        known = [option.name for option in fields(cls)]
        for name in given.keys() - known:
            raise unknown("argument", name, known)
        chosen = {name: value for name, value in given.items() if value is not None}
        return cls(**{**chosen, "missing": as_list(given.get("missing"))})

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise VisfaError(f"decimal must be '.' or ','; got {self.decimal!r}.")
        if self.delimiter is not None and not (len(self.delimiter) == 1 and self.delimiter.isascii()):
            raise VisfaError(f"delimiter must be one character, such as ';' or ' '; got {self.delimiter!r}.")
        for name in ("header", "dayfirst"):
            if not isinstance(getattr(self, name), bool | None):
                raise VisfaError(f"{name} must be True or False; got {getattr(self, name)!r}.")
        if not isinstance(self.replace, Mapping):
            raise VisfaError(f"replace must be a mapping such as {{'<0.1': 0.05}}; got {self.replace!r}.")
        for word, number in self.replace.items():
            try:
                float(math.nan if number is None else number)
            except (TypeError, ValueError) as error:
                raise VisfaError(f"replace must give a number for {word!r}; got {number!r}.") from error
        if self.skip is not None:
            whole_number("skip", self.skip, 0)
        try:
            codecs.lookup(self.encoding)
        except LookupError as error:
            raise VisfaError(f"Unknown encoding {self.encoding!r}. Try 'cp1252' or 'utf-16'.") from error

    @cached_property
    def codes(self) -> dict[float, float]:
        """The numbers in `missing` and `replace`, such as -999, and what each stands for."""
        meanings = [*((word, None) for word in self.missing), *self.replace.items()]
        return {
            code: math.nan if meaning is None else float(meaning)
            for word, meaning in meanings
            if not math.isnan(code := _code(word))
        }

    def without_codes(self) -> "TableOptions":
        """For times and names, where 0 or -1 is real even if it marks a gap among the values."""
        return replace(
            self,
            missing=[word for word in self.missing if not math.isfinite(_code(word))],
            replace={word: new for word, new in self.replace.items() if not math.isfinite(_code(word))},
        )


def _code(word: Any) -> float:
    number = re.fullmatch(r"(?i)-?(\d+(\.\d+|,\d\d?)?(e[+-]?\d+)?|inf)", str(word).strip())
    return float(number[0].replace(",", ".")) if number else math.nan


def as_list(names: Any) -> list[Any]:
    """One name or several, as a list."""
    if names is None:
        return []
    return list(names) if hasattr(names, "__iter__") and not isinstance(names, str) else [names]
