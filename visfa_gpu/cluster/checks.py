"""Checking what users pass to the estimators."""

from typing import Any

import numpy as np
from sklearn.utils import check_array, check_random_state

from visfa_gpu.device import Array, is_host, namespace
from visfa_gpu.errors import VisfaError, unknown

LINKAGES = ("ward", "average", "single")


def with_nan(X: Any) -> Any:
    """With NaN for masked cells and pandas' NA. A column of dates is refused."""
    if isinstance(X, np.ma.MaskedArray):
        return np.ma.filled(X.astype(float), np.nan) if np.ma.is_masked(X) else X.data
    if not hasattr(X, "iloc") or X.ndim != 2:  # A bare GPU machine has no pandas to ask.
        return X
    dtypes = X.dtypes.tolist()
    for place, dtype in enumerate(dtypes):
        if dtype.kind in "mM":
            raise VisfaError(
                f"Column {str(X.columns[place])!r} holds dates or durations. Drop it, or make it numbers."
            )
    return X.fillna(np.nan) if np.dtype(object) in set(dtypes) else X


def checked_rows(X: Any) -> Array:
    """A 2-D float32 or float64 array, on the device where it was, with NaN for NULL."""
    if is_host(X):
        try:
            floats = [np.float64, np.float32]
            return check_array(with_nan(X), dtype=floats, ensure_all_finite=False, input_name="X")
        except ValueError as error:
            raise VisfaError(f"X must be a table of numbers, a row for each sequence. {error}") from error
    xp = namespace(X)
    if X.ndim != 2 or X.size == 0 or xp.isdtype(X.dtype, "complex floating"):
        raise VisfaError(f"X must be a table of numbers, a row for each sequence; got {X.dtype} {X.shape}.")
    return X if X.dtype in (xp.float32, xp.float64) else xp.astype(X, xp.float64)


def refuse_infinity(rows: Array) -> None:
    xp = namespace(rows)
    infinite = xp.any(xp.isinf(rows), axis=1)
    if xp.any(infinite):
        row = int(xp.nonzero(infinite)[0][0])
        raise VisfaError(f"X has an infinite value in row {row}. Use NaN for a value that is missing.")


def checked_choice(name: str, value: object, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise unknown(name, value, choices)
    return value


def generator(random_state: Any) -> np.random.Generator:
    """A generator from anything that NumPy or scikit-learn takes as a seed."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    try:
        return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
    except ValueError as error:
        raise VisfaError(
            f"random_state must be None, a generator or a whole number from 0 up; got {random_state!r}."
        ) from error
