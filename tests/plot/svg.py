"""Reading the marks of a figure back out of its SVG text."""

import re
from dataclasses import dataclass

import numpy as np


@dataclass
class Mark:
    points: np.ndarray
    fill: str
    stroke: str

    @property
    def centre(self):
        return (self.points.min(axis=0) + self.points.max(axis=0)) / 2


def _colour(element, name):
    found = re.search(rf"\b{name}: (\S+?)(;|$)", element.get("style", ""))
    return found[1] if found else "none"


def _marks(element, svg):
    source = svg.find(id=element["xlink:href"][1:]) if element.name == "use" else element
    offset = [float(element.get(side, 0)) for side in "xy"]
    # Each M starts a new stroke, as after a gap.
    for stroke in source.get("d", "").split("M")[1:]:
        points = np.array(re.findall(r"-?[\d.]+", stroke), dtype=float).reshape(-1, 2)
        yield Mark(points + offset, _colour(element, "fill"), _colour(element, "stroke"))


class Axes:
    def __init__(self, group):
        self.group, self.svg = group, group.find_parent("svg")
        self.frame = next(_marks(group.find("path"), self.svg)).points
        self.text = "\n".join(text.get_text() for text in group.find_all("text"))

    def marks(self, *kinds):
        """Those of the Matplotlib artists of these kinds, ticks aside."""
        return [
            mark
            for artist in self.group.find_all("g", class_=kinds, recursive=False)
            for element in artist.find_all(["path", "use"])
            if not element.find_parent("defs")
            for mark in _marks(element, self.svg)
        ]

    def ticks(self, side):
        return np.array(
            [float(tick.find("use")[side]) for tick in self.group.find_all("g", class_=f"{side}tick")]
        )

    def steps_under(self, marks, steps):
        """Whether any of the marks spans the middle of each of the even steps across the axes."""
        left, right = self.frame[:, 0].min(), self.frame[:, 0].max()
        middles = left + (np.arange(steps) + 0.5) * (right - left) / steps
        spans = [(mark.points[:, 0].min() < middles) & (middles < mark.points[:, 0].max()) for mark in marks]
        return np.any([np.zeros(steps, bool), *spans], axis=0)


def axes_in(element):
    return [Axes(group) for group in element.find_all("g", class_="axes")]
