"""What the text in a cell means: nothing, a name or a number. Functions take a column's distinct texts."""

import unicodedata
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from visfa_gpu.data.options import TableOptions
from visfa_gpu.errors import VisfaError

# No name is spelled like these. "NA" is not among them, since it is sodium, and Namibia.
NO_NAME = ("", "?", "n/a", "#n/a", "nan", "null", "<na>", "\\n", "(null)", "#ref!", "#value!")
NO_VALUE = (
    *NO_NAME,
    *("na", "n.a.", "n.a", "#na", "none", "nil", "nat", "-nan", "missing", "unknown", "-", "--", "–", "—"),
    *(".", "..", "#div/0!", "#num!", "#name?", "#null!", "#nv"),
)

_SPACE = " \t\r\n\0\xa0\u2009\u200b\u202f\u3000\ufeff"
_AFFIX = r"^[$€£¥] ?| ?[%$€£¥]$"


def _numeral(point: str, groups: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{groups} '’]\d{{3}})+|[1-9]\d?([{groups}]\d\d)+[{groups}]\d{{3}})"
    return rf"^[+-]?({whole}([{point}]\d*)?|[{point}]\d+)([eE][+-]?\d+)?$"


NUMERAL = {".": _numeral(".", ","), ",": _numeral(",", ".")}


@dataclass(frozen=True)
class Dialect:
    """How one table writes its cells. `decimal` is what its first rows show, if they show it.

    It is `disputed` where the table is several files that differ in their decimal mark.
    """

    source: str
    options: TableOptions
    delimiter: str = ","
    decimal: str | None = None
    disputed: bool = False

    @property
    def point_means(self) -> str | None:
        """The decimal mark by which to read 1.234, or None if that would be a guess."""
        if self.options.decimal or self.disputed:
            return self.options.decimal
        return "." if self.delimiter == "," else self.decimal

    @property
    def comma_means(self) -> str | None:
        """The same for 1,234."""
        return self.options.decimal or self.decimal

    def without_codes(self) -> "Dialect":
        return replace(self, options=self.options.without_codes())

    def error(self, column: str, problem: str) -> VisfaError:
        return VisfaError(f"{self.source}, column {column!r}: {problem}")


def fold(name: object) -> str:
    """What stays the same when a name is typed in another letter case or spacing."""
    return " ".join(unicodedata.normalize("NFKC", str(name).strip(_SPACE)).casefold().split())


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def example(texts: pa.Array, chosen: np.ndarray) -> str:
    return f"{texts[int(chosen.argmax())].as_py()[:60]!r}"


def clean(texts: pa.Array) -> pa.Array:
    """Without stray spaces, and with accents written one way."""
    texts = texts.fill_null("")
    if pc.any(
        pc.starts_with(texts, ' "')
    ).as_py():  # A space after the delimiter hides quotes from the parser.
        texts = pc.replace_substring_regex(texts, r'^ "(.*)" *$', r"\1")
    return _normal(pc.utf8_trim(texts, _SPACE), "NFC")


def _normal(texts: pa.Array, form: Any) -> pa.Array:
    if pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        return texts
    return pa.array([unicodedata.normalize(form, text) for text in texts.to_pylist()], pa.string())


def is_missing(texts: pa.Array, options: TableOptions, spellings: tuple[str, ...] = NO_VALUE) -> np.ndarray:
    whole = (int(code) for code, meaning in options.codes.items() if code.is_integer() and np.isnan(meaning))
    listed = pa.array([*spellings, *(str(word).strip().lower() for word in (*options.missing, *whole))])
    return pc.is_in(pc.utf8_lower(texts), listed).to_numpy(zero_copy_only=False)


def decoded(numbers: np.ndarray, options: TableOptions) -> np.ndarray:
    """With what each of the user's codes stands for. In float32, -999.9 is not float64's -999.9."""
    found = numbers.astype(np.float64, copy=bool(options.codes))
    with np.errstate(over="ignore"):
        for code, meaning in options.codes.items():
            found[numbers == code] = meaning
    return found


def decimal_shown(texts: pa.Array) -> str | None:
    """The decimal mark that these cells prove, if they prove one."""
    point, comma = (matches(texts, pattern) for pattern in NUMERAL.values())
    by_point, by_comma = (point & ~comma).any(), (comma & ~point).any()
    return None if by_point == by_comma else "." if by_point else ","


def numbers(texts: pa.Array, dialect: Dialect, column: str) -> tuple[np.ndarray, np.ndarray]:
    """Each text as a number or NaN, and which of them are words: neither numbers nor missing."""
    options = dialect.options
    values, settled = np.full(len(texts), np.nan), is_missing(texts, options)
    for word, number in options.replace.items():
        found = pc.equal(texts, str(word).strip()).to_numpy(zero_copy_only=False)
        values[found], settled = np.nan if number is None else float(number), settled | found
    plain = _without_affix(pc.replace_substring(_normal(texts, "NFKC"), "−", "-"), ~settled)
    for pattern, number in (
        (r"true", 1),
        (r"false", 0),
        (r"\+?(inf|infinity|∞)", np.inf),
        (r"-(inf|infinity|∞)", -np.inf),
    ):
        found = matches(plain, rf"(?i)^{pattern}$") & ~settled
        values[found], settled = number, settled | found

    valid = {mark: matches(plain, pattern) & ~settled for mark, pattern in NUMERAL.items()}
    mark = options.decimal or _decimal(plain, valid["."], valid[","], dialect, column)
    digits = pc.replace_substring_regex(plain.filter(valid[mark]), rf"[^\deE{mark}-]", "")
    values[valid[mark]] = decoded(
        pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy(), options
    )
    return values, ~(settled | valid[mark])


def _without_affix(texts: pa.Array, unread: np.ndarray) -> pa.Array:
    """Drop a currency or percent sign that every amount carries. Where only some do, scales may differ."""
    signed = matches(texts, r"[%$€£¥]")
    if not signed.any() or (unread & ~signed & matches(texts, "[1-9]")).any():
        return texts
    if len(pc.replace_substring_regex(texts.filter(signed), "[^%$€£¥]", "").unique()) > 1:
        return texts
    return pc.replace_substring_regex(pc.replace_substring_regex(texts, "^-([$€£¥])", r"\1-"), _AFFIX, "")


def _decimal(texts: pa.Array, point: np.ndarray, comma: np.ndarray, dialect: Dialect, column: str) -> str:
    proofs = {".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())}
    if all(proofs.values()):  # The rarer spelling is then reported as text among numbers.
        return "." if proofs["."] >= proofs[","] else ","
    meanings = {mark for mark, count in proofs.items() if count}
    proven = next(iter(meanings), None)
    for mark, meaning in ((".", dialect.point_means), (",", dialect.comma_means)):
        if mark == proven or not (doubtful := point & comma & matches(texts, f"[{mark}]")).any():
            continue
        if proven:
            # One mistyped cell must not make thousands of all the others.
            outnumbered = dialect.delimiter != "," and doubtful.sum() > proofs[proven]
            meaning = None if outnumbered else meaning or proven
        elif (meaning, mark) == (None, ".") and dialect.delimiter != ";":
            # Grouped thousands would stand beside bare smaller numbers; three fixed decimals would not.
            meaning = None if (point & matches(texts, r"^-?[1-9]\d*$")).any() else "."
        if meaning is None or dialect.disputed or len(meanings := meanings | {meaning}) > 1:
            other = f", since {example(texts, point ^ comma)} has a decimal {proven!r}" if proven else ""
            mend = "Write all numbers one way, or pass" if proven or dialect.disputed else "Pass"
            raise dialect.error(
                column,
                f"in {example(texts, doubtful)} the {mark!r} could mark decimals or thousands{other}. "
                f"{mend} decimal='.' or decimal=',' to name the decimal mark.",
            )
    return meanings.pop() if meanings else "."


def not_a_number(texts: pa.Array, words: np.ndarray, argument: str, what: str = "text among numbers") -> str:
    """The complaint about words among numbers. `argument` is how to ask for categories instead."""
    word = example(texts, words)
    return (
        f"{word} is {what}. Pass replace={{{word}: a number}} or missing=[{word}], "
        f"or {argument} if these are categories."
    )
