"""A study: one tensor in one Zarr store, with the runs that explain it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import pandas as pd
import xarray as xr

from visfa_gpu.blocks import Source
from visfa_gpu.device import choose
from visfa_gpu.errors import VisfaError, unknown
from visfa_gpu.study import display, store
from visfa_gpu.study.cohort import Cohort
from visfa_gpu.study.group import Group
from visfa_gpu.study.run import Run
from visfa_gpu.study.runs import run_groups

if TYPE_CHECKING:
    import torch


class UnknownRun(VisfaError, KeyError):
    """A KeyError too, as a mapping's users expect."""

    __str__ = VisfaError.__str__


class Runs(dict[str, Run]):
    def __missing__(self, name: str) -> Run:
        raise UnknownRun(str(unknown("run", name, self)))

    def _refuse(self, *arguments: Any) -> NoReturn:
        raise VisfaError(
            "study.runs is read-only. Add a run with train, add_model or add_attributions. To remove one, "
            "delete its folder under the study's runs/."
        )

    __setitem__ = __delitem__ = pop = popitem = clear = _refuse


class Study:
    """A tensor on disk and its runs. Make one with `Study.create`, and come back to it with `Study.open`."""

    def __init__(self, root: Group, device: str = "auto") -> None:
        if device != "auto":
            choose("cupy", device)
        self.root = root
        self.device = device
        self._runs: dict[str, Run] = {}

    @classmethod
    def create(
        cls, path: store.PathLike, data: xr.Dataset, overwrite: bool = False, device: str = "auto"
    ) -> "Study":
        """Write the tensor `data` to a new study at `path`, block by block.

        An existing path is refused, unless it is a study and `overwrite` is true. The study appears whole
        or not at all.
        """
        if device != "auto":
            choose("cupy", device)
        return cls.open(store.create(path, data, overwrite), device)

    @classmethod
    def open(cls, path: store.PathLike, device: str = "auto") -> "Study":
        """Open the study at a path, or read-only at an fsspec URL. `device` is "auto", "cpu" or "cuda"."""
        return cls(store.open_root(path), device)

    @property
    def path(self) -> Path | str:
        return self.root.store.location

    @cached_property
    def cohort(self) -> Cohort:
        return Cohort(self.root, self.device)

    @property
    def data(self) -> xr.Dataset:
        """The lazy tensor."""
        return self.cohort.data.copy()

    @property
    def source(self) -> Source:
        """Blocks of `value`, `length` and `label` (positions in the `class` coordinate), on the CPU."""
        return self.cohort.source

    @property
    def runs(self) -> Runs:
        """The runs by name, oldest first, with any that another process has added since."""
        runs = {}
        for name, group in run_groups(self.root).items():
            known = self._runs.get(name)
            runs[name] = known if known and known.group.record == group.record else Run(self, group)
        self._runs = runs
        return Runs(runs)

    def train(
        self,
        model: str = "bilstm",
        name: str | None = None,
        seed: int = 0,
        *,
        static: Sequence[str] | None = None,
        time: tuple[Any, Any] | None = None,
        features: Sequence[str] | None = None,
        folds: int | None = None,
        group: Any = None,
        snapshots: bool = False,
        integrated_gradients: bool | int = False,
        epochs: int = 60,
        hidden: int = 32,
        on_epoch: Callable[[dict[str, float]], object] | None = None,
    ) -> Run:
        """Train a network, and store its predictions and attributions for every instance as a new run.

        Parameters
        ----------
        model : "lstm", "bilstm" or "retain"
        name : of the run; by default the model's, numbered if that is taken
        seed : fixes the split and the training. The global generators are left alone
        static : attributes to take as inputs; by default `data.attrs["static"]`, and `[]` for none
        time, features : train on this inclusive (first, last) and these features only; see `Run.propose`
        folds : cross-validate, so that each instance is explained by a model that never saw it
        group : an attribute, or a value for each instance. Equal ones stay in one part of the split.
            By default `data.attrs["group"]`, and False for none
        snapshots : keep each epoch's model, for `Run.snapshots`
        integrated_gradients : add that slower method. A number is its steps
        epochs : the most to train for; it stops when the validation loss does not fall
        hidden : the size of a recurrent state
        on_epoch : is called with each epoch's row of `Run.history`, as a dict. If it raises, no run is left
        """
        from visfa_gpu.study.training import Request, train

        request = Request(
            model,
            name,
            seed,
            static,
            time,
            features,
            folds,
            group,
            snapshots,
            integrated_gradients,
            epochs,
            hidden,
            on_epoch,
        )
        added = train(self.cohort, self.device, request)
        return self.runs[added]

    def add_model(
        self,
        module: "torch.nn.Module",
        name: str | None = None,
        preprocess: Callable[..., "torch.Tensor"] | None = None,
        static: Sequence[str] | None = None,
        features: Sequence[str] | None = None,
        classes: Sequence[Any] | None = None,
        test: Any = None,
        *,
        integrated_gradients: bool | int = False,
    ) -> Run:
        """Explain a trained torch classifier, which is left as it was.

        Parameters
        ----------
        module : takes float32 (batch, time, feature), and `length` if its `forward` has that argument.
            Returns logits, or (logits, attention). A single logit is the second class's
        preprocess : differentiable torch code that scales and fills the stored values, which hold NaN
        static : numeric attributes, passed as the argument `static` or as arguments of their own names
        features : those that the module takes, in its order; by default all
        classes : the classes in the order of the logits; by default the study's order
        test : the ids of the held-out instances, or a boolean for each. Without it, metrics cover all
        integrated_gradients : add that slower method. A number is its steps
        """
        from visfa_gpu.study.own_model import add_model

        added, panel = add_model(
            self.cohort,
            module,
            name,
            preprocess=preprocess,
            static=static,
            features=features,
            classes=classes,
            test=test,
            integrated_gradients=integrated_gradients,
        )
        run = self.runs[added]
        run.panel = panel
        return run

    def add_attributions(self, array: Any, name: str | None = None) -> Run:
        """Make a run of any tool's attributions, (instance, time) or (instance, time, feature).

        NumPy, torch and Dask arrays go by position; a DataArray is matched by its coordinates. The run's
        method is "contribution" for attributions by value, and "attention" for those by event.
        """
        from visfa_gpu.study.imported import add_attributions

        added = add_attributions(self.cohort, array, name)
        return self.runs[added]

    def compare(self, *runs: str | Run) -> pd.DataFrame:
        """The given runs, or all, side by side: their inputs, metrics and faithfulness."""
        if not all(isinstance(run, str | Run) for run in runs):
            raise VisfaError(
                "compare takes each run or name as an argument of its own: study.compare(*runs)."
            )
        known = self.runs
        chosen = [run if isinstance(run, Run) else known[run] for run in runs] or list(known.values())
        index = pd.Index([run.name for run in chosen], name="run")
        return pd.DataFrame([run.overview() for run in chosen], index)

    def __repr__(self) -> str:
        shape = " x ".join(f"{size:,}" for size in self.cohort.shape)
        return f"<Study {self.path}: {shape} (instance x time x feature), runs {list(self.runs)}>"

    def _repr_html_(self) -> str:
        return display.study_html(self)
