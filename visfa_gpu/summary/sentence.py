"""One plain sentence on when, and how, the classes differ in a feature."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

# The window named is the shortest that holds this share of the values, with the classes counted alike.
WINDOW_SHARE = 0.7
# Standard errors between two classes before the sentence calls one higher. More classes need a little more.
CLEAR = 2.6
LEAST_COMPARED = 5


@dataclass(frozen=True)
class Words:
    feature: str
    units: str
    classes: Sequence[str]
    instance_noun: str
    # Gives "from hour 3 to hour 9" for two steps.
    window: Callable[[int, int], str]
    in_focus: bool
    # Names the time that the overall figures cover, unless it is all of it.
    overall_window: str = ""


@dataclass(frozen=True)
class Figure:
    """A statistic of one class's measured values. A difference is tested on the share of them above `level`
    or, without one, on their mean."""

    name: str
    of: Callable[[np.ndarray], float]
    level: float | None = None
    is_share: bool = False

    def by_instance(self, values: np.ndarray) -> np.ndarray:
        """The tested quantity for each row, since one instance's values are not independent of each other."""
        if self.level is None:
            return np.nanmean(values, axis=1, dtype=float)
        ones = np.ones(values.shape[1], np.float32)
        return np.divide((values > self.level) @ ones, (values == values) @ ones, dtype=float)


def _median(values: np.ndarray) -> float:
    """It reorders the values. `numpy.median` would select a third position, to look for NaN."""
    middle = len(values) // 2
    values.partition(middle)
    return float(
        values[middle] if len(values) % 2 else (float(values[:middle].max()) + float(values[middle])) / 2
    )


def busiest_window(by_class: Sequence[np.ndarray]) -> tuple[int, int]:
    """The first and last step. With no value at all, it is every step."""
    counts = [np.count_nonzero(~np.isnan(values), axis=0) for values in by_class if len(values)]
    if not counts:
        return 0, max((values.shape[1] for values in by_class), default=1) - 1
    before = np.concatenate([[0], np.cumsum(np.mean([count / count.sum() for count in counts], axis=0))])
    stops = np.searchsorted(before, before[:-1] + WINDOW_SHARE - 1e-9)
    starts = np.flatnonzero(stops < len(before))
    first = int(min(starts, key=lambda start: (stops[start] - start, before[start] - before[stops[start]])))
    return first, int(stops[first]) - 1


def _figure(measured: Sequence[np.ndarray]) -> tuple[Figure, list[float]]:
    """The statistic that tells the classes apart, and its value for each."""
    medians = [_median(values) for values in measured]
    # Shares above zero would hide the gap between two medians above zero.
    if 0 in medians and len(set(medians)) <= 2 and min(values.min() for values in measured) >= 0:
        figure = Figure(
            "share above zero", lambda values: np.count_nonzero(values > 0) / len(values), 0, True
        )
    elif len(set(medians)) == len(medians):
        return Figure("median", _median, (min(medians) + max(medians)) / 2), medians
    else:
        figure = Figure("mean", lambda values: float(np.mean(values, dtype=float)))
    return figure, [figure.of(values) for values in measured]


def _clearly_higher(means: Sequence[np.ndarray], classes: int) -> bool:
    """Whether the first of two classes is higher, from a number for each of their instances."""
    if min(map(len, means)) < LEAST_COMPARED:
        return False
    error = np.sqrt(sum(values.var(ddof=1) / len(values) for values in means))
    return bool(means[0].mean() - means[1].mean() > (CLEAR + 0.4 * np.log(classes - 1)) * error)


def _differing(figure: Figure, level: dict[int, float], windows: Sequence[np.ndarray]) -> list[int]:
    """The classes from a highest to a lowest that clearly differ, or none.

    The smaller end is set aside until they do, so that a small class cannot hide the others' difference.
    """
    ranked = sorted(level, key=level.__getitem__, reverse=True)
    while len(ranked) > 1:
        ends = ranked[0], ranked[-1]
        if figure.name == "median":
            figure = replace(figure, level=(level[ends[0]] + level[ends[1]]) / 2)
        if _clearly_higher([figure.by_instance(windows[code]) for code in ends], len(level)):
            return ranked
        ranked.remove(min(ends, key=lambda code: len(windows[code])))
    return []


def _shown(figure: Figure, values: Sequence[float], units: str) -> list[str]:
    """With as few digits as keep different values apart."""
    scaled = [100 * value if figure.is_share else value for value in values]
    for digits in range(2 if figure.is_share else 3, 8):
        texts = [
            np.format_float_positional(v, digits, unique=False, fractional=False, trim="-") for v in scaled
        ]
        if len(set(texts)) == len(set(scaled)):
            break
    return [f"{text}%" if figure.is_share else f"{text} {units}".rstrip() for text in texts]


def _joined(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} and {parts[-1]}"


def sentence(
    in_focus: Sequence[np.ndarray],
    window: tuple[int, int],
    overall: Sequence[np.ndarray],
    selected: Sequence[int],
    words: Words,
) -> str:
    """From each class's (instance, step) values in focus, all its measured values, and its size.

    It speaks of the steps from the first to the last of `window`.
    """
    events = "events in focus" if words.in_focus else "all measured values"
    if not any(len(values) for values in in_focus):
        return f"{words.feature} has no value among the events {'in focus' if words.in_focus else 'chosen'}."
    first, last = window
    windows = [values[:, first : last + 1] for values in in_focus]
    windows = [values[~np.isnan(values).all(axis=1)] for values in windows]
    shown = [code for code, values in enumerate(windows) if len(values)]
    figure, levels = _figure([windows[code][~np.isnan(windows[code])] for code in shown])
    level = dict(zip(shown, levels, strict=True))
    differing = _differing(figure, level, windows)
    shown.sort(key=lambda code: (code in differing, level[code]), reverse=True)

    parts = []
    for code, text in zip(shown, _shown(figure, [level[code] for code in shown], words.units), strict=True):
        amount = f"{text} of values above zero" if figure.is_share else f"{figure.name} {text}"
        size = f"{len(windows[code]):,} of {selected[code]:,} {words.instance_noun}"
        parts.append(f"{words.classes[code]} ({amount}; {size})")
    if len(shown) == 1:
        claim = f"can be described only for {parts[0]}"
    elif len(set(levels)) == 1 and all(np.nanmin(windows[c]) == np.nanmax(windows[c]) for c in shown):
        # As with a flag, whose classes can still differ in how often it is recorded.
        claim = f"had one value only, recorded for {_joined(parts)}"
    elif not differing:
        claim = f"did not clearly differ between {_joined(parts)}"
    elif len(differing) == 2:
        claim = f"was higher for {parts[0]} than for {parts[1]}"
    else:
        claim = f"was highest for {parts[0]}, then {_joined(parts[1 : len(differing)])}"
    if differing and (rest := parts[len(differing) :]):
        claim += f", with no clear place for {_joined(rest)}"

    # Counts whose medians differ in focus often tie at 0 over all events.
    figure, levels = _figure([overall[code] for code in shown])
    everywhere = _joined(_shown(figure, levels, words.units))
    plural = "shares above zero" if figure.is_share else f"{figure.name}s"
    figures = f"the {figure.name} was" if len(shown) == 1 else f"the {plural} were"
    span = f"over all events {words.overall_window}".rstrip()
    return (
        f"Among {events} {words.window(first, last)}, {words.feature} {claim}; {span} {figures} {everywhere}."
    )
