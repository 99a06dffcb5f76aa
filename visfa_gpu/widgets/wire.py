"""What crosses between kernel and page: payloads with binary arrays out, checked messages in."""

import math
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

import numpy as np

from visfa_gpu.errors import VisfaError, listing

Choice = TypeVar("Choice")

_PAGE_TYPES = ("uint8", "int32", "float32", "float64")


def pack(topic: str, payload: object) -> tuple[dict[str, Any], list[bytes]]:
    """Split a payload into JSON and one buffer for each array, which the page gets as a flat typed array.

    Booleans become uint8, and types that the page lacks float64. A non-finite scalar becomes null.
    """
    arrays: list[dict[str, Any]] = []
    buffers: list[bytes] = []

    def plain(value: Any, path: list[str | int]) -> Any:
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            dtype = "uint8" if value.dtype == bool else value.dtype.name
            dtype = dtype if dtype in _PAGE_TYPES else "float64"
            arrays.append({"path": path, "dtype": dtype})
            buffers.append(value.astype(dtype, copy=False).tobytes())
            return None
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        if isinstance(value, Mapping):
            return {key: plain(item, [*path, key]) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item, [*path, index]) for index, item in enumerate(value)]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return {"topic": topic, "payload": plain(payload, []), "arrays": arrays}, buffers


class Message:
    """A message from the page. Each reader returns a field of the promised kind or raises a VisfaError."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._fields = fields

    def __contains__(self, name: str) -> bool:
        return name in self._fields

    def is_null(self, name: str) -> bool:
        return self._fields.get(name) is None

    def flag(self, name: str) -> bool:
        value = self._fields.get(name)
        if not isinstance(value, bool):
            raise self._refusal(name, "true or false")
        return value

    def text(self, name: str) -> str:
        value = self._fields.get(name)
        if not isinstance(value, str):
            raise self._refusal(name, "text")
        return value

    def texts(self, name: str) -> list[str]:
        value = self._fields.get(name)
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise self._refusal(name, "a list of texts")
        return value

    def choice(self, name: str, choices: Collection[Choice]) -> Choice:
        for choice in choices:
            if choice == self._fields.get(name):
                return choice
        raise self._refusal(name, f"one of {listing(choices)}")

    def number(self, name: str, low: float = -math.inf, high: float = math.inf) -> float:
        value = self._fields.get(name)
        if not _is_within(value, low, high):
            raise self._refusal(name, f"a number from {low:g} to {high:g}")
        return float(self._fields[name])

    def integer(self, name: str, low: float = 0, high: float = math.inf) -> int:
        value = self._fields.get(name)
        if not _is_within(value, low, high, whole=True):
            raise self._refusal(name, f"a whole number from {low:g} to {high:g}")
        return int(self._fields[name])

    def numbers(self, name: str, low: float = -math.inf, high: float = math.inf) -> list[float]:
        return [float(item) for item in self._list(name, low, high, whole=False)]

    def integers(self, name: str, low: float = 0, high: float = math.inf) -> list[int]:
        return [int(item) for item in self._list(name, low, high, whole=True)]

    def pairs(self, name: str, low: float = -math.inf, high: float = math.inf) -> list[tuple[float, float]]:
        """Points or ranges, sent as one flat list."""
        flat = self.numbers(name, low, high)
        if len(flat) % 2:
            raise self._refusal(name, "pairs of numbers")
        return list(zip(flat[::2], flat[1::2], strict=True))

    def _list(self, name: str, low: float, high: float, whole: bool) -> list[float]:
        value = self._fields.get(name)
        if not isinstance(value, list) or not all(_is_within(item, low, high, whole) for item in value):
            raise self._refusal(name, f"a list of {'whole ' * whole}numbers from {low:g} to {high:g}")
        return value

    def _refusal(self, name: str, wanted: str) -> VisfaError:
        return VisfaError(f"{name} must be {wanted}; got {self._fields.get(name)!r:.60}.")


def _is_within(value: Any, low: float, high: float, whole: bool = False) -> bool:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return False
    return abs(value) < 1e300 and low <= value <= high and (not whole or value == int(value))
