"""The explorer's interface in Python, and its answers to the page."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy
from dataclasses import fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from visfa_gpu.data.options import as_list
from visfa_gpu.errors import VisfaError, unknown, whole_number
from visfa_gpu.gng import GNG
from visfa_gpu.gng.clusters import Clustering
from visfa_gpu.gng.network import ALGORITHMS
from visfa_gpu.widgets.base import handles
from visfa_gpu.widgets.gng.given import FILE_OPTIONS, Choices, given
from visfa_gpu.widgets.gng.live import LiveGrowth
from visfa_gpu.widgets.gng.scene import MOST_AXES, PARAMETERS, separating
from visfa_gpu.widgets.gng.table import SCALES, Prepared
from visfa_gpu.widgets.spreadsheet import csv_bytes
from visfa_gpu.widgets.wire import Message


class VisualGNG(LiveGrowth):
    """A growing neural gas to watch, steer and cluster, in JupyterLab or Voilà.

    Parameters
    ----------
    table : A DataFrame, an array, a file's path, or a run, whose model's representation is then the table.
    label : What to colour units by: a column's name or position, a Series matched by index, or one
        value a row. With `transpose`, the name is that of a row.
    columns : The columns to grow over. By default all but the label, identifiers and dates.
    transpose : Swap rows and columns first, as for a table with a row for each gene.
    scale : "standard", "none", or "log" for log counts per million. "auto" is "log" for a wide table of
        counts, and otherwise "standard".
    **parameters : Arguments of `GNG`, such as `max_units`, and for a file those of `read_table`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> gng = VisualGNG(load_iris(as_frame=True).frame, label="target").fit()
    >>> gng.kmeans(3).n_clusters
    3
    >>> gng.predictions().shape
    (150, 2)
    """

    def __init__(
        self,
        table: Any,
        label: Any = None,
        *,
        columns: Sequence[Hashable] | None = None,
        transpose: bool = False,
        scale: str = "auto",
        random_state: int | None = 0,
        **parameters: Any,
    ) -> None:
        reading = {name: parameters.pop(name) for name in FILE_OPTIONS if name in parameters}
        for name in parameters.keys() - GNG().get_params().keys():
            raise unknown("parameter", name, [*GNG().get_params(), *FILE_OPTIONS])
        model = GNG(random_state=random_state, **parameters)
        model.settings()
        source = given(table, reading, transpose is True and isinstance(label, str))
        choices = Choices(
            source.usual.label if label is None else label,
            source.usual.columns if columns is None else columns,
            transpose,
            source.usual.scale if scale == "auto" else scale,
        )
        super().__init__(source, choices, model)

    def run(self) -> None:
        """Start or resume growing in the background. The notebook stays usable."""
        with self._changing() as exploration:
            self._set_running(not exploration.done)

    resume = run

    def pause(self) -> None:
        """Stop after the present round, and count each unit's rows exactly."""
        with self._changing():
            self._set_running(False)

    def step(self) -> None:
        """Pause, and grow by one round."""
        with self._changing() as exploration:
            self._set_running(False)
            exploration.advance(most_new=1)

    def fit(self) -> Self:
        """Grow to the end at full speed, and wait for it."""
        with self._changing() as exploration:
            self._set_running(False)
            while not exploration.done:
                exploration.advance()
        return self

    def reset(self) -> None:
        """Go back to two units. The parameters, and the features on show, stay."""
        with self._changing(everything=True) as exploration:
            before = self._scene
            self._begin(exploration.table, exploration.model)
            for name in ("axes", "axes_picked", "fill", "fill_picked"):
                setattr(self._scene, name, getattr(before, name))

    def steer(self, **parameters: Any) -> None:
        """Change arguments of `GNG`, also while it grows. A network that was done can then go on."""
        with self._changing() as exploration:
            try:
                exploration.steer(**parameters)
            finally:
                self.publish("settings", self._scene.settings())

    def configure(self, **choices: Any) -> None:
        """Change `label`, `columns`, `transpose` or `scale`. This resets, if the numbers change."""
        for name in choices.keys() - {field.name for field in fields(Choices)}:
            raise unknown("argument", name, [field.name for field in fields(Choices)])
        with self._changing(everything=True) as exploration:
            table = Prepared(self._source, replace(exploration.table.choices, **choices))
            if table.names == exploration.table.names and np.array_equal(
                table.matrix, exploration.table.matrix
            ):
                exploration.relabel(table)
                self._scene.stroke = "class" if table.classes else "cluster"
            else:
                self._begin(table, exploration.model)

    def _cluster(self, method: str, **arguments: Any) -> Clustering:
        with self._changing() as exploration:
            clustering = (
                exploration.group_selection()
                if method == "hand"
                else exploration.cluster(method, **arguments)
            )
            self._scene.stroke = "cluster"
            return clustering

    def kmeans(self, k: int) -> Clustering:
        """Cluster the prototypes by k-means. The result has `labels` and `silhouette`."""
        return self._cluster("kmeans", k=k)

    def ward(self, k: int) -> Clustering:
        """Cluster the prototypes by Ward's method."""
        return self._cluster("ward", k=k)

    def single_linkage(self, k: int) -> Clustering:
        """Cluster the prototypes by cutting the k - 1 widest gaps, which follows long, thin shapes."""
        return self._cluster("single", k=k)

    def dbscan(self, eps: float | None = None) -> Clustering:
        """Cluster the prototypes by density. `eps` is a distance in the scaled table."""
        return self._cluster("dbscan", eps=eps)

    def components(self) -> Clustering:
        """Make each connected piece of the graph a cluster, as it is at first."""
        return self._cluster("components")

    def group_selection(self) -> Clustering:
        """Make the selected units a cluster, beside those made this way before."""
        return self._cluster("hand")

    def predictions(self) -> pd.DataFrame:
        """The `unit` and `cluster` of every row, under the table's own index. Cluster -1 is none."""
        with self._lock:
            self._exploration.require_started()
            units, labels = self._exploration.units(), self._exploration.clustering().labels
            return pd.DataFrame(
                {"unit": units, "cluster": labels[units]}, self._exploration.table.frame.index
            )

    def prototypes(self) -> pd.DataFrame:
        """A row for each unit, in the table's own units."""
        with self._lock:
            table = self._exploration.table
            values = table.in_own_units(self._exploration.prototypes)
            return pd.DataFrame(values, columns=table.names).rename_axis("unit")

    def units(self) -> pd.DataFrame:
        """For each unit: its `rows`, its `cluster`, whether it is `outlying`, and its commonest `label`."""
        with self._lock:
            exploration, counted = self._exploration, self._exploration.counted()
            units = {
                "rows": counted.counts,
                "cluster": exploration.clustering().labels,
                "outlying": counted.outlying,
            }
            if classes := exploration.table.classes:
                units["label"] = pd.Categorical.from_codes(counted.classes, classes.names)
            return pd.DataFrame(units).rename_axis("unit")

    @property
    def notes(self) -> pd.Series:
        """What was done with each column."""
        table = self._exploration.table
        return pd.Series(table.notes, table.frame.columns, name="note")

    @property
    def model(self) -> GNG:
        """The estimator as it stands now. It works on the scaled table."""
        with self._lock:
            self._exploration.counted()
            model = copy(self._exploration.model)
            model._network = model._network.copy()
            return model

    def select(self, units: int | Iterable[int]) -> None:
        """Select these units, in place of any others."""
        with self._lock:
            ids = self._exploration.growth.network.ids
            chosen = [whole_number("A unit", unit, 0) for unit in as_list(units)]
            if chosen and max(chosen) >= len(ids):
                raise VisfaError(f"There is no unit {max(chosen)}: they run from 0 to {len(ids) - 1}.")
            self._select_ids(ids[chosen])

    def _select_ids(self, ids: Any, asked: str = "") -> None:
        self._exploration.selected_ids = np.array(ids, np.intp)
        self._show_selection(asked)

    @property
    def selected_units(self) -> np.ndarray:
        """The units selected on the page, or by `select`."""
        with self._lock:
            return np.flatnonzero(self._exploration.selected())

    @property
    def where(self) -> np.ndarray:
        """Whether each row is behind a selected unit. For a run: `run.focus(where=gng.where)`."""
        with self._lock:
            return self._exploration.selected()[self._exploration.units()]

    @property
    def selection(self) -> pd.DataFrame:
        """The rows behind the selected units."""
        with self._lock:
            return self._exploration.table.frame[self.where]

    @handles("control")
    def _on_control(self, message: Message) -> None:
        self._queue("growth", getattr(self, message.choice("action", ("run", "pause", "step", "reset"))))

    @handles("steer")
    def _on_steer(self, message: Message) -> None:
        labels = {name: label for name, label, _ in PARAMETERS} | {"algorithm": "Method"}
        name = message.choice("name", labels)

        def steer() -> None:
            value: Any = (
                message.choice("value", ALGORITHMS) if name == "algorithm" else message.number("value")
            )
            try:
                self.steer(**{name: int(value) if isinstance(value, float) and value % 1 == 0 else value})
            except VisfaError as error:
                raise VisfaError(str(error).replace(name, f"“{labels[name]}”")) from None

        self._queue("settings", steer)

    @handles("configure")
    def _on_configure(self, message: Message) -> None:
        def configure() -> None:
            table = self._exploration.table
            last = len(table.column_names) - 1
            if "transpose" in message:  # The old columns are rows now.
                self.configure(transpose=message.flag("transpose"), label=None, columns=None)
            elif "scale" in message:
                self.configure(scale=message.choice("scale", SCALES))
            elif "label" in message:
                label = (
                    None
                    if message.is_null("label")
                    else table.frame.columns[message.integer("label", 0, last)]
                )
                self.configure(label=label)
            else:
                chosen = table.chosen.copy()
                chosen[message.integers("columns", 0, last)] = message.flag("chosen")
                self.configure(columns=[table.column_names[position] for position in np.flatnonzero(chosen)])

        self._queue("table", configure)

    @handles("cluster")
    def _on_cluster(self, message: Message) -> None:
        method = message.choice("method", ("kmeans", "ward", "single", "dbscan", "components", "hand"))

        def cluster() -> None:
            k = message.number("k") if method in ("kmeans", "ward", "single") else 1
            eps = None if message.is_null("eps") else message.number("eps")
            self._cluster(method, k=int(k) if k % 1 == 0 else k, eps=eps)

        self._queue("clusters", cluster)

    @handles("select")
    def _on_select(self, message: Message) -> None:
        self._select_ids(message.integers("ids", 0, 2**31), message.text("asked"))

    @handles("view")
    def _on_view(self, message: Message) -> None:
        def view() -> None:
            with self._changing() as exploration:
                scene, last = self._scene, len(exploration.table.names) - 1
                if "fill" in message:
                    scene.fill, scene.fill_picked = message.integer("fill", 0, last), True
                if "stroke" in message:
                    scene.stroke = message.choice(
                        "stroke", ("class", "cluster")[not exploration.table.classes :]
                    )
                if "axes" in message:
                    axes = list(dict.fromkeys(message.integers("axes", 0, last)))
                    if len(axes) > MOST_AXES:
                        raise VisfaError(f"At most {MOST_AXES} features fit. Remove one first.")
                    scene.axes_picked = bool(axes)
                    scene.axes = axes or separating(exploration.prototypes, exploration.counted(False).counts)

        self._queue("view", view)

    def _with_keys(self) -> pd.DataFrame:
        """Predictions beside the columns that identify and label the rows, for joining in a spreadsheet."""
        table = self._exploration.table
        beside = sorted({*table.keys, table.label_column} - {None})  # type: ignore[type-var]
        return pd.concat([table.frame.iloc[:, beside], self.predictions()], axis=1)

    @handles("download")
    def _on_download(self, message: Message) -> None:
        tables: dict[str, Callable[[], pd.DataFrame]] = {
            "predictions": self._with_keys,
            "selection": lambda: pd.concat([self.selection, self.predictions()[self.where]], axis=1),
            "prototypes": lambda: pd.concat([self.units(), self.prototypes()], axis=1),
        }
        self._queue("growth", partial(self._download, message, tables))

    def _download(self, message: Message, tables: dict[str, Callable[[], pd.DataFrame]]) -> None:
        what = message.choice("what", tables)
        with self._lock:
            table = tables[what]()
        self.send_file(message, f"{what}.csv", csv_bytes(table))
