"""The two payloads that every view reads: the study, and the state of the controls."""

from pathlib import PurePosixPath
from typing import Any

from visfa_gpu.plot.axes import with_units
from visfa_gpu.plot.palette import class_colours
from visfa_gpu.study import Study
from visfa_gpu.widgets.dashboard import wording
from visfa_gpu.widgets.dashboard.scene import MOST_IN_GRID, OPENING_RANGES, Scene, lineage


def study_outline(study: Study) -> dict[str, Any]:
    data = study.cohort.data
    features = data["feature"].values.tolist()
    units = data["units"].values if "units" in data else [""] * len(features)
    return {
        "title": str(data.attrs.get("title") or PurePosixPath(str(study.path)).stem),
        "description": str(data.attrs.get("description", "")),
        "simulated": bool(data.attrs.get("simulated")),
        "noun": str(data.attrs.get("instance_noun", "instances")),
        "instances": data.sizes["instance"],
        "features": features,
        "featureLabels": list(map(with_units, features, units)),
        "classes": [str(name) for name in data["class"].values],
        "colours": class_colours(data.sizes["class"]),
        "time": wording.time_axis(data["time"]),
    }


def state_outline(scene: Scene | None, runs: list[str], step_names: list[str]) -> dict[str, Any]:
    if scene is None:
        return {
            **dict.fromkeys(["run", "epoch", "compare", "lasso"]),
            **{name: [] for name in ("runs", "methods", "epochs", "ranges", "chips")},
            **dict.fromkeys(["gridSize", "gridMost"], 1),
            **dict.fromkeys(["mode", "by"], "percentile"),
            "steps": [0, len(step_names) - 1],
            "tab": "flows",
        }
    focus, first, last = scene.focus, scene.steps[0], scene.steps[-1]
    parent, epoch = lineage(focus.run)
    chips = wording.chips(scene, step_names[first], step_names[last])
    grid_most = min(MOST_IN_GRID, scene.data.sizes["feature"])
    return {
        "runs": list(dict.fromkeys([*runs, parent.name])),
        "run": parent.name,
        "methods": focus.run.methods,
        "method": focus.method,
        "epochs": [snapshot.epoch for snapshot in parent.snapshots],
        "epoch": epoch,
        "compare": scene.compare and scene.compare.name,
        "chance": focus.run.no_better_than_chance,
        "mode": scene.mode,
        "by": focus.by,
        "ranges": focus.ranges,
        "focusText": wording.focus_text(focus),
        "steps": [first, last],
        "lasso": focus.lasso,
        "chips": chips,
        "clearable": focus.ranges != OPENING_RANGES or focus.by != "percentile" or len(chips) > 1,
        "gridSize": min(scene.grid_size, grid_most),
        "gridMost": grid_most,
        "tab": scene.tab,
    }
