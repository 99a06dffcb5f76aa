"""Passing a model over a study: predictions, attributions, metrics and faithfulness, into a run."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from visfa_gpu.blocks import Block, Kept, Source, map_blocks, take_rows
from visfa_gpu.errors import VisfaError, whole_number
from visfa_gpu.models import faithfulness
from visfa_gpu.models.attribution import Panel
from visfa_gpu.models.classifier import as_batch, gradients_on, one_thread, to_array, to_tensor
from visfa_gpu.models.quality import assess
from visfa_gpu.study.attributions import AttributionSink
from visfa_gpu.study.cohort import Cohort
from visfa_gpu.study.design import Design
from visfa_gpu.study.group import GroupWriter
from visfa_gpu.study.inputs import Inputs
from visfa_gpu.summary.weights import in_use

METHODS = ("attention", "contribution", "integrated_gradients")
PATH_STEPS = 24

log = logging.getLogger("visfa_gpu")


def path_steps(integrated_gradients: bool | int) -> int:
    if isinstance(integrated_gradients, bool | np.bool_):
        return PATH_STEPS * bool(integrated_gradients)
    return whole_number("integrated_gradients", integrated_gradients)


@contextmanager
def running(panel: Panel) -> Iterator[None]:
    """A light model works on several blocks at once. A user's module leaves the user's seeds alone."""
    cards = [panel.device] if panel.device.type == "cuda" else []
    threads = one_thread() if panel.is_light else nullcontext()
    # The caller's autocast would reach this thread's blocks only.
    precision = torch.autocast(panel.device.type, enabled=False) if panel.is_light else nullcontext()
    with gradients_on(), threads, precision, torch.random.fork_rng(cards, enabled=not panel.is_ours):
        yield


@dataclass(frozen=True)
class _Pass:
    """The work on one block. It writes what is large, and returns the probabilities and the sampled rows."""

    panel: Panel
    steps: int
    start: int
    columns: np.ndarray
    shape: tuple[int, int, int]
    sampled: np.ndarray
    sums_on_gpu: bool
    # Where the values stay on the GPU for the summaries, if the model takes them all.
    kept_value: Kept | None
    sinks: dict[str, AttributionSink] = field(default_factory=dict)
    rows: dict[str, Any] = field(default_factory=dict)

    def explain(self, block: Block) -> dict[str, Tensor]:
        device = self.panel.device
        batch, label = as_batch(block.arrays, device), to_tensor(block["label"].astype(np.int64), device)
        if self.kept_value:
            self.kept_value.put(block.start, to_array(batch.value, keep_on_gpu=True))
        fold = to_tensor(block["fold"], device) if "fold" in block else None
        results = self.panel.for_one_thread().explain(batch, label, fold, self.steps)
        if not self.panel.is_ours:
            _clear_gaps(
                results, batch.value.isnan(), to_tensor(in_use(block["length"], batch.value.shape[1]), device)
            )
        return results

    def _in_place(self, part: Tensor) -> Tensor:
        """Attributions span the whole tensor, with 0 where the model does not look."""
        shape = self.shape[1 : part.ndim]
        if part.shape[1:] == shape and (part.ndim == 2 or (np.diff(self.columns) > 0).all()):
            return part
        whole = part.new_zeros((len(part), *shape))
        window = whole[:, self.start : self.start + part.shape[1]]
        if part.ndim == 2:
            window.copy_(part)
        else:
            window.index_copy_(2, to_tensor(self.columns.astype(np.int64), part.device), part)
        return whole

    def __call__(self, block: Block) -> dict[str, np.ndarray]:
        results = self.explain(block)
        picked = self.sampled[(self.sampled >= block.start) & (self.sampled < block.stop)] - block.start
        kept = {name: array[picked] for name, array in block.arrays.items()}
        for method, sink in self.sinks.items():
            sink.write(
                block.start,
                to_array(self._in_place(results[method]), self.sums_on_gpu),
                block["whole_length"],
                range(self.start, self.start + block["value"].shape[1]),
            )
            sizes = results[method][to_tensor(picked, self.panel.device)].abs()
            kept[method] = to_array(sizes if sizes.ndim == 2 else sizes.sum(2))
        for name, rows in self.rows.items():
            rows[block.start : block.stop] = to_array(results[name])
        return {**kept, "probability": to_array(results["logits"].cpu().double().softmax(1))}


def _clear_gaps(results: dict[str, Tensor], gap: Tensor, used: Tensor) -> None:
    """A user's module may give NaN gradients in gaps and padding, but nowhere else."""
    for method in results.keys() & METHODS:
        results[method].masked_fill_(~used if method == "attention" else gap, 0)
        if not results[method].isfinite().all():
            raise VisfaError(
                f"The module's {method} is NaN or infinite for measured values. Replace NaN before any "
                "arithmetic, in preprocess: torch.where passes on the NaN gradient of its unused branch."
            )


def explain(
    writer: GroupWriter, cohort: Cohort, inputs: Inputs, panel: Panel, design: Design, seed: int, steps: int
) -> np.ndarray:
    """Write all that a model says about the study. Returns the probabilities (instance, class)."""
    source = design.added_to(inputs.source(cohort)).plus(whole_length=cohort.length)
    sampled, weight = faithfulness.sample_rows(design.scored, cohort.label, inputs.cells, seed)
    columns = inputs.columns(cohort.features)
    kept_value = cohort.kept_value() if source.arrays["value"] is cohort.value else None
    work = _Pass(
        panel, steps, inputs.start, columns, cohort.shape, sampled, cohort.device == "cuda", kept_value
    )
    with running(panel):
        # A few instances show what the model gives, and its faults before the slow work.
        first = take_rows(source, np.arange(min(3, len(source))))
        for name, result in sorted(work.explain(first).items()):
            if name in METHODS:
                work.sinks[name] = AttributionSink.create(
                    writer, name, cohort.shape[: result.ndim], cohort.memory
                )
            elif name == "representation":
                work.rows[name] = writer.rows(name, ("instance", "dimension"), (len(source), result.shape[1]))
        parts = list(map_blocks(work, source, label="Attributing", concurrent=panel.is_light))
        kept = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        probability = kept.pop("probability")
        magnitudes = {method: kept.pop(method) for method in work.sinks}
        measured = faithfulness.measure(panel, kept, weight, magnitudes, seed)
    scored = design.scored
    quality = assess(
        probability[scored], cohort.label[scored], None if design.group is None else design.group[scored]
    )
    writer.array("probability", ("instance", "class"), probability)
    design.write(writer)
    writer.record.update(
        inputs=asdict(inputs),
        seed=seed,
        path_steps=steps,
        default_method=measured.default_method(),
        faithfulness=measured.table(),
        quality={name: estimate._asdict() for name, estimate in quality.estimates.items()},
        no_better_than_chance=quality.no_better_than_chance,
    )
    writer.record.setdefault("devices", {})["attribution"] = panel.device.type
    return probability


def announce(name: str, record: Mapping[str, Any]) -> None:
    if record["no_better_than_chance"]:
        log.warning(
            "The run %r is no better than chance (AUROC %.2f on %s), so its attributions explain nothing.",
            name,
            record["quality"]["auroc"]["value"],
            record["covers"],
        )


def faithfulness_of(
    weights: Mapping[str, Any], cohort: Cohort, inputs: Inputs, panel: Panel, design: Design, seed: int
) -> dict[str, dict[str, float]]:
    """For stored event weights (instance, time), on the same instances and donors as the run's own."""
    sampled, weight = faithfulness.sample_rows(design.scored, cohort.label, inputs.cells, seed)
    sample = take_rows(design.added_to(inputs.source(cohort)), sampled).arrays
    stored = take_rows(Source(weights, cohort.root.rows_per_block), sampled).arrays
    magnitudes = {name: np.nan_to_num(rows[:, inputs.start : inputs.stop]) for name, rows in stored.items()}
    with running(panel):
        return faithfulness.measure(panel, sample, weight, magnitudes, seed).table()
