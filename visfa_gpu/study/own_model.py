"""A run made from a user's torch module."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from visfa_gpu.blocks import take_rows
from visfa_gpu.errors import VisfaError, listing
from visfa_gpu.models import splits
from visfa_gpu.models.attribution import Panel
from visfa_gpu.models.classifier import as_batch, batches
from visfa_gpu.models.own_module import OwnModule
from visfa_gpu.models.quality import better_order
from visfa_gpu.study.aligning import aligned, labelled
from visfa_gpu.study.cohort import Cohort
from visfa_gpu.study.design import Design
from visfa_gpu.study.explaining import announce, explain, path_steps, running
from visfa_gpu.study.inputs import Inputs
from visfa_gpu.study.runs import new_run

BASELINE_CELLS = 2**23
SEED = 0


def _logit_columns(known: np.ndarray, classes: Any) -> list[int]:
    """For each of the study's classes, the position of its logit."""
    if classes is None:
        return list(range(len(known)))
    given = list(classes) if isinstance(classes, Iterable) and not isinstance(classes, str) else [classes]
    if len(given) != len(known) or any(name not in given for name in known):
        raise VisfaError(
            f"classes must list the study's classes, {listing(known)}, in the order of the module's logits; "
            f"got {listing(given)}."
        )
    return [given.index(name) for name in known]


def _held_out(cohort: Cohort, test: Any) -> np.ndarray:
    data, ids = cohort.data, cohort.data.indexes["instance"]
    if isinstance(test, pd.Series) and test.dtype.kind == "b":
        test = labelled(test, ids, "test")
    if isinstance(test, xr.DataArray) and test.dtype.kind == "b" and test.dims == ("instance",):
        test = aligned(test, data, "test")
    given = np.asarray(sorted(test) if isinstance(test, set | frozenset) else test)
    if given.ndim != 1 or (given.dtype.kind == "b" and len(given) != len(ids)):
        raise VisfaError(
            f"test must list instance ids, or be a boolean for each of the {len(ids):,} instances."
        )
    if given.dtype.kind != "b":
        if (strange := ids.get_indexer(pd.Index(given)) < 0).any():
            raise VisfaError(
                f"test lists {listing(given[strange], 4)}, but the study's instance ids are "
                f"{listing(ids[:4])} and so on. Give ids, or a boolean for each instance."
            )
        if len(given) == len(ids) > 2 and len(np.unique(given)) <= 2:
            raise VisfaError("test looks like a mask of 0 and 1. Pass it as booleans: test.astype(bool).")
        given = ids.isin(given)
    if len(np.unique(cohort.label[given])) < 2:
        raise VisfaError("test must hold instances of two or more classes, or no metric can be computed.")
    return given


def _check_order(probability: np.ndarray, cohort: Cohort, columns: list[int]) -> None:
    order = better_order(probability, cohort.label)
    if order is not None:
        by_logit = np.argsort(columns)
        raise VisfaError(
            "The module's predictions run against the labels. Its logits were read in the order "
            f"{listing(cohort.classes[by_logit])}; pass classes={cohort.classes[order[by_logit]].tolist()} "
            "if that is their order (a single logit is the second class's)."
        )


def add_model(
    cohort: Cohort,
    module: Any,
    name: str | None,
    *,
    preprocess: Any,
    static: Any,
    features: Any,
    classes: Any,
    test: Any,
    integrated_gradients: bool | int,
) -> tuple[str, Panel]:
    """Returns the new run's name, and the copy of the module that made it."""
    inputs = Inputs.choose(cohort, features, None, () if static is None else static, numbers_only=True)
    columns, steps, count = (
        _logit_columns(cohort.classes, classes),
        path_steps(integrated_gradients),
        cohort.shape[0],
    )
    split = np.full(count, splits.UNKNOWN, np.int8)
    covers = f"all {count:,} instances, including any that the model was trained on"
    if test is not None:
        split[_held_out(cohort, test)] = splits.TEST
        covers = f"the {np.count_nonzero(split == splits.TEST):,} instances named as held out"
    model = OwnModule(module, preprocess, list(inputs.static), columns)
    panel = Panel([model])
    with new_run(cohort.root, name, "model") as writer:
        size = min(count, max(32, BASELINE_CELLS // inputs.cells))
        rows = np.sort(np.random.default_rng(SEED).choice(count, size, replace=False))
        with running(panel):
            sample = as_batch(take_rows(inputs.source(cohort), rows).arrays, model.device)
            model.fit_baseline(sample)
            model.check(next(batches(model, sample))[1])
        writer.record.update(model="module", module=type(module).__name__, covers=covers)
        _check_order(explain(writer, cohort, inputs, panel, Design(split), SEED, steps), cohort, columns)
    announce(writer.name, writer.record)
    return writer.name, panel
