"""What training and attribution need from a model, and moving batches to and from it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from visfa_gpu.device import Array

# On the CPU a batch's states should stay in the cache; a GPU needs many more to be kept busy.
BATCH_EVENTS = {"cpu": 2**14, "cuda": 2**18}
LEAST_BATCH_ROWS = 32


class Batch(NamedTuple):
    value: Tensor  # (instance, time, feature), NaN where not measured
    length: Tensor  # int64
    static: Tensor  # (instance, attribute)

    def take(self, rows: Tensor, trim: bool) -> "Batch":
        """The given rows. `trim` drops the steps that are padding in all of them."""
        length = self.length[rows]
        value = self.value[:, : int(length.max())] if trim else self.value
        return Batch(value.index_select(0, rows), length, self.static[rows])


class Output(NamedTuple):
    logits: Tensor  # (instance, class)
    attention: Tensor | None  # (instance, time)
    representation: Tensor | None  # (instance, dimension)


@dataclass(frozen=True)
class Encoded:
    """A batch at the point where gradients are taken. Each tensor is (instance, time, feature)."""

    inputs: tuple[Tensor, ...]
    # How far each input is from its baseline.
    departures: tuple[Tensor, ...]
    # The rest of the model.
    finish: Callable[..., Output]
    # The same with the attention held fixed, for a model that is then linear in its inputs.
    finish_linear: Callable[..., Output] | None = None


class Classifier(Protocol):
    @property
    def device(self) -> torch.device: ...

    @property
    def is_ours(self) -> bool:
        """Ours take any number of steps."""

    @property
    def is_light(self) -> bool:
        """Whether its operations are too small to share between cores, so that blocks are shared instead."""

    def for_one_thread(self) -> "Classifier": ...

    def encode(self, batch: Batch) -> Encoded: ...


def to_tensor(array: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(np.require(array, requirements=["C", "W"]))
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def to_array(tensor: Tensor, keep_on_gpu: bool = False) -> Array:
    """A NumPy array or, with `keep_on_gpu`, a CuPy array that shares a CUDA tensor's memory."""
    # DLPack exports only from the current card, and a user's module may be on another.
    if keep_on_gpu and tensor.is_cuda and tensor.device.index == torch.cuda.current_device():
        import cupy

        return cupy.from_dlpack(tensor.detach())
    return tensor.detach().cpu().numpy()


def as_batch(arrays: Mapping[str, np.ndarray], device: torch.device) -> Batch:
    """From `value`, `length` and, if there is one, `static`."""
    length = np.asarray(arrays["length"], np.int64)
    static = arrays.get("static", np.empty((len(length), 0), np.float32))
    return Batch(*(to_tensor(array, device) for array in (arrays["value"], length, static)))


def batches(model: Classifier, whole: Batch, rows: Tensor | None = None) -> Iterator[tuple[Tensor, Batch]]:
    """Longest first: batches of like length hold little padding, and packed sequences want this order."""
    rows = torch.arange(len(whole.length), device=whole.length.device) if rows is None else rows
    rows = rows[whole.length[rows].argsort(descending=True, stable=True)]
    events = BATCH_EVENTS.get(model.device.type, BATCH_EVENTS["cpu"])
    for part in rows.split(max(LEAST_BATCH_ROWS, events // whole.value.shape[1])) if len(rows) else ():
        yield part, whole.take(part, trim=model.is_ours)


def forward(model: Classifier, batch: Batch) -> Output:
    with torch.no_grad():
        encoded = model.encode(batch)
        return encoded.finish(*encoded.inputs)


def log_odds(logits: Tensor, label: Tensor) -> Tensor:
    """Of the second class where there are two, and else of each instance's own."""
    if logits.shape[1] == 2:
        return logits[:, 1] - logits[:, 0]
    own = label[:, None]
    return logits.gather(1, own)[:, 0] - logits.scatter(1, own, -torch.inf).logsumexp(1)


def freeze(module: nn.Module) -> None:
    """Put a module in eval mode, such that gradients of its input can still be taken on a GPU."""
    module.eval()
    for parameter in module.parameters():
        parameter.requires_grad_(False)
    stock = (nn.LSTM.forward, nn.GRU.forward, nn.RNN.forward)
    for layer in module.modules():
        # cuDNN refuses a backward pass in eval mode. Without dropout the two modes compute the same.
        if isinstance(layer, nn.RNNBase) and type(layer).forward in stock:
            layer.dropout, layer.training = 0.0, True
        if isinstance(layer, nn.RNNBase):
            # A copy's weights no longer lie in the one buffer that cuDNN wants.
            layer.flatten_parameters()


@contextmanager
def gradients_on() -> Iterator[None]:
    """Whatever mode the caller is in."""
    with torch.inference_mode(False), torch.enable_grad():
        yield


@contextmanager
def one_thread() -> Iterator[None]:
    """For light models. It also makes a seed give the same model on any number of cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
