"""One set of axes, drawn the same by both back ends. All that differs between them is here."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import holoviews as hv
import numpy as np
from matplotlib.text import Text

from visfa_gpu.plot.axes import Axis, printable
from visfa_gpu.plot.export import DPI, MARGIN, POINTS, SIZE_OPTIONS, show_without_extension

INK, MUTED, FAINT = "#24292f", "#6b7280", "#e3e5e8"
# For what is about no one class, and so takes none of their colours.
SLATE = "#3d5368"
FONT_POINTS = 8.5
NOTHING = "No value is in focus."

Hover = Mapping[str, Any]


def tint(colour: str, strength: float) -> str:
    """The colour mixed with white: 1 is the colour itself."""
    return "#" + bytes(round(255 - strength * (255 - part)) for part in bytes.fromhex(colour[1:])).hex()


def _for_bokeh(text: str) -> str:
    # Bokeh takes $$, \( and \[ for the start of a formula. An invisible joiner parts them.
    return re.sub(r"(\$(?=\$)|\\(?=[(\[]))", "\\1\u2060", printable(text))


def _as_title(text: str) -> str:
    # HoloViews takes a title for a format string.
    return text.replace("{", "{{").replace("}", "}}")


def _finish_matplotlib(plot: Any, _: Any) -> None:
    axes = plot.handles["axis"]
    axes.title.set(horizontalalignment="left", x=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set(color=MUTED, linewidth=0.6)
    axes.tick_params(color=MUTED, width=0.6, length=2.5)
    for text in axes.findobj(Text):
        text.set_parse_math(False)


def _finish_bokeh(plot: Any, _: Any) -> None:
    figure = plot.state
    figure.outline_line_color = figure.toolbar.logo = figure.sizing_mode = None
    for axis in figure.axis:
        axis.update(axis_label_text_font_style="normal", minor_tick_line_color=None, axis_line_color=MUTED)
    if figure.title:
        figure.title.text_font_style = "normal"


class Panel:
    """Collects marks, bottom first. `size` is that of the area inside the axes, in pixels."""

    def __init__(self, x: Axis, y: Axis, size: tuple[int, int], title: str = "") -> None:
        self.x, self.y, self.size, self.title = x, y, size, title
        # HoloViews links the axes whose dimensions have the same label.
        self._x, self._y = (
            hv.Dimension(name, label=f"{name} {axis.link or axis.label} {axis.limits}")
            for name, axis in (("x", x), ("y", y))
        )
        self._layers: list[Any] = []

    def _add(self, element: Any, bokeh: dict[str, Any], matplotlib: dict[str, Any]) -> None:
        common = {"show_legend": bool(element.label)}
        element.opts(backend="bokeh", **common, **bokeh).opts(backend="matplotlib", **common, **matplotlib)
        self._layers.append(element)

    def _spans(self, kind: Any, group: str, ends: Sequence[Any], columns: Mapping[str, Any]) -> Any:
        arrays = np.broadcast_arrays(
            *(np.atleast_1d(np.asarray(end, float)) for end in ends), *columns.values()
        )
        return kind(tuple(map(np.array, arrays)), [self._x, self._y, "x1", "y1"], list(columns), group=group)

    def boxes(
        self, group: str, ends: Sequence[Any], colour: Any, hover: Hover | None = None, joined: bool = False
    ) -> None:
        """Rectangles from `ends`: left, bottom, right, top. `hover` maps a tooltip's lines to values.

        `joined` boxes get a hairline of their own colour, which closes the seams between them.
        """
        fields = {re.sub(r"\W+", "_", name.lower()).strip("_"): name for name in hover or {}}
        columns = {field: (hover or {})[name] for field, name in fields.items()}
        each = not isinstance(colour, str)
        boxes = self._spans(hv.Rectangles, group, ends, columns | ({"colour": colour} if each else {}))
        if len(boxes):
            fill = hv.dim("colour") if each else colour
            tips = (
                {"hover_tooltips": [(name, f"@{{{field}}}") for field, name in fields.items()]}
                if hover
                else {}
            )
            self._add(
                boxes,
                {"fill_color": fill, "line_color": fill if joined else None, **tips},
                {
                    "facecolor": fill,
                    **({"edgecolor": fill, "linewidth": 0.4} if joined else {"linewidth": 0}),
                },
            )

    def segments(
        self, group: str, ends: Sequence[Any], colour: str, width: Any = 0.7, alpha: float = 1
    ) -> None:
        """Lines from `ends`: x, y, next x, next y."""
        lines = self._spans(hv.Segments, group, ends, {"width": width})
        if len(lines):
            style = {"color": colour, "alpha": alpha}
            self._add(
                lines,
                {"line_width": hv.dim("width"), **style},
                {"linewidth": hv.dim("width") * POINTS, **style},
            )

    def band(self, x: np.ndarray, low: np.ndarray, high: np.ndarray, colour: str) -> None:
        """NaN leaves a gap, as in `line`."""
        area = hv.Area((x, low, high), self._x, [self._y, "y1"], group="Band")
        self._add(
            area,
            {"fill_color": colour, "line_color": None},
            {"facecolor": colour, "color": colour, "linewidth": 0},
        )

    def line(self, group: str, x: np.ndarray, y: np.ndarray, colour: str) -> None:
        curve = hv.Curve((x, y), self._x, self._y, group=group)
        self._add(curve, {"color": colour, "line_width": 1.6}, {"color": colour, "linewidth": 1.6 * POINTS})

    def dots(self, group: str, xy: np.ndarray, colour: np.ndarray, pixels: float, alpha: float) -> None:
        if len(xy):
            points = hv.Points((*xy.T, colour), [self._x, self._y], ["colour"], group=group)
            style = {"color": hv.dim("colour"), "alpha": alpha}
            self._add(
                points,
                {"size": pixels, "line_width": 0, **style},
                {"s": (pixels * POINTS) ** 2, "linewidth": 0, **style},
            )

    def picture(self, rgba: np.ndarray) -> None:
        """An image that fills the axes."""
        (left, right), (bottom, top) = self.x.limits, self.y.limits
        image = hv.RGB(rgba, [self._x, self._y], list("RGBA"), bounds=(left, bottom, right, top))
        self._add(image, {}, {"interpolation": "antialiased"})

    def text(
        self, x: Any, y: Any, text: Sequence[str], points: float = FONT_POINTS, turned: bool = False
    ) -> None:
        """Centred on each place. `turned` text reads downwards."""
        columns = np.broadcast_arrays(x, y, np.array([printable(line) for line in text], dtype=object))
        self._add(
            hv.Labels(tuple(map(np.array, columns)), [self._x, self._y], "text"),
            {"text_font_size": f"{points}pt", "text_color": INK, "angle": -90 * turned},
            {"size": points, "color": INK, "rotation": -90 * turned},
        )

    def key(self, entries: Sequence[tuple[str, str]], line: bool = False) -> None:
        """A legend of (name, colour)."""
        for name, colour in entries:
            kind, bokeh, matplotlib = (
                (hv.Curve, {"line_width": 1.6}, {"linewidth": 1.6 * POINTS})
                if line
                else (hv.Scatter, {"marker": "square", "size": 12}, {"marker": "s", "s": 45})
            )
            swatch = kind([(np.nan, np.nan)], self._x, self._y, group="Key", label=printable(name))
            self._add(swatch, {"color": colour, **bokeh}, {"color": colour, **matplotlib})

    def say(self, sentence: str) -> "Panel":
        """Write in the middle why there is nothing to see."""
        self.text(np.mean(self.x.limits), np.mean(self.y.limits), [sentence])
        return self

    def figure(self, tick_points: float = FONT_POINTS - 0.5, turn_ticks: bool = False) -> hv.Overlay:
        width, height = self.size
        points = {
            "title": FONT_POINTS + 1,
            "labels": FONT_POINTS,
            "legend": FONT_POINTS,
            "ticks": tick_points,
        }
        common = {
            "xlim": self.x.limits,
            "ylim": self.y.limits,
            "xrotation": 90 * turn_ticks,
            "show_legend": True,
        }
        common |= {"legend_position": "right", "show_grid": False, "axiswise": True}

        def words(safe: Any) -> dict[str, Any]:
            options: dict[str, Any] = {"title": _as_title(safe(self.title))}
            for name, axis in (("x", self.x), ("y", self.y)):
                options[f"{name}label"] = safe(axis.label)
                if axis.ticks is not None:
                    options[f"{name}ticks"] = [(place, safe(text)) for place, text in axis.ticks] or 0
            return common | options

        return (
            hv.Overlay(self._layers)
            .opts(
                backend="bokeh",
                fontsize={name: f"{size}pt" for name, size in points.items()},
                legend_opts={"border_line_alpha": 0, "click_policy": "none", "location": "top_left"},
                toolbar="above",
                hooks=[_finish_bokeh],
                **dict(zip(SIZE_OPTIONS, self.size, strict=True)),
                **words(_for_bokeh),
            )
            .opts(
                backend="matplotlib",
                aspect=width / height,
                fig_inches=((width + MARGIN[0]) / DPI, (height + MARGIN[1]) / DPI),
                fontsize=points,
                legend_opts={"frameon": False},
                hooks=[_finish_matplotlib],
                **words(printable),
            )
        )


def message(sentence: str) -> hv.Overlay:
    """A figure with nothing to show but the reason."""
    blank = Axis("", (0.0, 1.0), [])
    return Panel(blank, blank, (420, 60)).say(sentence).figure()


def side_by_side(panels: Sequence[Panel | None], columns: int, title: str) -> hv.Layout:
    """Panels row by row. None leaves a place empty."""
    width = max(panel.size[0] for panel in panels if panel)
    height = max(panel.size[1] for panel in panels if panel)
    layout = hv.Layout([panel.figure() if panel else hv.Empty() for panel in panels]).cols(columns)
    return layout.opts(
        backend="bokeh", title=_as_title(title.replace("\n", ". ")), fontsize={"title": "10pt"}
    ).opts(
        backend="matplotlib",
        # No hook reaches this title, so its dollar signs are escaped. The empty line clears the panels.
        title=_as_title(printable(title)).replace("$", r"\$") + "\n",
        fontsize={"title": 10},
        sublabel_format="",
        fig_inches=(width + MARGIN[0]) / DPI,
        aspect_weight=1,
        hspace=0.3,
        vspace=85 / height,
    )


show_without_extension()
