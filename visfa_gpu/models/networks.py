"""Attention LSTM, BiLSTM and RETAIN, from stored values to calibrated logits.

Inside, tensors are (time, instance, channel). Every recurrence starts at an instance's own first or last
step and meets its padding only afterwards, so padding cannot change a result and nothing is packed.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from visfa_gpu.models.classifier import Batch, Encoded, Output
from visfa_gpu.models.scaling import Scaler, events_of

DROPOUT = 0.2
EVENT_DROPOUT = 0.1
FEATURE_DROPOUT = 0.1


@dataclass(frozen=True)
class Architecture:
    kind: str
    steps: int
    features: int
    classes: int
    # For each static attribute, its number of categories, or 0 for a number.
    levels: tuple[int, ...] = ()
    hidden: int = 32


class _Carry(torch.autograd.Function):
    """Fill each gap, where the value is 0, with the last measurement."""

    @staticmethod
    def forward(context: Any, value: Tensor, gap: Tensor) -> Tensor:
        context.gaps = gap.unbind()[1:]
        carried = value.clone()
        for (before, now), open_now in zip(pairwise(carried.unbind()), context.gaps, strict=True):
            now.addcmul_(before, open_now)
        return carried

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        gathered = gradient.clone()
        for (after, now), open_after in zip(
            pairwise(gathered.unbind()[::-1]), context.gaps[::-1], strict=True
        ):
            now.addcmul_(after, open_after)
        return gathered, None


class _Mirror(torch.autograd.Function):
    """Reorder events by a permutation that is its own inverse, which spares the backward pass a scatter."""

    @staticmethod
    def forward(context: Any, events: Tensor, order: Tensor) -> Tensor:
        context.order = order
        return events.flatten(0, 1).index_select(0, order).view(events.shape)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient.flatten(0, 1).index_select(0, context.order).view(gradient.shape), None


class _Steps:
    """Which of a batch's steps are in use."""

    def __init__(self, length: Tensor, steps: int) -> None:
        self.step = torch.arange(steps, device=length.device)[:, None]
        self.padding = self.step >= length
        mirrored = torch.where(self.padding, self.step, length - 1 - self.step)
        self._order = (mirrored * len(length) + torch.arange(len(length), device=length.device)).flatten()

    def mirror(self, events: Tensor) -> Tensor:
        """Each instance backwards, with its padding still last."""
        return _Mirror.apply(events, self._order)

    def softmax(self, scores: Tensor) -> Tensor:
        return scores.masked_fill(self.padding, -torch.inf).softmax(0)


def _pool(attention: Tensor, states: Tensor) -> Tensor:
    return (attention[..., None] * states).sum(0)


class Network(nn.Module):
    is_ours = is_light = True
    calibration: Tensor

    def __init__(self, architecture: Architecture, seed: int = 0) -> None:
        super().__init__()
        self.architecture = architecture
        kind, hidden, levels = architecture.kind, architecture.hidden, architecture.levels
        directions = 1 if kind == "lstm" else 2
        # Layers draw their first weights from the global generator, which is the user's.
        with torch.random.fork_rng(devices=[]):
            self.scaler, self.static_scaler = Scaler(architecture.features), Scaler(len(levels))
            self.embed_value = nn.Linear(architecture.features, hidden, bias=False)
            self.embed_presence = nn.Linear(architecture.features, hidden, bias=False)
            self.embed_time = nn.Linear(1, hidden)
            self.embed_static = nn.Linear(sum(n or 2 for n in levels), 2 * hidden) if levels else None
            self.recurrent = nn.ModuleList(nn.LSTM(hidden, hidden) for _ in range(directions))
            # RETAIN's second recurrence gives a weight for each channel, not a score for the step.
            widths = (1, hidden) if kind == "retain" else (1,) * directions
            self.attend = nn.ModuleList(nn.Linear(hidden, width) for width in widths)
            pooled = 2 * hidden if kind == "bilstm" else hidden
            self.head = nn.Linear(pooled + (hidden if levels else 0), architecture.classes)
        # A factor for all logits, then an offset for each.
        self.register_buffer("calibration", torch.tensor([1.0] + [0.0] * architecture.classes))
        self.float()
        self._initialise(torch.Generator().manual_seed(seed))

    @torch.no_grad()
    def _initialise(self, generator: torch.Generator) -> None:
        hidden = self.architecture.hidden
        for parameter in self.parameters():
            parameter.uniform_(-(hidden**-0.5), hidden**-0.5, generator=generator)
        # Random weights on an input that training never needs would show as attribution.
        self.embed_value.weight.mul_(0.3)
        self.embed_presence.weight.zero_()
        for name, parameter in self.recurrent.named_parameters():
            if "bias_ih" in name:
                parameter[hidden : 2 * hidden] = 1.0  # The forget gate starts open.

    @property
    def device(self) -> torch.device:
        return self.calibration.device

    def for_one_thread(self) -> "Network":
        return self

    def fit_scalers(self, value: np.ndarray, length: np.ndarray, static: np.ndarray) -> None:
        self.scaler.fit(events_of(value, length))
        self.static_scaler.fit(static.T)

    def forward(self, value: Tensor, length: Tensor, static: Tensor) -> Tensor:
        """Calibrated logits for values as stored."""
        encoded = self.encode(Batch(value, length, static))
        return encoded.finish(*encoded.inputs).logits

    def encode(self, batch: Batch, noise: torch.Generator | None = None) -> Encoded:
        """`noise` turns dropout on."""
        value, presence, gap = self.scaler(batch.value.transpose(0, 1))
        if noise is not None:
            kept = _kept(value[0], FEATURE_DROPOUT, noise)
            value, presence = value * kept, presence * kept
        inputs = (value.transpose(0, 1), presence.transpose(0, 1))
        finish = partial(self._finish, gap, _Steps(batch.length, len(value)), batch.static, noise)
        linear = partial(finish, hold_attention=True) if self.architecture.kind == "retain" else None
        return Encoded(inputs, inputs, finish, linear)

    def _static(self, static: Tensor, layer: nn.Linear) -> Tensor:
        value, presence, _ = self.static_scaler(static[:, None])
        columns = [
            static[:, index, None] == torch.arange(levels, device=static.device)
            if levels
            else torch.cat([value[..., index], presence[..., index]], 1)
            for index, levels in enumerate(self.architecture.levels)
        ]
        return layer(torch.cat([column.to(value.dtype) for column in columns], 1))

    def _finish(
        self,
        gap: Tensor,
        steps: _Steps,
        static: Tensor,
        noise: torch.Generator | None,
        value: Tensor,
        presence: Tensor,
        hold_attention: bool = False,
    ) -> Output:
        carried = _Carry.apply(value.transpose(0, 1), gap)
        evidence = self.embed_value(carried) + self.embed_presence(presence.transpose(0, 1))
        time = (steps.step / self.architecture.steps).clamp(max=1).to(value.dtype)
        events = evidence + self.embed_time(4 * time - 2)[:, None]
        direct = []
        if self.embed_static is not None:
            context, to_head = self._static(static, self.embed_static).chunk(2, 1)
            events, direct = events + context, [to_head.tanh()]
        events = events.relu_()
        if noise is not None:
            events = events * _kept(events[0], EVENT_DROPOUT, noise)
        if self.architecture.kind == "retain":
            attention, pooled = self._retain(events.detach() if hold_attention else events, evidence, steps)
        else:
            attention, pooled = self._attend(events, steps)
        summary = torch.cat([*pooled, *direct], 1)
        logits = self.head(summary if noise is None else summary * _kept(summary, DROPOUT, noise))
        return Output(logits * self.calibration[0] + self.calibration[1:], attention.T, summary)

    def _attend(self, events: Tensor, steps: _Steps) -> tuple[Tensor, list[Tensor]]:
        onward = self.recurrent[0](events)[0]
        scores = self.attend[0](onward)[..., 0]
        if len(self.recurrent) == 1:
            attention = steps.softmax(scores)
            return attention, [_pool(attention, onward)]
        backward = self.recurrent[1](steps.mirror(events))[0]
        attention = steps.softmax(scores + steps.mirror(self.attend[1](backward)[..., 0]))
        return attention, [_pool(attention, onward), _pool(steps.mirror(attention), backward)]

    def _retain(self, events: Tensor, evidence: Tensor, steps: _Steps) -> tuple[Tensor, list[Tensor]]:
        mirrored = steps.mirror(events)
        by_step, by_channel = (
            steps.mirror(attend(recurrent(mirrored)[0]))
            for attend, recurrent in zip(self.attend, self.recurrent, strict=True)
        )
        attention = steps.softmax(by_step[..., 0])
        return attention, [_pool(attention, by_channel.tanh() * evidence)]


def _kept(like: Tensor, dropped: float, noise: torch.Generator) -> Tensor:
    return (torch.rand(like.shape, generator=noise, device=like.device) >= dropped) / (1 - dropped)
