"""Training a network from a source of blocks, in bounded memory, until more data no longer helps."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from visfa_gpu.blocks import Source, progress_bar, take_rows
from visfa_gpu.models.attribution import logits_of
from visfa_gpu.models.calibration import calibrate
from visfa_gpu.models.classifier import Batch, as_batch, freeze, gradients_on, one_thread, to_array, to_tensor
from visfa_gpu.models.networks import Architecture, Network
from visfa_gpu.models.quality import assess
from visfa_gpu.models.splits import TRAIN, VALIDATION, balanced_sample

# Values held at a time, whatever the size of the source.
POOL_CELLS = 3 * 2**24
VALIDATION_CELLS = 2**24
SCALER_CELLS = 2**24
MOST_VALIDATION_ROWS = 4096
LEAST_ROWS = 64

# An epoch is a pass over the training instances, but no more and no fewer steps than these.
EPOCH_STEPS = (20, 96)
BATCH_ROWS = (32, 128)
LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.05
INPUT_PENALTY = 4e-3
# Epochs over which the weights are averaged.
AVERAGING = 2.0
PATIENCE = 5
# A smaller fall in the validation loss is no progress.
LEAST_GAIN = 2e-3
# Of epochs whose validation losses differ by less than this factor, which is luck, the last is kept.
AS_GOOD = 1.015


@dataclass
class Training:
    """`network` is that of `epoch`. `snapshots` has every epoch's, if they were asked for."""

    network: Network
    epoch: int = 0
    history: list[dict[str, float]] = field(default_factory=list)
    snapshots: list[Network] = field(default_factory=list)


class _Sample(NamedTuple):
    batch: Batch
    label: Tensor
    # How many of the source's rows each stands for.
    weight: np.ndarray
    # The weight of each class that makes all count alike.
    balance: Tensor


def _draw(
    source: Source, rows: np.ndarray, size: int, rng: np.random.Generator, device: torch.device
) -> _Sample:
    """Rows of every class from blocks all over the source, so that its order does not matter."""
    labels = np.asarray(source.arrays["label"])
    chosen, weight = balanced_sample(rows, labels, size, rng, source.rows_per_block)
    arrays = take_rows(source, chosen).arrays
    label = arrays["label"].astype(np.int64)
    counts = np.bincount(label)
    balance = (len(label) / (len(counts) * counts)).astype(np.float32)
    return _Sample(as_batch(arrays, device), to_tensor(label, device), weight, to_tensor(balance, device))


class _Feed:
    """Shuffled batches from a pool of rows, which is drawn afresh each time it is used up."""

    def __init__(
        self, source: Source, rows: np.ndarray, size: int, rng: np.random.Generator, device: torch.device
    ) -> None:
        self._draw = lambda: _draw(source, rows, size, rng, device)
        self._rng, self._holds_all = rng, len(rows) <= size
        self.pool = self._draw()

    def batches(self, size: int) -> Iterator[tuple[Batch, Tensor, Tensor]]:
        while True:
            order = to_tensor(self._rng.permutation(len(self.pool.label)), self.pool.label.device)
            for rows in order.tensor_split(math.ceil(len(order) / size)):
                label = self.pool.label[rows]
                yield self.pool.batch.take(rows, trim=True), label, self.pool.balance[label]
            if not self._holds_all:
                del self.pool
                self.pool = self._draw()


def _fit_scalers(network: Network, pool: _Sample, size: int, rng: np.random.Generator) -> None:
    batch = pool.batch
    if len(pool.weight) > size or pool.weight.max() > 1:
        # Back to the real class shares: the means are the baseline of the contributions.
        rows = rng.choice(len(pool.weight), size, p=pool.weight / pool.weight.sum())
        batch = batch.take(to_tensor(rows, pool.label.device), trim=False)
    network.fit_scalers(*map(to_array, batch))


def _validate(network: Network, validation: _Sample) -> tuple[Network, dict[str, float]]:
    """A calibrated copy of the network, and its scores."""
    logits = logits_of(network, validation.batch)
    label = to_array(validation.label)
    fit = torch.from_numpy(calibrate(to_array(logits), label, validation.weight)).to(logits)
    calibrated = copy.deepcopy(network).to(network.device)  # `to` repacks the weights for cuDNN.
    calibrated.calibration.copy_(fit)
    # At the fitted confidence, since calibration will mend too much or too little of it.
    loss = float(cross_entropy(logits * fit[0], validation.label, validation.balance))
    probability = to_array((logits * fit[0] + fit[1:]).softmax(1))
    estimates = assess(probability, label).estimates
    return calibrated, {
        "validation_loss": loss,
        "auroc": estimates["auroc"].value,
        "balanced_accuracy": estimates["balanced_accuracy"].value,
        "accuracy": float(np.average(probability.argmax(1) == label, weights=validation.weight)),
    }


class _Learner:
    """A network under training, and the running average of its weights, which is the one that is used."""

    def __init__(self, network: Network, seed: int, averaged_steps: float) -> None:
        self._network, self.average = network, copy.deepcopy(network).to(network.device)
        freeze(self.average)
        self._weights, self._averages = list(network.parameters()), list(self.average.parameters())
        self._optimiser = torch.optim.AdamW(
            self._weights, LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True
        )
        self._noise = torch.Generator(network.device).manual_seed(seed)
        self._averaged_steps, self._steps = averaged_steps, 0

    def step(self, batch: Batch, label: Tensor, weight: Tensor) -> Tensor:
        encoded = self._network.encode(batch, self._noise)
        logits = encoded.finish(*encoded.inputs).logits
        loss = (cross_entropy(logits, label, reduction="none") * weight).mean()
        self._optimiser.zero_grad()
        (loss + INPUT_PENALTY * self._network.input_sizes()).backward()
        torch.nn.utils.clip_grad_norm_(self._weights, 1.0, foreach=True)
        self._optimiser.step()
        self._steps += 1
        with torch.no_grad():
            for average, weights in zip(self._averages, self._weights, strict=True):
                average.lerp_(weights, 1 / min(1 + self._steps / 4, self._averaged_steps))
        return loss.detach()


def train(
    source: Source,
    part: np.ndarray,
    architecture: Architecture,
    *,
    seed: int = 0,
    epochs: int = 60,
    device: str = "cpu",
    snapshots: bool = False,
    label: str | None = None,
    on_epoch: Callable[[dict[str, float]], object] | None = None,
) -> Training:
    """Fit to the rows that `part` marks TRAIN, and stop and calibrate by those it marks VALIDATION.

    The source has `value`, `length`, `label` (in memory) and perhaps `static`. No global generator is used.
    """
    rng, place = np.random.default_rng(seed), torch.device(device)
    cells = architecture.steps * architecture.features
    pool_rows, validation_rows, scaler_rows = (
        max(LEAST_ROWS, budget // cells) for budget in (POOL_CELLS, VALIDATION_CELLS, SCALER_CELLS)
    )
    rows = np.flatnonzero(part == TRAIN)
    batch_rows = int(np.clip(min(len(rows), pool_rows) // EPOCH_STEPS[1], *BATCH_ROWS))
    steps = int(np.clip(math.ceil(len(rows) / batch_rows), *EPOCH_STEPS))
    with one_thread(), gradients_on(), progress_bar(label, epochs, "epochs") as advance:
        validation_rows = min(validation_rows, MOST_VALIDATION_ROWS)
        validation = _draw(source, np.flatnonzero(part == VALIDATION), validation_rows, rng, place)
        feed = _Feed(source, rows, pool_rows, rng, place)
        network = Network(architecture, int(rng.integers(2**62)))
        _fit_scalers(network, feed.pool, scaler_rows, rng)
        learner = _Learner(network.to(place), int(rng.integers(2**62)), AVERAGING * steps)
        stream = feed.batches(batch_rows)
        training, best, progress, waited = Training(network), math.inf, math.inf, 0
        for epoch in range(1, epochs + 1):
            loss = float(torch.stack([learner.step(*next(stream)) for _ in range(steps)]).mean())
            calibrated, scores = _validate(learner.average, validation)
            training.history.append({"epoch": epoch, "loss": loss, **scores})
            if snapshots:
                training.snapshots.append(calibrated)
            if on_epoch is not None:
                on_epoch(dict(training.history[-1]))
            advance(1, f"validation AUROC {scores['auroc']:.3f}")
            best = min(best, scores["validation_loss"])
            if scores["validation_loss"] <= AS_GOOD * best:
                training.network, training.epoch = calibrated, epoch
            progress, waited = (best, 0) if best < progress - LEAST_GAIN else (progress, waited + 1)
            if waited >= PATIENCE:
                break
    return training
