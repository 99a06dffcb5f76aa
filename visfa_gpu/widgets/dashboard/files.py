"""The files that the page offers for download."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from visfa_gpu.widgets.dashboard.answers import clusters_of
from visfa_gpu.widgets.dashboard.scene import Scene
from visfa_gpu.widgets.spreadsheet import csv_bytes


def selection_csv(scene: Scene) -> bytes:
    """The selected instances, each with its cluster's name."""
    found, table = scene.patterns(), scene.focus.table()
    names = [f"{found['class'].values[each['label']]}: {each['name']}" for each in clusters_of(found)]
    # The assignments -2 and -1 count from the end.
    by_assignment = np.array([*names, "no value", "noise"], dtype=object)
    cluster = by_assignment[found["assignment"].values[scene.focus.selected]]
    table.insert(len(table.columns), "cluster", cluster, allow_duplicates=True)
    return csv_bytes(table)


def report_page(scene: Scene) -> bytes:
    """The report of the focus, with the patterns that are open."""
    with TemporaryDirectory(prefix="visfa-") as folder:
        path = Path(folder, "report.html")
        return scene.focus.report(path, [scene.features], **scene.pattern_options()).read_bytes()


FILES = {"selection.csv": selection_csv, "report.html": report_page}
