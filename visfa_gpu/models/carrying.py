"""Carrying each feature's last measurement through its gaps."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from visfa_gpu.device.jit import cpu_kernel


@cpu_kernel
def _run_on_cpu(values: np.ndarray, gap: np.ndarray, steps: np.ndarray) -> None:
    for place in range(1, len(steps)):
        before, now = steps[place - 1], steps[place]
        source, target, is_open = values[before], values[now], gap[max(before, now)]
        for column in range(len(target)):
            target[column] += source[column] * is_open[column]


def _run(values: Tensor, gap: Tensor, steps: np.ndarray) -> Tensor:
    """Add each of `steps` to the next, where the later of the two in time is a gap."""
    values = values.detach().clone(memory_format=torch.contiguous_format)
    if values.is_cpu and values.dtype == torch.float32:
        # A call for each step would spend its time waiting for the interpreter lock.
        _run_on_cpu(values.flatten(1).numpy(), gap.flatten(1).numpy(), steps)
        return values
    rows, gaps = values.unbind(), gap.unbind()
    for before, now in pairwise(steps):
        rows[now].addcmul_(rows[before], gaps[max(before, now)])
    return values


class _Carry(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, value: Tensor, gap: Tensor) -> Tensor:
        context.gap = gap.detach()
        return _run(value, context.gap, np.arange(len(value)))

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _run(gradient, context.gap, np.arange(len(gradient) - 1, -1, -1)), None


def carry(value: Tensor, gap: Tensor) -> Tensor:
    """Both are (time, instance, feature). In a gap, `gap` is 1 and `value` is 0."""
    return _Carry.apply(value, gap)
