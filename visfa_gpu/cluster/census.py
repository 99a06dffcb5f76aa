"""One pass over all rows, and a sample chosen by what the rows hold.

Choosing by content makes a fit the same in any order of the rows, and when every row is repeated, as in
an oversampled class. Repeats would otherwise count as evidence, and chance gaps would become clusters.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from visfa_gpu.cluster.checks import refuse_infinity
from visfa_gpu.device import Array, Kernel, in_parallel, is_host, like, namespace, to_host
from visfa_gpu.device.jit import cpu_kernel

# Among fewer distinct rows than this, repeats are the data itself.
FEWEST_DISTINCT = 30
_SOURCE = Path(__file__).with_name("census.cu")
_THREADS = 128
_ROWS_AT_ONCE = 2**14


@dataclass(frozen=True)
class Census:
    present: np.ndarray  # Values in each row.
    distinct: np.ndarray  # One of each set of equal rows that have a value.
    sample: np.ndarray  # Rows in random order.


def take_census(rows: Array, size: int, rng: np.random.Generator) -> Census:
    present, prints = survey(rows, rng.integers(2**64, size=rows.shape[1], dtype=np.uint64) | np.uint64(1))
    if present.min() < 0:
        refuse_infinity(rows)
    order = np.flatnonzero(present)
    order = order[np.argsort(prints[order])]
    starts = np.flatnonzero(np.diff(prints[order], prepend=~prints[order[:1]]))
    distinct, copies = order[starts], np.diff(starts, append=len(order))
    if len(distinct) >= FEWEST_DISTINCT:
        copies = np.maximum(1, copies // int(np.median(copies)))
    # A single value says nothing of a shape.
    shaped = present[distinct] > 1
    pool = np.repeat(distinct, copies * shaped if copies[shaped].sum() >= FEWEST_DISTINCT else copies)
    return Census(present, distinct, rng.choice(pool, min(size, len(pool)), replace=False))


def survey(rows: Array, salts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, how many values it has (-1 if one is infinite) and a 64-bit fingerprint of them."""
    xp, (count, steps) = namespace(rows), rows.shape
    present, prints = (xp.empty(count, dtype=kind, device=rows.device) for kind in (xp.int32, xp.uint64))
    if not is_host(rows):
        kernel = Kernel(_SOURCE, "survey_floats" if rows.dtype == xp.float32 else "survey_doubles")
        kernel(-(-count // _THREADS), _THREADS, rows, count, steps, like(salts, rows), present, prints)
        return to_host(present), to_host(prints)

    def share(start: int, stop: int) -> None:
        for first in range(start, stop, _ROWS_AT_ONCE):
            part = slice(first, min(stop, first + _ROWS_AT_ONCE))
            values = np.ascontiguousarray(rows[part]).view()
            values.flags.writeable = False  # One compiled form then serves every input.
            _survey(values, values.view(f"u{values.itemsize}"), salts, present[part], prints[part])

    in_parallel(share, count, _ROWS_AT_ONCE)
    return present, prints


@cpu_kernel
def _survey(
    rows: np.ndarray, bits: np.ndarray, salts: np.ndarray, present: np.ndarray, prints: np.ndarray
) -> None:
    for i in range(len(rows)):
        fingerprint, seen, infinite = np.uint64(0), 0, 0
        for step in range(len(salts)):
            value = rows[i, step]
            word = np.uint64(bits[i, step]) * np.uint64(value != 0)
            # Round float64 values differ only in their top bits, which a product would not spread.
            word = ((word ^ (word >> np.uint64(32))) + salts[step]) * salts[step]
            fingerprint += (word ^ (word >> np.uint64(29))) * np.uint64(value == value)
            seen += value == value
            infinite += abs(value) == np.inf
        present[i], prints[i] = -1 if infinite else seen, fingerprint
