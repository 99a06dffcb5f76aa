"""What each of the page's controls does: a function from a scene and a message to the next scene."""

from collections.abc import Callable, Mapping

import numpy as np

from visfa_gpu.errors import VisfaError
from visfa_gpu.study import Focus
from visfa_gpu.study.focus import STAGES
from visfa_gpu.widgets.dashboard.scene import MOST_IN_GRID, OPENING_RANGES, Scene
from visfa_gpu.widgets.dashboard.wording import value_text
from visfa_gpu.widgets.wire import Message

BARS = 10
EVERYTHING = ((0.0, 1.0),)

Action = Callable[[Scene, Message], Scene]
ACTIONS: dict[str, Action] = {}


def action(function: Action) -> Action:
    ACTIONS[function.__name__.strip("_")] = function
    return function


def chosen_bars(focus: Focus, name: str) -> np.ndarray:
    """Which of an attribute's bars the focus's filter takes in whole."""
    column = focus.run.columns[name]
    bar, values = column.bars
    if not isinstance(focus.where, Mapping) or name not in focus.where:
        return np.zeros(len(values), dtype=bool)
    wanted = focus.where[name]
    sizes, passing = (
        np.bincount(part, minlength=len(values)) for part in (bar, bar[column.matching(wanted)])
    )
    # A bar that holds nobody is chosen only by being named.
    named = set(map(value_text, wanted)) if isinstance(wanted, list) else set()
    return np.where(sizes > 0, passing == sizes, [value_text(value) in named for value in values])


@action
def _toggle_attribute(scene: Scene, message: Message) -> Scene:
    focus = scene.focus
    name = message.choice("name", focus.run.columns)
    chosen = chosen_bars(focus, name)
    chosen[message.integer("bar", 0, len(chosen) - 1)] ^= True
    where = {**scene.where, name: focus.run.columns[name].bars[1][chosen].tolist()}
    if not chosen.any():
        del where[name]
    return scene.refocused(where=where)


@action
def _toggle_bar(scene: Scene, message: Message) -> Scene:
    bar = message.integer("bar", 0, BARS - 1)
    low, high = bar / BARS, (bar + 1) / BARS
    focus = scene.focus
    kept = list(focus.ranges) if focus.by == scene.mode and focus.ranges != EVERYTHING else []
    if any(start <= low and high <= stop for start, stop in kept):
        sides = [side for start, stop in kept for side in ((start, min(stop, low)), (max(start, high), stop))]
        ranges = [(start, stop) for start, stop in sides if start < stop]
    else:
        ranges = [*kept, (low, high)]
    return scene.refocused(ranges=ranges or EVERYTHING, by=scene.mode)


@action
def _range(scene: Scene, message: Message) -> Scene:
    return scene.refocused(
        ranges=[(message.number("low", 0, 1), message.number("high", 0, 1))], by=scene.mode
    )


@action
def _time(scene: Scene, message: Message) -> Scene:
    times = scene.data.indexes["time"]
    first = message.integer("first", 0, len(times) - 1)
    last = message.integer("last", first, len(times) - 1)
    return scene.refocused(
        time=None if last - first + 1 == len(times) else tuple(times[[first, last]].tolist())
    )


@action
def _lasso(scene: Scene, message: Message) -> Scene:
    if not scene.focus.run.has_projection or message.text("layout") != layout_name(scene, final=True):
        raise VisfaError("The projection changed while that loop was drawn. Draw it again.")
    points = np.array(message.pairs("points"))
    # Rounded far below a pixel, which keeps the reproducing code short.
    decimals = 3 - int(np.floor(np.log10(np.ptp(points, axis=0).max() or 1))) if len(points) else 0
    return scene.refocused(lasso=points.round(decimals))


def layout_name(scene: Scene, final: bool) -> str:
    return f"{scene.focus.run.name}/{'tsne' if final else 'pca'}"


@action
def _release(scene: Scene, message: Message) -> Scene:
    kind, _, attribute = message.text("name").partition("/")
    if kind == "where":
        return scene.refocused(where={key: value for key, value in scene.where.items() if key != attribute})
    name = message.choice("name", ["ranges", "time", "lasso"])
    return scene.refocused(**{name: EVERYTHING if name == "ranges" else None})


@action
def _clear(scene: Scene, message: Message) -> Scene:
    return scene.refocused(ranges=OPENING_RANGES, by="percentile", time=None, where=None, lasso=None).but(
        mode="percentile"
    )


@action
def _method(scene: Scene, message: Message) -> Scene:
    return scene.refocused(method=message.choice("name", scene.focus.run.methods))


@action
def _compare(scene: Scene, message: Message) -> Scene:
    runs = scene.focus.run.study.runs
    return scene.but(compare=None if message.is_null("name") else runs[message.choice("name", runs)])


@action
def _mode(scene: Scene, message: Message) -> Scene:
    return scene.but(mode=message.choice("mode", ["percentile", "weight"]))


@action
def _grid_size(scene: Scene, message: Message) -> Scene:
    return scene.but(grid_size=message.integer("size", 1, MOST_IN_GRID))


@action
def _tab(scene: Scene, message: Message) -> Scene:
    return scene.but(tab=message.choice("tab", ["flows", "instances"]))


@action
def _open(scene: Scene, message: Message) -> Scene:
    names = scene.focus.run.study.cohort.features
    opened = tuple(dict.fromkeys(names[message.integers("features", 0, len(names) - 1)]))
    if not 1 <= len(opened) <= 2:
        raise VisfaError(f"Patterns show one or two features, not {len(opened)}.")
    return scene.but(opened=opened, noise="auto", n_clusters="auto")


@action
def _stage(scene: Scene, message: Message) -> Scene:
    return scene.but(stage=message.choice("stage", STAGES))


@action
def _noise(scene: Scene, message: Message) -> Scene:
    return scene.but(noise=message.number("noise", 0, 0.5), stage=None)


@action
def _clusters(scene: Scene, message: Message) -> Scene:
    return scene.but(n_clusters=message.integer("clusters", 1, 10), stage=None)


@action
def _auto(scene: Scene, message: Message) -> Scene:
    return scene.but(noise="auto", n_clusters="auto", stage="denoised")


@action
def _cluster(scene: Scene, message: Message) -> Scene:
    return scene.but(cluster=message.integer("cluster"), page=0, tab="instances")


@action
def _page(scene: Scene, message: Message) -> Scene:
    return scene.but(page=message.integer("page"))
