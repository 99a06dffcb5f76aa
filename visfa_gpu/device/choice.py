"""Which device a stage runs on, and why."""

import os
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Literal

from visfa_gpu.device import cuda
from visfa_gpu.errors import VisfaError, unknown

Device = Literal["cpu", "cuda"]
Library = Literal["torch", "cupy", "cuml"]


@dataclass(frozen=True)
class Choice:
    device: Device
    reason: str


def _card(library: Library) -> str:
    """Use the library on the GPU once. Returns the card's name, or raises whatever the library raises."""
    if library == "torch":
        torch = import_module("torch")
        if not torch.cuda.is_available():
            raise RuntimeError("this is a CPU build" if torch.version.cuda is None else "it sees no GPU")
        torch.ones(2, device="cuda").sum().item()
        return str(torch.cuda.get_device_name())
    card = cuda.probe()
    if library == "cuml":
        import_module("cuml")
    return card


@cache
def _available(library: Library) -> Choice:
    if find_spec(library) is None:
        return Choice("cpu", f"{library} is not installed")
    try:
        return Choice("cuda", f"{library} runs on {_card(library)}")
    except Exception as error:  # A missing or mismatched driver surfaces as many unrelated types.
        detail = (str(error).strip() or type(error).__name__).splitlines()[0]
        return Choice("cpu", f"{library} cannot use a GPU: {detail}")


def describe(library: Library, device: str = "auto") -> Choice:
    """The device for a stage that `library` serves. "auto" defers to `VISFA_DEVICE`, then to what works."""
    wanted = (os.environ.get("VISFA_DEVICE") or "auto") if device == "auto" else device
    if wanted not in ("auto", "cpu", "cuda"):
        raise unknown("VISFA_DEVICE" if device == "auto" else "device", wanted, ["auto", "cpu", "cuda"])
    if wanted == "cpu":
        return Choice("cpu", "the CPU was asked for")
    choice = _available(library)
    # cuML only ever replaces a stage that also works without it.
    if wanted == "cuda" and choice.device == "cpu" and library != "cuml":
        raise VisfaError(
            f"The device 'cuda' was asked for, but {choice.reason}. "
            "Use 'auto' or 'cpu', or install the gpu extra on a machine with an NVIDIA card."
        )
    return choice


def choose(library: Library, device: str = "auto") -> Device:
    return describe(library, device).device
