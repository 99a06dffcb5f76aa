"""`predict` and contributions for 100,000 x 48 x 16 in Zarr, beside a DataLoader loop and Captum."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import zarr
from torch.utils.data import DataLoader, IterableDataset

import visfa_gpu as vf
from benchmarks.captum_peer import integrated_gradients
from benchmarks.harness import Row, measure
from visfa_gpu.study.design import Design
from visfa_gpu.study.explaining import explain
from visfa_gpu.study.inputs import Inputs
from visfa_gpu.study.runs import new_run

INSTANCES = 100_000
CAPTUM_INSTANCES = 1500
LOADER_ROWS = (256, 1024)


class Stored(IterableDataset):
    """Batches from whole chunks, so that the peer decompresses nothing twice."""

    def __init__(self, path: Path, rows: int) -> None:
        self.store, self.rows = zarr.open_group(path, mode="r"), rows

    def __iter__(self):
        value, length = self.store["value"], torch.from_numpy(self.store["length"][:]).long()
        for start in range(0, len(length), value.chunks[0]):
            block = torch.from_numpy(value[start : start + value.chunks[0]])
            yield from zip(block.split(self.rows), length[start:][: len(block)].split(self.rows), strict=True)


def loader_loop(run, rows: int) -> np.ndarray:
    (network,) = run.panel.models
    with torch.inference_mode():
        loader = DataLoader(Stored(run.study.path, rows), batch_size=None)
        logits = [network(value, length, torch.empty(len(value), 0)) for value, length in loader]
    return torch.cat(logits).softmax(1).numpy()


def attribute_again(run) -> None:
    """All that `train` does after training: attention, contributions, metrics and faithfulness."""
    cohort, inputs = run.study.cohort, Inputs(**run.group.record["inputs"])
    with new_run(cohort.root, None, "again") as writer:
        explain(writer, cohort, inputs, run.panel, Design.read(run.group), 0, 0)


def share_of_captums_faithfulness(folder: Path) -> float:
    study = vf.Study.create(
        folder / "small.zarr", vf.datasets.synthetic(CAPTUM_INSTANCES, seed=1), device="cpu"
    )
    run = study.train()
    effect = run.faithfulness(study.add_attributions(integrated_gradients(run), name="captum"))["effect"]
    return effect["contribution"] / effect["captum"]


def rows() -> Iterator[Row]:
    size = f"{INSTANCES:,} x 48 x 16"
    with tempfile.TemporaryDirectory() as folder:
        study = vf.Study.create(Path(folder) / "large.zarr", vf.datasets.synthetic(INSTANCES), device="cpu")
        training = measure(study.train, repeats=0)
        run = training.result
        note = f"{len(run.history)} epochs, AUROC {run.metrics['auroc']:.3f}"
        yield Row(f"Training and attributing, {size}", training.best, note=note)

        ours = measure(lambda: run.predict(study.data))
        peer = min((measure(lambda n=n: loader_loop(run, n), 1) for n in LOADER_ROWS), key=lambda t: t.best)
        np.testing.assert_allclose(ours.result, peer.result, atol=1e-4)
        yield Row(f"`predict`, {size} in Zarr", ours.best, 1.4, "DataLoader loop", peer.best, ours.first)

        ours = measure(lambda: attribute_again(run), repeats=1)
        peer = measure(lambda: integrated_gradients(run, first=CAPTUM_INSTANCES), repeats=1)
        share = share_of_captums_faithfulness(Path(folder))
        yield Row(
            f"Contributions, {size}, Zarr to Zarr",
            ours.best,
            40,
            "Captum integrated gradients, 50 steps",
            peer.best * INSTANCES / CAPTUM_INSTANCES,
            ours.first,
            f"{share:.0%} of its faithfulness; Captum timed on {CAPTUM_INSTANCES:,} instances and scaled",
            conditions_met=share >= 0.85,
        )
