"""From times to steps. Within this file, dates and durations are numbers too: microseconds, or months."""

import math
import re
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from visfa_gpu.data.cells import Dialect, decoded
from visfa_gpu.data.columns import in_pieces
from visfa_gpu.data.dates import Times, compact_dates, parse_times
from visfa_gpu.data.options import TableOptions
from visfa_gpu.errors import VisfaError

DAY = 86_400e6
UNITS = {
    "days": DAY,
    "hours": 3_600e6,
    "minutes": 60e6,
    "seconds": 1e6,
    "milliseconds": 1e3,
    "microseconds": 1,
}
_MONTHS = {"M|MS|ME|(?i:mo|months?)": 1, "Q|QS|QE|(?i:quarters?)": 3, "Y|YS|YE|(?i:y|years?)": 12}
_KINDS = {"f": "numbers", "M": "dates", "m": "durations"}
# A log that is nearly all one gap has a mistyped date in it.
LEAST_STEPS_TO_DOUBT, MOST_GAP = 300, 0.8


@dataclass(frozen=True)
class Axis:
    """Steps of equal size from `start` up to, but without, `stop`."""

    start: float
    stop: float
    step: float

    @property
    def _slack(self) -> float:
        """So that 0.3 falls in the fourth step of 0.1."""
        return 1e-9 * self.step if self.step <= 1000 else 0.0

    @property
    def steps(self) -> int:
        return math.ceil((self.stop - self._slack - self.start) / self.step)

    def before_start(self, times: np.ndarray) -> np.ndarray:
        return times < self.start - self._slack

    def before_stop(self, times: np.ndarray) -> np.ndarray:
        return times < self.stop - self._slack

    def step_of(self, times: np.ndarray) -> np.ndarray:
        """For times within the axis."""
        return np.minimum((times - (self.start - self._slack)) / self.step, self.steps - 1).astype(np.int32)


class Clock:
    """Takes over the times of one log, and reads what is compared with them. `relative` counts from 0."""

    def __init__(self, times: Times, step: Any, relative: bool, dialect: Dialect, column: str) -> None:
        times = compact_dates(times)
        step = "1M" if step is None and times.months else step
        self._kind, self._zone, self._relative = times.values.dtype.kind, times.zone, relative
        self._dialect, self._column = dialect, column
        self._monthly = self._kind == "M" and _months(step) is not None
        if self._monthly and relative:
            raise VisfaError("Months differ in length, so they need align='calendar'. Try step='30D'.")
        self.times = self.read(times, dialect, column, reuse=True)
        if np.isinf(self.times).any():
            raise dialect.error(column, "a time is infinite. Mend it, or pass missing=['inf'].")
        self.step = self._plain_step() if step is None else self._span(step, "step")
        if not self.step > 0:
            raise VisfaError(f"step must be above 0; got {step!r}.")

    @property
    def _dated(self) -> bool:
        return self._kind == "M" and not self._relative

    def read(self, times: Times, dialect: Dialect, column: str, reuse: bool = False) -> np.ndarray:
        """Times as numbers that compare with the log's, NaN where missing. `reuse` overwrites them."""
        if self._kind == "M":
            times = compact_dates(times)
        values = times.values
        if values.dtype.kind != self._kind:
            if pd.isna(values).all():
                return np.full(len(values), np.nan)
            raise dialect.error(
                column,
                f"it holds {_KINDS[values.dtype.kind]}, but the log's times are {_KINDS[self._kind]}. "
                "Write both the same way.",
            )
        if self._kind == "f":
            return values
        if self._dated or self._zone is None:
            values = times.local(self._zone or times.zone)
        elif times.zone is None:  # Elapsed time is counted in UTC, where no clock is put forward.
            local = pd.DatetimeIndex(values)
            summer = np.ones(len(local), bool)
            values = local.tz_localize(self._zone, summer, "shift_forward").tz_convert(None).to_numpy()
        values = values.astype("M8[M]" if self._monthly else f"{self._kind}8[us]", copy=False)
        numbers = values.view(np.float64) if reuse and values.flags.writeable else np.empty(len(values))

        def convert(rows: slice) -> None:
            gaps = np.isnat(values[rows])
            numbers[rows] = values[rows].view(np.int64).astype(np.float64)
            numbers[rows][gaps] = np.nan

        in_pieces(convert, len(values))
        return numbers

    def decoded(self, times: Times) -> Times:
        """Outcomes or starts without codes such as -999. One that lies among the log's times is a time."""
        if times.values.dtype.kind != "f" or not self._dialect.options.codes:
            return times
        first, last = (end.reduce(self.times) if self._kind == "f" else np.nan for end in (np.fmin, np.fmax))
        real = (first <= times.values) & (times.values <= last)
        return Times(np.where(real, times.values, decoded(times.values, self._dialect.options)))

    def axis(
        self, times: np.ndarray, used: np.ndarray, window: Any, from_the_first_time: bool = False
    ) -> Axis:
        """The steps that `window` asks for or, without one, those that hold the times in use.

        They start at a round time, unless `from_the_first_time`.
        """
        where = True if used.all() else used
        first, last = (
            end(times, where=where, initial=far) for end, far in ((np.min, np.inf), (np.max, -np.inf))
        )
        if first > last:
            first = last = 0.0
        if window is None and max(-first, last) > self.step * 2**52:
            raise self._dialect.error(self._column, "its times are too large for so short a step=.")
        start = float(first) if from_the_first_time else self._floor(float(first))
        if window is None:
            start = min(start, 0) if self._relative else start
            steps = math.floor((last - start) / self.step + 1e-9) + 1
            axis = Axis(start, start + self.step * steps, self.step)
            self._check_for_strays(axis, times, used)
            return axis
        if not isinstance(window, tuple | list):
            start = start if self._dated else 0
            stop = start + self._span(window, "window")
            if self._dated and start + self.step <= stop <= last:
                self._check_start(stop, stop - start, times, used)
        elif len(window) == 2:
            start, stop = (self._moment(end) if self._dated else self._span(end, "window") for end in window)
        else:
            start = stop = 0
        if not start < stop:
            raise VisfaError(f"window must be a length, or a start and a later end; got {window!r}.")
        if stop - start < self.step * (1 - 1e-6):
            hint = " 'm' is minutes, and 'M' months." if re.search(r"\d ?m\b", str(window)) else ""
            raise VisfaError(f"window={window!r} is shorter than one step. Change it, or step=.{hint}")
        return Axis(start, stop, self.step)

    def check_origins(self, origin: np.ndarray, instance: np.ndarray, used: np.ndarray) -> None:
        """Refuse a first event long before the rest of the log, and so before the rest of its instance."""
        first, last = np.fmin.reduce(origin, initial=np.inf), np.max(self.times, where=used, initial=-np.inf)
        if not last - first >= LEAST_STEPS_TO_DOUBT * self.step:
            return
        middle = (first + last) / 2
        before, after, early = _gap(self.times, used, middle)
        if after - before > MOST_GAP * (last - first) and early < 0.5:
            torn = origin[instance[used & (self.times >= middle)]] < middle
            # Where most instances wait so long, the wait is real.
            if torn.any() and (origin < middle).sum() <= (origin >= middle).sum():
                raise self._dialect.error(
                    self._column,
                    f"an instance starts at {self.show(first, False)}, but nothing else happens until "
                    f"{self.show(after, False)}. Mend the stray time, or name a column of starts in align=.",
                )

    def coordinate(self, axis: Axis) -> tuple[np.ndarray, str | None]:
        """The time at which each step starts, and its units."""
        starts, units = axis.start + axis.step * np.arange(axis.steps), None
        if self._dated:
            return self._dates(starts), None
        if self._kind != "f":
            units = next(name for name, size in UNITS.items() if not axis.step % size + axis.start % size)
            starts = starts / UNITS[units]
        whole = (starts % 1 == 0).all() and np.abs(starts).max() < 2**63
        return starts.astype(np.int64) if whole else starts.round(
            9 - math.floor(math.log10(axis.step))
        ), units

    def show(self, time: float, elapsed: bool = True) -> str:
        """Unless `elapsed`, one of the log's own times, before any start is taken from it."""
        if self._dated or (self._kind == "M" and not elapsed):
            return str(np.datetime_as_string(self._dates(np.array(time)), "auto"))
        return f"{time:.12g}" if self._kind == "f" else str(timedelta(microseconds=float(time)))

    def _dates(self, numbers: np.ndarray) -> np.ndarray:
        return numbers.astype(np.int64).astype("M8[M]" if self._monthly else "M8[us]").astype("M8[us]")

    def _floor(self, time: float) -> float:
        if self._dated and not self._monthly:
            midnight = time // DAY * DAY
            return midnight + (time - midnight) // self.step * self.step
        return math.floor(time / self.step + 1e-9) * self.step

    def _plain_step(self) -> float:
        step, example = (1.0, "0.5") if self._kind == "f" else (DAY, "'1h'")

        def check(rows: slice) -> None:
            if ((in_steps := self.times[rows] / step) > np.floor(in_steps)).any():
                raise self._dialect.error(self._column, f"say how long a step is, such as step={example}.")

        in_pieces(check, len(self.times))
        return step

    def _span(self, span: Any, argument: str) -> float:
        number = math.nan
        if isinstance(span, str | int | float | np.integer | np.floating) and not isinstance(
            span, np.timedelta64
        ):
            number = float(pd.to_numeric(span, errors="coerce"))
        if self._kind == "f":
            if math.isfinite(number):
                return number
            raise self._dialect.error(
                self._column,
                f"the times are plain numbers, so {argument} must be a number in the same units; got "
                f"{span!r}. If they are dates, pass date_format='excel', 'unix' or 'unix_ms'.",
            )
        if number == 0:
            return 0.0
        if self._monthly and (months := _months(span)) is not None:
            return months
        if not self._monthly and math.isnan(number) and _months(span) is None:
            try:
                return float(pd.Timedelta(_respelled(span)) // pd.Timedelta(1, "us"))
            except (ValueError, TypeError, OverflowError):
                pass
        examples = "months too, such as '6M'" if self._monthly else "a duration such as '30min', '6h' or '7D'"
        raise self._dialect.error(
            self._column,
            f"the times are {_KINDS[self._kind]}, so {argument} must be {examples}; got {span!r}.",
        )

    def _moment(self, moment: Any) -> float:
        if not isinstance(moment, str | date | np.datetime64):
            raise VisfaError(
                f"The times are dates, so window must hold dates such as '2024-01-31'; got {moment!r}."
            )
        argument = Dialect("window=", TableOptions(dayfirst=self._dialect.options.dayfirst))
        times = parse_times(pa.array([str(moment)]), argument, self._column)
        number = self.read(times, argument, self._column)
        if self._monthly and self._dates(number)[0] != times.values[0]:
            raise VisfaError(f"With steps of months, window starts and ends on the 1st; got {moment!r}.")
        return float(number[0])

    def _check_start(self, stop: float, length: float, times: np.ndarray, used: np.ndarray) -> None:
        """Refuse a window that holds only a few early rows, cut off from the others by a long silence."""
        sample = slice(None, None, 1 + len(times) // 10_000)
        before, after, _ = _gap(times[sample], used[sample], stop)
        if after - before <= length:  # More rows could only narrow the gap.
            return
        before, after, early = _gap(times, used, stop)
        few = 0.5 if after - before >= LEAST_STEPS_TO_DOUBT * self.step else 0.01
        if after - before > length and early <= few:
            raise self._dialect.error(
                self._column,
                f"nothing happens from {self.show(before)} to {self.show(after)}, so the window would hold "
                "only the first few rows. Mend the stray time, or pass window=(start, stop).",
            )

    def _check_for_strays(self, axis: Axis, times: np.ndarray, used: np.ndarray) -> None:
        if axis.steps < LEAST_STEPS_TO_DOUBT:
            return
        # A gap of over half the span holds its middle.
        before, after, _ = _gap(times, used, (axis.start + axis.stop) / 2)
        if MOST_GAP * (axis.stop - axis.start) < after - before < np.inf:
            raise self._dialect.error(
                self._column,
                f"nothing happens from {self.show(before)} to {self.show(after)}, which is most of the "
                f"{axis.steps:,} steps. Mend the stray time, or pass window= to set the time observed.",
            )


def _gap(times: np.ndarray, used: np.ndarray, at: float) -> tuple[float, float, float]:
    """The last time before `at`, the first one from then on, and the share of rows that come before."""
    early = used & (times < at)
    before = np.max(times, where=early, initial=-np.inf)
    after = np.min(times, where=used & ~early, initial=np.inf)
    return before, after, np.count_nonzero(early) / max(1, int(np.count_nonzero(used)))


def _months(span: Any) -> int | None:
    for pattern, months in _MONTHS.items():
        if isinstance(span, str) and (match := re.fullmatch(rf"(\d*) ?({pattern})", span.strip())):
            return int(match[1] or 1) * months
    return None


def _respelled(span: Any) -> Any:
    """A duration as pandas now spells it, from "D", "1d", "6H" or "2 weeks"."""
    if not isinstance(span, str):
        return span
    text = re.sub(r"^(?=[a-z])", "1", span.strip().lower())
    return re.sub(r"(?<=[\d ])(d|w)(eeks?)?(?![a-z])", lambda unit: unit[1].upper(), text)
