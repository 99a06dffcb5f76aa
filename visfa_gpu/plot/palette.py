"""The classes' colours, the same in every view."""

from colorsys import hls_to_rgb

GREEN, PURPLE = "#1b9e77", "#8856c7"
# After the paper's pair come hues that stay apart under the common kinds of colour blindness.
_FIRST = (
    GREEN,
    PURPLE,
    "#e69f00",
    "#56b4e9",
    "#d55e00",
    "#cc79a7",
    "#0b5d9b",
    "#a6a327",
    "#7f7f7f",
    "#882255",
)


def class_colours(count: int) -> list[str]:
    """A colour for each class, in the `class` coordinate's order. Of two, the one explained is purple."""
    further = (hls_to_rgb(i * 0.618 % 1, 0.4 + 0.12 * (i % 3), 0.55) for i in range(count - len(_FIRST)))
    return [*_FIRST[:count], *("#" + bytes(round(255 * part) for part in rgb).hex() for rgb in further)]
