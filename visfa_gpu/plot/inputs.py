"""What a figure is given: a plain result, or the focus or run to take it from."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import xarray as xr

from visfa_gpu.errors import VisfaError
from visfa_gpu.plot.palette import class_colours
from visfa_gpu.study import Focus, Run
from visfa_gpu.summary.patterns import QUANTILES

# For each summary, the variable or column that only its result has.
_MARKS = {
    "rank": "score",
    "histogram": "weight_edge",
    "grid": "variation",
    "flows": "count",
    "patterns": "band",
}
# The dimensions that a result must keep when it is cut down. It may have no cluster.
_DIMS = {
    "histogram": ("class", "time"),
    "grid": ("class", "feature", "other"),
    "flows": ("class", "time"),
    "patterns": ("class", "cluster", "feature", "time"),
}


def _check_dims(result: xr.Dataset, summary: str) -> None:
    for dim in _DIMS[summary]:
        if dim not in result.dims:
            raise VisfaError(
                f"Select with lists, as in .sel({{{dim!r}: [...]}}), so that no dimension is lost."
            )
        if not result.sizes[dim] and dim != "cluster":
            raise VisfaError(f"The selection from this result leaves no {dim} to draw.")
    if summary == "patterns" and result.sizes.get("quantile") != len(QUANTILES):
        raise VisfaError("The figure needs all the quantiles of the patterns.")


def result_of(given: Any, summary: str, *arguments: Any, **options: Any) -> Any:
    """The result of `Focus.<summary>`: `given` itself, or computed from a Focus or a Run's default focus."""
    arguments = tuple(argument for argument in arguments if argument is not None)
    if isinstance(given, Run):
        given = given.focus()
    if isinstance(given, Focus):
        if summary in ("flows", "patterns") and not arguments:
            raise VisfaError(f"Name the feature to draw, as in plot.{summary}(focus, 'Heart rate').")
        return getattr(given, summary)(*arguments, **options)
    if (
        not isinstance(given, pd.DataFrame if summary == "rank" else xr.Dataset)
        or _MARKS[summary] not in given
    ):
        raise VisfaError(
            f"This figure takes the result of focus.{summary}(), a Focus or a Run; got a "
            f"{type(given).__name__} that is none of them."
        )
    if arguments or options:
        raise VisfaError(f"This result is already computed. Give the other arguments to focus.{summary}().")
    if summary != "rank":
        _check_dims(given, summary)
    return given


def classes_of(result: xr.Dataset | xr.DataArray) -> tuple[list[str], list[str]]:
    """The classes' names and colours."""
    names = [name if isinstance(name, str) else f"Class {name}" for name in result["class"].values.tolist()]
    return names, class_colours(len(names))


def heading(title: str, attrs: Mapping[Any, Any]) -> str:
    """The title, with what a reader must know, from a result's `attrs`, before trusting the figure."""
    if "sample" in attrs:
        title += f" (sample of {attrs['sample']:,})"
    return title + ("\nThe model is no better than chance" if attrs.get("no_better_than_chance") else "")


def run_heading(title: str, run: Run) -> str:
    return heading(title, {"no_better_than_chance": run.no_better_than_chance})


def run_of(given: Any) -> Run:
    run = given.run if isinstance(given, Focus) else given
    if not isinstance(run, Run):
        raise VisfaError(f"This figure takes a Run or a Focus; got a {type(given).__name__}.")
    return run
