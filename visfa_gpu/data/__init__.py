"""The tensor contract, and the readers that produce it."""

from visfa_gpu.data.events import read_events
from visfa_gpu.data.frame import read_table
from visfa_gpu.data.stored_arrays import read_arrays
from visfa_gpu.data.tensor import as_tensor, attribute_names, class_codes, from_arrays
from visfa_gpu.data.ts import read_ts

__all__ = [
    "as_tensor",
    "attribute_names",
    "class_codes",
    "from_arrays",
    "read_arrays",
    "read_events",
    "read_table",
    "read_ts",
]
