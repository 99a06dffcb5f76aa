"""Arrays on either device."""

from typing import Any

import array_api_compat
import numpy as np

from visfa_gpu.device import cuda
from visfa_gpu.device.choice import Device

# A NumPy or CuPy array, used only through the array API standard.
Array = Any


def namespace(*arrays: Array) -> Any:
    return array_api_compat.array_namespace(*arrays)


def is_host(array: Any) -> bool:
    """False only for an array in GPU memory."""
    return not hasattr(array, "__cuda_array_interface__") or array_api_compat.is_torch_array(array)


def device_of(array: Array) -> Device:
    return "cpu" if is_host(array) else "cuda"


def to_host(array: Any) -> np.ndarray:
    return np.asarray(array) if is_host(array) else cuda.download(array)


def to_device(array: Any, device: Device) -> Array:
    if device == "cpu":
        return to_host(array)
    return cuda.upload(np.asarray(array)) if is_host(array) else array


def like(array: Any, reference: Array) -> Array:
    """Put `array` where `reference` is."""
    return to_device(array, device_of(reference))
