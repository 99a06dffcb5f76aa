"""A run: one model's, or one tool's, attributions for every instance of a study."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.data.tensor import DIMS
from visfa_gpu.errors import VisfaError, listing, unknown
from visfa_gpu.study import display
from visfa_gpu.study.design import Design
from visfa_gpu.study.exploring import Explorable
from visfa_gpu.study.group import Group
from visfa_gpu.study.inputs import Inputs
from visfa_gpu.study.proposing import propose
from visfa_gpu.study.texts import spread

if TYPE_CHECKING:
    from visfa_gpu.models.attribution import Panel
    from visfa_gpu.study.study import Study


class Metrics(dict[str, float]):
    """A run's metrics by name. `covers` says which instances they are of."""

    covers = ""

    def __repr__(self) -> str:
        return f"{dict(self)}  # {self.covers}" if self else "{}"


def _table(rows: dict[str, dict[str, float]], index: str, columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name=index, dtype="str"), columns, float)


class Run(Explorable):
    """What a model predicts and attributes. `focus` leads on to the summaries."""

    def __init__(self, study: "Study", group: Group) -> None:
        self.study = study
        self.group = group

    @property
    def name(self) -> str:
        return self.group.name

    @property
    def model(self) -> str | None:
        """ "lstm", "bilstm", "retain", "module" for the user's own, or None for imported attributions."""
        return self.group.record.get("model")

    @property
    def methods(self) -> list[str]:
        """The attribution methods that this run holds."""
        return list(self.group.record["methods"])

    @property
    def default_method(self) -> str:
        return self.group.record["default_method"]

    def resolve_method(self, method: str | None) -> str:
        if method is not None and method not in self.methods:
            if method == "integrated_gradients" and self.model:
                raise VisfaError(
                    f"The run {self.name!r} has no integrated gradients. "
                    "Make one with integrated_gradients=True."
                )
            raise unknown("method", method, self.methods)
        return method or self.default_method

    @property
    def devices(self) -> dict[str, str]:
        """Where each stage ran, or runs."""
        return {**self.group.record.get("devices", {}), "summaries": self.study.cohort.device}

    @property
    def metrics(self) -> Metrics:
        """AUROC, balanced accuracy and accuracy on the held-out instances; empty with no model."""
        record = self.group.record
        metrics = Metrics({name: row["value"] for name, row in record.get("quality", {}).items()})
        metrics.covers = record.get("covers", "")
        return metrics

    def quality(self) -> pd.DataFrame:
        """The metrics with their 95% intervals, beside what always answering the largest class scores.

        `attrs["covers"]` says which instances they are of.
        """
        table = _table(self.group.record.get("quality", {}), "metric", ["value", "low", "high", "baseline"])
        table.attrs["covers"] = self.metrics.covers
        return table

    @property
    def no_better_than_chance(self) -> bool:
        """Whether the model's AUROC could well be luck, in which case its attributions explain nothing."""
        return self.group.record.get("no_better_than_chance", False)

    @property
    def history(self) -> pd.DataFrame:
        """By epoch (and fold): the training loss, and the loss and metrics on the validation instances.

        `attrs["kept"]` lists the epoch whose model is the run's, for each fold.
        """
        table = pd.DataFrame(self.group.record.get("history") or {"epoch": []})
        table.attrs["kept"] = self.group.record.get("kept_epochs", [])
        return table.set_index([name for name in ("fold", "epoch") if name in table])

    @cached_property
    def snapshots(self) -> tuple["Snapshot", ...]:
        """The run after each epoch, if it was trained with `snapshots=True`."""
        return tuple(Snapshot(self, epoch + 1) for epoch in range(self.group.record.get("snapshots", 0)))

    @property
    def instances(self) -> pd.DataFrame:
        """A row for each instance: its `label` and, with a model, `prediction`, the `probability` of that
        prediction, `correct` and `split`."""
        return self._instances.copy(deep=False)

    @cached_property
    def _instances(self) -> pd.DataFrame:
        cohort = self.study.cohort
        columns = {"label": spread(cohort.classes, cohort.label)}
        if self.model:
            probability = self.group.array("probability")
            predicted = probability.argmax(1)
            columns |= {
                "prediction": spread(cohort.classes, predicted),
                "probability": probability.max(1),
                "correct": predicted == cohort.label,
                **Design.read(self.group).columns(),
            }
        return pd.DataFrame(columns, index=cohort.data.indexes["instance"])

    def _require_model(self, what: str) -> None:
        if not self.model:
            raise VisfaError(f"The run {self.name!r} holds attributions only, so it has no {what}.")

    def probabilities(self) -> xr.DataArray:
        """(instance, class), as stored: with folds, each from the model that never saw the instance."""
        self._require_model("probabilities")
        coords = [self.study.cohort.data[dim] for dim in ("instance", "class")]
        return xr.DataArray(self.group.array("probability"), coords, name="probability")

    @cached_property
    def panel(self) -> "Panel":
        """The torch models, loaded on first use."""
        self._require_model("model to run")
        if self.model == "module":
            raise VisfaError(
                f"A study does not hold the code of a user's module, so the run {self.name!r} cannot run it "
                "again. Add it anew with add_model, or read run.probabilities() for the study's instances."
            )
        from visfa_gpu.study.training import load_panel

        return load_panel(self.group, self.study.device)

    def predict(self, data: xr.Dataset | xr.DataArray) -> xr.DataArray:
        """Probabilities (instance, class) for other data, which needs no labels.

        Features are matched by name and steps by time. Without a `length`, no step is padding. With folds,
        it is the mean of their models.
        """
        panel = self.panel
        from visfa_gpu.study.predicting import predict

        return predict(data, self.study.cohort, Inputs(**self.group.record["inputs"]), panel)

    def attribution(self, method: str | None = None) -> xr.DataArray:
        """Lazy attributions by event or by value; 0 in the padding. None is the run's default method."""
        method = self.resolve_method(method)
        rows = self.group.lazy(method)
        dims = DIMS[: rows.ndim]
        return xr.DataArray(rows, {dim: self.study.cohort.data[dim] for dim in dims}, dims, name=method)

    def representation(self) -> xr.DataArray:
        """Lazy (instance, dimension): what the model's last layer receives."""
        if "representation" not in self.group:
            raise VisfaError(
                f"The run {self.name!r} has no representation: it has no model with a linear last layer."
            )
        coords = {"instance": self.study.cohort.data["instance"]}
        return xr.DataArray(
            self.group.lazy("representation"), coords, ("instance", "dimension"), name="representation"
        )

    def faithfulness(self, *others: "Run") -> pd.DataFrame:
        """How far the log-odds move when each held-out instance's top tenth of events is another's.

        A row for each method and for "random": the `effect`, larger being better, and its 95% interval.
        Each of `others`, such as a run of imported attributions, adds a row measured on this run's model.
        It is empty with no model.
        """
        record = self.group.record
        rows = record.get("faithfulness", {})
        if others:
            if not all(isinstance(run, Run) and run.study.path == self.study.path for run in others):
                raise VisfaError("faithfulness compares runs of the same study, such as study.runs['shap'].")
            panel = self.panel
            from visfa_gpu.study.explaining import faithfulness_of

            weights = {
                f"{run.name} (run)" if run.name in rows else run.name: run.group.rows(
                    f"{run.default_method}_weight"
                )
                for run in others
            }
            inputs, design = Inputs(**record["inputs"]), Design.read(self.group)
            own = {method: rows[method] for method in self.methods}
            rows = own | faithfulness_of(weights, self.study.cohort, inputs, panel, design, record["seed"])
        return _table(rows, "method", ["effect", "low", "high"])

    def instance(self, id: Any, method: str | None = None, features: list[str] | None = None) -> xr.Dataset:
        """One instance's `value`, `attribution` and event `weight` (1 is an even share), without padding.

        Naming a few `features` spares reading the others.
        """
        method, cohort = self.resolve_method(method), self.study.cohort
        ids = cohort.data.indexes["instance"]
        if pd.api.types.is_list_like(id) and getattr(id, "ndim", 1):
            raise VisfaError("instance takes one id. For several, use run.attribution().sel(instance=ids).")
        row = ids.get_indexer(pd.Index([np.asarray(id).item() if isinstance(id, xr.DataArray) else id]))[0]
        if row < 0:
            raise VisfaError(f"Unknown instance {id!r:.60}. The ids are {listing(ids[:3])} and so on.")
        steps = slice(int(cohort.length[row]))
        names = [features] if isinstance(features, str) else features
        columns = slice(None) if names is None else np.array([*map(cohort.feature_index, names)], int)
        stored = self.group.rows(method)
        attribution = stored.oindex[(row, steps, columns)[: stored.ndim]]
        variables = {
            "value": (DIMS[1:], cohort.value.oindex[row, steps, columns]),
            "attribution": (DIMS[1 : 1 + attribution.ndim], attribution),
            "weight": ("time", self.group.rows(f"{method}_weight")[row, steps]),
        }
        coords = cohort.data["value"].isel(instance=row, time=steps, feature=columns).coords
        facts = self._instances.iloc[[row]].to_dict("records")[0]
        return xr.Dataset(variables, coords, {**facts, "method": method})

    def propose(self, share: float = 0.7, method: str | None = None) -> dict[str, Any]:
        """The shortest `time` window and the fewest `features` that each hold `share` of the attribution.

        Every class counts alike. `study.train(**run.propose())` trains on them alone.
        """
        return propose(self.study.cohort, self.group, self.resolve_method(method), share)

    def overview(self) -> dict[str, Any]:
        """This run's row in `Study.compare`."""
        row: dict[str, Any] = {"model": self.model or "none", "method": self.default_method}
        if self.model:
            inputs, auroc = Inputs(**self.group.record["inputs"]), self.group.record["quality"]["auroc"]
            first, last = self.study.cohort.data.indexes["time"][[inputs.start, inputs.stop - 1]].tolist()
            row |= {
                "time": (first, last),
                "features": len(inputs.features),
                **self.metrics,
                "auroc_low": auroc["low"],
                "auroc_high": auroc["high"],
                "faithfulness": self.faithfulness().loc[self.default_method, "effect"],
                "no_better_than_chance": self.no_better_than_chance,
                "covers": self.metrics.covers,
            }
        return row

    def __repr__(self) -> str:
        if not self.model:
            return f"<Run {self.name!r}: imported attributions>"
        verdict = ", no better than chance" if self.no_better_than_chance else ""
        quality = f"AUROC {self.metrics['auroc']:.3f} on {self.metrics.covers}{verdict}"
        return f"<Run {self.name!r}: {self.model}, {quality}>"

    def _repr_html_(self) -> str:
        return display.run_html(self)


class Snapshot(Run):
    """A run as it stood after `epoch`. Its attributions are computed, and stored, on first use."""

    def __init__(self, run: Run, epoch: int) -> None:
        self.study, self._run, self.epoch = run.study, run, epoch

    @property
    def name(self) -> str:
        return f"{self._run.name}, epoch {self.epoch}"

    @cached_property
    def group(self) -> Group:  # type: ignore[override]
        parent, path = self._run.group, f"epochs/{self.epoch}"
        if path not in parent:
            from visfa_gpu.study.training import write_snapshot

            write_snapshot(self.study.cohort, parent, self.panel, self.epoch)
        return parent.child(path)

    @cached_property
    def panel(self) -> "Panel":
        from visfa_gpu.study.training import load_panel

        return load_panel(self._run.group, self.study.device, self.epoch)

    def __repr__(self) -> str:
        return f"<Run {self.name!r}>"
