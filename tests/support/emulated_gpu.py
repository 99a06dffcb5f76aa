"""A GPU for machines without one.

Its arrays are array-api-strict's, on a device that refuses any stray conversion to NumPy. Its kernels are
the real `.cu` files, built by g++ against `cuda_emulator.h`.
"""

import ctypes
import subprocess
import tempfile
import threading
from functools import cache
from pathlib import Path

import array_api_strict as strict
import numpy as np

from visfa_gpu.device import choice, cuda

DEVICE = strict.Device("device1")
StrictArray = type(strict.asarray(0))
HEADER = Path(__file__).with_name("cuda_emulator.h")
_one_launch = threading.Lock()


@cache
def _build(kernel):
    program = f"""#include "{HEADER}"
#include "{kernel.source}"
extern "C" void signature(char* out) {{ emulator::signature({kernel.name}, out); }}
extern "C" void play(unsigned blocks, unsigned threads, void** arguments) {{
    emulator::launch({kernel.name}, blocks, threads, arguments);
}}"""
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-std=c++17", "-O1", "-shared", "-fPIC", "-fno-gnu-unique", "-Wl,-Bsymbolic", "-x", "c++"]
        subprocess.run(["g++", *flags, "-", "-o", f"{folder}/kernel.so"], input=program.encode(), check=True)
        library = ctypes.CDLL(f"{folder}/kernel.so")
    signature = ctypes.create_string_buffer(1024)
    library.signature(signature)
    return library, signature.value.decode().split()


def _type(dtype):
    return f"{'f' if dtype.kind == 'f' else 'i'}{dtype.itemsize}"


def launch(kernel, blocks, threads, arguments):
    assert 1 <= threads <= 1024
    library, signature = _build(kernel)
    packed, cells, types = {}, [], []
    for position, argument in enumerate(arguments):
        assert not isinstance(argument, np.ndarray), f"argument {position} of {kernel.name} is on the host"
        if isinstance(argument, StrictArray):
            assert argument.device == DEVICE, f"argument {position} of {kernel.name} is on another device"
            packed[position] = np.require(argument._array, requirements="C")
            cells.append(np.array(packed[position].ctypes.data, dtype=np.uint64))
            types.append("*" + _type(argument._array.dtype))
        else:
            cells.append(np.array(argument))
            types.append(_type(cells[-1].dtype))
    assert types == signature, f"{kernel.name} takes {signature}, but was given {types}"
    with _one_launch:
        library.play(blocks, threads, (ctypes.c_void_p * len(cells))(*(cell.ctypes.data for cell in cells)))
    for position, array in packed.items():
        if array is not arguments[position]._array:
            arguments[position]._array[...] = array


def upload(array):
    return strict.asarray(np.array(array, order="C"), device=DEVICE)


def download(array):
    return np.array(array._array)


def _from_numpy(function):
    """One of the functions outside the standard that CuPy shares with NumPy."""

    def bare(argument):
        assert not isinstance(argument, np.ndarray), f"{function.__name__} was given a host array"
        return argument._array if isinstance(argument, StrictArray) else argument

    return lambda *args, **kwargs: upload(
        function(*map(bare, args), **{k: bare(v) for k, v in kwargs.items()})
    )


def install(monkeypatch):
    real = choice._available
    emulated = choice.Choice("cuda", "cupy runs on an emulated GPU")
    monkeypatch.setattr(choice, "_available", lambda name: emulated if name == "cupy" else real(name))
    for function in (launch, upload, download):
        monkeypatch.setattr(cuda, function.__name__, function)
    monkeypatch.setattr(cuda, "free_bytes", lambda: 2**32)
    monkeypatch.setattr(StrictArray, "__cuda_array_interface__", {}, raising=False)
    for function in (np.bincount, np.argpartition):
        monkeypatch.setattr(strict, function.__name__, _from_numpy(function), raising=False)
