"""An LSTM's two passes on one core, with each step's gates worked out while they are in the cache.

Arrays are contiguous float32 (time, instance, channel), and the hidden size is a multiple of `WIDTH`. The
gates come in torch's order: input, forget, candidate, output. Weights are `panels`, made by `as_panels`.
"""

from typing import Any

import numpy as np

from visfa_gpu.device.jit import cpu_kernel
from visfa_gpu.device.lanes import WIDTH, load, spread, store, where_less

# Instances that share each load of weights. Their sums fill twelve registers, which AVX2 still has.
ROWS = 6
# Beyond this, tanh is 1 in float32.
_TANH_LIMIT = 9.0


def as_panels(matrix: np.ndarray) -> np.ndarray:
    """(input, output) as (output / WIDTH, input, WIDTH), in which a product reads straight ahead."""
    return np.ascontiguousarray(matrix.reshape(len(matrix), -1, WIDTH).transpose(1, 0, 2))


@cpu_kernel
def _tanh(x: Any) -> Any:
    """A minimax ratio of polynomials, within 3e-8 before rounding."""
    high, low = spread(_TANH_LIMIT), spread(-_TANH_LIMIT)
    x = where_less(high, x, high, x)
    x = where_less(x, low, low, x)
    u = x * x
    above = 1 + u * (0.133839804 + u * (0.0034989962 + u * (2.06612647e-05 + u * 1.3419825e-08)))
    below = 1 + u * (0.467173019 + u * (0.0258902068 + u * (0.000329103858 + u * 7.8047306e-07)))
    return x * above / below


@cpu_kernel
def _sigmoid(x: Any) -> Any:
    return 0.5 + 0.5 * _tanh(0.5 * x)


@cpu_kernel
def _multiply(rows: np.ndarray, panels: np.ndarray, bias: np.ndarray, out: np.ndarray) -> None:
    """out = rows @ weights + bias, for `ROWS` rows."""
    count, depth = panels.shape[:2]
    for panel in range(count):
        a = b = c = d = e = f = load(bias, panel * WIDTH)
        for k in range(depth):
            weights = load(panels, (panel * depth + k) * WIDTH)
            a, b, c = a + weights * rows[0, k], b + weights * rows[1, k], c + weights * rows[2, k]
            d, e, f = d + weights * rows[3, k], e + weights * rows[4, k], f + weights * rows[5, k]
        for row, total in enumerate((a, b, c, d, e, f)):
            store(out, (row * count + panel) * WIDTH, total)


@cpu_kernel
def forward(
    events: np.ndarray, panels: np.ndarray, bias: np.ndarray, states: np.ndarray, kept: np.ndarray
) -> None:
    """Fill `states` and, unless it is empty, `kept` with each event's four gates and its cell."""
    steps, count, hidden = events.shape
    cells = np.zeros((count, hidden), np.float32)
    given, sums = np.zeros((ROWS, 2 * hidden), np.float32), np.empty((ROWS, 4 * hidden), np.float32)
    for step in range(steps):
        for first in range(0, count, ROWS):
            rows = min(ROWS, count - first)
            for row in range(rows):
                for unit in range(0, hidden, WIDTH):
                    at, to = (step * count + first + row) * hidden + unit, 2 * row * hidden + unit
                    store(given, to, load(events, at))
                    store(given, to + hidden, load(states, at - count * hidden) if step else spread(0))
            _multiply(given, panels, bias, sums)
            for row in range(rows):
                event = step * count + first + row
                for unit in range(0, hidden, WIDTH):
                    at, own = 4 * row * hidden + unit, (first + row) * hidden + unit
                    admit, keep = _sigmoid(load(sums, at)), _sigmoid(load(sums, at + hidden))
                    new, show = _tanh(load(sums, at + 2 * hidden)), _sigmoid(load(sums, at + 3 * hidden))
                    cell = keep * load(cells, own) + admit * new
                    store(cells, own, cell)
                    store(states, event * hidden + unit, show * _tanh(cell))
                    if kept.size:
                        for part, lanes in enumerate((admit, keep, new, show, cell)):
                            store(kept, (5 * event + part) * hidden + unit, lanes)


@cpu_kernel
def backward(of_states: np.ndarray, kept: np.ndarray, panels: np.ndarray, of_events: np.ndarray) -> None:
    """From the states' gradient, fill that of the events."""
    steps, count, hidden = of_states.shape
    # What the later steps hand back to each instance's state and cell.
    to_state, to_cell = np.zeros((count, hidden), np.float32), np.zeros((count, hidden), np.float32)
    slopes, found = np.zeros((ROWS, 4 * hidden), np.float32), np.empty((ROWS, 2 * hidden), np.float32)
    no_bias = np.zeros(2 * hidden, np.float32)
    for step in range(steps - 1, -1, -1):
        for first in range(0, count, ROWS):
            rows = min(ROWS, count - first)
            for row in range(rows):
                event = step * count + first + row
                for unit in range(0, hidden, WIDTH):
                    at, own = 5 * event * hidden + unit, (first + row) * hidden + unit
                    admit, keep = load(kept, at), load(kept, at + hidden)
                    new, show = load(kept, at + 2 * hidden), load(kept, at + 3 * hidden)
                    shown = _tanh(load(kept, at + 4 * hidden))
                    before = load(kept, at + (4 - 5 * count) * hidden) if step else spread(0)
                    state = load(of_states, event * hidden + unit) + load(to_state, own)
                    cell = load(to_cell, own) + state * show * (1 - shown * shown)
                    store(to_cell, own, cell * keep)
                    gates = (
                        cell * new * admit * (1 - admit),
                        cell * before * keep * (1 - keep),
                        cell * admit * (1 - new * new),
                        state * shown * show * (1 - show),
                    )
                    for part, lanes in enumerate(gates):
                        store(slopes, (4 * row + part) * hidden + unit, lanes)
            _multiply(slopes, panels, no_bias, found)
            for row in range(rows):
                for unit in range(0, hidden, WIDTH):
                    at, own = 2 * row * hidden + unit, (first + row) * hidden + unit
                    store(of_events, step * count * hidden + own, load(found, at))
                    store(to_state, own, load(found, at + hidden))
