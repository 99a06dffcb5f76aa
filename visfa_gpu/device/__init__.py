"""CPU or GPU: choosing the device, moving arrays, and what the array API lacks."""

from visfa_gpu.device.arrays import Array, device_of, is_host, like, namespace, to_device, to_host
from visfa_gpu.device.choice import Device, choose, describe
from visfa_gpu.device.cuda import Kernel
from visfa_gpu.device.ops import bincount, nan_quantiles, scatter_add, smallest_k
from visfa_gpu.device.threads import cores, in_parallel

__all__ = [
    "Array",
    "Device",
    "Kernel",
    "bincount",
    "choose",
    "cores",
    "describe",
    "device_of",
    "in_parallel",
    "is_host",
    "like",
    "namespace",
    "nan_quantiles",
    "scatter_add",
    "smallest_k",
    "to_device",
    "to_host",
]
