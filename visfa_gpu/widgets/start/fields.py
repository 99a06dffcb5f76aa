"""The controls of the start page's form. Each has the name of the reader's argument that it sets."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from visfa_gpu.errors import VisfaError

Value = str | list[str]
Options = Sequence[tuple[str, str]]

CHOOSE = ("", "Choose…")
FIND = ("", "Find out from the file")


@dataclass(frozen=True)
class Field:
    """A text box, or a list with `options`. `parse` turns what the user gave into the argument."""

    name: str
    label: str
    hint: str = ""
    group: str = "columns"
    options: Options | None = None
    value: Value = ""
    parse: Callable[[Any], Any] | None = None

    def holding(self, chosen: Mapping[str, Value]) -> "Field":
        """With the user's choice, where it is still on offer."""
        given, offered = chosen.get(self.name), [key for key, _ in self.options or ()]
        if isinstance(self.value, list):
            return (
                replace(self, value=[k for k in offered if k in given]) if isinstance(given, list) else self
            )
        if isinstance(given, str) and (self.options is None or given in offered):
            return replace(self, value=given if self.options else given.strip())
        return self

    @property
    def is_open(self) -> bool:
        return not self.value and CHOOSE in (self.options or ())

    def shown(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "parse"}


def arguments(fields: Iterable[Field]) -> dict[str, Any]:
    """The reader's arguments. An empty control leaves its argument at the default."""
    found = {}
    for field in fields:
        if field.value:
            try:
                found[field.name] = field.parse(field.value) if field.parse else field.value
            except ValueError:
                raise VisfaError(f"{field.name}= cannot be {field.value!r}. {field.hint}") from None
    return found


def named(names: Iterable[str]) -> list[tuple[str, str]]:
    return [(name, name) for name in names]


def items(text: str) -> list[str]:
    return [item.strip() for item in text.split(";") if item.strip()]


def pairs(text: str) -> dict[str, str]:
    """From "a = b; c = d". The left side may hold an = of its own, as "<=0.1" does."""
    return {old.strip(): new.strip() for old, new in (item.rsplit("=", 1) for item in items(text))}


def span(text: str) -> str | list[str]:
    """A length, or the two ends in "0..180"."""
    return [end.strip() for end in text.split("..")] if ".." in text else text


def _in_file(name: str, label: str, hint: str = "", options: Options | None = None, **more: Any) -> Field:
    return Field(name, label, hint, "file", options, **more)


_ENCODINGS = [
    ("", "UTF-8"),
    ("cp1252", "Windows, Western (cp1252)"),
    ("utf-16", "UTF-16"),
    ("cp1250", "Windows, Central European (cp1250)"),
    ("cp1251", "Windows, Cyrillic (cp1251)"),
    ("mac_roman", "Mac Roman"),
    ("gb18030", "Chinese (GB 18030)"),
    ("cp932", "Japanese (Shift JIS)"),
    ("cp949", "Korean (cp949)"),
]
_DELIMITERS = [FIND, (",", "Commas"), (";", "Semicolons"), ("\t", "Tabs"), ("|", "Bars"), (" ", "Spaces")]

FILE_FIELDS = (
    _in_file("sheet", "Sheet", "Its name, in a workbook of several."),
    _in_file("encoding", "Encoding", options=_ENCODINGS),
    _in_file("delimiter", "Cells are divided by", options=_DELIMITERS),
    _in_file("skip", "Lines above the table", "A whole number.", parse=int),
    _in_file(
        "header",
        "The first row holds",
        options=[FIND, ("names", "The columns' names"), ("data", "Data")],
        parse="names".__eq__,
    ),
    _in_file("decimal", "Decimal mark", options=[FIND, (".", "Point: 1,234.5"), (",", "Comma: 1.234,5")]),
    _in_file(
        "dayfirst",
        "03/04 means",
        options=[FIND, ("day", "3 April (day first)"), ("month", "March 4 (month first)")],
        parse="day".__eq__,
    ),
    _in_file("date_format", "Format of dates", "Such as %d/%m/%Y %H:%M"),
    _in_file("missing", "Cells that mean “not known”", "Such as -999; refused", parse=items),
    _in_file(
        "replace",
        "Numbers for words",
        "Such as <0.1 = 0.05; trace = 0",
        parse=lambda text: {word: float(number) for word, number in pairs(text).items()},
    ),
)
TEXT_FIELD = _in_file("text", "Numbers that are categories", "Names, such as ward; code", parse=items)
