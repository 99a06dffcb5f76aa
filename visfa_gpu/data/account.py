"""The account that a reader gives: what it made, and what it left out and why."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from visfa_gpu.data.tensor import attribute_names, class_codes
from visfa_gpu.errors import listing


class Ledger:
    """For each of some rows or instances, the first reason not to use it."""

    def __init__(self, size: int) -> None:
        self.used = np.ones(size, bool)
        self.counts: dict[str, int] = {}
        self.first: dict[str, int] = {}

    def drop(self, unwanted: np.ndarray, reason: str) -> None:
        if (dropped := unwanted & self.used).any():
            self.used &= ~dropped
            self.counts[reason] = self.counts.get(reason, 0) + int(np.count_nonzero(dropped))
            self.first.setdefault(reason, int(dropped.argmax()))

    def __str__(self) -> str:
        return "; ".join(f"{reason} ({count:,})" for reason, count in self.counts.items())


@dataclass
class Account:
    rows: Ledger
    left_out: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def record(self) -> dict[str, Any]:
        """The account as plain values, to keep with the tensor. It names no instance."""
        return {
            "rows": len(self.rows.used),
            "unused_rows": self.rows.counts,
            "first_unused_row": {reason: row + 1 for reason, row in self.rows.first.items()},
            "left_out": self.left_out,
            "notes": self.notes,
        }


def describe(data: xr.Dataset) -> str:
    """A few lines on a tensor and, if its reader kept one, on its account."""
    instances, steps, features = data["value"].shape
    time, units = data.indexes["time"].astype(str), data["time"].attrs.get("units", "")
    sizes = zip(data["class"].values, np.bincount(class_codes(data)), strict=True)
    lines = [
        f"Made {instances:,} instances x {steps:,} steps x {features:,} features.",
        f"Steps: {time[0]} to {time[-1]} {units}".strip(),
        f"Features: {listing(data['feature'].values, 12)}",
        "Classes: " + ", ".join(f"{str(name)!r} ({size:,})" for name, size in sizes),
    ]
    if attributes := attribute_names(data):
        lines.append(f"Attributes: {listing(attributes, 12)}")
    account = data.attrs.get("account", {})
    if left_out := account.get("left_out"):
        lines.append(f"Left out {sum(left_out.values()):,} instances:")
        lines += [f"  {count:,}: {reason}" for reason, count in left_out.items()]
    if "rows" in account:
        rows, unused, first = account["rows"], account["unused_rows"], account["first_unused_row"]
        lines.append(
            f"Used {rows - sum(unused.values()):,} of {rows:,} rows.{' Not used:' if unused else ''}"
        )
        lines += [f"  {count:,}: {why} (first at data row {first[why]:,})" for why, count in unused.items()]
    return "\n".join([*lines, *(f"Note: {note}" for note in account.get("notes", ()))])
