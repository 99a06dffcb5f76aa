"""The states of one of our networks' LSTM layers. On a CPU, a frozen layer runs on our own kernels.

There torch finds the weights' gradients even where only the input's is wanted, as for attribution.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn.functional import pad

from visfa_gpu.device.lanes import WIDTH
from visfa_gpu.models import lstm_kernels
from visfa_gpu.models.lstm_kernels import as_panels

Recur = Callable[[Any, Tensor], Tensor]


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


class _Frozen(torch.autograd.Function):
    """`weights` is (4 * hidden, 2 * hidden), for an event and then the state before it."""

    @staticmethod
    def forward(context: Any, events: Tensor, weights: np.ndarray, bias: np.ndarray) -> Tensor:
        found = events.new_empty(events.shape)
        kept = np.empty(5 * events.numel() * context.needs_input_grad[0], np.float32)
        lstm_kernels.forward(_array(events), as_panels(weights.T), bias, _array(found), kept)
        context.weights, context.kept = weights, kept
        return found

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        found = gradient.new_empty(gradient.shape)
        lstm_kernels.backward(_array(gradient), context.kept, as_panels(context.weights), _array(found))
        return found, None, None


def stock_states(layer: nn.LSTM, events: Tensor) -> Tensor:
    return layer(events)[0]


def states(layer: nn.LSTM, events: Tensor) -> Tensor:
    """For a single layer with as many inputs as units. Both tensors are (time, instance, channel)."""
    parameters, hidden = list(layer.parameters()), layer.hidden_size
    if not events.is_cpu or events.dtype != torch.float32 or any(each.requires_grad for each in parameters):
        return stock_states(layer, events)
    for_events, for_state, *biases = map(_array, parameters)
    # Units that fill up the last lanes have no weights, so their states stay 0.
    wide = hidden + -hidden % WIDTH
    weights, bias = np.zeros((4, wide, 2, wide), np.float32), np.zeros((4, wide), np.float32)
    weights[:, :hidden, :, :hidden] = np.stack([for_events, for_state], 1).reshape(4, hidden, 2, hidden)
    bias[:, :hidden] = np.add(*biases).reshape(4, hidden)
    arguments = weights.reshape(4 * wide, -1), bias.ravel()
    if wide > hidden:
        return _Frozen.apply(pad(events, (0, wide - hidden)), *arguments)[..., :hidden]
    return _Frozen.apply(events, *arguments)
