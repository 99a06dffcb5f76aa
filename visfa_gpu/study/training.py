"""Training one of our networks on a study, and loading it again."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import safetensors.torch
import torch
import xarray as xr
from safetensors import SafetensorError

from visfa_gpu.data import attribute_names
from visfa_gpu.device import choose
from visfa_gpu.errors import VisfaError, unknown, whole_number
from visfa_gpu.models import splits, training
from visfa_gpu.models.attribution import Panel
from visfa_gpu.models.classifier import freeze, gradients_on
from visfa_gpu.models.networks import Architecture, Network
from visfa_gpu.study.aligning import aligned, labelled
from visfa_gpu.study.cohort import Cohort
from visfa_gpu.study.design import Design
from visfa_gpu.study.explaining import announce, explain, path_steps
from visfa_gpu.study.group import Group, GroupWriter
from visfa_gpu.study.inputs import Inputs
from visfa_gpu.study.runs import new_run

KINDS = ("lstm", "bilstm", "retain")
MOST_FOLDS = 100
MOST_HIDDEN = 1024


@dataclass(frozen=True)
class Request:
    """The arguments of `Study.train`."""

    model: str
    name: str | None
    seed: int
    static: Any
    time: Any
    features: Any
    folds: int | None
    group: Any
    snapshots: bool
    integrated_gradients: bool | int
    epochs: int
    hidden: int
    on_epoch: Callable[[dict[str, float]], object] | None

    def __post_init__(self) -> None:
        if not isinstance(self.model, str) or self.model not in KINDS:
            if hasattr(self.model, "forward"):
                raise VisfaError("train takes the name of a model. For a torch module, use add_model.")
            raise unknown("model", self.model, KINDS)
        whole_number("seed", self.seed, 0)
        whole_number("epochs", self.epochs)
        if whole_number("hidden", self.hidden) > MOST_HIDDEN:
            raise VisfaError(f"hidden is {self.hidden:,}; the limit is {MOST_HIDDEN:,}.")
        if self.folds is not None and whole_number("folds", self.folds, 2) > MOST_FOLDS:
            raise VisfaError(f"folds is {self.folds:,}; the limit is {MOST_FOLDS}.")
        if self.on_epoch is not None and not callable(self.on_epoch):
            raise VisfaError(f"on_epoch must be a function, not {type(self.on_epoch).__name__}.")
        if self.folds and self.snapshots:
            raise VisfaError("snapshots follow one model through its epochs. Leave out folds or snapshots.")


def _groups(data: xr.Dataset, group: Any) -> np.ndarray:
    """A number for each instance's group. An instance with none is a group of its own."""
    if isinstance(group, pd.Series) and group.index.is_unique:
        group = labelled(group, data.indexes["instance"], "group")
    if isinstance(group, str):
        if group not in attribute_names(data):
            raise unknown("attribute", group, attribute_names(data))
        group = data[group].values
    elif isinstance(group, xr.DataArray) and "instance" in group.indexes:
        group = aligned(group, data, "group").values
    if np.shape(group) != (data.sizes["instance"],):
        raise VisfaError(
            f"group must name an attribute, or have an entry for each of the "
            f"{data.sizes['instance']:,} instances."
        )
    values = pd.Series(group)
    codes, known = pd.factorize(values.mask(values.isin([""])))
    codes[codes < 0] = len(known) + np.arange(np.count_nonzero(codes < 0))
    return codes


def _save(writer: GroupWriter, name: str, network: Network) -> None:
    # Clones, as cuDNN keeps a layer's weights in one buffer.
    weights = {key: tensor.cpu().clone() for key, tensor in network.state_dict().items()}
    writer.file(f"{name}.safetensors", safetensors.torch.save(weights))


def _weight_names(folds: int | None) -> list[str]:
    return [f"weights-{fold + 1}" for fold in range(folds)] if folds else ["weights"]


def load_panel(run: Group, device: str, epoch: int | None = None) -> Panel:
    networks = []
    for name in _weight_names(run.record["folds"]) if epoch is None else [f"epoch-{epoch}"]:
        with gradients_on():
            network = Network(Architecture(**run.record["architecture"]))
            try:
                network.load_state_dict(safetensors.torch.load(run.file(f"{name}.safetensors")))
            except (SafetensorError, RuntimeError) as error:
                raise run.store.damaged(f"the weights of the run {run.name!r} are unreadable") from error
            freeze(network.to(choose("torch", device)))
        networks.append(network)
    return Panel(networks)


def train(cohort: Cohort, device: str, request: Request) -> str:
    """Returns the new run's name."""
    data, folds, seed = cohort.data, request.folds, int(request.seed)
    safe = [name for name in data.attrs.get("static", ()) if name in attribute_names(data)]
    inputs = Inputs.choose(
        cohort, request.features, request.time, safe if request.static is None else request.static
    )
    steps, place = path_steps(request.integrated_gradients), choose("torch", device)
    group = data.attrs.get("group") if request.group is None else request.group
    if request.group is None and group not in attribute_names(data):
        group = None
    group = None if group is None or group is False else _groups(data, group)
    parts = splits.split(cohort.label, list(cohort.classes), seed, group, folds)
    if folds:
        design = Design(
            np.full_like(parts[0], splits.TEST), (parts == splits.TEST).argmax(0).astype(np.int8), group
        )
    else:
        design = Design(parts[0], None, group)
    levels = tuple(len(names or ()) for names in inputs.static.values())
    sizes = (inputs.stop - inputs.start, len(inputs.features), len(cohort.classes))
    architecture = Architecture(request.model, *sizes, levels, int(request.hidden))
    with new_run(cohort.root, request.name, request.model) as writer, torch.autocast(place, enabled=False):
        networks, source = [], inputs.source(cohort)
        history: list[dict[str, float]] = []

        def record(fold: int, row: dict[str, float]) -> None:
            history.append({"fold": fold + 1, **row} if folds else row)
            if request.on_epoch is not None:
                request.on_epoch(dict(history[-1]))

        for fold, (part, name) in enumerate(zip(parts, _weight_names(folds), strict=True)):
            trained = training.train(
                source,
                part,
                architecture,
                seed=seed + fold,
                epochs=request.epochs,
                device=place,
                snapshots=request.snapshots,
                label=f"Training fold {fold + 1} of {folds}" if folds else "Training",
                on_epoch=partial(record, fold),
            )
            networks.append(trained.network)
            _save(writer, name, trained.network)
            writer.record.setdefault("kept_epochs", []).append(trained.epoch)
            for epoch, snapshot in enumerate(trained.snapshots, 1):
                _save(writer, f"epoch-{epoch}", snapshot)
        held_out = f"{np.count_nonzero(design.scored):,}"
        writer.record.update(
            model=request.model,
            architecture=asdict(architecture),
            folds=folds,
            history=history,
            snapshots=len(history) if request.snapshots else 0,
            devices={"training": place},
            covers=f"all {held_out} instances, each held out in one of {folds} folds"
            if folds
            else f"{held_out} held-out instances",
        )
        explain(writer, cohort, inputs, Panel(networks), design, seed, steps)
    announce(writer.name, writer.record)
    return writer.name


def write_snapshot(cohort: Cohort, run: Group, panel: Panel, epoch: int) -> None:
    record, design = run.record, Design.read(run)
    with run.adding("epochs", [str(epoch)]) as writer:
        writer.record.update(model=record["model"], covers=record["covers"], devices=dict(record["devices"]))
        writer.record["history"] = record["history"][:epoch]
        explain(
            writer, cohort, Inputs(**record["inputs"]), panel, design, record["seed"], record["path_steps"]
        )
