"""What the page draws, as payloads made from an exploration."""

from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree
from sklearn.utils.extmath import randomized_svd

from visfa_gpu.plot.palette import class_colours
from visfa_gpu.widgets.gng.exploration import LEAST_SAMPLED, Exploration
from visfa_gpu.widgets.gng.table import Prepared

AXES, MOST_AXES = 12, 40
# More edges than this can be neither read nor drawn in a frame.
MOST_EDGES_DRAWN = 4_000
# The error curve has this many points, each the mean over this many signals.
CURVE_POINTS, CURVE_WINDOW = 400, 500

# The argument, its plain name, and the tooltip
PARAMETERS = [
    ("max_units", "Most units", "More units show finer detail. At most a third of the rows are used."),
    ("insert_every", "Add a unit every … rows", "λ: rows shown to the network between new units."),
    (
        "winner_step",
        "Pull on the nearest unit",
        "εb: how far the nearest unit moves towards a row, from 0 to 1.",
    ),
    ("neighbour_step", "Pull on its neighbours", "εn: how far the units linked to it move, from 0 to 1."),
    (
        "max_edge_age",
        "Forget a link after … rows",
        "a max: a link that no row confirms for this long is cut.",
    ),
    (
        "split_decay",
        "Error kept at a split",
        "Alpha: the share of two units' error left when one is put between.",
    ),
    ("error_decay", "Memory of errors", "d: the share of every unit's error left after each row, up to 1."),
    ("utility_ratio", "Patience with idle units", "k: lower moves little-used units to busy places sooner."),
    ("tol", "Stop when the gain is under", "The share by which the error must still fall: 0.01 is 1%."),
]
ONLINE_ONLY = ("winner_step", "neighbour_step", "split_decay", "error_decay")


def separating(rows: np.ndarray, weights: np.ndarray | None = None) -> list[int]:
    """All the features of a narrow table; of a wide one, those on which the rows lie furthest apart.

    The mean distance from the mean favours a feature that splits them over one with a single spike.
    """
    if rows.shape[1] <= AXES + 2:
        return list(range(rows.shape[1]))
    spread = np.average(np.abs(rows - np.average(rows, axis=0, weights=weights)), axis=0, weights=weights)
    return np.argsort(-spread, kind="stable")[:AXES].tolist()


def _drawn(edges: np.ndarray, lengths: np.ndarray, units: int) -> np.ndarray:
    """The edges to draw: all, or a spanning forest, which keeps the pieces whole, and the shortest."""
    if len(edges) <= MOST_EDGES_DRAWN:
        return np.arange(len(edges))
    order = np.argsort(lengths)
    ranks = coo_array(
        (np.arange(1.0, len(order) + 1), tuple(edges[order].T.astype(np.int32))), (units, units)
    )
    forest = np.zeros(len(order), bool)
    forest[minimum_spanning_tree(ranks).data.astype(np.intp) - 1] = True
    return order[forest | (np.cumsum(~forest) <= MOST_EDGES_DRAWN - forest.sum())]


def _lengths(prototypes: np.ndarray, edges: np.ndarray) -> np.ndarray:
    parts = np.array_split(edges, 1 + len(edges) * prototypes.shape[1] // 2**21)
    return np.concatenate([np.linalg.norm(prototypes[p[:, 0]] - prototypes[p[:, 1]], axis=1) for p in parts])


class Scene:
    """An exploration, and the choices about how to show it."""

    def __init__(self, exploration: Exploration, epoch: int) -> None:
        self.exploration, self.epoch = exploration, epoch
        rows = self.table.matrix[exploration.sample(LEAST_SAMPLED)]
        self.axes = separating(rows)
        self.fill = self.axes[0]
        self.axes_picked = self.fill_picked = False
        self.stroke = "class" if self.table.classes else "cluster"
        # The two main directions of the data give the layout a start that is not tangled.
        _, strengths, directions = randomized_svd(rows.astype(np.float64), 2, n_iter=2, random_state=0)
        self._plane = np.zeros((rows.shape[1], 2))
        self._plane[:, : len(directions)] = (
            directions.T * np.sqrt(len(rows)) / (np.linalg.norm(strengths) or 1)
        )

    @property
    def table(self) -> Prepared:
        return self.exploration.table

    def about_table(self, title: str) -> dict[str, Any]:
        table, classes = self.table, self.table.classes
        notes, codes = np.unique(table.notes, return_inverse=True)
        return {
            "title": title,
            "rows": len(table.frame),
            "features": table.names,
            "columns": table.column_names,
            "notes": notes,
            "note": codes.astype(np.int32),
            "chosen": table.chosen,
            "used": table.used,
            "remarks": table.remarks,
            "labelColumn": table.label_column,
            "label": classes and classes.title,
            "classes": classes.names if classes else [],
            "classColours": class_colours(len(classes.names) if classes else 0),
            "scale": table.scale,
            "transpose": bool(table.choices.transpose),
        }

    def settings(self) -> dict[str, Any]:
        growth = self.exploration.growth
        parameters = [
            {
                "name": name,
                "label": label,
                "hint": hint,
                "value": getattr(growth.settings, name),
                "applies": growth.algorithm == "online" or name not in ONLINE_ONLY,
            }
            for name, label, hint in PARAMETERS
        ]
        return {"parameters": parameters, "algorithm": growth.settings.algorithm, "inUse": growth.algorithm}

    def progress(self, state: str) -> dict[str, Any]:
        growth = self.exploration.growth
        seen, error = np.array([(0, 0.0), *growth.curve]).T
        totals = np.cumsum(error * np.diff(seen, prepend=0))
        ends = seen[1:][:: -1 - len(seen) // CURVE_POINTS][::-1]
        starts = np.maximum(ends - CURVE_WINDOW, 0)
        recent = (np.interp(ends, seen, totals) - np.interp(starts, seen, totals)) / (ends - starts)
        return {
            "state": state,
            "units": len(growth.network),
            "limit": growth.limit,
            "edges": len(growth.network.edges),
            "signals": growth.network.signals,
            "device": growth.rows.device,
            "seen": ends,
            "error": np.sqrt(recent),
        }

    def network(self, exact: bool) -> dict[str, Any]:
        exploration, network = self.exploration, self.exploration.growth.network
        counted, prototypes = exploration.counted(exact), network.prototypes
        if exploration.done and not self.axes_picked:
            self.axes = separating(prototypes, counted.counts)
            self.fill = self.fill if self.fill_picked else self.axes[0]
        lengths = _lengths(prototypes, network.edges)
        drawn = _drawn(network.edges, lengths, len(network))
        clustered = exact and exploration.started
        return {
            "epoch": self.epoch,
            "ids": network.ids.astype(np.int32),
            "plane": (prototypes @ self._plane).astype(np.float32),
            "edges": network.edges[drawn].astype(np.int32),
            "lengths": lengths[drawn].astype(np.float32),
            "allEdges": len(network.edges),
            "counts": counted.counts.astype(np.float64),
            "exact": counted.units is not None,
            "outlying": counted.outlying,
            "classes": counted.classes,
            "purity": counted.purity,
            "clusters": exploration.clustering().labels if clustered else exploration.passing_clusters(),
            "tried": [
                {"method": c.method, "count": c.n_clusters, "silhouette": c.silhouette, "eps": c.eps}
                for c in exploration.tried
            ],
            "stroke": self.stroke,
            "fill": self.fill,
            "fillValues": self.table.in_own_units(prototypes, [self.fill]),
            "axes": list(self.axes),
            "axesPicked": self.axes_picked,
            "values": self.table.in_own_units(prototypes, self.axes),
        }
