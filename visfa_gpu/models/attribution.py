"""Predictions, attention, contributions and integrated gradients for a block of instances."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from visfa_gpu.models.classifier import (
    Batch,
    Classifier,
    Encoded,
    Output,
    batches,
    forward,
    gradients_on,
    log_odds,
)


def _gradients(
    finish: Callable[..., Output], inputs: Sequence[Tensor], label: Tensor
) -> tuple[Output, Sequence[Tensor]]:
    with gradients_on():
        leaves = [each.detach().requires_grad_() for each in inputs]
        output = finish(*leaves)
        return output, torch.autograd.grad(log_odds(output.logits, label).sum(), leaves)


def _times_departure(gradients: Sequence[Tensor], encoded: Encoded) -> Tensor:
    first, *rest = zip(gradients, encoded.departures, strict=True)
    product = first[0] * first[1]
    for gradient, departure in rest:
        product.addcmul_(gradient, departure)
    return product


def contribution(encoded: Encoded, label: Tensor) -> tuple[Output, Tensor]:
    """The gradient of the log-odds times each value's departure from its baseline."""
    output, gradients = _gradients(encoded.finish_linear or encoded.finish, encoded.inputs, label)
    return output, _times_departure(gradients, encoded)


def integrated_gradients(encoded: Encoded, label: Tensor, steps: int) -> Tensor:
    """The same with the gradient averaged along the line from the baseline, by Gauss-Legendre."""
    total = torch.zeros_like(encoded.departures[0])
    for node, weight in zip(*np.polynomial.legendre.leggauss(steps), strict=True):
        back = float(1 - node) / 2
        point = [at - back * away for at, away in zip(encoded.inputs, encoded.departures, strict=True)]
        gradients = _gradients(encoded.finish, point, label)[1]
        total.add_(_times_departure(gradients, encoded), alpha=float(weight) / 2)
    return total


def logits_of(model: Classifier, whole: Batch) -> Tensor:
    return Panel([model]).logits(whole)


class _Results(dict[str, Tensor]):
    """Batches' results, put back in the order of the block."""

    def __init__(self, whole: Batch) -> None:
        self._count, self._steps = whole.value.shape[:2]

    def put(self, name: str, rows: Tensor, part: Tensor | None, by_step: bool = False) -> None:
        if part is None:
            return
        if name not in self:
            shape = (self._steps, *part.shape[2:]) if by_step else part.shape[1:]
            self[name] = part.new_zeros((self._count, *shape), dtype=torch.float32)
        self[name][:, : part.shape[1]].index_copy_(0, rows, part.detach().float())


@dataclass(frozen=True)
class Panel:
    """A run's models: one, or one for each fold, which answers for the instances that it never saw."""

    models: Sequence[Classifier]

    @property
    def device(self) -> torch.device:
        return self.models[0].device

    @property
    def is_ours(self) -> bool:
        return self.models[0].is_ours

    @property
    def is_light(self) -> bool:
        return self.models[0].is_light

    def for_one_thread(self) -> "Panel":
        """What a block's work runs on. Only light models work on several blocks at once."""
        return Panel([model.for_one_thread() for model in self.models]) if self.is_light else self

    def _batches(self, whole: Batch, fold: Tensor | None) -> Iterator[tuple[Classifier, Tensor, Batch]]:
        for index, model in enumerate(self.models):
            for rows, batch in batches(
                model, whole, None if fold is None else (fold == index).nonzero()[:, 0]
            ):
                yield model, rows, batch

    def logits(self, whole: Batch, fold: Tensor | None = None) -> Tensor:
        results = _Results(whole)
        for model, rows, batch in self._batches(whole, fold):
            results.put("logits", rows, forward(model, batch).logits)
        return results["logits"]

    def predict(self, whole: Batch) -> Tensor:
        """Probabilities for new instances: the mean over the folds."""
        return torch.stack([logits_of(model, whole).double().softmax(1) for model in self.models]).mean(0)

    def explain(
        self, whole: Batch, label: Tensor, fold: Tensor | None = None, path_steps: int = 0
    ) -> dict[str, Tensor]:
        """`logits`, `contribution` and, where there are any, `attention` and `representation`.

        With `path_steps`, `integrated_gradients` too. What lies in the padding means nothing.
        """
        results = _Results(whole)
        for model, rows, batch in self._batches(whole, fold):
            with torch.no_grad():
                encoded = model.encode(batch)
            output, contributions = contribution(encoded, label[rows])
            results.put("logits", rows, output.logits)
            results.put("contribution", rows, contributions, by_step=True)
            results.put("attention", rows, output.attention, by_step=True)
            if path_steps:
                integrated = integrated_gradients(encoded, label[rows], path_steps)
                results.put("integrated_gradients", rows, integrated, by_step=True)
            # Each fold has a space of its own, so the first one's places every instance.
            shared = output if model is self.models[0] else forward(self.models[0], batch)
            results.put("representation", rows, shared.representation)
        return dict(results)
