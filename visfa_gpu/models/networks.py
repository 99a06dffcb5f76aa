"""Attention LSTM, BiLSTM and RETAIN, from stored values to calibrated logits.

Inside, tensors are (time, instance, channel). Every recurrence starts at an instance's own first or last
step and meets its padding only afterwards, so padding cannot change a result and nothing is packed.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from visfa_gpu.models.carrying import carry
from visfa_gpu.models.classifier import Batch, Encoded, Output
from visfa_gpu.models.lstm import Recur, states, stock_states
from visfa_gpu.models.scaling import Scaler, events_of

DROPOUT = 0.2
EVENT_DROPOUT = 0.1
FEATURE_DROPOUT = 0.2
# A network learns when to look, as a sum of this many bumps over time, and this much faster than the rest.
TIME_BUMPS = 13
PREFERENCE_GAIN = 10.0
# Events start as this far from their instance's mean. A recurrence would otherwise take that level from a
# few arbitrary steps, which would then show as evidence.
CENTRING = 0.7


@dataclass(frozen=True)
class Architecture:
    kind: str
    steps: int
    features: int
    classes: int
    # For each static attribute, its number of categories, or 0 for a number.
    levels: tuple[int, ...] = ()
    hidden: int = 32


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
    """Which of a batch's steps are in use, and how far each is through the `span` of the study."""

    def __init__(self, length: Tensor, steps: int, span: int) -> None:
        step = torch.arange(steps, device=length.device)[:, None]
        self.time, self.padding = (step.float() / span).clamp(max=1), step >= length
        self.even = ~self.padding / length.float()
        mirrored = torch.where(self.padding, step, length - 1 - step)
        self._order = (mirrored * len(length) + torch.arange(len(length), device=length.device)).flatten()

    def mirror(self, events: Tensor) -> Tensor:
        """Each instance backwards, with its padding still last."""
        return _Mirror.apply(events, self._order)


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
            # (input, feature, channel), for the four inputs of `_evidence`.
            self.embedding = nn.Parameter(torch.empty(4, architecture.features, hidden))
            self.embed_level = nn.Linear(hidden, hidden, bias=False)
            self.embed_time = nn.Linear(1, hidden)
            self.embed_static = nn.Linear(sum(n or 2 for n in levels), 2 * hidden) if levels else None
            self.recurrent = nn.ModuleList(nn.LSTM(hidden, hidden) for _ in range(directions))
            # RETAIN's second recurrence gives a weight for each channel, not a score for the step.
            widths = (1, hidden) if kind == "retain" else (1,) * directions
            self.attend = nn.ModuleList(nn.Linear(hidden, width) for width in widths)
            self.prefer = nn.Linear(TIME_BUMPS, 1, bias=False)
            parts = (1 if kind == "retain" else directions + 1) + bool(levels)
            self.head = nn.Linear(parts * hidden, architecture.classes)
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
        self.embedding[0] *= 0.3
        self.embedding[1:] = 0
        self.prefer.weight.zero_()
        self.embed_level.weight.copy_(-CENTRING * torch.eye(hidden))
        # The forget gates start with a memory of a few hundredths of the sequence.
        memory = np.clip(1.5 * np.log(self.architecture.steps / 100), -1, 2)
        for name, parameter in self.recurrent.named_parameters():
            if "bias_ih" in name:
                parameter[hidden : 2 * hidden] = float(memory)

    @property
    def device(self) -> torch.device:
        return self.calibration.device

    def for_one_thread(self) -> "Network":
        return self

    def fit_scalers(self, value: np.ndarray, length: np.ndarray, static: np.ndarray) -> None:
        self.scaler.fit(events_of(value, length))
        self.static_scaler.fit(static.T)

    def input_sizes(self) -> Tensor:
        """The sum of the norms of each input's weights. As a penalty, it silences inputs that are no help."""
        return self.embedding.norm(dim=2).sum()

    def forward(self, value: Tensor, length: Tensor, static: Tensor) -> Tensor:
        """Calibrated logits for values as stored, from torch's own layers, which other tools can hook."""
        encoded = self.encode(Batch(value, length, static), recur=stock_states)
        return encoded.finish(*encoded.inputs).logits

    def encode(self, batch: Batch, noise: torch.Generator | None = None, recur: Recur = states) -> Encoded:
        """`noise` turns dropout on."""
        value, presence, gap = self.scaler(batch.value.transpose(0, 1))
        # Far values grow as their square root, so that a few of them do not steer the training.
        value = value.square().mul_(0.2).add_(0.5).rsqrt_().sqrt_().mul_(value)
        if noise is not None:
            kept = _kept(value[0], FEATURE_DROPOUT, noise)
            value, presence = value * kept, presence * kept
        inputs = (value.transpose(0, 1), presence.transpose(0, 1))
        steps = _Steps(batch.length, len(value), self.architecture.steps)
        finish = partial(self._finish, recur, gap, steps, batch.static, noise)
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

    def _evidence(self, value: Tensor, presence: Tensor, gap: Tensor) -> Tensor:
        """From the last value, its size, whether there has been one, and whether there is one now.

        Each grows in proportion to the inputs, which keeps RETAIN's contributions exact.
        """
        carried = carry(value, gap)
        seen = carry(torch.addcmul(presence, presence, gap, value=-1), gap)
        first, *rest = zip((carried, carried.abs(), seen, presence), self.embedding, strict=True)
        evidence = first[0].flatten(0, 1) @ first[1]
        for events, weights in rest:
            evidence.addmm_(events.flatten(0, 1), weights)
        return evidence.view(*gap.shape[:2], -1)

    def _finish(
        self,
        recur: Recur,
        gap: Tensor,
        steps: _Steps,
        static: Tensor,
        noise: torch.Generator | None,
        value: Tensor,
        presence: Tensor,
        hold_attention: bool = False,
    ) -> Output:
        evidence = self._evidence(value.transpose(0, 1), presence.transpose(0, 1), gap)
        level = _pool(steps.even, evidence)
        context, direct = self.embed_level(level), []
        if self.embed_static is not None:
            to_events, to_head = self._static(static, self.embed_static).chunk(2, 1)
            context, direct = context + to_events, [to_head.tanh()]
        events = (evidence + context).add_(self.embed_time(4 * steps.time.to(level) - 2)[:, None]).relu_()
        if noise is not None:
            events = events * _kept(events[0], EVENT_DROPOUT, noise)
        if self.architecture.kind == "retain":
            attention, pooled = self._retain(
                recur, events.detach() if hold_attention else events, evidence, steps
            )
        else:
            attention, pooled = self._attend(recur, events, steps)
            pooled.append(_pool(attention, events))
        summary = torch.cat([*pooled, *direct], 1)
        logits = self.head(summary if noise is None else summary * _kept(summary, DROPOUT, noise))
        return Output(logits * self.calibration[0] + self.calibration[1:], attention.T, summary)

    def _attention(self, scores: Tensor, steps: _Steps) -> Tensor:
        offsets = steps.time.to(scores) * (TIME_BUMPS - 1) - torch.arange(TIME_BUMPS, device=self.device)
        preference = PREFERENCE_GAIN * self.prefer((-0.8 * offsets.square()).clamp(min=-30).exp())
        return (scores + preference).masked_fill(steps.padding, -torch.inf).softmax(0)

    def _attend(self, recur: Recur, events: Tensor, steps: _Steps) -> tuple[Tensor, list[Tensor]]:
        onward = recur(self.recurrent[0], events)
        scores = self.attend[0](onward)[..., 0]
        if len(self.recurrent) == 1:
            attention = self._attention(scores, steps)
            return attention, [_pool(attention, onward)]
        backward = recur(self.recurrent[1], steps.mirror(events))
        attention = self._attention(scores + steps.mirror(self.attend[1](backward)[..., 0]), steps)
        return attention, [_pool(attention, onward), _pool(steps.mirror(attention), backward)]

    def _retain(
        self, recur: Recur, events: Tensor, evidence: Tensor, steps: _Steps
    ) -> tuple[Tensor, list[Tensor]]:
        mirrored = steps.mirror(events)
        by_step, by_channel = (
            steps.mirror(attend(recur(recurrent, mirrored)))
            for attend, recurrent in zip(self.attend, self.recurrent, strict=True)
        )
        attention = self._attention(by_step[..., 0], steps)
        return attention, [_pool(attention, by_channel.tanh() * evidence)]


def _kept(like: Tensor, dropped: float, noise: torch.Generator) -> Tensor:
    drawn = torch.rand(like.shape, generator=noise, device=like.device, dtype=like.dtype)
    return (drawn >= dropped).to(like.dtype) / (1 - dropped)
