"""Dates, timestamps and durations as people write them."""

import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from visfa_gpu.data.cells import Dialect, example, is_missing, matches, numbers

_CLOCK = (
    r"(?i)^(?P<day>.*?)(?:(?:^|T|,? +| at )(?P<hour>\d+):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap]\.?m\.?)? ?(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?)?)?$"
)
# Dates as numbers: their day 0, and the milliseconds in each unit.
COUNTED_FROM = {"excel": ("1899-12-30", 86_400_000), "unix": ("1970", 1000), "unix_ms": ("1970", 1)}
_DAY_AND_MONTH = re.compile(r"(\d\d?) ?([./-]) ?(\d\d?) ?\2 ?(\d{4}|\d\d)\.?")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
LOOKS_LIKE_DATE = (
    rf"(?i)^(\d{{4}}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-](\d{{4}}|\d\d)|\d\d?[ -]{_MONTH}[ -]\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}})($|[T ,]+\d\d?:)"
)


@dataclass(frozen=True)
class Times:
    """Numbers, or dates or durations in microseconds. With a `zone`, the values are in UTC.

    `months` are dates that were written without a day.
    """

    values: np.ndarray
    zone: Any = None
    months: bool = False

    def local(self, zone: Any) -> np.ndarray:
        """As a clock in `zone` shows them. Times that name no zone are taken to be local already."""
        if self.zone is None or zone in (None, "UTC"):
            return self.values
        return pd.DatetimeIndex(self.values, tz="UTC").tz_convert(zone).tz_localize(None).to_numpy()


def parse_times(texts: pa.Array, dialect: Dialect, column: str) -> Times:
    """Dates or durations, with NaT for missing ones. Anything else, or a doubt, is an error."""
    given = ~is_missing(texts, dialect.options) & ~matches(texts, "^0000-00-00")
    found = _parse(texts.filter(given), dialect, column)
    values = np.full(len(texts), "NaT", f"{found.values.dtype.kind}8[us]")
    values[given] = found.values
    return Times(values, found.zone)


def compact_dates(times: Times) -> Times:
    """Dates written as 20240131 or 202401 arrive as numbers, among which a new month or year is a leap."""
    values = times.values
    if values.dtype.kind != "f" or not len(values):
        return times
    first = np.fmin.reduce(values)
    months = 190001 <= first <= 209912
    if not (months or first >= 19000101) or np.fmax.reduce(values) > (299912 if months else 29991231):
        return times
    codes, distinct = pd.factorize(values)
    days = 100 * distinct + 1 if months else distinct
    dates = pd.to_datetime(days.astype(np.int64).astype(str), format="%Y%m%d", errors="coerce")
    if dates.hasnans or (distinct % 1).any():
        return times
    return Times(np.append(dates.to_numpy("M8[us]"), np.datetime64("NaT", "us"))[codes], months=bool(months))


def with_clock(days: Times, clock: Times, dialect: Dialect, day_column: str, clock_column: str) -> Times:
    """Timestamps from a column of dates and one of times of day."""
    dates = (days := compact_dates(days)).local(days.zone)
    advice = "With two columns, time= is a date and then a time of day, such as 13:45."
    if dates.dtype.kind != "M" or (dates > dates.astype("M8[D]")).any():
        raise dialect.error(day_column, f"it does not hold plain dates. {advice}")
    if clock.values.dtype.kind != "m":
        raise dialect.error(clock_column, f"it does not hold times of day. {advice}")
    return Times(dates + clock.values)


def _parse(texts: pa.Array, dialect: Dialect, column: str) -> Times:
    def refuse(wrong: np.ndarray, problem: str) -> None:
        if wrong.any():
            word = example(texts, wrong)
            raise dialect.error(column, f"{word} {problem}".replace("WORD", word))

    if layout := dialect.options.date_format:
        found = _by_format(texts, layout, dialect, column)
        # The format is for the dates that need one. ISO dates, as stored ones become, need none.
        if not (unfit := np.isnat(found.values)).any():
            return found
        refuse(unfit & ~matches(texts, r"^\d{4}-\d\d-\d\d($|[T ])"), f"does not fit date_format={layout!r}.")
        iso = _parse(texts.filter(unfit), without_format(dialect), column)
        if unfit.all():
            return iso
        values = found.values.astype("M8[us]")
        values[unfit] = iso.values if found.zone or layout.startswith("unix") else iso.local(iso.zone)
        return Times(values, found.zone)
    unreadable = "is not a time. Pass date_format=, such as '%d/%m/%Y %H:%M', or missing=[WORD]."
    if len(texts) and matches(texts, r"^-?\d+ days?\b").all():
        spans = pd.to_timedelta(texts.to_pandas(), errors="coerce")
        refuse(spans.isna().to_numpy(), unreadable)
        return Times(spans.to_numpy())

    parts = pc.extract_regex(pc.replace_substring(texts, "\n", " "), _CLOCK)
    hour, minute, second = (_number(parts.field(name)) for name in ("hour", "minute", "second"))
    morning, evening = matches(parts.field("half"), "[aA]"), matches(parts.field("half"), "[pP]")
    refuse((morning | evening) & (hour > 12), unreadable)
    hour = np.where(morning | evening, hour % 12 + 12 * evening, hour)
    clock = np.rint(1e6 * (3600 * hour + 60 * minute + second)).astype("m8[us]")
    if len(texts) and matches(parts.field("day"), "^$").all():
        return Times(clock)
    days = parts.field("day").dictionary_encode()
    stamps = _days(days.dictionary.to_pylist(), dialect, column)[days.indices.to_numpy()] + clock
    refuse(np.isnat(stamps) | (hour > 24), unreadable)

    zones = parts.field("zone").dictionary_encode()
    if not (zoned := matches(parts.field("zone"), ".")).any():
        return Times(stamps)
    refuse(~zoned, "names no time zone, though other rows do. Write them all one way.")
    minutes = np.array([_offset(zone) for zone in zones.dictionary.to_pylist()])
    zone = timezone(timedelta(minutes=int(minutes[0]))) if len(set(minutes)) == 1 and minutes[0] else "UTC"
    return Times(stamps - minutes.astype("m8[m]")[zones.indices.to_numpy()], zone)


def without_format(dialect: Dialect) -> Dialect:
    return replace(dialect, options=replace(dialect.options, date_format=None))


def _by_format(texts: pa.Array, layout: str, dialect: Dialect, column: str) -> Times:
    """With NaT where a text does not fit."""
    if layout in COUNTED_FROM:
        start, milliseconds = COUNTED_FROM[layout]
        count = numbers(texts, dialect.without_codes(), column)[0] * milliseconds
        count = np.where(np.abs(count) < 1e14, np.rint(count), np.nan)
        return Times(np.datetime64(start, "us") + count.astype("m8[ms]"))
    try:
        stamps = pd.to_datetime(texts.to_pandas(), format=layout, errors="coerce", utc=True)
    except ValueError as error:
        raise dialect.error(column, f"date_format={layout!r} cannot be used: {error}") from error
    return Times(stamps.dt.tz_convert(None).to_numpy(), "UTC" if "%z" in layout.lower() else None)


def _number(digits: pa.Array) -> np.ndarray:
    return pc.utf8_lpad(pc.replace_substring(digits, ",", "."), 1, "0").cast(pa.float64()).to_numpy()


def _offset(zone: str) -> int:
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    return (-1 if "-" in zone else 1) * (60 * int(digits[:2]) % 1440 + int(digits[2:]))


def _days(texts: list[str], dialect: Dialect, column: str) -> np.ndarray:
    numeric = [match for text in texts if (match := _DAY_AND_MONTH.fullmatch(text))]
    dayfirst = _dayfirst(numeric, dialect, column)
    return np.array([_day(text, dayfirst) for text in texts], "M8[us]")


def _day(text: str, dayfirst: bool) -> datetime | None:
    try:
        # Left to itself, dateutil would swap day and month for one row and not for the next.
        if match := _DAY_AND_MONTH.fullmatch(text):
            day, month = (match[1], match[3]) if dayfirst else (match[3], match[1])
            return datetime.strptime(
                f"{match[4]} {month} {day}", "%Y %m %d" if len(match[4]) == 4 else "%y %m %d"
            )
        if match := re.fullmatch(r"(\d{4})[./-](\d\d?)[./-](\d\d?)|(\d{4})(\d\d)(\d\d)", text):
            return datetime(*(int(part) for part in match.groups() if part))  # type: ignore[arg-type]
        if match := re.fullmatch(r"(?i)(\d{4})[ -]?(?:Q([1-4])|W(\d\d))", text):
            year = int(match[1])
            return (
                datetime(year, 3 * int(match[2]) - 2, 1)
                if match[2]
                else datetime.fromisocalendar(year, int(match[3]), 1)
            )
        if not re.search(rf"(?i){_MONTH}|^\d{{4}}[/-]\d\d$|^\d\d?/\d{{4}}$", text) or ":" in text:
            return None
        one, other = (
            parser.parse(text, default=datetime(year, 1, 1), ignoretz=True) for year in (2000, 2004)
        )
        return one if one == other else None  # They differ where the text has no year.
    except (ValueError, OverflowError):
        return None


def _dayfirst(dates: list[re.Match[str]], dialect: Dialect, column: str) -> bool:
    if dialect.options.dayfirst is not None:
        return dialect.options.dayfirst
    firsts, lasts = {int(date[1]) for date in dates}, {int(date[4]) for date in dates}
    # Only days run through more than ten values while the other end stays among fewer.
    if (
        dates
        and all(len(date[4]) == 2 and 0 < int(date[4]) <= 31 and int(date[3]) <= 12 for date in dates)
        and (len(lasts) >= len(firsts) or max(firsts) - min(firsts) < 10)
    ):
        raise dialect.error(
            column,
            f"{dates[0][0]!r} could begin or end with the year. Pass date_format=, such as "
            f"'{dates[0][2].join(['%y', '%m', '%d'])}', or if the year is last, "
            "dayfirst=True or dayfirst=False.",
        )
    by_day, by_month = ([date[0] for date in dates if int(date[part]) > 12] for part in (1, 3))
    if by_day and by_month:
        raise dialect.error(
            column,
            f"{by_day[0]!r} has the day first, but {by_month[0]!r} has it second. Write them all one way.",
        )
    if not by_day and not by_month and (doubtful := [d[0] for d in dates if int(d[1]) != int(d[3])]):
        raise dialect.error(
            column, f"{doubtful[0]!r} could be day/month or month/day. Pass dayfirst=True or dayfirst=False."
        )
    return bool(by_day)
