"""One plain sentence on when, and how, the classes differ in a feature."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

# The window named is the shortest that holds this share of the values, with the classes counted alike.
WINDOW_SHARE = 0.7
# Standard errors between two classes before the sentence calls one higher. More classes need a little more.
CLEAR = 2.6


@dataclass(frozen=True)
class Words:
    feature: str
    units: str
    classes: Sequence[str]
    instance_noun: str
    # Gives "from hour 3 to hour 9" for two steps.
    window: Callable[[int, int], str]
    in_focus: bool


@dataclass(frozen=True)
class Figure:
    """A statistic of one class's (instance, step) values, and the quantity that tests a difference."""

    name: str
    of: Callable[[np.ndarray], float]
    evidence: Callable[[np.ndarray], np.ndarray]
    is_share: bool = False


def _measured(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def _above(values: np.ndarray, level: float) -> np.ndarray:
    return np.where(np.isnan(values), np.nan, values > level)


def busiest_window(by_class: Sequence[np.ndarray]) -> tuple[int, int]:
    counts = [np.count_nonzero(~np.isnan(values), axis=0) for values in by_class if len(values)]
    before = np.concatenate([[0], np.cumsum(np.mean([count / count.sum() for count in counts], axis=0))])
    stops = np.searchsorted(before, before[:-1] + WINDOW_SHARE - 1e-9)
    starts = np.flatnonzero(stops < len(before))
    first = int(min(starts, key=lambda start: (stops[start] - start, before[start] - before[stops[start]])))
    return first, int(stops[first]) - 1


def _figure(by_class: Sequence[np.ndarray]) -> Figure:
    measured = [_measured(values) for values in by_class]
    medians = [float(np.median(values)) for values in measured]
    if len(set(medians)) == len(medians):
        level = (min(medians) + max(medians)) / 2
        return Figure("median", lambda v: float(np.median(_measured(v))), lambda v: _above(v, level))
    if medians.count(0) > 1 and min(values.min() for values in measured) >= 0:
        return Figure("above zero", lambda v: float(np.mean(_measured(v) > 0)), lambda v: _above(v, 0), True)
    return Figure("mean", lambda v: float(np.mean(_measured(v), dtype=float)), lambda v: v)


def _clearly_higher(high: np.ndarray, low: np.ndarray, classes: int) -> bool:
    # By instance, since one instance's values are not independent of each other.
    means = [np.nanmean(evidence, axis=1, dtype=float) for evidence in (high, low)]
    if min(map(len, means)) < 5:
        return False
    error = np.sqrt(sum(values.var(ddof=1) / len(values) for values in means))
    return bool(means[0].mean() - means[1].mean() > (CLEAR + 0.4 * np.log(classes - 1)) * error)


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
    in_focus: Sequence[np.ndarray], overall: Sequence[np.ndarray], selected: Sequence[int], words: Words
) -> str:
    """From each class's (instance, step) values in focus and over all events, and its size."""
    events = "events in focus" if words.in_focus else "all measured values"
    if not any(len(values) for values in in_focus):
        return f"{words.feature} has no value among the events {'in focus' if words.in_focus else 'chosen'}."
    first, last = busiest_window(in_focus)
    windows = [values[:, first : last + 1] for values in in_focus]
    windows = [values[~np.isnan(values).all(axis=1)] for values in windows]
    shown = [code for code, values in enumerate(windows) if len(values)]
    figure = _figure([windows[code] for code in shown])
    level = {code: figure.of(windows[code]) for code in shown}
    shown.sort(key=level.__getitem__, reverse=True)

    parts = []
    for code, text in zip(shown, _shown(figure, [level[code] for code in shown], words.units), strict=True):
        amount = f"{text} of values above zero" if figure.is_share else f"{figure.name} {text}"
        size = f"{len(windows[code]):,} of {selected[code]:,} {words.instance_noun}"
        parts.append(f"{words.classes[code]} ({amount}; {size})")
    highest, lowest = (figure.evidence(windows[code]) for code in (shown[0], shown[-1]))
    if len(shown) == 1:
        claim = f"has values only for {parts[0]}"
    elif not _clearly_higher(highest, lowest, len(shown)):
        claim = f"did not clearly differ between {_joined(parts)}"
    elif len(shown) == 2:
        claim = f"was higher for {parts[0]} than for {parts[1]}"
    else:
        claim = f"was highest for {parts[0]}, then {_joined(parts[1:])}"

    everywhere = _joined(_shown(figure, [figure.of(overall[code]) for code in shown], words.units))
    what = "share" if figure.is_share else figure.name
    figures = f"the {what} was" if len(shown) == 1 else f"the {what}s were"
    return (
        f"Among {events} {words.window(first, last)}, {words.feature} {claim}; "
        f"over all events {figures} {everywhere}."
    )
